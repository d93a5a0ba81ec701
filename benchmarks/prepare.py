"""Data at WMT14's scale: time and memory from text to cache, restart time, and feeding speed.

    python -m benchmarks.prepare PREFIX [PREFIX ...] --workdir DIR

The corpus is the given pairs, repeated up to `--pairs`. Each copy of a pair gets a made-up word on
both sides, so that the vocabulary has millions of word types to count, as it has on real text.
"""

import argparse
import contextlib
import functools
import itertools
import random
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.machine import describe_machine
from t2017.config import Config, DataConfig
from t2017.data.batches import Batches
from t2017.data.cache import cached_tokens, cached_vocabulary
from t2017.data.splits import find_corpus
from t2017.parallel.layout import distribute, lay_out
from t2017.parallel.mesh import make_mesh


def write_corpus(prefixes: list[str], count: int, prefix: Path) -> None:
    pairs = list(find_corpus(DataConfig(train=",".join(prefixes), hold_out=0), "train"))
    words = [word for _, target in pairs for word in target.split() if word.isalpha()]
    rng = random.Random(0)
    with (
        prefix.with_suffix(".en").open("w") as sources,
        prefix.with_suffix(".de").open("w") as targets,
    ):
        for source, target in itertools.islice(itertools.cycle(pairs), count):
            compound = rng.choice(words) + rng.choice(words).lower()
            print(compound, source, file=sources)
            print(compound, target, file=targets)


def run_measured(argv: list[str]) -> tuple[float, int]:
    """Seconds, and the peak of the summed resident memory of the command and its workers."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "t2017", *argv])
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.2)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - start, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="+", metavar="PREFIX", help="of .en and .de files")
    parser.add_argument("--workdir", type=Path, required=True, help="a new folder, for 3 GB")
    parser.add_argument("--pairs", type=int, default=4_500_000)
    args = parser.parse_args()
    args.workdir.mkdir(parents=True)
    data = DataConfig(
        train=str(args.workdir / "train"), cache_dir=str(args.workdir / "cache"), hold_out=0
    )
    write_corpus(args.prefixes, args.pairs, Path(data.train))
    print(describe_machine("sentencepiece"), flush=True)

    flags = [f"--config.data.train={data.train}", f"--config.data.cache_dir={data.cache_dir}"]
    flags.append("--config.data.hold_out=0")
    for name in ("text to cache", "again, from the cache"):
        seconds, peak = run_measured(["prepare", "--config=base", *flags])
        print(f"{name}: {seconds:.1f} s, {peak / 1e9:.2f} GB", flush=True)

    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
    start = time.perf_counter()
    corpus = find_corpus(data, "train")
    batches = Batches(cached_tokens(corpus, cached_vocabulary(corpus, data), data), Config())
    places = np.arange(batches.rows_per_update)
    batches(90_000, places)
    print(f"from the config to the batch of step 90,000: {time.perf_counter() - start:.2f} s")

    mesh = make_mesh(Config())
    places = lay_out(batches.rows_per_update, 32, mesh.shape)
    start, tokens = time.perf_counter(), 0
    for step in range(90_001, 92_001):
        batch = distribute(functools.partial(batches, step), places, mesh)
        tokens += np.count_nonzero(batch.target_segments)
    print(f"one core feeds {tokens / (time.perf_counter() - start):,.0f} target tokens/s")


if __name__ == "__main__":
    main()
