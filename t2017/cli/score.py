"""Print the natural-log probability of each given translation."""

import argparse
from pathlib import Path

from t2017.cli.options import (
    add_columns,
    add_ensemble,
    add_model_and_reading,
    add_precision,
    load_translator,
    pairs_of,
    search_of,
)
from t2017.data.text import line_writer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_reading(parser)
    add_precision(parser)
    add_ensemble(parser)
    add = parser.add_argument
    add("--source", type=Path, required=True, metavar="FILE", help="sentences, or a file of pairs")
    add("--target", type=Path, metavar="FILE", help="the sentences' translations")
    add_columns(parser)
    add("--output", type=Path, metavar="FILE", help="default: standard output")


def run(args: argparse.Namespace) -> None:
    translator = load_translator(args)
    pairs = pairs_of(args, translator)
    with line_writer(args.output, pairs.files) as write:
        for scores in translator.stream_scores(pairs, **search_of(args)):
            write([f"{score:.6f}" for score in scores])
