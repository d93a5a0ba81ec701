"""The compiled search: a pool of rows, in which a waiting sentence replaces a finished one.

The decoder sees a sentence's beams as that many tokens of one row. They therefore share one copy
of the source's keys and values, and one cache, which is never reordered or cleared. A mask of each
beam's ancestors is, and it says which slots to read. A slot that no beam descends from is used
again, so the cache holds the tree of live hypotheses and little more.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from t2017.decoding.search import Beams, Rules, begin, extend
from t2017.model.attention import Memory
from t2017.model.ensemble import Ensemble
from t2017.model.linear import operand_type
from t2017.model.transformer import Transformer, Variables


class Program(NamedTuple):
    """What a pool is compiled for."""

    model: Transformer | Ensemble
    rules: Rules
    rows: int
    width: int  # Room for a source.
    steps: int  # Room for a translation.
    slots: int  # Room in the cache. A search that needs more stops incomplete.


class Sentences(NamedTuple):
    """Every array here has a row for each sentence."""

    memories: Any  # As the model's `encode` gives them.
    real: Bool[Array, "batch width"]
    beams: Beams
    ancestors: Bool[Array, "batch beam slots"]


class Pool(NamedTuple):
    sentences: Sentences
    cache: Any


@functools.partial(jax.jit, static_argnums=0)
def encode(
    program: Program,
    variables: Variables,
    source: Int[Array, "batch source"],
    lengths: Int[Array, "batch"],
    limits: Int[Array, "batch"],
    seeds: UInt32[Array, "batch"],
    given: Int[Array, "batch steps"],
) -> Sentences:
    """Sentences that are ready to enter the pool. `source` may be narrower than the pool."""
    beam, width = program.rules.beam, source.shape[1]
    real = jnp.arange(program.width)[None] < lengths[:, None]
    segments = real[:, :width].astype(jnp.int32)
    memories: Any = program.model.apply(variables, source, segments, method="encode")

    def widen(x: Array, axis: int) -> Array:
        x = jnp.pad(x, [(0, program.width - width if i == axis else 0) for i in range(x.ndim)])
        return x.astype(operand_type(program.model.precision))

    def widened(memory: Memory) -> Memory:
        return Memory(widen(memory.keys, axis=3), widen(memory.values, axis=2))

    return Sentences(
        jax.tree.map(widened, memories, is_leaf=lambda x: isinstance(x, Memory)),
        real,
        begin(limits, seeds, given, program.rules),
        jnp.zeros((len(source), beam, program.slots), bool),
    )


@functools.partial(jax.jit, static_argnums=0, keep_unused=True)
def empty_pool(program: Program, variables: Variables, like: Sentences) -> Pool:
    """A row of zeros has a limit of 0, so it is not searching."""
    sentences = jax.tree.map(lambda x: jnp.zeros((program.rows, *x.shape[1:]), x.dtype), like)
    sizes = program.rows, program.slots
    _, cache = program.model.apply(variables, *sizes, method="start_cache", mutable="cache")
    return Pool(sentences, cache)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=2)
def advance(
    program: Program,
    variables: Variables,
    pool: Pool,
    new: Sentences,
    rows: Int[Array, "new"],
    alpha: Float[Array, ""],
    until: Int[Array, ""],
) -> tuple[Pool, Bool[Array, "batch"]]:
    """Put `new` in `rows`, and search until only `until` rows are searching. Also says which."""
    sentences = jax.tree.map(lambda x, new: x.at[rows].set(new, mode="drop"), pool.sentences, new)
    pool = jax.lax.while_loop(
        lambda pool: pool.sentences.beams.searching.sum() > until,
        functools.partial(_step, program, variables, alpha),
        pool._replace(sentences=sentences),
    )
    return pool, pool.sentences.beams.searching


def _step(program: Program, variables: Variables, alpha: Float[Array, ""], pool: Pool) -> Pool:
    (memories, real, beams, ancestors), cache = pool
    beam, row = program.rules.beam, jnp.arange(program.rows)
    # An idle row stays at position 0: past a learned table it would leave NaN in the cache.
    position = jnp.where(beams.searching, beams.step, 0)[:, None]
    inputs = jnp.where(position == 0, program.model.start_id, beams.tokens[row, :, beams.step - 1])
    free_so_far = (~ancestors.any(axis=1)).cumsum(axis=1)
    slots = (free_so_far[:, None] <= jnp.arange(beam)[None, :, None]).sum(axis=2)  # The first free.
    ancestors |= jax.nn.one_hot(slots, program.slots, dtype=bool)
    logits, cache = program.model.apply(
        {**variables, **cache},
        *(inputs, position, ancestors, memories, real[:, None]),
        method=lambda model, *args: model.logits(model.decode(*args, slots=slots)),
        mutable="cache",
    )
    beams, parents = extend(beams, logits, program.rules, alpha)
    ancestors = ancestors[row[:, None], parents]
    full = ancestors.any(axis=1).sum(axis=1) > program.slots - beam
    beams = beams._replace(limit=jnp.where(full, 0, beams.limit))
    return Pool(Sentences(memories, real, beams, ancestors), cache)
