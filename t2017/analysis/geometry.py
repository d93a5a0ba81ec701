"""The semantic space: tokens' neighbours, positions' similarity, and paths through the layers."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Integer

from t2017.config import ModelConfig
from t2017.model.positions import sinusoids
from t2017.model.transformer import Params

NEIGHBOURS = 8


class Neighbours(NamedTuple):
    """Nearest first. A token is not its own neighbour."""

    ids: Integer[np.ndarray, "tokens neighbours"]
    similarity: Float[np.ndarray, "tokens neighbours"]


class Paths(NamedTuple):
    """The stages are the embedding, the embedding with its position, and each layer's output."""

    states: Float[np.ndarray, "stages tokens embed"]
    on_sphere: Float[np.ndarray, "stages tokens 3"]
    degrees: Float[np.ndarray, "stages tokens"]  # From the embedding, in all d_model dimensions.
    explained: float  # The share of the directions' squared length that three dimensions hold.


def unit(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-30)


def nearest(embedding: np.ndarray, ids: Sequence[int]) -> dict[str, Neighbours]:
    """By "dot" product and by "cosine"."""

    def of(table: np.ndarray) -> Neighbours:
        similarity = table[list(ids)] @ table.T
        similarity[np.arange(len(ids)), list(ids)] = -np.inf
        order = np.argsort(-similarity, axis=1)[:, : min(NEIGHBOURS, len(table) - 1)]
        return Neighbours(order, np.take_along_axis(similarity, order, axis=1))

    return {"dot": of(embedding), "cosine": of(unit(embedding))}


def position_similarity(
    config: ModelConfig, params: Params, length: int
) -> Float[np.ndarray, "length length"] | None:
    """Cosines between position encodings. Relative and rotary positions are not vectors."""
    if config.positions == "learned":
        table = np.asarray(params["positions"][:length], np.float32)
    elif config.positions == "sinusoidal":
        table = np.asarray(sinusoids(jnp.arange(length)[None], config.d_model))[0]
    else:
        return None
    return unit(table) @ unit(table).T


def paths(states: Float[np.ndarray, "stages tokens embed"]) -> Paths:
    """Directions are projected on their three main axes, and scaled back to the unit sphere."""
    directions = unit(states.astype(np.float64))
    _, sizes, axes = np.linalg.svd(directions.reshape(-1, states.shape[2]), full_matrices=False)
    projected = directions @ axes[:3].T
    projected *= np.where(projected.sum(axis=(0, 1)) < 0, -1, 1)  # Each axis faces the tokens.
    projected = np.pad(projected, ((0, 0), (0, 0), (0, 3 - projected.shape[2])))
    degrees = np.degrees(np.arccos((directions * directions[0]).sum(axis=2).clip(-1, 1)))
    return Paths(states, unit(projected), degrees, float((sizes[:3] ** 2).sum() / (sizes**2).sum()))
