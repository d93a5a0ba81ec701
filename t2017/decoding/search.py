"""Beam search with the paper's length penalty (section 6.1). A beam of 1 is greedy search.

The decoder sees a sentence's beams as that many tokens of one row. They therefore share one copy
of the source's keys and values, and one cache, to which each step appends a slot for every beam.
The cache is never reordered: a mask of each beam's ancestors is, and it says which slots to read.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from t2017.model.transformer import Params, Transformer

BLOCK = 64  # Logits to a block in `_best_continuations`.


class Search(NamedTuple):
    """What a search program is compiled for, beside its input's shape."""

    model: Transformer
    beam: int
    steps: int  # Room in the cache. A sentence that needs more comes back as not `complete`.
    end_id: int
    unwritable_ids: tuple[int, ...]


class Found(NamedTuple):
    """Each sentence's best translation so far."""

    tokens: Int[Array, "batch steps"]
    length: Int[Array, "batch"]  # With the end token, unless the limit came first.
    score: Float[Array, "batch"]  # log P(y | x) / length_penalty(|y|)
    complete: Bool[Array, "batch"]  # No live beam can beat it.


class _Beams(NamedTuple):
    tokens: Int[Array, "batch beam steps"]
    log_probability: Float[Array, "batch beam"]
    ancestors: Bool[Array, "batch beam slots"]


def length_penalty(length: Int[Array, "*shape"], alpha: Float[Array, ""]) -> Float[Array, "*shape"]:
    return ((5 + length) / 6) ** alpha


def beam_search(
    search: Search,
    params: Params,
    source: Int[Array, "batch source"],
    source_lengths: Int[Array, "batch"],
    limits: Int[Array, "batch"],
    alpha: Float[Array, ""],
) -> Found:
    """Translate each row of `source` into at most `limits` tokens. A limit of 0 skips the row."""
    model, beam, steps = search.model, search.beam, search.steps
    batch, slots = len(source), steps * beam
    real = jnp.arange(source.shape[1])[None] < source_lengths[:, None]
    memories = model.apply({"params": params}, source, real.astype(jnp.int32), method="encode")
    _, cache = model.apply({"params": params}, batch, slots, method="start_cache", mutable="cache")

    def advance(state: tuple[Array, _Beams, Found, Any]) -> tuple[Array, _Beams, Found, Any]:
        step, beams, found, cache = state
        inputs = jnp.where(step == 0, model.start_id, beams.tokens[:, :, step - 1])
        own_slot = jnp.arange(slots)[None] == (step * beam + jnp.arange(beam))[:, None]
        beams = beams._replace(ancestors=beams.ancestors | own_slot[None])
        logits, cache = model.apply(
            {"params": params, **cache},
            *(inputs, step[None, None], beams.ancestors, memories, real[:, None]),
            method=lambda model, *args: model.logits(model.decode(*args)),
            mutable="cache",
        )
        return step + 1, *_extend(search, step, beams, found, logits, limits, alpha), cache

    only_first = jnp.where(jnp.arange(beam) == 0, 0.0, -jnp.inf)  # Or all would be the same.
    beams = _Beams(
        tokens=jnp.zeros((batch, beam, steps), jnp.int32),
        log_probability=jnp.broadcast_to(only_first, (batch, beam)),
        ancestors=jnp.zeros((batch, beam, slots), bool),
    )
    found = Found(
        beams.tokens[:, 0], jnp.zeros_like(limits), jnp.full(batch, -jnp.inf), limits == 0
    )
    return jax.lax.while_loop(
        lambda state: (state[0] < steps) & ~state[2].complete.all(),
        advance,
        (jnp.int32(0), beams, found, cache),
    )[2]


def _extend(
    search: Search,
    step: Int[Array, ""],
    beams: _Beams,
    found: Found,
    logits: Float[Array, "batch beam vocab"],
    limits: Int[Array, "batch"],
    alpha: Float[Array, ""],
) -> tuple[_Beams, Found]:
    """Add one token. Candidates that end compete with `found`; the best of the rest live on."""
    ids = jnp.arange(logits.shape[-1])
    banned = jnp.isin(ids, jnp.array(search.unwritable_ids, int))
    banned |= (ids == search.end_id) & (step == 0)  # Text never translates to nothing.
    # At most `beam` candidates are end tokens, so twice as many leave a full beam alive.
    count = 1 if search.beam == 1 else 2 * search.beam
    log_probability, parent, token = _best_continuations(logits, banned, beams, count)
    ends = (token == search.end_id) | (step + 1 >= limits[:, None])
    row = jnp.arange(len(limits))[:, None]
    tokens = beams.tokens[row, parent].at[:, :, step].set(token)

    score = jnp.where(ends, log_probability / length_penalty(step + 1, alpha), -jnp.inf)
    better = (score.max(axis=1) > found.score) & ~found.complete
    best_score = jnp.where(better, score.max(axis=1), found.score)

    alive, kept = jax.lax.top_k(jnp.where(ends, -jnp.inf, log_probability), search.beam)
    # Probability only falls, so a live beam scores at best its present one over the last penalty.
    hopeless = alive[:, 0] / length_penalty(limits, alpha) <= best_score
    return _Beams(tokens[row, kept], alive, beams.ancestors[row, parent[row, kept]]), Found(
        tokens=jnp.where(better[:, None], tokens[row[:, 0], score.argmax(axis=1)], found.tokens),
        length=jnp.where(better, step + 1, found.length),
        score=best_score,
        complete=found.complete | hopeless | (step + 1 >= limits),
    )


def _best_continuations(
    logits: Float[Array, "batch beam vocab"],
    banned: Bool[Array, "vocab"],
    beams: _Beams,
    count: int,
) -> tuple[Float[Array, "batch count"], Int[Array, "batch count"], Int[Array, "batch count"]]:
    """The likeliest `count` extensions of a sentence's beams: log-probability, parent and token.

    They lie in the `count` blocks with the largest maxima, so only those blocks are sorted.
    """
    batch, beam, vocab = logits.shape
    offset = beams.log_probability - jax.nn.logsumexp(logits, axis=-1)
    allowed = jnp.where(banned[None, None], -jnp.inf, logits)
    padded = jnp.pad(allowed, ((0, 0), (0, 0), (0, -vocab % BLOCK)), constant_values=-jnp.inf)
    blocks = padded.reshape(batch, beam, -1, BLOCK)
    maxima = (blocks.max(axis=-1) + offset[..., None]).reshape(batch, -1)
    _, best_blocks = jax.lax.top_k(maxima, min(count, maxima.shape[1]))
    parent, block = jnp.divmod(best_blocks, blocks.shape[2])

    row = jnp.arange(batch)[:, None]
    candidates = blocks[row, parent, block] + offset[row, parent][..., None]
    log_probability, best = jax.lax.top_k(candidates.reshape(batch, -1), count)
    which, within = jnp.divmod(best, BLOCK)
    token = jnp.minimum(block[row, which] * BLOCK + within, vocab - 1)
    return log_probability, parent[row, which], token
