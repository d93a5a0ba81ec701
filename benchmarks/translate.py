"""Translation speed: t2017 beside Transformers' `generate`, with the same weights, in one run.

    python -m benchmarks.translate RUN --source FILE --reference FILE

Both go from text to text with a loaded model, and count the tokens of their own output.
`generate` is tried at several batch sizes, and t2017 as many times. Each one's best counts.
"""

import argparse
import functools
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

import t2017
from benchmarks import transformers_peer
from benchmarks.machine import describe_machine
from t2017.config import PRECISIONS
from t2017.data.corpus import ParallelFiles
from t2017.evaluation.scores import bleu
from t2017.runs.loading import load_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="RUN")
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--reference", type=Path, required=True)
    parser.add_argument("--beams", nargs="+", type=int, default=[4, 1])
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--peer-batches", nargs="+", type=int, default=[32, 64, 128, 256])
    args = parser.parse_args()
    lines, references = map(list, zip(*ParallelFiles(args.source, args.reference), strict=True))
    trained = load_model(args.model)

    def measure(name: str, translate: Callable[[], list[str]]) -> float:
        start = time.perf_counter()
        translations = translate()
        seconds = time.perf_counter() - start
        speed = sum(map(len, trained.vocabulary.encode(translations))) / seconds
        score = bleu(translations, references, trained.config.data.target).value
        print(
            f"  {name:<36}{seconds:7.2f} s {speed:9,.0f} tokens/s {score:6.2f} sacreBLEU",
            flush=True,
        )
        return speed

    def command(beam: int, precision: str) -> list[str]:
        flags = [f"--input={args.source}", f"--beam={beam}", f"--precision={precision}"]
        argv = [sys.executable, "-m", "t2017", "translate", args.model, *flags]
        return (
            subprocess.run(argv, check=True, capture_output=True).stdout.decode().split("\n")[:-1]
        )

    print(describe_machine("torch", "transformers"))
    signature = bleu(references, references, trained.config.data.target).signature
    print(f"{len(lines):,} lines; sacreBLEU is {signature}")
    for beam in args.beams:
        for precision in args.precisions:
            print(f"beam {beam}, {precision}")
            ours = functools.partial(t2017.load(args.model, precision).translate, lines, beam)
            ours()  # Compiles.
            speed = max(measure("t2017, loaded", ours) for _ in args.peer_batches)
            measure(
                "t2017, whole command, second start", functools.partial(command, beam, precision)
            )
            model = transformers_peer.to_transformers(trained).to(getattr(torch, precision))
            peer = functools.partial(transformers_peer.translate, model, trained)
            peer(lines[:8], beam, 8)
            best = max(
                measure(f"generate, batch {size}", functools.partial(peer, lines, beam, size))
                for size in args.peer_batches
            )
            print(f"  ratio, loaded against loaded: {speed / best:.2f}")


if __name__ == "__main__":
    main()
