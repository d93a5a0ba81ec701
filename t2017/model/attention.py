"""Multi-head scaled dot-product attention (section 3.2)."""

import functools
import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from t2017.config import ModelConfig
from t2017.model.linear import Linear, matmul, operand_type, softmax
from t2017.model.probes import probe
from t2017.model.variants import Turns, in_equal_groups, of_heads, rotate

Gate = Float[Array, "*#tokens _heads"]  # A factor a head, or a factor a head for each token.
Slots = Int[Array, "batch query"]  # Where in the cache each new token is stored.

MASKED = -1e30  # The paper's minus infinity would turn a row of padding into NaN.


class Memory(NamedTuple):
    """What an attention sub-layer looks at."""

    keys: Float[Array, "batch heads d_k key"]  # Transposed, as equation 1 uses them.
    values: Float[Array, "batch heads key d_v"]


class View(NamedTuple):
    """How queries see keys. The paper has only the mask."""

    mask: Bool[Array, "batch #query key"]
    bias: Float[Array, "#batch heads query key"] | None = None  # With relative positions.
    turns: Turns | None = None  # With rotary positions.


class Attention(nn.Module):
    """Attention from `x` to `memory` or, without one, to `x` itself."""

    config: ModelConfig
    precision: str
    kept: tuple[int, ...]  # The numbers of its heads: 0 to h - 1, unless some were pruned.

    def setup(self) -> None:
        c = self.config
        heads, kv_heads = len(self.kept), len(set(c.groups(self.kept)))
        linear = functools.partial(Linear, precision=self.precision, biased=c.biases)
        self.query = linear(heads * c.d_k, ("embed", "heads"))
        self.key = linear(kv_heads * c.d_k, ("embed", "heads"))
        self.value = linear(kv_heads * c.d_v, ("embed", "heads"))
        self.output = linear(c.d_model, ("heads", "embed"))

    def __call__(
        self,
        x: Float[Array, "batch query embed"],
        view: View,
        gate: Gate | None = None,
        memory: Memory | None = None,
        slots: Slots | None = None,
    ) -> Float[Array, "batch query embed"]:
        d_k = self.config.d_k
        queries = probe(self, "queries", _split_heads(self.query(x), d_k, view.turns))
        memory = memory or self._with_cached(self.remember(x, view.turns), slots)
        keys, values = (in_equal_groups(x, self.config.groups(self.kept)) for x in memory)

        # Equation 1, for all heads at once.
        scores = matmul(queries, keys, self.precision) / math.sqrt(d_k)
        if view.bias is not None:
            scores += of_heads(view.bias, self.kept)
        scores = jnp.where(view.mask[:, None], probe(self, "scores", scores), MASKED)
        weights = probe(self, "attention", softmax(scores))
        heads = probe(self, "heads", matmul(weights, values, self.precision).swapaxes(1, 2))

        if gate is not None:
            heads *= jnp.broadcast_to(gate, heads.shape[:-1])[..., None]
        return self.output(jax.lax.collapse(heads, 2))

    def remember(self, x: Float[Array, "batch key embed"], turns: Turns | None = None) -> Memory:
        """Project `x` to every head's keys and values."""
        keys = probe(self, "keys", _split_heads(self.key(x), self.config.d_k, turns))
        values = probe(self, "values", _split_heads(self.value(x), self.config.d_v))
        return Memory(keys.mT, values)

    def start_cache(self, batch: int, slots: int) -> None:
        """A call with `slots` stores its tokens in this cache, and attends to the whole of it."""
        c, heads = self.config, self.key.width // self.config.d_k
        keys = jnp.zeros((batch, heads, c.d_k, slots), operand_type(self.precision))
        values = jnp.zeros((batch, heads, slots, c.d_v), operand_type(self.precision))
        self.put_variable("cache", "memory", Memory(keys, values))

    def _with_cached(self, new: Memory, slots: Slots | None) -> Memory:
        if slots is None:
            return new
        old: Memory = self.get_variable("cache", "memory")
        row = jnp.arange(len(slots))[:, None]
        memory = Memory(
            old.keys.at[row, :, :, slots].set(
                new.keys.transpose(0, 3, 1, 2).astype(old.keys.dtype)
            ),
            old.values.at[row, :, slots].set(new.values.swapaxes(1, 2).astype(old.keys.dtype)),
        )
        self.put_variable("cache", "memory", memory)
        return memory


def _split_heads(
    x: Float[Array, "batch length _"], width: int, turns: Turns | None = None
) -> Float[Array, "batch heads length width"]:
    x = x.reshape(*x.shape[:2], x.shape[2] // width, width)
    if turns is not None:
        x = rotate(x, turns)
    return nn.with_logical_constraint(x.swapaxes(1, 2), ("batch", "heads", "length", None))
