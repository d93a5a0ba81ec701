"""One step of beam search with the paper's length penalty (section 6.1). Beam 1 is greedy."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

BLOCK = 64  # Logits to a block in `_best_continuations`.


class Sampling(NamedTuple):
    temperature: float
    top_k: int  # 0 keeps every token.
    top_p: float


class Rules(NamedTuple):
    beam: int
    end_id: int
    unwritable_ids: tuple[int, ...]
    sampling: Sampling | None = None


class Found(NamedTuple):
    """Each sentence's best translation so far."""

    tokens: Int[Array, "batch steps"]
    length: Int[Array, "batch"]  # With the end token, unless the limit came first.
    score: Float[Array, "batch"]  # log P(y | x) / length_penalty(|y|)
    complete: Bool[Array, "batch"]  # No live beam can beat it.


class Beams(NamedTuple):
    """The search of several sentences, each at a step of its own."""

    tokens: Int[Array, "batch beam steps"]
    log_probability: Float[Array, "batch beam"]
    step: Int[Array, "batch"]
    limit: Int[Array, "batch"]  # The most tokens in a translation.
    seed: UInt32[Array, "batch"]  # For sampling.
    found: Found

    @property
    def searching(self) -> Bool[Array, "batch"]:
        return ~self.found.complete & (self.step < self.limit)


def length_penalty(length: Int[Array, "*shape"], alpha: Float[Array, ""]) -> Float[Array, "*shape"]:
    return ((5 + length) / 6) ** alpha


def begin(limit: Int[Array, "batch"], seed: UInt32[Array, "batch"], beam: int, steps: int) -> Beams:
    batch, zeros = len(limit), jnp.zeros_like(limit)
    tokens = jnp.zeros((batch, beam, steps), jnp.int32)
    # Only one beam is alive at first, or all would be the same.
    log_probability = jnp.full((batch, beam), -jnp.inf, jnp.float32).at[:, 0].set(0)
    found = Found(tokens[:, 0], zeros, jnp.full(batch, -jnp.inf, jnp.float32), zeros > 0)
    return Beams(tokens, log_probability, zeros, limit, seed, found)


def extend(
    beams: Beams, logits: Float[Array, "batch beam vocab"], rules: Rules, alpha: Float[Array, ""]
) -> tuple[Beams, Int[Array, "batch beam"]]:
    """The beams one token on, and each one's parent. Those that end compete with the best found."""
    ids, step = jnp.arange(logits.shape[-1])[None], beams.step[:, None]
    banned = jnp.isin(ids, jnp.array(rules.unwritable_ids, int))
    banned |= (ids == rules.end_id) & (step == 0)  # Text never translates to nothing.
    if rules.sampling:  # A greedy step with one token allowed.
        allowed = jnp.where(banned, -jnp.inf, logits[:, 0])
        banned = ids != _draw(allowed, beams, rules.sampling)[:, None]
    # At most `beam` candidates are end tokens, so twice as many leave a full beam alive.
    count = 1 if rules.beam == 1 else 2 * rules.beam
    log_probability, parent, token = _best_continuations(beams, logits, banned, count)
    ends = (token == rules.end_id) | (step + 1 >= beams.limit[:, None])
    row = jnp.arange(len(step))[:, None]
    is_new = jnp.arange(beams.tokens.shape[-1])[None, None] == step[..., None]
    tokens = jnp.where(is_new, token[..., None], beams.tokens[row, parent])

    scores = jnp.where(ends, log_probability / length_penalty(step + 1, alpha), -jnp.inf)
    old, searching = beams.found, beams.searching
    better = searching & (scores.max(axis=1) > old.score)
    score = jnp.where(better, scores.max(axis=1), old.score)

    alive, kept = jax.lax.top_k(jnp.where(ends, -jnp.inf, log_probability), rules.beam)
    # Probability only falls, so a live beam scores at best its present one over the last penalty.
    hopeful = alive[:, 0] / length_penalty(beams.limit, alpha) > score
    found = Found(
        tokens=jnp.where(better[:, None], tokens[row[:, 0], scores.argmax(axis=1)], old.tokens),
        length=jnp.where(better, beams.step + 1, old.length),
        score=score,
        complete=old.complete | (searching & ~hopeful),
    )
    extended = Beams(
        tokens[row, kept], alive, beams.step + searching, beams.limit, beams.seed, found
    )
    return extended, parent[row, kept]


def _draw(
    logits: Float[Array, "batch vocab"], beams: Beams, sampling: Sampling
) -> Int[Array, "batch"]:
    """Temperature, then top-k, then top-p. A row's draw depends on its seed and its step alone."""
    logits /= sampling.temperature
    if sampling.top_k or sampling.top_p < 1:
        vocab = logits.shape[-1]
        best = jax.lax.top_k(logits, min(sampling.top_k or vocab, vocab))[0]
        probability = jax.nn.softmax(best)
        needed = (probability.cumsum(axis=1) - probability < sampling.top_p) | (sampling.top_p == 1)
        logits = jnp.where(
            logits >= best.min(1, keepdims=True, initial=jnp.inf, where=needed), logits, -jnp.inf
        )

    def draw(seed: Array, step: Array, logits: Array) -> Array:
        return jax.random.categorical(jax.random.fold_in(jax.random.key(seed), step), logits)

    return jax.vmap(draw)(beams.seed, beams.step, logits)


def _best_continuations(
    beams: Beams,
    logits: Float[Array, "batch beam vocab"],
    banned: Bool[Array, "batch vocab"],
    count: int,
) -> tuple[Float[Array, "batch count"], Int[Array, "batch count"], Int[Array, "batch count"]]:
    """The likeliest `count` extensions of a sentence's beams: log-probability, parent and token.

    They lie in the `count` blocks with the largest maxima, so only those blocks are sorted.
    """
    batch, beam, vocab = logits.shape
    offset = beams.log_probability - jax.nn.logsumexp(logits, axis=-1)
    allowed = jnp.where(banned[:, None], -jnp.inf, logits)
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
