"""Weights in the form in which a precision multiplies them, made once for all translations."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from t2017.model.transformer import Params, Transformer


def rounded(model: Transformer, params: Params) -> tuple[Transformer, Params]:
    flat = flatten_dict(params)
    if model.precision == "bfloat16":
        matrices = [path for path in flat if path[-1] in ("kernel", "embedding", "output")]
        flat |= {path: np.asarray(flat[path]).astype(jnp.bfloat16) for path in matrices}
    if model.precision == "int8":
        flat.setdefault(("output",), params["embedding"])  # Look-ups keep their own table.
        model = model.clone(config=dataclasses.replace(model.config, tied_output=False))
        for path in [path for path in flat if path[-1] in ("kernel", "output")]:
            axis = 0 if path[-1] == "kernel" else 1
            flat[path], flat[*path[:-1], f"{path[-1]}_unit"] = _to_int8(
                np.asarray(flat[path]), axis
            )
    return model, unflatten_dict(flat)


def _to_int8(x: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers up to 127, and what 1 stands for in each output channel."""
    unit = (
        np.maximum(np.maximum(x.max(axis, keepdims=True), -x.min(axis, keepdims=True)), 1e-30) / 127
    )
    return np.rint(x / unit).astype(np.int8), unit.ravel()
