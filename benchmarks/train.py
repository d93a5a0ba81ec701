"""Training speed: `t2017 train` beside PyTorch, on the same text, in one run.

    python -m benchmarks.train --config base --config.data.train=PREFIX

All count real target tokens a second, in updates of `train.batch_tokens`, after a warm-up.
t2017's figure is by the clock of metrics.jsonl, so it includes the input pipeline. A peer's
batches are prepared beforehand, and it is tried at each of its settings. The peer "joey" needs

    pip install --no-deps joeynmt && pip install importlib_metadata subword-nmt tensorboard
"""

import argparse
import itertools
import json
import re
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.machine import apart, describe_machine, run_t2017
from t2017.cli.options import add_config, split_overrides
from t2017.config import PRECISIONS
from t2017.data.sizing import sized
from t2017.presets import load_config

WARM_UP = 2
PEERS = ("eager", "compiled", "joey")


def measure_t2017(name: str, overrides: dict[str, str], precision: str, updates: int) -> float:
    fields = {"steps": WARM_UP + updates, "log_every": 1, "precision": precision}
    fields |= {"checkpoint_every": WARM_UP + updates}
    overrides = overrides | {f"train.{field}": str(value) for field, value in fields.items()}
    overrides["data.hold_out"] = "0"  # Validation is not timed, and would only make the run long.
    if updates > 10:  # Each row makes the host wait for the device.
        overrides["train.log_every"] = str(WARM_UP)
    flags = [f"--config.{field}={value}" for field, value in overrides.items()]
    with tempfile.TemporaryDirectory() as workdir:
        launch = time.time()
        finished = run_t2017("train", "--config", name, "--workdir", workdir, *flags)
        rows = [*map(json.loads, Path(workdir, "metrics.jsonl").read_text().splitlines())]
    first, last = next(row for row in rows if row["step"] == WARM_UP), rows[-1]
    seconds = last["time"] - first["time"]
    speed = (last["tokens"] - first["tokens"]) / seconds
    rate, at_peak = re.findall(r"peak .* ([\d,]+) GFLOP/s, .* ([\d,]+) tokens", finished.said)[0]
    to_first_step = rows[0]["time"] - (rows[0]["step"] - 1) * seconds / updates - launch
    print(
        f"  {'t2017':<26}{speed:10,.0f} tokens/s {finished.peak / 1e9:5.1f} GB   "
        f"{speed / int(at_peak.replace(',', '')):.0%} of {rate} GFLOP/s, "
        f"first step done after {to_first_step:.1f} s",
        flush=True,
    )
    return speed


def measure_peer(*settings: object) -> tuple[float, int]:
    from benchmarks.pytorch_transformer import tokens_per_second

    return tokens_per_second(*settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_config(parser)
    add = parser.add_argument
    add("--updates", type=int, default=4, help="how many are timed")
    add("--starts", type=int, default=2, help="of t2017. The last counts; the first may compile.")
    add("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    add("--peers", nargs="*", choices=PEERS, default=PEERS[:2])
    add("--peer-micro-tokens", nargs="+", type=int, default=[1000, 2000, 4000])
    overrides, rest = split_overrides(sys.argv[1:])
    args = parser.parse_args(rest)
    overrides["optimizer.name"] = "adam"  # The peers' fastest optimizer, on both sides.
    overrides["train.r_drop"] = "0"  # The peers make one pass.
    config = sized(load_config(args.config, overrides))

    print(describe_machine(*["torch"] * bool(args.peers)))
    for precision in args.precisions:
        print(f"{args.config}, {precision}, {config.train.batch_tokens:,} target tokens an update")
        for _ in range(args.starts):
            ours = measure_t2017(args.config, overrides, precision, args.updates)
        best = 0.0
        for peer, size in itertools.product(args.peers, args.peer_micro_tokens):
            if size <= config.train.batch_tokens:
                speed, peak = apart(
                    measure_peer, config, WARM_UP, args.updates, precision, size, peer
                )
                name, best = f"PyTorch, {peer}, {size:,}", max(best, speed)
                print(f"  {name:<26}{speed:10,.0f} tokens/s {peak / 1e9:5.1f} GB", flush=True)
        if best:
            print(f"  ratio to the best peer: {ours / best:.2f}")


if __name__ == "__main__":
    main()
