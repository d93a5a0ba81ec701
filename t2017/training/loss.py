"""Cross-entropy with label smoothing (section 5.4)."""

import functools
from typing import Any, NamedTuple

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
    loss, nll = _losses(logits, targets, smoothing)
    return Sums(loss.sum(where=real), jax.lax.stop_gradient(nll).sum(where=real), real.sum())


# Autodiff would pass over the logits several times. Their gradient is the softmax less the target.
@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _losses(logits: Array, targets: Array, smoothing: float) -> tuple[Array, Array]:
    return _forward(logits, targets, smoothing)[0]


def _forward(logits: Array, targets: Array, smoothing: float) -> tuple[Any, Any]:
    normaliser = jax.nn.logsumexp(logits, axis=-1)
    true = jnp.take_along_axis(logits, targets[..., None], axis=-1)[..., 0]
    mean_of_others = (logits.sum(axis=-1) - true) / (logits.shape[-1] - 1)
    loss = normaliser - (1 - smoothing) * true - smoothing * mean_of_others
    return (loss, normaliser - true), (logits, targets, normaliser)


def _backward(smoothing: float, kept: Any, weights: Any) -> tuple[Array, None]:
    logits, targets, normaliser = kept
    vocab = logits.shape[-1]
    is_true = jnp.arange(vocab)[None, None] == targets[..., None]
    wanted = jnp.where(is_true, 1 - smoothing, smoothing / (vocab - 1))
    return (jnp.exp(logits - normaliser[..., None]) - wanted) * weights[0][..., None], None


_losses.defvjp(_forward, _backward)
