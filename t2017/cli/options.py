"""Options that several commands share."""

import argparse
import gc
import math
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from t2017.config import FIELDS, SEARCH_PRECISIONS, Config
from t2017.errors import UserError
from t2017.presets import PRESETS, load_config

OVERRIDE = "--config."
SEARCH_OPTIONS = (
    *("prefix", "task", "beam", "alpha", "penalty_cap", "max_length", "nbest", "sentences"),
    *("mask_heads", "target_prefix", "no_repeat", "mbr", "temperature", "top_k", "top_p", "seed"),
)


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", required=True, metavar="NAME|FILE", help=f"{', '.join(PRESETS)}, or a file"
    )
    add_overrides(parser)


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(takes_overrides=True)
    fields = (f"  {name:<25}{field.metadata['meaning']}" for name, field in FIELDS.items())
    parser.epilog = "\n".join([f"fields, each set by {OVERRIDE}FIELD=VALUE:", *fields])


def config_of(args: argparse.Namespace) -> Config:
    return load_config(args.config, args.overrides)


def split_overrides(argv: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Take `--config.FIELD=VALUE` and `--config.FIELD VALUE` out of the arguments."""
    overrides, rest = {}, []
    arguments = iter(argv)
    for argument in arguments:
        if not argument.startswith(OVERRIDE):
            rest.append(argument)
            continue
        name, equals, value = argument.removeprefix(OVERRIDE).partition("=")
        if not equals and (value := next(arguments, "--")).startswith("--"):
            raise UserError(f"{argument} needs a value, as in {argument}=VALUE.")
        overrides[name] = value
    return overrides, rest


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < (value := kind(text)) < math.inf:
            raise ValueError(text)
        return value

    return positive_number


def add_hosts(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "several hosts (under srun, none of these is needed)"
    ).add_argument
    add("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    add("--processes", type=int, metavar="N", help="how many make the job")
    add("--process-id", type=int, metavar="I", help="this one's number, from 0")
    add("--tpu-pod", action="store_true", help="ask the TPU machine for those three")
    add(
        "--peer-timeout",
        type=positive(int),
        default=100,
        metavar="SECONDS",
        help="a silent host is then dead (default: %(default)s)",
    )


def join_hosts(args: argparse.Namespace) -> None:
    import jax

    from t2017.parallel.hosts import join
    from t2017.runtime import keep_freed_memory

    keep_freed_memory()
    join(args.coordinator, args.processes, args.process_id, args.tpu_pod, args.peer_timeout)
    if jax.distributed.is_initialized():  # The collectives library prints to standard output.
        sys.stdout = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)


def add_model(parser: argparse.ArgumentParser) -> None:
    kinds = (
        "a run (or RUN@best, RUN@average, RUN@STEP), an export, a Hugging Face folder or hub name"
    )
    parser.add_argument("model", metavar="MODEL", help=kinds)


def add_model_and_reading(parser: argparse.ArgumentParser) -> None:
    """What bears on the model's output, with or without a search."""
    add_model(parser)
    add = parser.add_argument
    add("--prefix", metavar="TEXT", help="put before every input (default: the model's)")
    add(
        "--mask-heads",
        action="append",
        metavar="HEADS",
        help="silence these heads, such as encoder:0:3,cross:2 (kind:layer:head, from 0)",
    )


def add_columns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--columns",
        metavar="A,B",
        help="in a file of pairs: two names, languages or numbers (default: the model's languages)",
    )


def add_tokenize(parser: argparse.ArgumentParser) -> None:
    choices = ("13a", "intl", "char", "zh", "none")
    parser.add_argument("--tokenize", choices=choices, help="for BLEU (default: 13a)")


def add_precision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=SEARCH_PRECISIONS,
        default="auto",
        help="auto: text in bfloat16 where the hardware has it, and scores in float32",
    )


def add_ensemble(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ensemble",
        nargs="+",
        action="extend",
        default=[],
        metavar="MODEL",
        help="more models, with the same vocabulary",
    )


def load_translator(args: argparse.Namespace) -> Any:
    import t2017

    gc.disable()  # Importing JAX makes many objects and no garbage.
    try:
        return t2017.load([args.model, *args.ensemble], args.precision)
    finally:
        gc.freeze()
        gc.enable()


def add_beam(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--beam", type=int, metavar="N", help="beam size; 1 is greedy (default: the model's)")
    add("--alpha", type=float, metavar="A", help="length penalty exponent (default: the model's)")
    add(
        "--penalty-cap",
        type=int,
        metavar="N",
        help="the penalty stops N tokens past the input; 0 is no cap (default: the model's)",
    )
    add("--max-length", type=int, metavar="N", help="most output tokens (default: by the task)")


def add_model_and_search(parser: argparse.ArgumentParser, task: bool = True) -> None:
    add_model_and_reading(parser)
    if task:
        parser.add_argument(
            "--task", choices=("translation", "prompt"), help="default: the model's"
        )
    add_beam(parser)
    add_precision(parser)
    add_ensemble(parser)
    add = parser.add_argument
    add("--sentences", action="store_true", help="translate each line sentence by sentence")
    add("--target-prefix", metavar="TEXT", help="how every output begins")
    add("--no-repeat", type=int, metavar="N", help="no run of N tokens comes twice")
    add = parser.add_argument_group("sampling, which any of the first four turns on").add_argument
    add("--mbr", type=int, metavar="N", help="of N samples, take the nearest to the rest by chrF")
    add("--temperature", type=float, metavar="T", help="default: 1")
    add("--top-k", type=int, metavar="K", help="draw from the K likeliest tokens")
    add("--top-p", type=float, metavar="P", help="draw from the likeliest that make up P")
    add("--seed", type=int, default=0, help="default: %(default)s")


def search_of(args: argparse.Namespace) -> dict[str, Any]:
    """The translator's options that were given."""
    given = {name: getattr(args, name, None) for name in SEARCH_OPTIONS}
    return {name: value for name, value in given.items() if value is not None}


def pairs_of(args: argparse.Namespace, translator: Any) -> Any:
    """Those of --source and --target, or of --source alone."""
    from t2017.data.corpus import given_pairs

    data = translator.settings(**search_of(args)).data
    return given_pairs(args.source, args.target, data, args.columns)
