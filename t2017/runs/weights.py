"""A run's best and averaged weights: one safetensors file each, quick to open."""

from dataclasses import dataclass

import numpy as np
import safetensors
import safetensors.numpy
from etils import epath
from flax.traverse_util import flatten_dict, unflatten_dict

from t2017.errors import UserError
from t2017.model.transformer import Params
from t2017.runs.directory import Run, write_file


@dataclass(frozen=True)
class Weights:
    """Weights with their step and validation scores, which share the file so as to stay true."""

    params: Params
    step: int
    scores: dict[str, float]


def weights_file(run: Run, name: str) -> epath.Path:
    return run.weights / f"{name}.safetensors"


def write_weights(run: Run, name: str, weights: Weights) -> None:
    tensors = flatten_dict(vars(weights), sep="/")
    arrays = {key: np.asarray(value, order="C") for key, value in tensors.items()}
    write_file(weights_file(run, name), safetensors.numpy.save(arrays))


def read_weights(run: Run, name: str) -> Weights | None:
    file = weights_file(run, name)
    if not file.exists():
        return None
    try:
        tree = unflatten_dict(safetensors.numpy.load(file.read_bytes()), sep="/")
        scores = {key: float(value) for key, value in tree.get("scores", {}).items()}
        return Weights(tree["params"], int(tree["step"]), scores)
    except (safetensors.SafetensorError, KeyError) as error:
        raise UserError(f"{file} is damaged. Copy it again, or remove it.") from error
