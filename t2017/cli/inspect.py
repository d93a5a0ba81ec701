"""Write a page that shows one sentence's attention, probabilities and vectors."""

import argparse
import sys
from pathlib import Path

import t2017
from t2017.cli.options import add_beam, add_model_and_reading, search_of
from t2017.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_reading(parser)
    add = parser.add_argument
    add("sentence", metavar="SENTENCE")
    add("--target", metavar="TEXT", help="its translation (default: the model's own)")
    add("--output", type=Path, required=True, metavar="FILE", help="the HTML page")
    add_beam(parser)


def run(args: argparse.Namespace) -> None:
    if args.output.suffix.lower() in (".png", ".svg", ".pdf"):
        raise UserError("--output is an HTML page. Each figure in it has buttons for PNG and SVG.")
    from t2017.analysis import inspect

    inspection = inspect(t2017.load(args.model), args.sentence, args.target, **search_of(args))
    inspection.save(args.output)
    print(inspection.translation)
    print(f"Wrote {args.output}.", file=sys.stderr)
