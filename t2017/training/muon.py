"""Muon (Jordan et al. 2024), on all the matrices of one shape at once.

One by one, their many small products would be most of a small model's update on a GPU.
"""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array


def muon(rate: optax.Schedule, weight_decay: float) -> optax.GradientTransformation:
    """optax's, with the same state: a momentum for each matrix, and some counters."""
    last_two = optax.contrib.MuonDimensionNumbers(-2, -1)
    inner = optax.contrib.muon(
        rate, weight_decay=weight_decay, muon_weight_dimension_numbers=last_two
    )

    def update(gradients: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        stacks = _stacked(params)
        stacked_state = _refilled(jax.eval_shape(inner.init, stacks), state, _stacked(state))
        updates, new = inner.update(_stacked(gradients), stacked_state, stacks)
        return _refilled(params, [], _unstacked(updates)), _refilled(state, new, _unstacked(new))

    return optax.GradientTransformation(inner.init, update)


def _stacked(tree: Any) -> list[Array]:
    leaves = jax.tree.leaves(tree)
    shapes = sorted({x.shape for x in leaves if x.ndim == 2})
    return [jnp.stack([x for x in leaves if x.shape == shape]) for shape in shapes]


def _unstacked(tree: Any) -> list[Array]:
    return [matrix for x in jax.tree.leaves(tree) if x.ndim == 3 for matrix in jnp.unstack(x)]


def _refilled(like: Any, counters: Any, arrays: list[Array]) -> Any:
    """`like`, with each leaf replaced by the next of its shape among the others."""
    given = [x for x in jax.tree.leaves(counters) if x.ndim < 2] + arrays
    piles = {
        shape: iter([x for x in given if x.shape == shape]) for shape in {x.shape for x in given}
    }
    return jax.tree.map(lambda x: next(piles[x.shape]), like)
