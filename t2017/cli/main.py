"""The `t2017` program: choose a command, and report failures without a traceback."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from t2017.cli import (
    align,
    chat,
    compare,
    evaluate,
    export,
    heads,
    inspect,
    plan,
    prepare,
    prune,
    quickstart,
    score,
    sweep,
    train,
    translate,
)
from t2017.cli.options import split_overrides
from t2017.errors import PATH_ERRORS, ExportError, TrainingError, UserError, about_path

COMMANDS = (
    *(quickstart, prepare, plan, train, sweep),
    *(translate, chat, score, evaluate, compare),
    *(inspect, heads, prune, align, export),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


class _StandardError(logging.Handler):
    """Looks the stream up for each message: a progress bar swaps it, to keep its place."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser("t2017", description="Train the 2017 Transformer, and translate with it.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=module.__doc__,
            description=module.__doc__,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
    overrides, rest = split_overrides(argv)
    args = build_parser().parse_args(rest, argparse.Namespace(overrides=overrides))
    if overrides and "takes_overrides" not in args:
        raise UserError(f"This command takes no --config.{next(iter(overrides))}.")
    return args


def main(argv: Sequence[str] | None = None) -> None:
    log = logging.getLogger("t2017")
    log.handlers, log.propagate = [_StandardError()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A report may quote what the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        args.run(args)
    except UserError as error:
        _fail(error, 2)
    except (TrainingError, ExportError) as error:
        _fail(error, 1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:  # The reader has gone, as `head` does. Python must not flush at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except PATH_ERRORS as error:
        _fail(about_path(error), 2)
    except OSError as error:
        _fail(error, 1)


def _fail(message: object, status: int) -> NoReturn:
    print(f"t2017: {message}", file=sys.stderr, flush=True)
    jax = sys.modules.get("jax")
    if status == 1 and jax and jax.distributed.is_initialized():
        os._exit(status)  # An orderly exit would wait for hosts that are waiting for this one.
    sys.exit(status)
