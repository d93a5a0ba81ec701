"""Train a list or grid of variants, and compare them. The same command resumes."""

import argparse
import json
import os

from t2017.cli.options import add_config, add_hosts, join_hosts
from t2017.errors import Diverged, UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add = parser.add_argument
    add("--workdir", required=True, metavar="DIR", help="holds a directory for each run")
    add("--base", metavar="NAME|FILE", help="vary this config in place of the sweep's own")
    add("--grid", action="append", default=[], metavar="FIELD=A,B", help="may be repeated")
    add("--seeds", type=int, nargs="+", default=[], metavar="SEED", help="repeat each variant")
    add("--json", action="store_true", help="print each run's unrounded scores as JSON")
    only = parser.add_mutually_exclusive_group().add_argument
    task = os.environ.get("SLURM_ARRAY_TASK_ID")
    only("--index", type=int, default=task, metavar="I", help="make one run (default: Slurm's)")
    only("--list", action="store_true", help="print each run's index and name, and stop")
    only("--table", action="store_true", help="print the results so far, and stop")
    add_hosts(parser)


def run(args: argparse.Namespace) -> None:
    from t2017.sweeps.trials import list_trials

    axes = (axis.partition("=") for axis in args.grid)
    grid = {field: values.split(",") for field, _, values in axes}
    if len(grid) < len(args.grid):
        raise UserError("--grid names a field twice. Give all its values in one, with commas.")
    trials = list_trials(args.config, args.overrides, args.base, grid, args.seeds, args.workdir)
    if args.list:
        print("\n".join(f"{index}\t{trial.folder}" for index, trial in enumerate(trials)))
        return
    if args.index is not None and args.index not in range(len(trials)):
        raise UserError(f"The sweep's indices are 0 to {len(trials) - 1}, not {args.index}.")
    join_hosts(args)
    from t2017.parallel.hosts import is_leader
    from t2017.sweeps.running import run_trials
    from t2017.sweeps.table import format_table, results

    chosen = trials if args.index is None else [trials[args.index]]
    diverged = [] if args.table else run_trials(chosen, args.workdir)
    if args.table or is_leader():
        entries = results(trials, args.workdir)
        print(json.dumps(entries) if args.json else format_table(entries))
    if diverged:
        raise Diverged(f"These runs diverged: {'; '.join(diverged)}.")
