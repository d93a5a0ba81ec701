"""Measure every attention head over a corpus, and find the roles that they play."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

import t2017
from t2017.cli.options import (
    add_beam,
    add_columns,
    add_model_and_reading,
    pairs_of,
    positive,
    search_of,
)
from t2017.config import RELEVANCE_STEPS
from t2017.data.text import reusable_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_reading(parser)
    add = parser.add_argument
    add("--source", type=Path, required=True, metavar="FILE", help="sentences, or a file of pairs")
    add("--target", type=Path, metavar="FILE", help="their translations (default: the model's)")
    add_columns(parser)
    add("--parses", type=Path, metavar="FILE", help="CoNLL-U in the source language, for syntax")
    add("--frequencies", type=Path, metavar="FILE", help="source text that shows what is rare")
    add("--ablate", action="store_true", help="mask each head alone, for the loss and BLEU lost")
    add(
        "--relevance-steps",
        type=positive(int),
        default=RELEVANCE_STEPS,
        metavar="N",
        help="decoding steps sampled for relevance (default: %(default)s, or one a sentence)",
    )
    add("--output", type=Path, required=True, metavar="DIR", help="for heads.json and report.html")
    add_beam(parser)


def run(args: argparse.Namespace) -> None:
    from t2017.analysis import study_heads
    from t2017.data.corpus import Column
    from t2017.data.formats import holds_pairs
    from t2017.runtime import keep_freed_memory

    keep_freed_memory()
    counted = args.frequencies and reusable_lines(args.frequencies)
    translator = t2017.load(args.model)
    sources: Iterable[str]
    if args.target or args.columns or holds_pairs(args.source):
        pairs = pairs_of(args, translator)
        pairs = pairs if all(path.is_file() for path in pairs.files) else list(pairs)
        sources, targets = Column(pairs, 0), Column(pairs, 1)
    else:
        sources, targets = reusable_lines(args.source), None
    args.output.mkdir(parents=True, exist_ok=True)
    settings = {"ablation": args.ablate, "relevance_steps": args.relevance_steps, **search_of(args)}
    report = study_heads(translator, sources, targets, args.parses, counted, **settings)
    report.save(args.output)
    print(report)
    print(f"Wrote heads.json and report.html in {args.output}.", file=sys.stderr)
