"""Later alternatives to the paper's parts. Its own are layer norm, ReLU and sinusoids."""

import functools
from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from t2017.config import ModelConfig

Turns = tuple[Array, Array]  # The cosine and sine of each token's angles, for rotary positions.

NORMS: dict[str, Callable[..., nn.Module]] = {"layer": nn.LayerNorm, "rms": nn.RMSNorm}
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": nn.relu,
    "gelu": functools.partial(nn.gelu, approximate=False),
    "gelu_tanh": functools.partial(nn.gelu, approximate=True),
    "silu": nn.silu,
}


def turns_at(positions: Int[Array, "#batch length"], d_k: int) -> Turns:
    frequency = (10_000.0 ** (-np.arange(0, d_k, 2) / d_k)).astype(np.float32)
    angle = positions[..., None, None] * frequency[None, None, None]
    # Or the compiler would work them out again for every head of every layer.
    return jax.lax.optimization_barrier((jnp.cos(angle), jnp.sin(angle)))


def rotate(
    x: Float[Array, "batch length heads d_k"], turns: Turns
) -> Float[Array, "batch length heads d_k"]:
    """Rotary positions (Su et al. 2021): turn channels i and i + d_k / 2 of each head together."""
    (first, second), (cos, sin) = jnp.split(x, 2, axis=-1), turns
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def of_heads(x: Float[Array, "batch _ rows columns"], heads: Sequence[int]) -> Array:
    return x if list(heads) == list(range(x.shape[1])) else x[:, np.array(heads, int)]


def in_equal_groups(x: Float[Array, "batch _ rows columns"], groups: Sequence[int]) -> Array:
    """Shared keys or values. If pruning left their groups unequal, each head gets a copy."""
    _, index, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return x if len(set(sizes)) <= 1 else x[:, index]


class RelativeBias(nn.Module):
    """T5's positions (Raffel et al. 2020): a learned score for each head and band of distances."""

    config: ModelConfig
    causal: bool

    @nn.compact
    def __call__(
        self, queries: Int[Array, "#batch query"], keys: Int[Array, "#batch key"]
    ) -> Float[Array, "#batch heads query key"]:
        c = self.config
        init = nn.with_logical_partitioning(nn.initializers.zeros, ("bucket", "heads"))
        table: Array = self.param("table", init, (c.relative_buckets, c.heads))  # type: ignore[assignment]
        offset = jnp.clip(
            keys[:, None, :] - queries[:, :, None], -c.relative_distance, c.relative_distance
        )
        buckets = jnp.asarray(self._buckets())[offset + c.relative_distance]
        # As a product and not a look-up, whose gradient is a slow scatter.
        one_hot = jax.nn.one_hot(buckets, c.relative_buckets)
        return jnp.einsum("bqkn,nh->bhqk", one_hot, table, precision="highest")

    def _buckets(self) -> np.ndarray:
        """Of each offset. Near distances have a bucket each, and the bands then widen steadily."""
        far = self.config.relative_distance
        offset = np.arange(-far, far + 1)
        count = self.config.relative_buckets // (1 if self.causal else 2)
        distance = np.maximum(-offset, 0) if self.causal else abs(offset)
        near = count // 2
        widening = np.log(np.maximum(distance, near) / near) / np.log(far / near) * (count - near)
        bucket = np.where(distance < near, distance, near + (widening + 1e-9).astype(int))
        return np.minimum(bucket, count - 1) + count * (offset > 0) * (not self.causal)
