"""What training minimises on one micro-batch."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from t2017.config import Config
from t2017.data.packing import Batch
from t2017.model.dropout import Seeds
from t2017.model.transformer import Gates, Params, Transformer
from t2017.training.fine_tuning import if_frozen
from t2017.training.loss import Sums, cross_entropy
from t2017.training.r_drop import divergence


def objective(
    params: Params,
    batch: Batch,
    seeds: Seeds | None,
    gates_of: Callable[[Array], Gates],
    model: Transformer,
    config: Config,
) -> tuple[Float[Array, ""], Sums]:
    """Its sum over the real tokens, and the first pass's sums. Without seeds nothing drops out."""
    real, train = jnp.asarray(batch.target_segments > 0), config.train
    gates = gates_of(params["gates"]) if config.prune.keep else None
    params = if_frozen(jax.lax.stop_gradient, params, train.freeze)

    def one_pass(seeds: Seeds | None) -> tuple[Array, Sums]:
        logits: Any = model.apply({"params": params}, *batch, gates, seeds)
        return logits, cross_entropy(logits, jnp.asarray(batch.target), real, train.label_smoothing)

    logits, sums = one_pass(seeds)
    if seeds is None or not train.r_drop:
        return sums.loss, sums
    other_logits, other = one_pass(seeds[:, ::-1])  # The halves swapped are another seed.
    apart = divergence(logits, other_logits).sum(where=real)
    return (sums.loss + other.loss) / 2 + train.r_drop * apart, sums
