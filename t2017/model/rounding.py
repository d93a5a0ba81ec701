"""Weights in the form in which a precision multiplies them, made once for all translations."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from t2017.model.transformer import Params, Transformer

Path = tuple[str, ...]


def rounded(model: Transformer, params: Params) -> tuple[Transformer, Params]:
    if model.precision == "float32":
        return model, params
    flat = {path: np.asarray(x) for path, x in flatten_dict(params).items()}
    if model.precision == "int8":  # Look-ups keep the embedding matrix as it is.
        flat |= _balanced_output(model, params)
        model = model.clone(config=dataclasses.replace(model.config, tied_output=False))
        convert, names = _to_int8, ["kernel", "output"]
    else:
        convert, names = _to_bfloat16, ["kernel", "output", "embedding"]
    paths = [path for path in flat if path[-1] in names]
    with ThreadPoolExecutor() as threads:
        for converted in list(threads.map(convert, paths, map(flat.get, paths))):
            flat |= converted
    return model, unflatten_dict(flat)


def _balanced_output(model: Transformer, params: Params) -> dict[Path, Any]:
    """A few channels are far larger than the rest in the matrix, and far smaller in its input.
    Evening that out, as SmoothQuant does, removes nine tenths of T5's error under int8."""
    matrix = np.asarray(params.get("output", params["embedding"]))
    last = params[f"decoder_{model.config.decoder_layers - 1}"]["around_feed_forward"]["norm"]
    gain = abs(np.asarray(params.get("decoder_norm", last)["scale"]))
    sample = matrix[:: 1 + len(matrix) // 2048]
    balance = np.sqrt((sample.std(axis=0) + 1e-6) / (gain + 1e-6))
    centred = matrix - sample.mean(axis=0)  # That moves all logits alike.
    centred /= balance
    return {("output",): centred, ("output_balance",): balance}


def _to_bfloat16(path: Path, x: Any) -> dict[Path, Any]:
    return {path: x.astype(jnp.bfloat16)}


def _to_int8(path: Path, x: Any) -> dict[Path, Any]:
    """Whole numbers up to 127, and what 1 stands for in each output channel."""
    inputs = 0 if path[-1] == "kernel" else 1
    unit = np.maximum(x.max(inputs, keepdims=True), 1e-30 - x.min(inputs, keepdims=True)) / 127
    scaled = x / unit
    whole = np.rint(scaled, out=scaled).astype(np.int8)
    return {path: whole, (*path[:-1], f"{path[-1]}_unit"): unit.ravel()}
