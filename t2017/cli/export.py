"""Write a model as a folder for t2017, Transformers or CTranslate2."""

import argparse
from pathlib import Path

from t2017.cli.options import add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add(
        "--format",
        choices=("t2017", "marian", "ctranslate2"),
        default="t2017",
        help="default: t2017",
    )
    add("--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--int8", action="store_true", help="quantise the weights (ctranslate2 only)")


def run(args: argparse.Namespace) -> None:
    from t2017.export.exporting import export

    export(args.model, args.format, args.output, args.int8)
