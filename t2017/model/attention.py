"""Multi-head scaled dot-product attention (section 3.2)."""

import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from t2017.config import ModelConfig
from t2017.model.linear import Linear, product

Gate = Float[Array, "*#tokens heads"]  # A factor a head, or a factor a head for each token.

MASKED = -1e30  # The paper's minus infinity would turn a row of padding into NaN.


class Memory(NamedTuple):
    """What an attention sub-layer looks at."""

    keys: Float[Array, "batch heads key d_k"]
    values: Float[Array, "batch heads key d_v"]


class Attention(nn.Module):
    """Attention from `x` to `memory` or, without one, to `x` itself."""

    config: ModelConfig
    precision: str

    def setup(self) -> None:
        c = self.config
        self.query = Linear(c.heads * c.d_k, ("embed", "heads"), self.precision)
        self.key = Linear(c.heads * c.d_k, ("embed", "heads"), self.precision)
        self.value = Linear(c.heads * c.d_v, ("embed", "heads"), self.precision)
        self.output = Linear(c.d_model, ("heads", "embed"), self.precision)

    def __call__(
        self,
        x: Float[Array, "batch query embed"],
        mask: Bool[Array, "batch #query key"],
        gate: Gate | None = None,
        memory: Memory | None = None,
    ) -> Float[Array, "batch query embed"]:
        queries = self._split_heads(self.query(x))
        keys, values = memory or self._with_cached(self.remember(x))

        # Equation 1, for all heads at once.
        scores = product("bhqd,bhkd->bhqk", queries, keys, self.precision)
        weights = nn.softmax(jnp.where(mask[:, None], scores / math.sqrt(self.config.d_k), MASKED))
        self.sow("intermediates", "attention", weights)
        heads = product("bhqk,bhkd->bhqd", weights, values, self.precision).swapaxes(1, 2)

        if gate is not None:
            heads *= jnp.broadcast_to(gate, heads.shape[:-1])[..., None]
        return self.output(heads.reshape(*x.shape[:2], -1))

    def remember(self, x: Float[Array, "batch key embed"]) -> Memory:
        """Project `x` to every head's keys and values."""
        return Memory(self._split_heads(self.key(x)), self._split_heads(self.value(x)))

    def _split_heads(self, x: Float[Array, "batch length _"]) -> Float[Array, "batch _ length _"]:
        x = x.reshape(*x.shape[:2], self.config.heads, -1).swapaxes(1, 2)
        return nn.with_logical_constraint(x, ("batch", "heads", "length", None))

    def start_cache(self, batch: int, slots: int) -> None:
        """From now on, each call also attends to the tokens of earlier calls, `slots` in all."""
        c = self.config
        empty = (jnp.zeros((batch, c.heads, slots, d), self.precision) for d in (c.d_k, c.d_v))
        self.put_variable("cache", "memory", Memory(*empty))
        self.put_variable("cache", "filled", jnp.int32(0))

    def _with_cached(self, new: Memory) -> Memory:
        if not self.has_variable("cache", "memory"):
            return new
        filled: Array = self.get_variable("cache", "filled")
        memory = jax.tree.map(
            lambda old, new: jax.lax.dynamic_update_slice_in_dim(
                old, new.astype(old.dtype), filled, 2
            ),
            self.get_variable("cache", "memory"),
            new,
        )
        self.put_variable("cache", "memory", memory)
        self.put_variable("cache", "filled", filled + new.keys.shape[2])
        return memory
