"""Layer-wise relevance propagation, from a step's top logit back to the heads.

Each rule shares out what a neuron holds among its inputs, so the total stays the same:
- a weighted sum, by the inputs' positive contributions (alpha 1, beta 0), with no share for a bias;
- a residual sum or a gated product, by the size of its two operands;
- normalisation and activation functions pass it on unchanged.
Attention is a weighted sum of values, with the attention weights as its weights.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from t2017.head_names import module_of
from t2017.model.linear import matmul, product
from t2017.model.probes import Activations
from t2017.model.transformer import Params, Transformer
from t2017.model.variants import in_equal_groups

Relevance = Float[Array, "batch length embed"]

LEAK = 1e-3  # Negative contributions count this much, in case a neuron has no other.
NEEDED = ("residual", "input", "update", "units", "gating", "values", "attention", "heads")
NEEDED_OUTPUTS = ("encoder_output", "decoder_output")


class Propagated(NamedTuple):
    heads: dict[tuple[str, int], Float[Array, "batch query heads"]]  # By kind and layer.
    source: Float[Array, "batch source"]  # What reaches the input tokens: all of it, with the next.
    target: Float[Array, "batch target"]


def needed(found: Activations) -> Activations:
    return {k: x for k, x in found.items() if k.rpartition("/")[2] in NEEDED + NEEDED_OUTPUTS}


def propagate(
    model: Transformer,
    params: Params,
    found: Activations,
    top: Int[Array, "batch target"],
    start: Float[Array, "batch target"],
) -> Propagated:
    """`start` is the relevance that the logit of each step's `top` token begins with."""
    c, heads = model.config, {}

    def linear(x: Array, path: str, relevance: Array) -> Array:
        stack, module, name = path.split("/")
        kernel = params[stack][module][name]["kernel"]
        return _weighted_sum(
            lambda x, w: product("bli,io->blo", x, w, model.precision), x, kernel, relevance
        )

    def around(path: str, relevance: Relevance) -> tuple[Relevance, Relevance]:
        return _by_size(found[f"{path}/residual"], found[f"{path}/update"], relevance)

    def feed_forward(layer: str, relevance: Relevance) -> Relevance:
        path, x = f"{layer}/feed_forward", found[f"{layer}/around_feed_forward/input"]
        passing, inner = around(f"{layer}/around_feed_forward", relevance)
        units, gating = found[f"{path}/units"], found.get(f"{path}/gating")
        inner = linear(units if gating is None else units * gating, f"{path}/contract", inner)
        if gating is not None:
            inner, through_gate = _by_size(units, gating, inner)
            passing += linear(x, f"{path}/gate", through_gate)
        return passing + linear(x, f"{path}/expand", inner)

    def attention(kind: str, i: int, relevance: Relevance) -> tuple[Relevance, Array]:
        """What passes the sub-layer by, and what reaches the vectors that it attends to."""
        layer, module = module_of(kind, i)
        path, outer = f"{layer}/{module}", f"{layer}/around_{module.removesuffix('_attention')}"
        x = found["encoder_output" if kind == "cross" else f"{outer}/input"]
        outputs, groups = found[f"{path}/heads"], c.groups(c.kept(kind, i))
        if not groups:
            heads[kind, i] = outputs.sum(axis=3)
            return relevance, jnp.zeros_like(x)
        passing, inner = around(outer, relevance)
        inner = linear(jax.lax.collapse(outputs, 2), f"{path}/output", inner).reshape(outputs.shape)
        heads[kind, i] = inner.sum(axis=3)
        inner = _weighted_sum(
            lambda v, w: matmul(w, in_equal_groups(v, groups), model.precision),
            *(found[f"{path}/values"], found[f"{path}/attention"], inner.swapaxes(1, 2)),
        )
        return passing, linear(x, f"{path}/value", jax.lax.collapse(inner.swapaxes(1, 2), 2))

    rows = params["embedding" if c.tied_output else "output"][top]
    target = _weighted_sum(lambda x, w: (x * w).sum(axis=2), found["decoder_output"], rows, start)
    source = jnp.zeros_like(found["encoder_output"])
    for i in reversed(range(c.decoder_layers)):
        target, to_source = attention("cross", i, feed_forward(f"decoder_{i}", target))
        source += to_source
        target = jnp.add(*attention("decoder", i, target))
    for i in reversed(range(c.encoder_layers)):
        source = jnp.add(*attention("encoder", i, feed_forward(f"encoder_{i}", source)))
    return Propagated(heads, source.sum(axis=2), target.sum(axis=2))


def _weighted_sum(
    function: Callable[[Array, Array], Array], x: Array, weights: Array, relevance: Array
) -> Array:
    """The relevance of `x`, given that of `function(x, weights)`, which is linear in each."""

    def positive_part(x: Array) -> Array:  # Twice that of each x w is x w + |x| |w|.
        return function(x, weights) + (1 + LEAK) * function(abs(x), abs(weights))

    totals, spread = jax.vjp(positive_part, x)
    return x * spread(jnp.where(totals > 0, relevance / totals, 0))[0]


def _by_size(a: Array, b: Array, relevance: Array) -> tuple[Array, Array]:
    second = relevance * jnp.where(b != 0, abs(b) / (abs(a) + abs(b)), 0)
    return relevance - second, second
