"""Estimate parameters, FLOPs, memory and traffic for a mesh, without allocating anything."""

import argparse
import json

from t2017.cli.options import add_config, config_of, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add = parser.add_argument
    add("--devices", type=positive(int), metavar="N", help="default: this machine's")
    add("--memory", type=positive(float), metavar="GIB", help="of a device (default: likewise)")
    add("--json", action="store_true", help="print JSON, with sizes in bytes")


def run(args: argparse.Namespace) -> None:
    config = config_of(args)
    from t2017.training.plan import make_plan

    plan = make_plan(config, args.devices, args.memory and int(args.memory * 2**30))
    print(json.dumps(vars(plan)) if args.json else plan)
