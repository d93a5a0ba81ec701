"""Where a token stands: its position in its sentence, and what it may attend to.

A row holds several sentences end to end. `segments` numbers them from 1; 0 marks padding.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int


def sinusoids(
    positions: Int[Array, "batch length"], d_model: int
) -> Float[Array, "batch length embed"]:
    """Section 3.5: sin(pos / 10000^(2i / d_model)) in channel 2i, the cosine in channel 2i + 1."""
    channel = np.arange(d_model)
    frequency = 10_000.0 ** (-(channel - channel % 2) / d_model)
    angle = positions[..., None] * frequency.astype(np.float32)[None, None]
    return jnp.where((channel % 2 == 0)[None, None], jnp.sin(angle), jnp.cos(angle))


def positions_in(segments: Int[Array, "batch length"]) -> Int[Array, "batch length"]:
    """Each token's position, counted from 0 in its own sentence. Padding stands at 0."""
    index = jnp.arange(segments.shape[1])[None]
    starts = (segments != jnp.roll(segments, 1, axis=1)) | (segments == 0)
    return index - jax.lax.cummax(jnp.where(starts, index, 0), axis=1)


def same_sentence(
    queries: Int[Array, "batch query"], keys: Int[Array, "batch key"]
) -> Bool[Array, "batch query key"]:
    """The mask that keeps attention within one sentence pair, and off the padding."""
    return (queries[:, :, None] == keys[:, None, :]) & (keys[:, None, :] > 0)
