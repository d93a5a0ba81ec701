"""R-Drop (Liang et al. 2021): two passes with different dropout should predict the same."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Logits = Float[Array, "batch length vocab"]


# As with the cross-entropy, the gradient by hand saves passes over the logits.
@jax.custom_vjp
def divergence(first: Logits, second: Logits) -> Float[Array, "batch length"]:
    """The mean of KL(p, q) and KL(q, p), where p and q are the two softmaxes."""
    return _forward(first, second)[0]


def _forward(first: Array, second: Array) -> tuple[Array, Any]:
    normalisers = [jax.nn.logsumexp(x, axis=-1)[..., None] for x in (first, second)]
    p, q = jnp.exp(first - normalisers[0]), jnp.exp(second - normalisers[1])
    # KL(p, q) + KL(q, p) is the sum of (p - q)(log p - log q), in which the normalisers cancel.
    under_p, under_q = ((x * (first - second)).sum(axis=-1) for x in (p, q))
    return (under_p - under_q) / 2, (first, second, normalisers, under_p, under_q)


def _backward(kept: Any, weights: Array) -> tuple[Array, Array]:
    first, second, normalisers, under_p, under_q = kept
    p, q = jnp.exp(first - normalisers[0]), jnp.exp(second - normalisers[1])
    gap, half = first - second, weights[..., None] / 2
    return (
        half * (p * (gap - under_p[..., None]) + p - q),
        half * (q * (under_q[..., None] - gap) + q - p),
    )


divergence.defvjp(_forward, _backward)
