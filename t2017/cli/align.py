"""Align the words of sentence pairs, in Pharaoh format, or score that against gold links."""

import argparse
import json
from pathlib import Path

import t2017
from t2017.cli.options import add_columns, add_model_and_reading, pairs_of, search_of
from t2017.data.text import line_writer
from t2017.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_reading(parser)
    add = parser.add_argument
    add("--source", type=Path, required=True, metavar="FILE", help="sentences, or a file of pairs")
    add("--target", type=Path, metavar="FILE", help="the sentences' translations")
    add_columns(parser)
    add("--output", type=Path, metavar="FILE", help="the links (default: standard output)")
    add(
        "--layer",
        type=int,
        metavar="N",
        help="of the decoder, from 0 (default: a third of the way up)",
    )
    add("--naive", action="store_true", help="use the step that writes a word, not the next")
    add = parser.add_argument_group("scoring, which is printed in place of the links").add_argument
    add("--gold", type=Path, metavar="FILE", help="sure links i-j and possible links ipj")
    add("--gold-target-first", action="store_true", help="i counts target words there")
    add("--gold-base", type=int, choices=(0, 1), help="its first index (default: as it shows)")
    add("--json", action="store_true", help="print unrounded scores as JSON")


def run(args: argparse.Namespace) -> None:
    if not args.gold and (args.json or args.gold_target_first or args.gold_base is not None):
        raise UserError("That option is for scoring. Give --gold too.")
    from t2017.analysis.alignment import pharaoh, stream_alignments
    from t2017.analysis.gold import alignment_error, read_gold

    translator = t2017.load(args.model)
    files = pairs_of(args, translator)
    pairs = list(files) if args.gold else []
    gold = args.gold and read_gold(args.gold, pairs, args.gold_target_first, args.gold_base)
    chunks = stream_alignments(
        translator, pairs or files, args.layer, not args.naive, **search_of(args)
    )
    made = []
    with line_writer(args.output, [*files.files, args.gold or args.source]) as write:
        for chunk in chunks:
            made += chunk if gold else []
            if args.output or not gold:
                write([*map(pharaoh, chunk)])
    if gold:
        score = alignment_error(made, gold)
        print(json.dumps(score._asdict()) if args.json else score)
