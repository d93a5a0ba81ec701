"""Adam with the warm-up schedule (section 5.3), or Muon for the layers' matrices."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import Array

from t2017.config import Config
from t2017.model.transformer import Params
from t2017.training.muon import muon


def share_of_peak(config: Config, step: ArrayLike) -> Array:
    """The rate of update `step`, counted from 1, as a share of the peak rate."""
    step, warmup = jnp.asarray(step, jnp.float32), config.optimizer.warmup
    if config.optimizer.decay == "rsqrt":
        decayed = jnp.sqrt(warmup / step)
    else:  # It would reach zero on the update after the last.
        end = config.train.steps + 1
        decayed = (end - step) / max(1, end - warmup)
    return jnp.minimum(step / warmup, decayed)


def learning_rate(config: Config, step: ArrayLike) -> Array:
    """Adam's rate. By default, equation 3: d_model^-0.5 min(step^-0.5, step warmup^-1.5)."""
    return peak_rate(config) * share_of_peak(config, step)


def peak_rate(config: Config) -> float:
    return (
        config.optimizer.learning_rate or (config.model.d_model * config.optimizer.warmup) ** -0.5
    )


def make_optimizer(config: Config) -> optax.GradientTransformation:
    if not config.prune.keep:
        return _for_weights(config)
    return optax.partition(
        {"gates": optax.adam(config.prune.gate_rate), "weights": _for_weights(config)},
        lambda params: {name: "gates" if name == "gates" else "weights" for name in params},
    )


def _for_weights(config: Config) -> optax.GradientTransformation:
    c = config.optimizer
    # optax passes a schedule the number of updates already made.
    adam = optax.adamw(
        lambda made: learning_rate(config, made + 1),
        b1=c.beta1,
        b2=c.beta2,
        eps=c.eps,
        weight_decay=c.weight_decay,
        mask=lambda params: _by_kind(params, matrix=True, other=False),
    )
    if c.name == "adam":
        return adam
    matrices = muon(lambda made: c.muon_rate * share_of_peak(config, made + 1), c.weight_decay)
    return optax.partition(
        {"muon": matrices, "adam": adam},
        lambda params: _by_kind(params, matrix="muon", other="adam"),
    )


def _by_kind(params: Params, matrix: Any, other: Any) -> Any:
    """Label the layers' matrices one way; embeddings, gains and biases the other."""
    return jax.tree.map_with_path(
        lambda path, _: matrix if jax.tree_util.DictKey("kernel") in path else other, params
    )
