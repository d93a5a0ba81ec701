"""The whole model: embeddings, the encoder stack and the decoder stack (section 3, figure 1)."""

import math
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Num

from t2017.config import ModelConfig
from t2017.model.attention import Gate, Memory, Slots, View
from t2017.model.dropout import Blanks, Dropout, Seeds
from t2017.model.layers import DecoderLayer, EncoderLayer, Hidden
from t2017.model.linear import weighted
from t2017.model.positions import positions_in, same_sentence, sinusoids
from t2017.model.probes import probe
from t2017.model.variants import NORMS, RelativeBias, turns_at

Params = Mapping[str, Any]
Variables = Mapping[str, Any]  # "params" and, in an experiment, "edits".
Gates = Mapping[tuple[str, int], Gate]  # By kind ("encoder", "decoder" or "cross") and layer.


class Transformer(nn.Module):
    """The encoder-decoder. Dropout is on where `seeds` are given; `gates` scale heads' outputs."""

    config: ModelConfig
    vocab_size: int
    start_id: int
    precision: str = "float32"
    remat: bool = False  # Recompute each layer in the backward pass, in place of storing it.

    def setup(self) -> None:
        c = self.config
        # Section 3.4: one matrix embeds both languages and projects the output.
        self.embedding = self._table("embedding", self.vocab_size, "vocab", c.d_model**-0.5)
        if c.positions == "learned":  # At first as large as the sinusoids they stand in for.
            self.learned = self._table("positions", c.max_positions, "position", 0.5**0.5)
        self.source_dropout, self.target_dropout = Dropout(c.dropout), Dropout(c.dropout)
        stored: Any = nn.remat if self.remat else lambda layer: layer
        self.encoder = [stored(EncoderLayer)(c, self.precision, i) for i in range(c.encoder_layers)]
        self.decoder = [stored(DecoderLayer)(c, self.precision, i) for i in range(c.decoder_layers)]

        # None of the rest is in the paper.
        self.source_blanks, self.target_blanks = Blanks(c.token_dropout), Blanks(c.token_dropout)
        if c.positions == "relative":
            self.encoder_bias, self.decoder_bias = RelativeBias(c, False), RelativeBias(c, True)
        if not c.tied_output:
            self.output = self._table("output", self.vocab_size, "vocab", c.d_model**-0.5)
        if c.output_bias:
            self.output_bias = self.param("output_bias", nn.initializers.zeros, (self.vocab_size,))
        if c.pre_norm:
            self.encoder_norm = NORMS[c.norm](c.norm_eps)
            self.decoder_norm = NORMS[c.norm](c.norm_eps)

    def __call__(
        self,
        source: Int[Array, "batch source"],
        source_segments: Int[Array, "batch source"],
        target: Int[Array, "batch target"],
        target_segments: Int[Array, "batch target"],
        gates: Gates | None = None,
        seeds: Seeds | None = None,
    ) -> Float[Array, "batch target vocab"]:
        """The logits of each target token, given its source and the target tokens before it."""
        memories = self.encode(source, source_segments, gates, seeds)
        positions = positions_in(target_segments)
        shifted = jnp.where(positions == 0, self.start_id, jnp.roll(target, 1, axis=1))
        causal = jnp.tril(same_sentence(target_segments, target_segments))
        cross = same_sentence(target_segments, source_segments)
        return self.logits(self.decode(shifted, positions, causal, memories, cross, gates, seeds))

    def encode(
        self,
        tokens: Int[Array, "batch source"],
        segments: Int[Array, "batch source"],
        gates: Gates | None = None,
        seeds: Seeds | None = None,
    ) -> list[Memory]:
        """The encoder's output, as the keys and values that each decoder layer attends to."""
        gates = gates or {}
        positions = positions_in(segments)
        view = self._view("encoder", same_sentence(segments, segments), positions)
        x = self.positioned(self.source_blanks(self.embed(tokens), seeds), positions)
        x = self.source_dropout(probe(self, "encoder_input", x), seeds)
        for i, layer in enumerate(self.encoder):
            x = layer(x, view, gates.get(("encoder", i)), seeds)
        x = probe(self, "encoder_output", self.encoder_norm(x) if self.config.pre_norm else x)
        return [layer.cross_attention.remember(x) for layer in self.decoder]

    def decode(
        self,
        tokens: Int[Array, "batch length"],
        positions: Int[Array, "#batch #length"],
        mask: Bool[Array, "batch length key"],
        memories: list[Memory],
        cross_mask: Bool[Array, "batch #length source"],
        gates: Gates | None = None,
        seeds: Seeds | None = None,
        slots: Slots | None = None,
    ) -> Hidden:
        """The decoder's output, for a whole target or, with cache `slots`, for its next tokens."""
        gates = gates or {}
        view = self._view("decoder", mask, jnp.broadcast_to(positions, tokens.shape), slots)
        x = self.positioned(self.target_blanks(self.embed(tokens), seeds), positions)
        x = self.target_dropout(probe(self, "decoder_input", x), seeds)
        for i, (layer, memory) in enumerate(zip(self.decoder, memories, strict=True)):
            gate, cross_gate = gates.get(("decoder", i)), gates.get(("cross", i))
            x = layer(x, view, gate, memory, View(cross_mask), cross_gate, seeds, slots)
        return probe(self, "decoder_output", self.decoder_norm(x) if self.config.pre_norm else x)

    def embed(self, tokens: Int[Array, "batch length"]) -> Hidden:
        """Scaled token embeddings (section 3.4)."""
        return jnp.take(self.embedding, tokens, axis=0) * math.sqrt(self.config.d_model)

    def positioned(self, x: Hidden, positions: Int[Array, "#batch #length"]) -> Hidden:
        """Embeddings plus position encodings (section 3.5)."""
        c = self.config
        if c.positions == "learned":
            return x + jnp.take(self.learned, positions, axis=0)
        return x + sinusoids(positions, c.d_model) if c.positions == "sinusoidal" else x

    def logits(self, x: Hidden) -> Float[Array, "batch length vocab"]:
        """The output projection: the embedding matrix again, with no scale or bias."""
        matrix = self.embedding if self.config.tied_output else self.output
        logits = weighted(self, "output", "ble,ve->blv", x, matrix)
        if self.config.output_bias:
            logits += self.output_bias
        logits = nn.with_logical_constraint(logits, ("batch", "length", "vocab"))
        return probe(self, "logits", logits)

    def start_cache(self, batch: int, slots: int) -> None:
        """Make room in the "cache" collection for `slots` decoder inputs in each row."""
        for layer in self.decoder:
            layer.self_attention.start_cache(batch, slots)
        self.put_variable("cache", "positions", jnp.zeros((batch, slots), jnp.int32))

    def _view(self, stack: str, mask: Array, positions: Array, slots: Slots | None = None) -> View:
        """Later position encodings work inside self-attention, and not on the embeddings."""
        if self.config.positions == "rotary":
            return View(mask, turns=turns_at(positions, self.config.d_k))
        if self.config.positions != "relative":
            return View(mask)
        keys = positions
        if slots is not None:
            keys = self.get_variable("cache", "positions")
            keys = keys.at[jnp.arange(len(slots))[:, None], slots].set(positions)
            self.put_variable("cache", "positions", keys)
        return View(mask, getattr(self, f"{stack}_bias")(positions, keys))

    def _table(self, name: str, rows: int, axis: str, std: float) -> Num[Array, "_ embed"]:
        init: Any = nn.with_logical_partitioning(nn.initializers.normal(std), (axis, "embed"))
        table = self.param(name, init, (rows, self.config.d_model))
        # Whole rows, or a look-up would have to bring the batch to the table.
        return nn.with_logical_constraint(table, (axis, None))
