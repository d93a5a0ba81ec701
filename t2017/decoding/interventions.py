"""Changing what a model computes, with its weights left alone: masked heads, and replacements."""

import functools
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array

from t2017.errors import UserError
from t2017.head_names import Head, module_of, select_heads
from t2017.model.probes import as_edits, record
from t2017.model.shapes import parameter_shapes
from t2017.model.transformer import Transformer

HeadNames = str | Iterable[str | Head]


def interventions(
    model: Transformer, mask_heads: HeadNames, replace: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The collections to apply the model with, beside its parameters."""
    config, edits = model.config, dict(replace or {})
    for name in edits:
        if name not in (known := activation_names(model)):
            [nearest] = get_close_matches(name, known, 1, 0)
            raise UserError(f"The model has no activation {name}. Did you mean {nearest}?")
    if masked := select_heads(mask_heads, config.all_heads()):
        # Every sub-layer gets a gate, so that one compiled program serves any choice of heads.
        for kind, layer in config.attention_layers():
            gate = np.float32([(kind, layer, h) not in masked for h in config.kept(kind, layer)])
            name = "/".join([*module_of(kind, layer), "heads"])
            if name not in edits:
                edits[name] = Partial(_gated, gate)
            elif not gate.all():
                raise UserError(f"{name} is both masked and replaced. Choose one.")
    return {"edits": as_edits(edits)} if edits else {}


@functools.cache
def activation_names(model: Transformer) -> list[str]:
    ones = [jax.ShapeDtypeStruct((1, 1), np.int32)] * 4
    variables = {"params": parameter_shapes(model)}
    return list(jax.eval_shape(functools.partial(record, model), variables, *ones))


def _gated(gate: Array, heads: Array) -> Array:
    return heads * gate[None, None, :, None]
