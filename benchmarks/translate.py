"""Translation speed: t2017 beside CTranslate2 and Transformers' `generate`, in one run.

    python -m benchmarks.translate MODEL --source FILE --reference FILE [--prefix TEXT]

All have the same weights, go from text to text, and count the tokens of their own output. Each runs
in a process of its own, whose peak memory is shown. A peer is loaded and warm, at the best of
its settings on a sample. A size of 1 is the mean of ten sentences, translated one at a time.
"""

import argparse
import dataclasses
import functools
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import t2017
from benchmarks import ctranslate2_peer, transformers_peer
from benchmarks.machine import apart, describe_machine, peak_memory, run_t2017
from t2017.data.corpus import ParallelFiles
from t2017.evaluation.scores import bleu
from t2017.runs.loading import find_run, load_model

SINGLES, SAMPLE = 10, 128
PEERS = {"CTranslate2": ctranslate2_peer, "generate": transformers_peer}


class Timed(NamedTuple):
    translations: list[str]
    seconds: float
    peak: int
    settings: Any = ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("--source", type=Path, required=True)
    add("--reference", type=Path, required=True)
    add("--prefix", default="")
    add("--sizes", nargs="+", type=int, default=[1, 100, 3000])
    add("--beams", nargs="+", type=int, default=[4, 1])
    add("--precisions", nargs="+", default=["int8", "bfloat16", "float32"])
    add("--loaded-up-to", type=int, default=3000, metavar="SIZE", help="for t2017's Python call")
    add("--generate-up-to", type=int, default=300, metavar="LINES", help="it is slow")
    add("--peers", nargs="*", choices=PEERS, default=[*PEERS])
    args = parser.parse_args()
    print(describe_machine(*(package for peer in args.peers for package in PEERS[peer].PACKAGES)))
    print("BLEU is", bleu(["a"], ["a"], "de").signature)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        for beam in args.beams:
            for size in args.sizes:
                for precision in args.precisions:
                    print(f"beam {beam}, {size:,} sentence(s), {precision}")
                    bench.compare(beam, size, precision)


class Bench:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.pairs = list(ParallelFiles(args.source, args.reference))
        self.described = dataclasses.replace(load_model(args.model), params={})
        self.vocabulary = self.described.vocabulary
        self.exports = {"CTranslate2": folder / "ctranslate2", "generate": args.model}
        if find_run(args.model)[0]:
            self.exports["generate"] = folder / "marian"
        for path in (self.exports[peer] for peer in args.peers if self.exports[peer] != args.model):
            run_t2017("export", args.model, "--format", path.name, "--output", path)

    def compare(self, beam: int, size: int, precision: str) -> None:
        args, speeds = self.args, {}
        pairs = _spread(self.pairs, SINGLES if size == 1 else size)
        with tempfile.TemporaryDirectory() as cache:
            os.environ["T2017_CACHE_DIR"] = cache
            for start in ("first", "second"):
                some = pairs[-1:] if size == 1 else pairs
                timed = self._command(some, beam, precision)
                speeds["command"] = self._show(f"t2017 translate, {start} start", some, timed, 1)
            if size <= args.loaded_up_to:
                timed = apart(_ours, args, [x for x, _ in pairs], beam, size, precision)
                speeds["loaded"] = self._show("t2017, loaded", pairs, timed, len(pairs) // size)
        for peer in args.peers:
            # CTranslate2 has no bfloat16 on a CPU, and `generate` no int8.
            if (peer, precision) not in [("CTranslate2", "bfloat16"), ("generate", "int8")]:
                some = (
                    _spread(pairs, min(len(pairs), args.generate_up_to))
                    if peer == "generate"
                    else pairs
                )
                lines = [f"{args.prefix} {source}" for source, _ in some]
                timed = apart(
                    _peer, peer, self.exports[peer], self.described, lines, beam, size, precision
                )
                speed = self._show(
                    f"{peer}, {len(some):,} lines", some, timed, max(1, len(some) // size)
                )
                print("    ratio:", ", ".join(f"{k} {x / speed:.2f}" for k, x in speeds.items()))

    def _command(self, pairs: list[tuple[str, str]], beam: int, precision: str) -> Timed:
        source, output = self.folder / "source", self.folder / "output"
        source.write_text("".join(f"{line}\n" for line, _ in pairs), "utf-8")
        flags = f"--beam={beam}", f"--precision={precision}", f"--prefix={self.args.prefix}"
        seconds, peak, _ = run_t2017(
            "translate", self.args.model, "--input", source, "--output", output, *flags
        )
        return Timed(output.read_text("utf-8").split("\n")[:-1], seconds, peak)

    def _show(self, name: str, pairs: list[tuple[str, str]], timed: Timed, calls: int) -> float:
        speed = sum(map(len, self.vocabulary.encode(timed.translations, True))) / timed.seconds
        score = bleu(timed.translations, [reference for _, reference in pairs], "de").value
        print(
            f"  {name:<31}{timed.seconds / calls:8.3f} s {speed:8,.0f} tokens/s "
            f"{timed.peak / 1e9:5.2f} GB {score:6.2f} BLEU {timed.settings}",
            flush=True,
        )
        return speed


def _spread(items: list[Any], count: int) -> list[Any]:
    """A short test set is repeated. Nothing here remembers a sentence."""
    step = max(1, len(items) // count)
    return [items[i * step % len(items)] for i in range(count)]


def _time(translate: Callable[[list[str]], list[str]], lines: list[str], size: int) -> Timed:
    start = time.perf_counter()
    translations = [x for i in range(0, len(lines), size) for x in translate(lines[i : i + size])]
    return Timed(translations, time.perf_counter() - start, peak_memory())


def _ours(
    args: argparse.Namespace, lines: list[str], beam: int, size: int, precision: str
) -> Timed:
    translator = t2017.load(args.model, precision)
    translate = functools.partial(translator.translate, beam=beam, prefix=args.prefix)
    _time(translate, lines, size)
    return _time(translate, lines, size)


def _peer(
    name: str, folder: Path, described: Any, lines: list[str], beam: int, size: int, precision: str
) -> Timed:
    choices, tried = list(PEERS[name].settings(size)), []
    enough = max(SAMPLE, *(settings["batch"] for settings in choices))
    sample = _spread(lines, min(len(lines), enough))
    for settings in choices:
        translate = PEERS[name].load(folder, described, precision, beam, **settings)
        translate(lines[:1] * 2)
        tried.append(_time(translate, sample, size)._replace(settings=settings))
        del translate
    best = min(tried, key=lambda timed: timed.seconds)
    if sample == lines:
        return best
    translate = PEERS[name].load(folder, described, precision, beam, **best.settings)
    translate(lines[:1] * 2)
    return _time(translate, lines, size)._replace(settings=best.settings)


if __name__ == "__main__":
    main()
