import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from t2017.analysis import importance
from t2017.analysis.relevance import propagate
from t2017.decoding.forcing import packed
from t2017.model.probes import record
from tests.model.test_transformer import CONFIG, FIRST, MODEL, PARAMS, SECOND, row
from tests.support import MODERN, T5_LIKE, random_params


def propagated(model, params, inputs, start):
    found = record(model, {"params": params}, *inputs)
    return propagate(model, params, found, found["logits"].argmax(axis=2), start)


propagated = jax.jit(propagated, static_argnums=0)


@pytest.mark.parametrize(
    "changes",
    [{}, T5_LIKE, MODERN | {"removed_heads": "encoder:0 cross:1:0"}],
    ids=["paper", "t5", "pruned"],
)
def test_relevance_is_conserved_and_stays_in_its_sentence(changes):
    model = MODEL.clone(config=dataclasses.replace(CONFIG, **changes))
    start = jnp.zeros((1, 12)).at[0, 7].set(1)  # The fourth step of the second pair.
    heads, source, target = propagated(model, random_params(model), row(FIRST, SECOND), start)
    assert source.sum() + target.sum() == pytest.approx(1, abs=1e-4)
    assert source[0, 5:8].sum() + target[0, 4:8].sum() == pytest.approx(1, abs=1e-4)
    # The source is reached through cross-attention heads alone.
    assert abs(source.sum() - heads["cross", 0].sum() - heads["cross", 1].sum()) < 1e-4
    assert all((x >= 0).all() for x in (source, target, *heads.values()))


def test_a_head_that_writes_nothing_is_irrelevant():
    params = jax.tree.map(lambda x: x, PARAMS)
    output = params["encoder_1"]["self_attention"]["output"]
    output["kernel"] = output["kernel"].at[4:8].set(0)
    heads = propagated(MODEL, params, row(FIRST), jnp.zeros((1, 12)).at[0, 2].set(1)).heads
    assert (heads["encoder", 1].sum(axis=(0, 1)) > 0).tolist() == [True, False, True, True]


def test_packed_relevance_is_the_sum_of_each_steps_shares():
    [(batch, spans)] = packed([FIRST, SECOND], {})
    measured = importance.measure(MODEL, {"params": PARAMS}, batch)
    steps = importance.chosen_steps(batch, spans, 100, np.random.default_rng(0))
    total = sum(importance.relevance(MODEL, PARAMS, batch, measured, x)["encoder"] for x in steps)
    expected = 0
    for pair in (FIRST, SECOND):
        for step in range(len(pair[1])):
            heads = propagated(MODEL, PARAMS, row(pair), jnp.eye(12)[step][None]).heads
            held = np.stack([heads["encoder", layer].sum(axis=(0, 1)) for layer in range(2)])
            expected += held / held.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(total, expected.ravel(), rtol=1e-3)


def test_sampled_steps_weigh_as_much_as_their_sentence():
    [(batch, spans)] = packed([FIRST, SECOND], {})
    total = sum(importance.chosen_steps(batch, spans, 5, np.random.default_rng(0)))
    assert [total[x.row, x.target].sum() for x in spans] == pytest.approx([4, 6])
    assert np.count_nonzero(total) == 4 + 5


def test_importance_is_the_sum_of_each_tokens_absolute_slope():
    [(batch, _)] = packed([FIRST, SECOND], {})
    measured = importance.measure(MODEL, {"params": PARAMS}, batch).importance["cross"][4 + 2]

    @jax.jit
    def loss(inputs, gate):
        logits = MODEL.apply({"params": PARAMS}, *inputs, {("cross", 1): gate})
        chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), inputs[2][..., None], axis=2)
        return -chosen[..., 0].sum(where=inputs[3] > 0)

    inputs, slopes = row(FIRST, SECOND), []
    for token in range(10):
        nudge = jnp.zeros((1, 12, 4)).at[0, token, 2].set(0.02)
        slopes.append((loss(inputs, 1 + nudge) - loss(inputs, 1 - nudge)) / 0.04)
    assert measured == pytest.approx(np.abs(slopes).sum(), rel=0.02)
    assert measured > 1.1 * abs(np.sum(slopes))
