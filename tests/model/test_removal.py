"""Removing heads, and the gates that choose them."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from t2017.config import Config, ModelConfig, PruneConfig, TrainConfig
from t2017.errors import UserError
from t2017.head_names import Head, select_heads
from t2017.model import gates
from t2017.model.removal import without_heads
from t2017.model.shapes import parameter_shapes
from tests.model.test_transformer import CONFIG, FIRST, MODEL, SECOND, logits, row
from tests.support import MODERN, T5_LIKE, random_params

# Unequal groups, a lost group, and a sub-layer of each kind with no head left.
GONE = "encoder:0:0 encoder:1 decoder:0 decoder:1:2 decoder:1:3 cross:0:1 cross:1"


@pytest.mark.parametrize("changes", [{}, T5_LIKE, MODERN], ids=["paper", "t5", "modern"])
def test_removed_heads_equal_closed_gates(changes):
    model = MODEL.clone(config=dataclasses.replace(CONFIG, **changes))
    params, gone = random_params(model), select_heads(GONE, model.config.all_heads())
    closed = {
        place: jnp.float32([(*place, head) not in gone for head in range(4)])
        for place in model.config.attention_layers()
    }
    config, fewer = without_heads(*without_heads(model.config, params, gone[:6]), gone[6:])
    smaller = model.clone(config=config)
    shapes = (jax.tree.map(np.shape, tree) for tree in (fewer, parameter_shapes(smaller)))
    assert next(shapes) == next(shapes)
    np.testing.assert_allclose(
        logits(row(FIRST, SECOND), fewer, smaller)[:10],
        logits(row(FIRST, SECOND), params, model, gates=closed)[:10],
        atol=2e-5,
    )


def test_head_names():
    heads = CONFIG.all_heads()
    assert select_heads("cross:*:3, Encoder:1:0", heads) == [
        Head("encoder", 1, 0),
        Head("cross", 0, 3),
        Head("cross", 1, 3),
    ]
    assert len(select_heads(["decoder", heads[0]], heads)) == 9
    for wrong in ("encoder:2", "encoder:0:4", "self:0:0", "cross:0:0:0"):
        with pytest.raises(UserError, match=f"no head {wrong}"):
            ModelConfig(16, 8, 4, encoder_layers=2, removed_heads=wrong)


def test_the_l0_norm_is_the_share_of_draws_that_are_open():
    values = jnp.array([-3.0, -0.5, 2.0])
    draws = jax.vmap(gates.draw, (None, 0))(values, jax.random.split(jax.random.key(0), 50_000))
    np.testing.assert_allclose((draws > 0).mean(0), jax.nn.sigmoid(values + 0.7913), atol=0.01)
    assert abs(gates.expected_open(values) - (draws > 0).mean(0).sum()) < 0.02
    assert (draws.min(), draws.max()) == (0, 1)


def test_gates_end_fixed_at_the_likeliest():
    config = Config(model=CONFIG, prune=PruneConfig(keep=3), train=TrainConfig(steps=100))
    values, key = jnp.array([0.0, 5, -1, 2, -4, -3, 1, -2]), jax.random.key(0)
    last = gates.gates_at(values, config, jnp.int32(61), key)
    assert [last["encoder", i].tolist() for i in range(2)] == [[0, 1, 0, 1], [0, 0, 1, 0]]
    penalties = [float(gates.penalty(values, config, jnp.int32(step))) for step in (1, 40, 61)]
    assert penalties[0] == penalties[2] == 0 < penalties[1]
