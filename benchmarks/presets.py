"""How fast presets translate at their full size, with random weights.

Each has a vocabulary of its own size, learnt from data.train. Each output is as long as its input.
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

import flax.linen as nn
import jax

from benchmarks.machine import describe_machine
from t2017.cli.options import split_overrides
from t2017.config import MAX_LENGTH
from t2017.data.cache import cached_vocabulary
from t2017.data.sizing import sized
from t2017.data.splits import find_corpus
from t2017.data.text import read_lines
from t2017.decoding.translator import Translator
from t2017.model.shapes import count_parameters, initialise
from t2017.presets import load_config
from t2017.runtime import keep_freed_memory
from t2017.trained import TrainedModel, build_transformer


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("presets", nargs="+")
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--lines", type=int, default=300)
    overrides, rest = split_overrides(sys.argv[1:])
    args = parser.parse_args(rest)
    keep_freed_memory()
    lines = list(itertools.islice(read_lines(args.source), args.lines))
    print(describe_machine())
    for preset in args.presets:
        config = sized(load_config(preset, overrides | {"decode.extra_length": 0}))
        vocabulary = cached_vocabulary(find_corpus(config.data, "train"), config.data)
        model = build_transformer(config, vocabulary, "float32")
        params = nn.unbox(jax.jit(initialise, static_argnums=0)(model, jax.random.key(0)))
        translator = Translator(TrainedModel(config, vocabulary, params, MAX_LENGTH, "random"))
        for _ in range(2):  # The first pass compiles.
            start = time.perf_counter()
            found = translator.search(vocabulary.encode(lines))
            seconds = time.perf_counter() - start
        print(
            f"{preset}: {count_parameters(params):,} parameters, "
            f"{sum(len(x.ids) for x in found):,} tokens, {len(lines) / seconds:.1f} sentences/s"
        )


if __name__ == "__main__":
    main()
