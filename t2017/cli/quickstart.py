"""Train, translate and score on a small synthetic corpus, in about a minute."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workdir",
        type=Path,
        default="runs/quickstart",
        metavar="DIR",
        help="default: %(default)s",
    )


def run(args: argparse.Namespace) -> None:
    from t2017.quickstart.tour import quickstart

    print(quickstart(args.workdir))
