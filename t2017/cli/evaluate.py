"""Translate a test set, keep the translations, and print sacreBLEU and chrF."""

import argparse
import json
import sys
from pathlib import Path

from t2017.cli.options import add_columns, add_model_and_search, add_tokenize, search_of
from t2017.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_search(parser)
    add = parser.add_argument
    add("--split", choices=("valid", "test"), help="one of the run's own splits")
    add("--source", type=Path, metavar="FILE", help="or else: sentences, or a file of pairs")
    add("--reference", type=Path, metavar="FILE", help="the sentences' reference translations")
    add_columns(parser)
    add("--output", type=Path, metavar="FILE", help="default: a file in the run's translations/")
    add_tokenize(parser)
    add("--json", action="store_true", help="print unrounded scores as JSON")


def run(args: argparse.Namespace) -> None:
    if bool(args.split) == bool(args.source) or (args.split and (args.reference or args.columns)):
        raise UserError("Give either --split, or --source with its --reference or its --columns.")
    from t2017.evaluation.evaluate import Files, evaluate_model

    test_set = args.split or Files(args.source, args.reference, args.columns)
    evaluation, kept = evaluate_model(
        args.model,
        test_set,
        args.output,
        args.precision,
        args.ensemble,
        args.tokenize,
        **search_of(args),
    )
    print(f"Translations of {len(evaluation.translations):,} lines: {kept}", file=sys.stderr)
    print(json.dumps({**evaluation.to_json(), "translations": kept}) if args.json else evaluation)
