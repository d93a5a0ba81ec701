"""Training speed: `t2017 train` beside PyTorch's nn.Transformer, on the same text, in one run.

    python -m benchmarks.train --config base --config.data.train=PREFIX

Both count real target tokens a second, in updates of `train.batch_tokens`, after a warm-up.
t2017's figure is by the clock of metrics.jsonl, so it includes the input pipeline. PyTorch's
batches are prepared beforehand, and it is tried at several micro-batch sizes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.machine import describe_machine
from t2017.cli.options import add_config, split_overrides
from t2017.config import PRECISIONS, Config
from t2017.presets import load_config

WARM_UP = 2


def t2017_speed(name: str, overrides: dict[str, str], precision: str, updates: int) -> float:
    fields = {"steps": WARM_UP + updates, "log_every": WARM_UP, "precision": precision}
    overrides = overrides | {f"train.{field}": str(value) for field, value in fields.items()}
    flags = [f"--config.{field}={value}" for field, value in overrides.items()]
    with tempfile.TemporaryDirectory() as workdir:
        command = [sys.executable, "-m", "t2017", "train", "--config", name, "--workdir", workdir]
        subprocess.run([*command, *flags], check=True, stderr=subprocess.DEVNULL)
        first, *_, last = map(json.loads, Path(workdir, "metrics.jsonl").read_text().splitlines())
    return (last["tokens"] - first["tokens"]) / (last["time"] - first["time"])


def pytorch_speed(config: Config, *settings: object) -> float:
    from benchmarks.pytorch_transformer import tokens_per_second

    # In a process of its own, so that neither framework holds the other's memory or threads.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(tokens_per_second, config, WARM_UP, *settings).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_config(parser)
    parser.add_argument("--updates", type=int, default=4, help="how many are timed")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--peer-micro-tokens", nargs="+", type=int, default=[1000, 2000, 4000])
    overrides, rest = split_overrides(sys.argv[1:])
    args = parser.parse_args(rest)
    overrides["optimizer.name"] = "adam"  # The peer's fastest optimizer, on both sides.
    config = load_config(args.config, overrides)

    print(describe_machine("torch"))
    print(f"{args.config}, {config.train.batch_tokens:,} target tokens an update")
    for precision in args.precisions:
        ours = t2017_speed(args.config, overrides, precision, args.updates)
        peer = {
            size: pytorch_speed(config, args.updates, precision, size)
            for size in args.peer_micro_tokens
            if size <= config.train.batch_tokens
        }
        tried = ", ".join(f"{speed:,.0f} at {size}" for size, speed in peer.items())
        best = max(peer.values())
        print(
            f"{precision:<9} t2017 {ours:,.0f} tokens/s   nn.Transformer {best:,.0f} ({tried})   "
            f"ratio {ours / best:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
