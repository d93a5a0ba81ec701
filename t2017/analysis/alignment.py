"""Word alignments from cross-attention, by shift-attention (Chen et al. 2020)."""

import functools
import itertools
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from t2017.analysis.reading import exact, longest, of_kind
from t2017.analysis.words import Owners, encode_words
from t2017.config import ModelConfig
from t2017.data.text import Pair
from t2017.decoding.forcing import CHUNK_PAIRS, encoded_chunks, packed, paired
from t2017.decoding.translator import Translator
from t2017.errors import UserError
from t2017.model.probes import record
from t2017.model.transformer import Transformer, Variables

Links = list[tuple[int, int]]  # Source word, target word. Words lie between spaces, counted from 0.


def align(
    translator: Translator, sources: Iterable[str], targets: Iterable[str], **options: Any
) -> list[Links]:
    """The links of each pair. The options are those of `stream_alignments`."""
    return list(
        itertools.chain(*stream_alignments(translator, paired(sources, targets), **options))
    )


def stream_alignments(
    translator: Translator,
    pairs: Iterable[Pair],
    layer: int | None = None,
    shift: bool = True,
    **options: Any,
) -> Iterator[list[Links]]:
    """With `shift`, a target piece is aligned at the step that reads it, not that writes it."""
    translator = exact(translator)
    vocabulary, prefix = translator.vocabulary, translator.prefix(**options)
    layer, variables = _layer(translator.config.model, layer), translator.variables(**options)
    texts, to_encode = itertools.tee(pairs)
    for encoded in encoded_chunks(to_encode, vocabulary, prefix, longest(translator)):
        words = [[side.split() for side in pair] for pair in itertools.islice(texts, CHUNK_PAIRS)]
        links: list[Links] = [[] for _ in encoded]
        for batch, spans in packed(encoded, variables):
            maps = np.asarray(_mean_attention(translator.model, variables, batch, layer))
            for pair, row, source, target in spans:
                keys, queries = (
                    encode_words(vocabulary, [f"{word} " for word in side], is_target)[1]
                    for side, is_target in zip(words[pair], (False, True), strict=True)
                )
                weights = maps[row, target, source][shift:, len(prefix) :]
                links[pair] = links_of(weights, queries, keys, *words[pair])
        yield links


def links_of(
    weights: Float[np.ndarray, "query key"],
    queries: Owners,
    keys: Owners,
    source: list[str],
    target: list[str],
) -> Links:
    """Each target piece picks one source piece, and two words are linked if any pieces are."""
    if not (weights := weights[: len(queries), : len(keys)].copy()).size:
        return []
    if keys[0] < len(source) - 1 and _is_punctuation(source[-1]):
        # Heads rest on the full stop as on the end token, so only the target's own may pick it.
        others = (queries < len(target) - 1) | (not _is_punctuation(target[-1]))
        weights[np.ix_(others, keys == len(source) - 1)] = -1
    return sorted(set(zip(keys[weights.argmax(axis=1)].tolist(), queries.tolist(), strict=True)))


def pharaoh(links: Links) -> str:
    return " ".join(f"{source}-{target}" for source, target in links)


def _is_punctuation(word: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in word)


def _layer(config: ModelConfig, layer: int | None) -> int:
    """By default a third of the way up, or as near to that as has heads."""
    usable = sorted({head.layer for head in config.all_heads(["cross"])})
    if layer is None and usable:
        return min(usable, key=lambda i: abs(i - (config.decoder_layers - 1) // 3))
    if layer not in usable:
        raise UserError(f"The layers with cross-attention heads are {usable}. Choose one of them.")
    return layer


@functools.partial(jax.jit, static_argnums=(0, 3))
def _mean_attention(
    model: Transformer, variables: Variables, batch: Any, layer: int
) -> Float[Array, "batch target source"]:
    layers = of_kind(record(model, variables, *batch), model.config, "cross", "attention")
    return layers[layer].mean(axis=1)
