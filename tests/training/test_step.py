import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from t2017.data.batches import FILLER, Batches
from t2017.parallel.layout import distribute, lay_out
from t2017.parallel.mesh import make_mesh
from t2017.presets import load_config
from t2017.runs.directory import Run
from t2017.trained import build_transformer
from t2017.training.arithmetic import training_flops
from t2017.training.data import prepare_data
from t2017.training.loss import cross_entropy
from t2017.training.muon import muon
from t2017.training.optimizer import learning_rate, make_optimizer
from t2017.training.step import Steps
from t2017.training.validation import validate
from tests.support import assert_trees_close


@pytest.fixture(scope="module")
def setup(small, tmp_path_factory):
    config = load_config("base", small)
    data = prepare_data(config, Run(tmp_path_factory.mktemp("unused")))
    steps = Steps(config, build_transformer(config, data.vocabulary, "float32"), make_mesh(config))
    return steps, data, Batches(data.tokens, config)


def update(steps, batches, places, state=None):
    batch = distribute(functools.partial(batches, 1), places, steps.mesh)
    return steps.update(state or steps.initial_state(0), batch, places, 0, 1)


def test_loss_is_cross_entropy_against_the_smoothed_distribution():
    rng = np.random.default_rng(0)
    logits, targets = (
        jnp.float32(rng.normal(0, 3, (2, 5, 7))),
        jnp.array(rng.integers(0, 7, (2, 5))),
    )
    real = jnp.array(rng.random((2, 5)) < 0.7)
    smoothed = jnp.where(jax.nn.one_hot(targets, 7), 0.9, 0.1 / 6)
    expected = (
        optax.softmax_cross_entropy(logits, smoothed)[real].sum(),
        optax.softmax_cross_entropy_with_integer_labels(logits, targets)[real].sum(),
        real.sum(),
    )
    np.testing.assert_allclose(cross_entropy(logits, targets, real, 0.1), expected, rtol=1e-5)


@pytest.mark.parametrize("step", [1, 4000, 4001, 100_000])
def test_the_rate_is_equation_3(step):
    expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
    assert learning_rate(load_config("base"), step) == pytest.approx(expected, rel=1e-6)


def test_linear_decay_peaks_at_the_warm_up_and_wastes_no_update():
    fields = {"optimizer.decay": "linear", "optimizer.warmup": 2, "optimizer.learning_rate": 1.0}
    rates = learning_rate(load_config("base", {**fields, "train.steps": 5}), np.arange(1, 6))
    np.testing.assert_allclose(rates, [0.5, 1, 0.75, 0.5, 0.25])


def test_the_optimizer_is_the_papers_adam():
    optimizer, rng = make_optimizer(load_config("base")), np.random.default_rng(0)
    params, m, v = {"kernel": jnp.ones((3, 2))}, 0, 0
    state = optimizer.init(params)
    for t in (1, 2, 3):
        g = rng.normal(0, 1e-8, (3, 2))  # Small enough for epsilon to matter.
        m, v = 0.9 * m + 0.1 * g, 0.98 * v + 0.02 * g**2
        direction = m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.98**t)) + 1e-9)
        change, state = optimizer.update({"kernel": jnp.float32(g)}, state, params)
        np.testing.assert_allclose(
            change["kernel"], -(512**-0.5) * t * 4000**-1.5 * direction, 1e-4
        )


def test_muon_takes_the_layers_matrices_and_adam_the_embedding():
    rates = {"optimizer.warmup": 1, "optimizer.muon_rate": 1.0, "optimizer.learning_rate": 0.5}
    optimizer = make_optimizer(load_config("base", {"optimizer.name": "muon", **rates}))
    g = jnp.float32(np.random.default_rng(0).normal(size=(32, 8)))
    gradients = {"embedding": g, "layer": {"kernel": g}}
    change, _ = optimizer.update(gradients, optimizer.init(gradients), gradients)
    np.testing.assert_allclose(change["embedding"], -0.5 * np.sign(g), rtol=1e-4)
    np.testing.assert_allclose(np.linalg.svdvals(change["layer"]["kernel"]), 1, atol=0.35)


def test_muon_on_stacks_has_the_updates_and_state_of_optaxs():
    rng, shapes = np.random.default_rng(0), [(4, 6), (6, 4), (4, 6), (3, 3)]
    params, *gradients = ([jnp.float32(rng.normal(size=x)) for x in shapes] for _ in range(3))

    def two_updates(optimizer):
        _, state = optimizer.update(gradients[0], optimizer.init(params), params)
        return optimizer.update(gradients[1], state, params)

    rate = optax.linear_schedule(0.1, 0.5, 2)
    with jax.default_matmul_precision("highest"):
        expected = two_updates(optax.contrib.muon(rate, weight_decay=0.1))
        assert_trees_close(two_updates(muon(rate, 0.1)), expected, atol=1e-5)


def test_uneven_micro_batches_give_one_big_batchs_update_with_dropout(setup):
    steps, _, batches = setup
    whole, split = (lay_out(11, rows, steps.mesh.shape) for rows in (11, 3))
    assert split.shape == (1, 4, 3) and FILLER in split
    (state, outcome), (split_state, split_outcome) = (
        update(steps, batches, p) for p in (whole, split)
    )
    assert_trees_close(split_outcome, outcome, rtol=1e-5)
    # Adam's first moment is the gradient, and its count is of updates.
    assert_trees_close(split_state.optimizer, state.optimizer, atol=1e-7)


def test_the_gradient_is_that_of_the_mean_loss_over_real_tokens(setup, small):
    _, data, batches = setup
    config = load_config("base", {**small, "model.dropout": 0.0})
    steps = Steps(config, build_transformer(config, data.vocabulary, "float32"), make_mesh(config))
    batch = jax.tree.map(jnp.array, batches(1, np.arange(11)))

    def mean_loss(params):
        logits = steps.model.apply({"params": params}, *batch)
        smoothed = jnp.where(jax.nn.one_hot(batch.target, 400), 0.9, 0.1 / 399)
        return optax.softmax_cross_entropy(logits, smoothed).mean(where=batch.target_segments > 0)

    expected = jax.jit(jax.grad(mean_loss))(steps.initial_state(0).params)
    state, _ = update(steps, batches, lay_out(11, 3, steps.mesh.shape))
    moment = optax.tree.get(state.optimizer, "mu")
    assert_trees_close(optax.tree.scale(10, moment), expected, atol=1e-6)


def test_the_state_is_donated(setup):
    steps, _, batches = setup
    state = steps.initial_state(0)
    update(steps, batches, lay_out(11, 3, steps.mesh.shape), state)
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(state))


def test_validation_counts_every_pair_once(setup):
    steps, data, _ = setup
    params = steps.initial_state(0).params
    forward = jax.jit(lambda *x: jax.nn.log_softmax(steps.model.apply({"params": params}, *x)))
    nll = []
    for source, target in map(data.vocabulary.encode, data.valid_pairs):
        sides = source, [1] * len(source), target, [1] * len(target)
        table = np.array(forward(*(jnp.array([x + [0] * (64 - len(x))]) for x in sides)))[0]
        nll += [-table[i, token] for i, token in enumerate(target)]
    scores = validate(jax.device_get(params), steps, data).scores
    assert scores["perplexity"] == pytest.approx(np.exp(np.mean(nll)), rel=1e-4)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_step_lowers_for_accelerators(setup, platform):
    steps, _, batches = setup
    steps = Steps(steps.config, steps.model.clone(precision="bfloat16"), steps.mesh)
    places = lay_out(11, 3, steps.mesh.shape)
    traced = steps.update.jitted.trace(steps.shapes, batches(1, places), places, 0, 1)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert re.search(r"dot_general.*bf16>.*bf16>\) -> tensor<.*f32>", text)
    assert "cpu" not in text and "callback" not in text


def test_the_flops_are_those_of_the_products_in_the_step(setup):
    steps, data, batches = setup
    batch = jax.tree.map(jnp.array, batches(1, np.arange(2)))
    forward = jax.make_jaxpr(lambda params: steps.model.apply({"params": params}, *batch))

    def flops(jaxpr):
        for equation in jaxpr.eqns:
            if equation.primitive.name == "dot_general":
                (summed, _), _ = equation.params["dimension_numbers"]
                inner = np.prod([equation.invars[0].aval.shape[axis] for axis in summed])
                yield 2 * inner * equation.outvars[0].aval.size
            elif "jaxpr" in equation.params:
                yield from flops(equation.params["jaxpr"])

    each = training_flops(steps.config.model, data.vocabulary.size, batch.target.shape[1])
    assert 3 * sum(flops(forward(steps.shapes.params))) == each * batch.target.size
