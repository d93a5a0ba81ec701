"""Print the natural-log probability of each given translation."""

import argparse
from pathlib import Path

from t2017.cli.options import (
    add_ensemble,
    add_model_and_reading,
    add_precision,
    load_translator,
    search_of,
)
from t2017.data.text import line_writer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_reading(parser)
    add_precision(parser)
    add_ensemble(parser)
    add = parser.add_argument
    add("--source", type=Path, required=True, metavar="FILE", help="one sentence a line")
    add("--target", type=Path, required=True, metavar="FILE", help="their translations")
    add("--output", type=Path, metavar="FILE", help="default: standard output")


def run(args: argparse.Namespace) -> None:
    from t2017.data.corpus import checked_pairs

    pairs = checked_pairs(args.source, args.target)
    translator = load_translator(args)
    with line_writer(args.output, inputs=[args.source, args.target]) as write:
        for scores in translator.stream_scores(pairs, **search_of(args)):
            write([f"{score:.6f}" for score in scores])
