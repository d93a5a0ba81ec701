"""Equation 1 as one cuDNN kernel, which never stores the scores. It is how a GPU trains."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from t2017.config import ModelConfig
from t2017.model.linear import NARROW


def can_fuse(c: ModelConfig, precision: str, heads: int) -> bool:
    # Where devices split the heads, JAX would not split the mask with them.
    whole = jax.sharding.get_abstract_mesh().shape.get("tensor", 1) == 1
    sizes = heads > 0 and c.d_k == c.d_v and c.d_k % 8 == 0 and c.d_k <= 128
    return precision == NARROW and whole and sizes and c.positions != "relative"


def fused_attention(
    queries: Float[Array, "batch heads query d_k"],
    keys: Float[Array, "batch groups d_k key"],
    values: Float[Array, "batch groups key d_k"],
    mask: Bool[Array, "batch query key"],
) -> Float[Array, "batch query heads d_k"]:
    # Padding attends to everything: a row that sees nothing could have a gradient of NaN.
    mask = (mask | ~mask.any(axis=2, keepdims=True))[:, None]
    mask = mask.repeat(queries.shape[1], axis=1)  # Under `vmap`, JAX wants one for each head.
    q, k, v = (x.swapaxes(1, 2).astype(jnp.bfloat16) for x in (queries, keys.mT, values))
    heads = jax.nn.dot_product_attention(q, k, v, mask=mask, implementation="cudnn")
    return heads.astype(jnp.float32)
