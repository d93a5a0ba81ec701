import shutil

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from t2017.config import Config, TrainConfig
from t2017.data.batches import Batches
from t2017.parallel.layout import lay_out
from t2017.parallel.mesh import make_mesh
from t2017.presets import load_config
from t2017.runs.checkpoints import saved_steps
from t2017.runs.directory import Run
from t2017.runs.loading import load_model
from t2017.trained import build_transformer
from t2017.training.data import prepare_data
from t2017.training.loop import train
from t2017.training.signals import Stopped
from t2017.training.step import Steps, dropout_seeds
from tests.data.test_batches import unpack
from tests.support import assert_same_run, assert_trees_close, rows, run_t2017, train_argv
from tests.training.test_loop import signal_at
from tests.training.test_step import update

METHODS = {"data.subword_dropout": 0.1, "data.encodings": 2, "train.r_drop": 1.0}
METHODS |= {"train.ema": 0.75, "train.both_directions": 0.5, "train.keep_every": 1}
METHODS |= {"model.token_dropout": 0.1, "model.ff_dropout": 0.1, "train.steps": 12}


@pytest.fixture(scope="module")
def with_methods(small, tmp_path_factory):
    train(load_config("base", small | METHODS), workdir := tmp_path_factory.mktemp("methods"))
    return workdir


def test_a_run_with_every_method_resumes_exactly(small, with_methods, tmp_path, monkeypatch):
    shutil.copytree(with_methods / "encodings", tmp_path / "run/encodings")
    signal_at(monkeypatch, 3)
    with pytest.raises(Stopped):
        train(load_config("base", small | METHODS), tmp_path / "run")
    moved = {"data.cache_dir": tmp_path / "empty"}
    run_t2017(*train_argv(tmp_path / "run", small | METHODS | moved), check=True)
    assert_same_run(tmp_path / "run", with_methods)


def test_the_running_average_begins_as_the_mean_and_is_what_validates(with_methods):
    weights = [load_model(f"{with_methods}@{step}").params for step in range(1, 13)]
    expected = jax.tree.map(lambda *x: np.mean(x, axis=0), *weights[:4])
    for new in weights[4:]:
        expected = optax.incremental_update(new, expected, 0.25)
    for name in ("average", "best"):
        assert_trees_close(load_model(f"{with_methods}@{name}").params, expected, atol=1e-6)


def test_r_drops_gradient_is_that_of_its_formula(small, tmp_path):
    config = load_config("base", small | {"train.r_drop": 2.5, "train.label_smoothing": 0.0})
    data = prepare_data(config, Run(tmp_path))
    steps = Steps(config, build_transformer(config, data.vocabulary, "float32"), make_mesh(config))
    batches = Batches(data.tokens, config)
    batch = jax.tree.map(jnp.array, batches(1, np.arange(5)))
    seeds = dropout_seeds(jnp.array(0), jnp.array(1), jnp.arange(5))

    def mean_loss(params):
        p, q = (
            jax.nn.log_softmax(steps.model.apply({"params": params}, *batch, None, x))
            for x in (seeds, seeds[:, ::-1])
        )
        entropy = optax.softmax_cross_entropy_with_integer_labels
        kl = optax.losses.kl_divergence_with_log_targets
        apart = (kl(p, q) + kl(q, p)).mean(where=batch.target_segments > 0) / 2
        both = entropy(p, batch.target) + entropy(q, batch.target)
        return both.mean(where=batch.target_segments > 0) / 2 + 2.5 * apart, apart

    expected, apart = jax.jit(jax.grad(mean_loss, has_aux=True))(steps.initial_state(0).params)
    state, _ = update(steps, batches, lay_out(5, 3, steps.mesh.shape))
    assert apart > 0.01
    moment = optax.tree.get(state.optimizer, "mu")
    assert_trees_close(optax.tree.scale(10, moment), expected, atol=1e-5)


def test_sampled_encodings_cut_the_same_text_in_other_ways(small, tmp_path):
    plain, sampled = (
        prepare_data(load_config("base", small | x), Run(tmp_path)) for x in ({}, METHODS)
    )

    def pairs(data):
        every = Batches(data.tokens, Config())(1, np.arange(len(data.tokens.rows)))
        return unpack(every)

    def texts(data):
        return sorted(tuple(map(data.vocabulary.decode, pair)) for pair in pairs(data))

    assert texts(sampled) == sorted(2 * texts(plain))
    assert len({*map(repr, pairs(sampled))}) > 1.5 * len(pairs(plain))
    assert sampled.facts == plain.facts


def test_both_directions_shows_each_pair_each_way_and_then_only_forwards(small, tmp_path):
    tokens = prepare_data(load_config("base", small), Run(tmp_path)).tokens
    settings = TrainConfig(steps=4, batch_tokens=tokens.report.target_tokens, both_directions=0.5)
    batches, places = Batches(tokens, Config(train=settings)), np.arange(len(tokens.rows))
    first, second, third = (unpack(batches(step, places)) for step in (1, 2, 3))
    assert sorted(third) == sorted(unpack(Batches(tokens, Config())(1, places)))
    assert sorted(first + second) == sorted(third + [pair[::-1] for pair in third])
    assert 0.3 < np.mean([pair in third for pair in first]) < 0.7


def test_a_run_stops_early_stays_stopped_and_goes_on_with_more_patience(cli, small, tmp_path):
    # At this rate the weights do not move, so the first validation stays the best.
    fields = small | {"optimizer.learning_rate": 1e-30, "train.eval_every": 3, "train.patience": 2}
    assert "Stopped early at step 9" in cli(*train_argv(tmp_path, fields))[2]
    run = Run(tmp_path)
    result = run.result()
    assert (result["step"], result["best"]["step"], result["average"]["steps"]) == (9, 3, [4, 8, 9])
    assert "Raise train.patience" in cli(*train_argv(tmp_path, fields))[2]
    run.result_file.unlink()  # As if killed after its last checkpoint.
    cli(*train_argv(tmp_path, fields))
    assert run.result() == result
    cli(*train_argv(tmp_path, fields | {"train.patience": 3}))
    assert saved_steps(run)[-1] == rows(tmp_path)[-1]["step"] == 12


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"train.patience": 1, "data.valid": "", "data.hold_out": 0}, "Set data.valid"),
        ({"train.both_directions": 1, "data.prefix": "Say: "}, "neither data.prefix"),
    ],
)
def test_a_method_that_cannot_work_is_refused(refused, small, tmp_path, fields, message):
    assert message in refused(*train_argv(tmp_path, small | fields))


def test_gates_train_with_a_running_average_that_starts_from_the_given_model(
    small, unbroken, tmp_path
):
    fields = {name: x for name, x in small.items() if name.startswith(("data.t", "train."))}
    fields |= {"init_from": str(unbroken), "train.ema": 0.9, "prune.keep": 1, "train.steps": 1}
    train(load_config("base", fields | {"data.hold_out": 0}), tmp_path)
    weights = (load_model(f"{tmp_path}@{name}").params for name in ("average", 1))
    assert_trees_close(*weights, atol=1e-6)
