"""What a format cannot express, and whether an export is the model that it came from."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from t2017.config import ModelConfig
from t2017.errors import ExportError, UserError
from t2017.trained import TrainedModel, build_transformer

SENTENCES = [
    "A dog runs.",
    "Two children are reading a book in the garden.",
    "Is it 20 °C, or ½ of that?",
]


def require(model: ModelConfig, format_name: str, allowed: Mapping[str, Sequence[Any]]) -> None:
    """Refuse a model with a field outside the values `allowed`."""
    if model.removed_heads:
        raise UserError(
            f"The {format_name} format needs the same heads in every layer, and this model is "
            "pruned. Use --format t2017."
        )
    wrong = [
        f"model.{name}={getattr(model, name)} (it takes {' or '.join(map(str, values))})"
        for name, values in allowed.items()
        if getattr(model, name) not in values
    ]
    if wrong:
        raise UserError(
            f"The {format_name} format cannot express {', '.join(wrong)}. Use --format t2017."
        )


def log_probabilities(
    trained: TrainedModel, pairs: list[tuple[list[int], list[int]]]
) -> np.ndarray:
    """Of every piece at every target position, one pair after another."""
    inputs = []
    for side in zip(*pairs, strict=True):
        segments = [number for number, ids in enumerate(side, 1) for _ in ids]
        inputs += [jnp.array([[i for ids in side for i in ids]]), jnp.array([segments])]
    model = build_transformer(trained.config, trained.vocabulary, "float32")
    logits: Any = jax.jit(model.apply)({"params": trained.params}, *inputs)
    return np.array(jax.nn.log_softmax(logits[0]))


def require_close(exported: np.ndarray, original: np.ndarray, tolerance: float) -> float:
    """The mean difference in log-probability, which must be within `tolerance`."""
    difference = (
        float(abs(exported - original).mean()) if exported.shape == original.shape else np.inf
    )
    if not difference <= tolerance:
        raise ExportError(
            f"The export failed its check, and was not kept: its log-probabilities are off by "
            f"{difference:.2g} on average, where {tolerance} is allowed."
        )
    return difference
