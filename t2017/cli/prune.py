"""Remove attention heads, for a smaller model. The same command resumes."""

import argparse
import sys
from pathlib import Path

from t2017.cli.options import add_model, add_overrides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("--keep", type=int, required=True, metavar="N", help="how many of the heads stay")
    add("--workdir", required=True, metavar="DIR", help="becomes the pruned MODEL")
    add("--heads", choices=("encoder", "all"), default="encoder", help="default: %(default)s")
    add(
        "--method",
        choices=("gates", "importance"),
        default="gates",
        help="gates are fine-tuned; importance needs no training (default: %(default)s)",
    )
    add("--also", type=int, nargs="+", default=[], metavar="N", help="more sizes, in DIR/keep-N")
    add("--parses", type=Path, metavar="FILE", help="CoNLL-U, to show which syntactic roles stay")
    add_overrides(parser)


def run(args: argparse.Namespace) -> None:
    from t2017.pruning.prune import prune, summary

    chosen = args.keep, args.heads, args.method, args.also, args.parses
    print(summary(prune(args.model, args.workdir, *chosen, args.overrides)))
    print(f"{args.workdir} is the pruned model, and holds pruning.png.", file=sys.stderr)
