import json

import jax
import jax.numpy as jnp
import pytest

from t2017.model.shapes import parameter_shapes
from t2017.model.transformer import Transformer
from t2017.presets import load_config
from t2017.training.plan import make_plan


def test_any_mesh_is_planned_without_devices_data_or_arrays(cli):
    before = sum(x.nbytes for x in jax.live_arrays())
    argv = ["plan", "--config=big", "--devices=4096", "--memory=16", "--config.mesh.fsdp=64"]
    plan = json.loads(cli(*argv, "--json")[1])
    assert plan["parameters"] == 214_245_376
    assert plan["mesh"] == {"data": 64, "fsdp": 64, "tensor": 1}
    assert plan["memory"]["weights"] == pytest.approx(4 * 214_245_376 / 64, rel=0.1)
    assert sum(x.nbytes for x in jax.live_arrays()) < before + 10_000
    assert "would be filler" in cli(*argv)[1]


def test_flops_are_the_compilers():
    config = load_config("base", {"train.batch_tokens": 1000, "model.d_k": 32})
    plan, model = make_plan(config, 1), Transformer(config.model, 37_000, 2)
    ids = jnp.ones((plan.rows, plan.row_length), int)
    gradient = jax.jit(jax.grad(lambda p: (model.apply({"params": p}, *[ids] * 4) ** 2).sum()))
    counted = gradient.lower(parameter_shapes(model)).cost_analysis()["flops"]
    assert plan.flops_an_update == pytest.approx(counted, rel=0.02)


def test_less_memory_means_more_micro_batches_that_fit():
    roomy, tight = (make_plan(load_config("big"), 8, gib << 30) for gib in (80, 8))
    assert tight.micro_batches > roomy.micro_batches == 1
    assert sum(tight.memory.values()) < 8 << 30
    assert tight.fits and "does not fit" in str(make_plan(load_config("big"), 8, 2 << 30))


@pytest.mark.parametrize(("tensor", "advised"), [(1, True), (2, False)])
def test_a_wider_tensor_axis_is_advised_only_where_the_heads_allow_it(tensor, advised):
    advice = str(make_plan(load_config("modern", {"mesh.tensor": tensor}), 1024, 1 << 20))
    assert "filler" in advice and "does not fit" in advice
    assert advice.count("mesh.tensor") == 2 * advised
