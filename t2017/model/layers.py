"""The encoder layer and the decoder layer: the two grey boxes of figure 1 (section 3.1)."""

import functools
from collections.abc import Callable

import flax.linen as nn
from jaxtyping import Array, Float

from t2017.config import ModelConfig
from t2017.model.attention import Attention, Gate, Memory, Slots, View
from t2017.model.dropout import Dropout, Seeds
from t2017.model.linear import Linear
from t2017.model.probes import probe
from t2017.model.variants import ACTIVATIONS, NORMS

Hidden = Float[Array, "batch length embed"]


class FeedForward(nn.Module):
    """max(0, x W1 + b1) W2 + b2, at each position (section 3.3)."""

    config: ModelConfig
    precision: str

    @nn.compact
    def __call__(self, x: Hidden, seeds: Seeds | None) -> Hidden:
        c = self.config
        linear = functools.partial(Linear, precision=self.precision, biased=c.biases)
        hidden = ACTIVATIONS[c.activation](linear(c.d_ff, ("embed", "mlp"), name="expand")(x))
        hidden = probe(self, "units", hidden)
        if c.gated:
            hidden *= probe(self, "gating", linear(c.d_ff, ("embed", "mlp"), name="gate")(x))
        hidden = Dropout(c.ff_dropout)(hidden, seeds)
        hidden = nn.with_logical_constraint(hidden, ("batch", "length", "mlp"))
        return linear(c.d_model, ("mlp", "embed"), name="contract")(hidden)


class AddAndNorm(nn.Module):
    """LayerNorm(x + Dropout(Sublayer(x))) (sections 3.1 and 5.4)."""

    config: ModelConfig

    @nn.compact
    def __call__(
        self, sublayer: Callable[[Array], Array], x: Hidden, seeds: Seeds | None
    ) -> Hidden:
        norm = NORMS[self.config.norm](self.config.norm_eps, name="norm")
        dropout = Dropout(self.config.dropout)

        def update(x: Array) -> Array:
            return dropout(probe(self, "update", sublayer(probe(self, "input", x))), seeds)

        x = probe(self, "residual", nn.with_logical_constraint(x, ("batch", "length", "embed")))
        return x + update(norm(x)) if self.config.pre_norm else norm(x + update(x))


class EncoderLayer(nn.Module):
    """Self-attention, then the feed-forward network."""

    config: ModelConfig
    precision: str
    index: int

    def setup(self) -> None:
        c = self.config
        self.self_attention = Attention(c, self.precision, c.kept("encoder", self.index))
        self.feed_forward = FeedForward(c, self.precision)
        self.around_self = AddAndNorm(c)
        self.around_feed_forward = AddAndNorm(c)

    def __call__(
        self,
        x: Hidden,
        view: View,
        gate: Gate | None,
        seeds: Seeds | None,
    ) -> Hidden:
        x = self.around_self(lambda x: self.self_attention(x, view, gate), x, seeds)
        x = self.around_feed_forward(lambda x: self.feed_forward(x, seeds), x, seeds)
        return probe(self, "hidden", x)


class DecoderLayer(nn.Module):
    """Masked self-attention, attention over the source, then the feed-forward network."""

    config: ModelConfig
    precision: str
    index: int

    def setup(self) -> None:
        c = self.config
        self.self_attention = Attention(c, self.precision, c.kept("decoder", self.index))
        self.cross_attention = Attention(c, self.precision, c.kept("cross", self.index))
        self.feed_forward = FeedForward(c, self.precision)
        self.around_self = AddAndNorm(c)
        self.around_cross = AddAndNorm(c)
        self.around_feed_forward = AddAndNorm(c)

    def __call__(
        self,
        x: Hidden,
        view: View,
        gate: Gate | None,
        source: Memory,
        source_view: View,
        source_gate: Gate | None,
        seeds: Seeds | None,
        slots: Slots | None,
    ) -> Hidden:
        x = self.around_self(lambda x: self.self_attention(x, view, gate, slots=slots), x, seeds)
        x = self.around_cross(
            lambda x: self.cross_attention(x, source_view, source_gate, source), x, seeds
        )
        x = self.around_feed_forward(lambda x: self.feed_forward(x, seeds), x, seeds)
        return probe(self, "hidden", x)
