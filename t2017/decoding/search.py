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
    nbest: int = 1
    no_repeat: int = 0  # No run of this many tokens comes twice. 0 is off.
    forcing: bool = False  # Whether any output has a given beginning.
    horizon: int = 0  # Give up a beam that could win only after this many more tokens. 0 is exact.


class Found(NamedTuple):
    """Each sentence's best translations so far, in order. A place not yet taken scores -inf."""

    tokens: Int[Array, "batch nbest steps"]
    length: Int[Array, "batch nbest"]  # With the end token, unless the limit came first.
    log_probability: Float[Array, "batch nbest"]
    score: Float[Array, "batch nbest"]  # log P(y | x) / length_penalty(min(|y|, cap))
    complete: Bool[Array, "batch"]  # No live beam can beat them.


class Beams(NamedTuple):
    """The search of several sentences, each at a step of its own."""

    tokens: Int[Array, "batch beam steps"]
    log_probability: Float[Array, "batch beam"]
    step: Int[Array, "batch"]
    limit: Int[Array, "batch"]  # The most tokens in a translation.
    cap: Int[Array, "batch"]  # The length at which the penalty stops growing.
    seed: UInt32[Array, "batch"]  # For sampling.
    forced: Int[Array, "batch"]  # How many of `tokens` are given.
    found: Found

    @property
    def searching(self) -> Bool[Array, "batch"]:
        return ~self.found.complete & (self.step < self.limit)


def length_penalty(length: Int[Array, "*shape"], alpha: Float[Array, ""]) -> Float[Array, "*shape"]:
    return ((5 + length) / 6) ** alpha


def begin(
    limit: Int[Array, "batch"],
    cap: Int[Array, "batch"],
    seed: UInt32[Array, "batch"],
    given: Int[Array, "batch steps"],
    rules: Rules,
) -> Beams:
    """`given` has the tokens that each output begins with, and then -1."""
    batch, zeros = len(limit), jnp.zeros_like(limit)
    tokens = jnp.maximum(given, 0)[:, None].repeat(rules.beam, axis=1)
    # Only one beam is alive at first, or all would be the same.
    log_probability = jnp.full((batch, rules.beam), -jnp.inf, jnp.float32).at[:, 0].set(0)
    none = jnp.full((batch, rules.nbest), -jnp.inf, jnp.float32)
    found = Found(tokens[:, : rules.nbest], jnp.zeros_like(none, jnp.int32), none, none, zeros > 0)
    forced = (given >= 0).sum(axis=1)
    return Beams(tokens, log_probability, zeros, limit, cap, seed, forced, found)


def extend(
    beams: Beams, logits: Float[Array, "batch beam vocab"], rules: Rules, alpha: Float[Array, ""]
) -> tuple[Beams, Int[Array, "batch beam"]]:
    """The beams one token on, and each one's parent. Those that end compete with the best found."""
    # At most `beam` candidates are end tokens, so twice as many leave a full beam alive.
    count = 1 if rules.beam == 1 else 2 * rules.beam
    log_probability, parent, token = _best_continuations(beams, logits, rules, count)
    row, step = jnp.arange(len(logits))[:, None], beams.step[:, None]
    ends = (token == rules.end_id) | (step + 1 >= beams.limit[:, None])
    is_new = jnp.arange(beams.tokens.shape[-1])[None, None] == step[..., None]
    tokens = jnp.where(is_new, token[..., None], beams.tokens[row, parent])

    old = beams.found
    penalty = length_penalty(jnp.minimum(step + 1, beams.cap[:, None]), alpha)
    scores = jnp.where(ends, log_probability / penalty, -jnp.inf)
    score, best = jax.lax.top_k(jnp.concatenate([old.score, scores], axis=1), rules.nbest)
    alive, kept = jax.lax.top_k(jnp.where(ends, -jnp.inf, log_probability), rules.beam)
    # Probability only falls, so a live beam scores at best its present one over the last penalty.
    last = jnp.minimum(beams.cap, beams.step + 1 + rules.horizon) if rules.horizon else beams.cap
    hopeful = alive[:, 0] / length_penalty(last, alpha) > score[:, -1]

    def best_of(earlier: Array, new: Array) -> Array:
        return jnp.concatenate([earlier, new], axis=1)[row, best]

    found = Found(
        tokens=best_of(old.tokens, tokens),
        length=best_of(old.length, (step + 1).repeat(count, axis=1)),
        log_probability=best_of(old.log_probability, log_probability),
        score=score,
        complete=~hopeful,
    )
    extended = beams._replace(
        tokens=tokens[row, kept], log_probability=alive, step=beams.step + 1, found=found
    )
    return extended, parent[row, kept]


def _allowed(
    beams: Beams, logits: Float[Array, "batch beam vocab"], rules: Rules
) -> Float[Array, "batch beam vocab"]:
    """The logits, with -inf for each token that may not come next."""
    ids, step = jnp.arange(logits.shape[-1])[None, None], beams.step[:, None, None]
    allowed = _writable(logits, ids, beams, rules)
    if rules.no_repeat:
        allowed = _without_repeats(allowed, beams, rules.no_repeat)
    if rules.sampling:  # A greedy step with one token allowed.
        drawn = _draw(allowed[:, 0], beams, rules.sampling)
        allowed = jnp.where(ids == drawn[:, None, None], logits, -jnp.inf)
    if rules.forcing:
        given = jnp.where(ids == jnp.take_along_axis(beams.tokens, step, axis=2), logits, -jnp.inf)
        allowed = jnp.where(step < beams.forced[:, None, None], given, allowed)
    return allowed


def _writable(logits: Array, ids: Array, beams: Beams, rules: Rules) -> Array:
    """Of any `logits` for `ids`. The end does not come first: text never becomes nothing."""
    banned = (ids == rules.end_id) & (beams.step[:, None, None] == 0)
    for special in rules.unwritable_ids:
        banned |= ids == special
    return jnp.where(banned, -jnp.inf, logits)


def _without_repeats(
    logits: Float[Array, "batch beam vocab"], beams: Beams, n: int
) -> Float[Array, "batch beam vocab"]:
    """Wherever a beam's last n - 1 tokens came before, the token that followed may not now."""
    tokens, step = beams.tokens, beams.step[:, None, None]
    place = jnp.arange(tokens.shape[-1])[None, None]
    repeats = (place >= n - 1) & (place < step)
    for back in range(1, n):
        latest = jnp.take_along_axis(tokens, jnp.maximum(step - back, 0), axis=2)
        repeats &= jnp.roll(tokens, back, axis=2) == latest
    row, beam = jnp.indices(tokens.shape, sparse=True)[:2]
    return logits.at[row, beam, tokens].add(jnp.where(repeats, -jnp.inf, 0))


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
    beams: Beams, logits: Float[Array, "batch beam vocab"], rules: Rules, count: int
) -> tuple[Float[Array, "batch count"], Int[Array, "batch count"], Int[Array, "batch count"]]:
    """The likeliest `count` extensions of a sentence's beams: log-probability, parent and token.

    They lie in the `count` blocks with the largest maxima, so only those blocks are sorted.
    """
    batch, _, vocab = logits.shape
    plain = not (rules.no_repeat or rules.sampling or rules.forcing)
    whole = _in_blocks(logits)
    blocks, within = (
        whole if plain else _in_blocks(_allowed(beams, logits, rules)),
        jnp.arange(BLOCK)[None, None],
    )
    maxima = jax.lax.optimization_barrier(blocks.max(axis=3))  # Or `top` would read all again.
    top = (maxima if plain else logits).max(axis=2)
    total = jnp.exp(whole - top[..., None, None]).sum(axis=(2, 3))
    offset = beams.log_probability - top - jnp.log(total)
    if plain:  # Banning the few special tokens in their own blocks saves a pass over all.
        for i in {token // BLOCK for token in (rules.end_id, *rules.unwritable_ids)}:
            writable = _writable(blocks[:, :, i], i * BLOCK + within, beams, rules)
            maxima = maxima.at[:, :, i].set(writable.max(axis=2))
    scores = (maxima + offset[..., None]).reshape(batch, -1)
    parent, block = jnp.divmod(
        jax.lax.top_k(scores, min(count, scores.shape[1]))[1], blocks.shape[2]
    )

    row, ids = jnp.arange(batch)[:, None], block[..., None] * BLOCK + within
    candidates = blocks[row, parent, block] + offset[row, parent][..., None]
    candidates = _writable(candidates, ids, beams, rules) if plain else candidates
    log_probability, best = jax.lax.top_k(candidates.reshape(batch, -1), count)
    token = jnp.minimum(ids.reshape(batch, -1)[row, best], vocab - 1)
    return log_probability, parent[row, best // BLOCK], token


def _in_blocks(logits: Float[Array, "batch beam vocab"]) -> Float[Array, "batch beam blocks block"]:
    room = (0, 0), (0, 0), (0, -logits.shape[2] % BLOCK)
    return jnp.pad(logits, room, constant_values=-jnp.inf).reshape(*logits.shape[:2], -1, BLOCK)
