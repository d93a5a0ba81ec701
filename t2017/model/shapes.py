"""A model's parameters: fresh ones, or only their shapes."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from t2017.model.transformer import Params, Transformer


def initialise(model: Transformer, key: PRNGKeyArray) -> Params:
    """Fresh parameters, each boxed with its logical axes. `nn.unbox` gives plain arrays."""
    ones = jnp.ones((1, 1), jnp.int32)
    return model.init(key, ones, ones, ones, ones)["params"]


def annotated_shapes(model: Transformer) -> Params:
    return jax.eval_shape(lambda: initialise(model, jax.random.key(0)))


def parameter_shapes(model: Transformer) -> Params:
    return nn.unbox(annotated_shapes(model))


def count_parameters(params: Params) -> int:
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(params))
