import dataclasses
import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax.traverse_util import flatten_dict

from t2017.config import MAX_LENGTH, PRECISIONS, ModelConfig
from t2017.model.dropout import Dropout
from t2017.model.positions import sinusoids
from t2017.model.shapes import annotated_shapes, count_parameters, initialise, parameter_shapes
from t2017.model.transformer import Transformer
from t2017.presets import load_config
from tests.model import paper
from tests.support import random_params

CONFIG = ModelConfig(d_model=16, d_ff=24, heads=4, encoder_layers=2, decoder_layers=2)
MODEL = Transformer(CONFIG, vocab_size=20, start_id=2)
PARAMS = random_params(MODEL)
FIRST = ([5, 6, 0, 7, 3], [8, 9, 10, 3])
SECOND = ([11, 12, 3], [13, 1, 14, 15, 16, 3])


def row(*pairs, length=12):
    arrays = []
    for side in zip(*pairs, strict=True):
        tokens = [token for sentence in side for token in sentence]
        segments = [i for i, sentence in enumerate(side, 1) for _ in sentence]
        arrays += [jnp.array([x + [0] * (length - len(x))]) for x in (tokens, segments)]
    return arrays


@functools.partial(jax.jit, static_argnames="model")
def logits(inputs, params=PARAMS, model=MODEL, **options):
    return model.apply({"params": params}, *inputs, **options)[0]


@pytest.mark.parametrize(
    "changes",
    [{}, {"d_k": 3, "d_v": 7}, {"positions": "learned"}, {"pre_norm": True}, {"norm_eps": 0.1}],
    ids=str,
)
def test_logits_are_those_of_the_papers_equations(changes):
    model = MODEL.clone(config=dataclasses.replace(CONFIG, **changes))
    params = random_params(model)
    in_float64 = jax.tree.map(lambda x: np.asarray(x, np.float64), params)
    expected = paper.logits(in_float64, model.config, *FIRST, start_id=2)
    np.testing.assert_allclose(logits(row(FIRST), params, model)[:4], expected, atol=2e-5)


@pytest.mark.parametrize(
    ("preset", "changes", "rows", "count"),
    [
        ("base", {}, 37_000, 63_082_496),
        ("big", {}, 37_000, 214_245_376),
        ("base", {"model.d_k": 16}, 40_960, 65_110_016 - 18 * 2 * 513 * 8 * 48),
    ],
)
def test_parameter_counts(preset, changes, rows, count):
    model = Transformer(load_config(preset, changes).model, rows, start_id=2)
    assert count_parameters(parameter_shapes(model)) == count


def test_initial_weights_have_the_authors_scales():
    model = Transformer(ModelConfig(64, 256, 4, encoder_layers=1, decoder_layers=1), 500, 2)
    params = nn.unbox(jax.jit(functools.partial(initialise, model))(jax.random.key(0)))
    assert params["embedding"].std() == pytest.approx(64**-0.5, rel=0.03)
    kernel = params["encoder_0"]["feed_forward"]["expand"]["kernel"]
    assert abs(kernel).max() == pytest.approx((6 / (64 + 256)) ** 0.5, rel=0.01)


def test_packed_equals_alone():
    packed = logits(row(FIRST, SECOND))
    np.testing.assert_allclose(packed[:4], logits(row(FIRST))[:4], atol=1e-5)
    np.testing.assert_allclose(packed[4:10], logits(row(SECOND))[:6], atol=1e-5)


def test_a_neighbour_in_the_row_changes_nothing():
    other = ([9, 9, 9, 9, 3], [4, 4, 4, 3])
    np.testing.assert_array_equal(
        logits(row(FIRST, SECOND))[4:10], logits(row(other, SECOND))[4:10]
    )


def test_a_target_token_reaches_only_later_positions():
    before, after = logits(row(SECOND)), logits(row((SECOND[0], [13, 1, 4, 15, 16, 3])))
    np.testing.assert_array_equal(before[:3], after[:3])
    assert not np.allclose(before[3], after[3])


def test_padding_changes_nothing():
    short, long = row(FIRST, length=5), row(FIRST, length=30)
    for inputs in (short[:2] + long[2:], long[:2] + short[2:]):
        np.testing.assert_allclose(logits(inputs)[:4], logits(short)[:4], atol=1e-5)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_row_of_padding_has_finite_values_and_gradients(precision):
    model, inputs = MODEL.clone(precision=precision), [jnp.zeros((1, 6), jnp.int32)] * 4
    outcome = jax.value_and_grad(lambda params: logits(inputs, params, model).sum())(PARAMS)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(outcome))


def test_bfloat16_stays_near_float32_with_float32_results():
    def run(model):
        def loss(params):
            return -nn.log_softmax(logits(row(FIRST, SECOND), params, model))[:10, 5].sum()

        return np.concatenate([x.ravel() for x in jax.tree.leaves(jax.grad(loss)(PARAMS))])

    rounded = MODEL.clone(precision="bfloat16")
    values, sown = rounded.apply({"params": PARAMS}, *row(FIRST), mutable="intermediates")
    assert {leaf.dtype.name for leaf in jax.tree.leaves((values, sown))} == {"float32"}
    assert 0 < abs(values[0] - logits(row(FIRST)))[:4].max() < 0.1
    assert np.linalg.norm(run(rounded) - run(MODEL)) < 0.05 * np.linalg.norm(run(MODEL))


def test_forward_and_reverse_derivatives_agree():
    def total(params):
        return jnp.square(logits(row(FIRST), params)).mean()

    direction = random_params(MODEL, seed=1)
    _, slope = jax.jvp(total, (PARAMS,), (direction,))
    np.testing.assert_allclose(slope, optax.tree.vdot(jax.grad(total)(PARAMS), direction), 1e-4)


def test_cached_equals_uncached():
    source, segments, *_ = row(SECOND)
    variables = {"params": PARAMS}
    memories = MODEL.apply(variables, source, segments, method="encode")
    _, cache = MODEL.apply(variables, 1, 8, method="start_cache", mutable="cache")
    for position, token in enumerate([2, *SECOND[1][:-1]]):
        inputs = (
            jnp.array([[token]]),
            jnp.array([[position]]),
            jnp.arange(8)[None, None] <= position,
        )
        hidden, cache = MODEL.apply(
            variables | cache,
            *inputs,
            memories,
            segments[:, None] > 0,
            slots=jnp.array([[position]]),
            method="decode",
            mutable="cache",
        )
        step = MODEL.apply(variables, hidden, method="logits")
        np.testing.assert_allclose(step[0, 0], logits(row(SECOND))[position], atol=1e-5)


def test_sinusoids_are_right_at_the_longest_length():
    length = 2 * MAX_LENGTH
    table = sinusoids(jnp.arange(length)[None], 16)[0]
    np.testing.assert_allclose(table, paper.position_encoding(length, 16), atol=5e-4)


def test_attention_is_sown_for_every_layer_and_head():
    values, sown = MODEL.apply({"params": PARAMS}, *row(FIRST), mutable="intermediates")
    np.testing.assert_array_equal(values, MODEL.apply({"params": PARAMS}, *row(FIRST)))
    sown = flatten_dict(sown["intermediates"])
    maps = [weights for path, (weights,) in sown.items() if path[-1] == "attention"]
    assert [weights.shape for weights in maps] == [(1, 4, 12, 12)] * 6
    for weights in maps:
        np.testing.assert_allclose(weights[:, :, :4, :5].sum(-1), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "layer", "module"),
    [
        ("encoder", "encoder_1", "self_attention"),
        ("decoder", "decoder_1", "self_attention"),
        ("cross", "decoder_1", "cross_attention"),
    ],
)
def test_a_closed_gate_equals_removing_the_head(kind, layer, module):
    without = jax.tree.map(lambda x: x, PARAMS)
    output = without[layer][module]["output"]
    output["kernel"] = output["kernel"].at[8:12].set(0)
    gated = logits(row(FIRST), gates={(kind, 1): jnp.array([1.0, 1, 0, 1])})
    np.testing.assert_allclose(gated, logits(row(FIRST), without), atol=1e-5)
    assert not np.allclose(gated, logits(row(FIRST)), atol=1e-3)


def test_every_matrix_names_its_axes():
    for path, leaf in flatten_dict(annotated_shapes(MODEL)).items():
        assert "norm" in path or len(leaf.names) == leaf.value.ndim


def test_dropout_is_on_the_embeddings_and_sublayer_outputs_alone():
    sites = []

    def note(call, args, kwargs, context):
        if isinstance(context.module, Dropout) and context.method_name == "__call__":
            sites.extend([context.module.path] if context.module.rate else [])
        return call(*args, **kwargs)

    with nn.intercept_methods(note):
        dropped = MODEL.apply({"params": PARAMS}, *row(FIRST), seeds=jnp.uint32([[1, 2]]))
    assert len(sites) == len(set(sites)) == 2 + 2 * 2 + 2 * 3
    assert all(path[0].endswith("_dropout") or path[1].startswith("around_") for path in sites)
    assert not np.allclose(dropped[0], logits(row(FIRST)))
