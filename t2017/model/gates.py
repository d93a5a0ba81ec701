"""Hard-concrete gates on heads, with an L0 penalty (Louizos et al. 2018; Voita et al. 2019).

A pruning run has one more parameter, "gates": a logit for each head that may go. The number of
heads allowed falls as it trains. From then on the likeliest are fixed open and the rest shut.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from t2017.config import Config
from t2017.model.transformer import Gates, Params

TEMPERATURE, LOW, HIGH = 0.33, -0.1, 1.1
FIRST_LOGIT = 3.0  # Open in nine draws of ten.
FALLING, DRAWN = 0.4, 0.6  # Shares of the run: the allowance falls, and the gates are random.

Logits = Float[Array, "heads"]


def with_gates(params: Params, config: Config) -> Params:
    """`params` as a run of `config` starts from them."""
    if not config.prune.keep:
        return params
    return {**params, "gates": jnp.full(len(config.prunable_heads), FIRST_LOGIT, jnp.float32)}


def draw(logits: Logits, key: PRNGKeyArray) -> Float[Array, "heads"]:
    u = jax.random.uniform(key, logits.shape, minval=1e-6, maxval=1 - 1e-6)
    concrete = jax.nn.sigmoid((jnp.log(u) - jnp.log1p(-u) + logits) / TEMPERATURE)
    return jnp.clip(concrete * (HIGH - LOW) + LOW, 0, 1)


def expected_open(logits: Logits) -> Float[Array, ""]:
    """The L0 norm of the gates, on average over draws."""
    return jax.nn.sigmoid(logits - TEMPERATURE * math.log(-LOW / HIGH)).sum()


def likeliest(logits: Logits, count: int) -> Bool[Array, "heads"]:
    return jnp.argsort(jnp.argsort(-logits)) < count


def gates_at(logits: Logits, config: Config, step: Int[Array, ""], key: PRNGKeyArray) -> Gates:
    """One draw for a whole update."""
    drawn = step <= DRAWN * config.train.steps
    return _by_layer(jnp.where(drawn, draw(logits, key), _final(logits, config)), config)


def final_gates(logits: Logits, config: Config) -> Gates:
    return _by_layer(_final(logits, config), config)


def penalty(logits: Logits, config: Config, step: Int[Array, ""]) -> Float[Array, ""]:
    """Its slope is the study's lambda times that of the L0 norm. Here lambda grows with the heads
    in excess, so that a run ends at the number asked for with no search for it."""
    progress = step / config.train.steps
    allowed = jnp.interp(
        progress, jnp.array([0, FALLING]), jnp.array([len(logits), config.prune.keep], jnp.float32)
    )
    excess = jax.nn.relu(expected_open(logits) - allowed)
    return jnp.where(progress <= DRAWN, config.prune.penalty * excess**2 / 2, 0)


def _final(logits: Logits, config: Config) -> Float[Array, "heads"]:
    return likeliest(logits, config.prune.keep).astype(jnp.float32)


def _by_layer(values: Float[Array, "heads"], config: Config) -> Gates:
    indices: dict[tuple[str, int], list[int]] = {}
    for i, (kind, layer, _) in enumerate(config.prunable_heads):
        indices.setdefault((kind, layer), []).append(i)
    return {place: values[jnp.array(index)] for place, index in indices.items()}
