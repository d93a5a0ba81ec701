"""Between the Flax parameter tree and another library's flat dictionary of tensors."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from t2017.config import Config
from t2017.data.vocabulary import Vocabulary
from t2017.errors import UserError
from t2017.interop.hub import Tensors
from t2017.model.shapes import parameter_shapes
from t2017.model.transformer import Params
from t2017.trained import build_transformer

Path = tuple[str, ...]
ACTIVATION_NAMES = {  # Transformers' names, and ours.
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "silu",
    "swish": "silu",
}


def activation_named(name: str) -> str:
    if name not in ACTIVATION_NAMES:
        raise UserError(f"The activation {name} is not one of {', '.join(ACTIVATION_NAMES)}.")
    return ACTIVATION_NAMES[name]


def to_params(
    tensors: Tensors, name_of: Callable[[Path], str], config: Config, vocabulary: Vocabulary
) -> Params:
    """Every parameter of the model, from the tensor of its name. Kernels are transposed."""
    params = {}
    for path, expected in flatten_dict(_shapes(config, vocabulary)).items():
        tensor = tensors[name_of(path)]
        params[path] = tensor.T if path[-1] == "kernel" else tensor
        if params[path].shape != expected.shape:
            raise UserError(
                f"The shape {tensor.shape} of {name_of(path)} does not fit config.json."
            )
    return unflatten_dict(params)


def _shapes(config: Config, vocabulary: Vocabulary) -> Params:
    """A stack's layers are alike, so only one is traced."""
    c = config.model
    shallow = replace(config, model=replace(c, encoder_layers=1, decoder_layers=1))
    shapes = dict(parameter_shapes(build_transformer(shallow, vocabulary, "float32")))
    stacks = c.attention_layers(["encoder", "decoder"])
    return shapes | {f"{stack}_{i}": shapes[f"{stack}_0"] for stack, i in stacks}


def reorder_channels(params: Params, order: np.ndarray) -> Params:
    """The same function, with the d_model channels in another order."""

    def reorder(path: Path, x: np.ndarray) -> np.ndarray:
        if path == ("output_bias",):
            return x
        if len(path) == 1 or path[-2].endswith(("norm", "output", "contract")):  # They write them.
            return x.take(order, axis=-1)
        return x.take(order, axis=0) if path[-1] == "kernel" else x

    flat = flatten_dict(params)
    with ThreadPoolExecutor() as threads:
        return unflatten_dict(
            dict(zip(flat, threads.map(reorder, flat, flat.values()), strict=True))
        )
