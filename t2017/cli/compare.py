"""Score outputs or models side by side, with intervals and significance tests."""

import argparse
import json
from pathlib import Path

from t2017.cli.options import add_beam, add_columns, add_precision, add_tokenize, search_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "hypotheses",
        nargs="+",
        metavar="HYPOTHESIS",
        help="a file or a MODEL; the first is the baseline",
    )
    add(
        "--reference",
        type=Path,
        action="append",
        required=True,
        metavar="FILE",
        help="give it again for each further reference",
    )
    add(
        "--test",
        choices=("bootstrap", "randomization"),
        default="bootstrap",
        help="both are paired",
    )
    add("--language", default="", metavar="CODE", help="of the target, if it is zh, ja or th")
    add_tokenize(parser)
    add("--lowercase", action="store_true", help="for BLEU")
    add("--json", action="store_true", help="print unrounded scores as JSON")
    add("--source", type=Path, metavar="FILE", help="what each MODEL translates")
    add("--prefix", metavar="TEXT", help="put before every input (default: the model's)")
    add_columns(parser)
    add_beam(parser)
    add_precision(parser)


def run(args: argparse.Namespace) -> None:
    from t2017.evaluation.compare import compare_files

    comparison = compare_files(
        args.hypotheses,
        args.reference,
        args.source,
        args.language,
        args.test,
        {"tokenize": args.tokenize, "lowercase": args.lowercase},
        args.precision,
        args.columns,
        **search_of(args),
    )
    print(json.dumps(comparison.rows) if args.json else comparison)
