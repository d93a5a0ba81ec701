"""Cross-entropy with label smoothing (section 5.4)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


class Sums(NamedTuple):
    """Sums over real target tokens, so that uneven parts of a batch add up to the whole."""

    loss: Float[Array, ""]  # Smoothed: what training minimises.
    nll: Float[Array, ""]  # Unsmoothed: what perplexity is made of.
    tokens: Int[Array, ""]


def cross_entropy(
    logits: Float[Array, "batch length vocab"],
    targets: Int[Array, "batch length"],
    real: Bool[Array, "batch length"],
    smoothing: float,
) -> Sums:
    """The true token gets probability 1 - `smoothing`, and the others share the rest equally."""
    vocab = logits.shape[-1]
    normaliser = jax.nn.logsumexp(logits, axis=-1)
    true = jnp.take_along_axis(logits, targets[..., None], axis=-1)[..., 0]
    mean_of_others = (logits.sum(axis=-1) - true) / (vocab - 1)
    loss = normaliser - (1 - smoothing) * true - smoothing * mean_of_others
    return Sums(loss.sum(where=real), (normaliser - true).sum(where=real), real.sum())
