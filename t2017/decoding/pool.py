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
    slots: int  # Room in the cache. A search that needs more waits to be moved to a larger pool.


class Sentences(NamedTuple):
    """Every array here has a row for each sentence."""

    memories: Any  # As the model's `encode` gives them.
    real: Bool[Array, "batch width"]
    beams: Beams
    ancestors: Bool[Array, "batch beam slots"]
    cache: Any  # None before the first step.

    @property
    def running(self) -> Bool[Array, "batch"]:
        _, beam, slots = self.ancestors.shape
        return self.beams.searching & (self.ancestors.any(axis=1).sum(axis=1) <= slots - beam)


def encode(
    program: Program,
    variables: Variables,
    source: Int[Array, "batch width"],
    lengths: Int[Array, "batch"],
    limits: Int[Array, "batch"],
    caps: Int[Array, "batch"],
    seeds: UInt32[Array, "batch"],
    given: Int[Array, "batch steps"],
) -> Sentences:
    """Sentences that are ready to enter the pool."""
    real = jnp.arange(program.width)[None] < lengths[:, None]
    memories = program.model.apply(variables, source, real.astype(jnp.int32), method="encode")
    return Sentences(
        jax.tree.map(lambda x: x.astype(operand_type(program.model.precision)), memories),
        real,
        begin(limits, caps, seeds, given, program.rules),
        jnp.zeros((len(source), program.rules.beam, program.slots), bool),
        None,
    )


def empty_pool(program: Program, variables: Variables, like: Sentences) -> Sentences:
    """A row of zeros has a limit of 0, so it is not searching."""
    like = like._replace(ancestors=jnp.zeros((1, program.rules.beam, program.slots), bool))
    pool = jax.tree.map(lambda x: jnp.zeros((program.rows, *x.shape[1:]), x.dtype), like)
    sizes = program.rows, program.slots
    _, cache = program.model.apply(variables, *sizes, method="start_cache", mutable="cache")
    return pool._replace(cache=cache)


def advance(
    program: Program,
    variables: Variables,
    pool: Sentences,
    new: Sentences,
    rows: Int[Array, "new"],
    alpha: Float[Array, ""],
    until: Int[Array, ""],
) -> tuple[Sentences, Bool[Array, "batch"]]:
    """Put `new` in `rows`, and search until only `until` rows are running. Also says which."""

    def put(arriving: Any, x: Any) -> Any:
        if arriving is None:
            return x
        room = [(0, 0), *((0, n - m) for n, m in zip(x.shape[1:], arriving.shape[1:], strict=True))]
        return x.at[rows].set(jnp.pad(arriving, room), mode="drop")

    pool = jax.lax.while_loop(
        lambda pool: pool.running.sum() > until,
        functools.partial(_step, program, variables, alpha),
        jax.tree.map(put, new, pool, is_leaf=lambda x: x is None),
    )
    return pool, pool.running


def _step(
    program: Program, variables: Variables, alpha: Float[Array, ""], pool: Sentences
) -> Sentences:
    beams, running, row = pool.beams, pool.running, jnp.arange(program.rows)
    # An idle row stays at position 0: past a learned table it would leave NaN in the cache.
    position = jnp.where(running, beams.step, 0)[:, None]
    inputs = jnp.where(position == 0, program.model.start_id, beams.tokens[row, :, beams.step - 1])
    free_so_far = (~pool.ancestors.any(axis=1)).cumsum(axis=1)
    nth = jnp.arange(program.rules.beam)[None, :, None]
    slots = (free_so_far[:, None] <= nth).sum(axis=2)  # The first free ones.
    ancestors = pool.ancestors | jax.nn.one_hot(slots, program.slots, dtype=bool)
    logits, cache = program.model.apply(
        {**variables, **pool.cache},
        *(inputs, position, ancestors, pool.memories, pool.real[:, None]),
        method=lambda model, *args: model.logits(model.decode(*args, slots=slots)),
        mutable="cache",
    )
    beams, parents = extend(beams, logits, program.rules, alpha)
    beams, ancestors = jax.tree.map(
        lambda new, old: jnp.where(running.reshape(-1, *[1] * (new.ndim - 1)), new, old),
        (beams, ancestors[row[:, None], parents]),
        (pool.beams, pool.ancestors),
    )
    return pool._replace(beams=beams, ancestors=ancestors, cache=cache)
