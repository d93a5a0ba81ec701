"""Train a model. The same command resumes it."""

import argparse

from t2017.cli.options import add_config, add_hosts, config_of, join_hosts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--workdir", required=True, metavar="DIR", help="the run directory")
    add_hosts(parser)


def run(args: argparse.Namespace) -> None:
    config = config_of(args)
    join_hosts(args)
    from t2017.training.loop import train

    train(config, args.workdir)
