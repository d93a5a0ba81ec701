"""Running the model on given translations: pairs packed into batches of a few shapes."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from t2017.data.packing import Batch, place
from t2017.data.text import Pair, as_lines
from t2017.data.vocabulary import Vocabulary
from t2017.decoding.interventions import UNBATCHED
from t2017.decoding.planning import ladder
from t2017.errors import UserError
from t2017.model.transformer import Transformer, Variables

TokenPair = tuple[list[int], list[int]]

CHUNK_PAIRS = 1024  # Packed together. Memory does not grow beyond them.
BATCH_TOKENS, MIN_LENGTH = 1024, 64


class Span(NamedTuple):
    """Where pair number `pair` lies in its batch."""

    pair: int
    row: int
    source: slice
    target: slice


def paired(sources: Iterable[str], targets: Iterable[str]) -> Iterator[Pair]:
    for number, pair in enumerate(itertools.zip_longest(as_lines(sources), as_lines(targets)), 1):
        if not all(isinstance(side, str) for side in pair):
            raise UserError(f"Line {number} lacks a source or a target. Give as many of each.")
        yield pair


def encoded_chunks(
    pairs: Iterable[Pair], vocabulary: Vocabulary, prefix: list[int], most: float
) -> Iterator[list[TokenPair]]:
    """The pairs as tokens, a few at a time. One with a side of over `most` tokens is refused."""
    done = 0
    for chunk in itertools.batched(pairs, CHUNK_PAIRS):
        sources, targets = zip(*chunk, strict=True)
        sides = zip(vocabulary.encode(sources), vocabulary.encode(targets, True), strict=True)
        encoded = [(prefix + source, target) for source, target in sides]
        for number, pair in enumerate(encoded, done + 1):
            require_at_most(most, pair, number)
        yield encoded
        done += len(chunk)


def require_at_most(most: float, sentences: Iterable[list[int]], line: int) -> None:
    if (length := max(map(len, sentences), default=0)) > most:
        raise UserError(f"Line {line} has {length:,} tokens. Shorten it to {most:,} or fewer.")


def packed(pairs: Sequence[TokenPair], variables: Variables) -> Iterator[tuple[Batch, list[Span]]]:
    """Every pair once, in no particular order, in batches that suit `variables`."""
    if UNBATCHED in variables:
        for i, tokens in enumerate(pairs):
            yield single(tokens), [Span(i, 0, *(slice(0, len(side)) for side in tokens))]
        return
    lengths = np.array([[*map(len, pair)] for pair in pairs], np.int32).reshape(-1, 2)
    length = ladder(int(lengths.max(initial=1)), MIN_LENGTH)
    rows, starts = place(lengths, length)
    size = max(1, BATCH_TOKENS // length) if len(pairs) > 1 else 1
    for first in range(0, rows.max(initial=-1) + 1, size):
        # By side, then tokens or segments. A target may lack its end token, so segments are set.
        arrays, spans = np.zeros((2, 2, size, length), np.int32), []
        for pair in np.flatnonzero(rows // size == first // size).tolist():
            sides = [slice(at, at + n) for at, n in zip(starts[pair], lengths[pair], strict=True)]
            spans.append(Span(pair, rows[pair] - first, *sides))
            for array, side, ids in zip(arrays, sides, pairs[pair], strict=True):
                array[:, spans[-1].row, side] = ids, [len(spans)] * len(ids)
        yield Batch(*arrays.reshape(4, size, length)), spans


def single(pair: TokenPair) -> Batch:
    return Batch(*(np.array([x], np.int32) for ids in pair for x in (ids, [1] * len(ids))))


def of_targets(
    logits: Float[Array, "batch target vocab"], target: Int[Array, "batch target"]
) -> Float[Array, "batch target"]:
    """Each target token's log-probability."""
    chosen = jnp.take_along_axis(logits, target[..., None], axis=-1)[..., 0]
    return chosen - jax.nn.logsumexp(logits, axis=-1)


def log_probabilities(
    model: Transformer, variables: Variables, pairs: Sequence[TokenPair]
) -> Float[np.ndarray, "pairs"]:
    """log P(target | source), in nats."""
    totals = np.zeros(len(pairs))
    for batch, spans in packed(pairs, variables):
        values = np.asarray(_token_log_probabilities(model, variables, batch), np.float64)
        for span in spans:
            totals[span.pair] = values[span.row, span.target].sum()
    return totals


@functools.partial(jax.jit, static_argnums=0)
def _token_log_probabilities(model: Transformer, variables: Variables, batch: Any) -> Array:
    logits: Any = model.apply(variables, *batch)
    return of_targets(logits, batch.target)
