"""Translate a test set, keep the translations, and print sacreBLEU and chrF."""

import argparse
import json
import sys
from pathlib import Path

from t2017.cli.options import add_model_and_search, search_of
from t2017.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_search(parser)
    add = parser.add_argument
    add("--split", choices=("valid", "test"), help="one of the run's own splits")
    add("--source", type=Path, metavar="FILE", help="text to translate, in place of --split")
    add("--reference", type=Path, metavar="FILE", help="its reference translation")
    add("--output", type=Path, metavar="FILE", help="default: a file in the run's translations/")
    add("--json", action="store_true", help="print unrounded scores as JSON")


def run(args: argparse.Namespace) -> None:
    if [bool(args.source), bool(args.reference)] != [not args.split] * 2:
        raise UserError("Give either --split, or both --source and --reference.")
    from t2017.data.corpus import ParallelFiles
    from t2017.evaluation.evaluate import evaluate_model

    test_set = args.split or ParallelFiles(args.source, args.reference)
    evaluation, kept = evaluate_model(
        args.model, test_set, args.output, args.precision, args.ensemble, **search_of(args)
    )
    print(f"Translations of {len(evaluation.translations):,} lines: {kept}", file=sys.stderr)
    print(json.dumps({**evaluation.to_json(), "translations": kept}) if args.json else evaluation)
