"""The fastest translation peer: the same weights in CTranslate2."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from t2017.trained import TrainedModel

PACKAGES = ("ctranslate2",)


def settings(count: int) -> Iterator[dict[str, int]]:
    """Those worth trying for `count` sentences: a stream a core, or all cores on one."""
    cores = len(os.sched_getaffinity(0))
    shapes = [(1, 1), (1, cores)] if count == 1 else [(cores, 1)]
    for (streams, threads), batch in itertools.product(
        shapes, [1] if count == 1 else [8, 16, 32, 64]
    ):
        yield {"streams": streams, "threads": threads, "batch": batch}


def load(
    folder: Path,
    trained: TrainedModel,
    precision: str,
    beam: int,
    streams: int,
    threads: int,
    batch: int,
) -> Callable[[list[str]], list[str]]:
    import ctranslate2

    device = "cuda" if ctranslate2.get_cuda_device_count() else "cpu"
    engine = ctranslate2.Translator(
        str(folder), device, compute_type=precision, inter_threads=streams, intra_threads=threads
    )
    vocabulary, decode = trained.vocabulary, trained.config.decode
    ids = {piece: i for i, piece in enumerate(vocabulary.pieces(range(vocabulary.size)))}

    def translate(lines: list[str]) -> list[str]:
        sources = [vocabulary.pieces(x[:-1]) for x in vocabulary.encode(lines)]
        results = engine.translate_batch(
            sources,
            max_batch_size=batch,
            beam_size=beam,
            length_penalty=decode.alpha,
            max_decoding_length=max(map(len, sources)) + decode.extra_length,
        )
        return [vocabulary.decode([ids[piece] for piece in x.hypotheses[0]]) for x in results]

    return translate
