"""Changing what a model computes, with its weights left alone: masked heads, and replacements."""

import functools
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array

from t2017.errors import UserError
from t2017.head_names import Head, module_of, select_heads
from t2017.model.ensemble import Ensemble
from t2017.model.probes import as_edits, record
from t2017.model.shapes import parameter_shapes
from t2017.model.transformer import Transformer

HeadNames = str | Iterable[str | Head]
UNBATCHED = "unbatched"  # An empty collection. A replacement counts positions in one sentence.


def interventions(
    model: Transformer | Ensemble, mask_heads: HeadNames, replace: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The collections to apply the model with, beside its parameters."""
    if not (mask_heads or replace):
        return {}
    if isinstance(model, Ensemble):
        raise UserError("Heads are masked, and activations replaced, in one model at a time.")
    config, edits = model.config, dict(replace or {})
    for name in edits:
        if name not in (known := _shapes(model, 1)):
            [nearest] = get_close_matches(name, list(known), 1, 0)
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
    if not edits:
        return {}
    return {"edits": as_edits(edits), **({UNBATCHED: {}} if replace else {})}


def require_alike_at_every_step(model: Transformer, replace: Mapping[str, Any]) -> None:
    """A search has one step's beams where a whole pass has positions, so an edit that told those
    apart would hit the wrong ones."""
    for name, value in replace.items():
        shape, longer = _shapes(model, 2)[name], _shapes(model, 3)[name]
        if not (axes := tuple(np.flatnonzero(np.not_equal(shape, longer)).tolist())):
            continue
        x = jnp.asarray(np.random.default_rng(0).random(shape, np.float32))
        if callable(value):
            forwards, backwards = (np.broadcast_to(value(y), shape) for y in (x, jnp.flip(x, axes)))
            alike = np.allclose(forwards, np.flip(backwards, axes), atol=1e-5)
        else:
            sizes = (1,) * (len(shape) - np.ndim(value)) + np.shape(value)
            alike = all(sizes[axis] == 1 for axis in axes)
        if not alike:
            raise UserError(
                f"In a search, a replacement of {name} must treat all target positions alike. "
                "To edit chosen ones, give the target, as to score or activations."
            )


@functools.cache
def _shapes(model: Transformer, target: int) -> dict[str, tuple[int, ...]]:
    """Of every activation, for a target of that length."""
    inputs = [jax.ShapeDtypeStruct((1, n), np.int32) for n in (1, 1, target, target)]
    found = jax.eval_shape(
        functools.partial(record, model), {"params": parameter_shapes(model)}, *inputs
    )
    return {name: x.shape for name, x in found.items()}


def _gated(gate: Array, heads: Array) -> Array:
    return heads * gate[None, None, :, None]
