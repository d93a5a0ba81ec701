import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT, assert_close_run, run_t2017, train_argv

EIGHT = {"JAX_NUM_CPU_DEVICES": "8", "JAX_PLATFORMS": "cpu"}
LAYOUTS = {  # The data, fsdp and tensor sizes, and other fields.
    "one": [(1, 1, 1), {}],
    "data": [(8, 1, 1), {}],
    "fsdp 2": [(4, 2, 1), {}],
    "fsdp 8": [(1, 8, 1), {}],
    "tensor": [(1, 1, 8), {}],
    "all, remat": [(2, 2, 2), {"train.remat": True}],
}


def on_eight_devices(layouts):
    command = [sys.executable, "-m", "tests.parallel.eight_devices", json.dumps(layouts)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | EIGHT, capture_output=True, text=True)
    assert done.returncode == 0 and "Involuntary" not in done.stderr, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def steps():
    whole = {"train.micro_tokens": 1024, "model.encoder_layers": 4}
    compiled_only = {
        "whole": [(1, 1, 1), whole, 0],
        "remat": [(1, 1, 1), {**whole, "train.remat": True}, 0],
    }
    return on_eight_devices(LAYOUTS | compiled_only)


def test_each_layout_gives_one_devices_losses_with_dropout(steps):
    for name in LAYOUTS:
        assert steps[name]["losses"] == pytest.approx(steps["one"]["losses"], rel=1e-5), name


@pytest.mark.slow
def test_muon_on_a_mesh_gives_one_devices_losses():
    fields = {"optimizer.name": "muon"}
    steps = on_eight_devices({"one": [(1, 1, 1), fields], "all": [(2, 2, 2), fields]})
    assert steps["all"]["losses"] == pytest.approx(steps["one"]["losses"], rel=1e-5)
    for step in steps.values():
        assert sum(step["plan"]["memory"].values()) == pytest.approx(step["memory"], rel=0.3)


def test_memory_falls_as_fsdp_grows_and_with_remat(steps):
    whole, half, eighth = (steps[name] for name in ("data", "fsdp 2", "fsdp 8"))
    assert whole["memory"] > half["memory"] > 1.3 * eighth["memory"]
    assert eighth["state"] == pytest.approx(whole["state"] / 8, rel=0.05)  # The optimizer's too.
    assert steps["remat"]["memory"] < 0.8 * steps["whole"]["memory"]


def test_data_parallelism_reduces_gradients_once_an_update(steps):
    step = steps["data"]
    once, in_the_loop = step["reductions"]
    assert step["micro_batches"] > 1 and in_the_loop == 0
    assert once == pytest.approx(4 * step["plan"]["parameters"], rel=0.001)
    assert step["plan"]["traffic"]["data"] == pytest.approx(2 * once * 7 / 8, rel=0.001)


def test_the_plans_memory_is_near_the_compilers(steps):
    for name, step in steps.items():
        memory = step["plan"]["memory"]
        assert step["plan"]["micro_batches"] == step["micro_batches"]
        assert memory["weights"] + memory["optimizer"] == pytest.approx(step["state"], rel=0.02), (
            name
        )
        assert sum(memory.values()) == pytest.approx(step["memory"], rel=0.3), name


@pytest.mark.slow
def test_a_run_moves_between_meshes(small, unbroken, tmp_path):
    mesh = {"mesh.fsdp": 2, "mesh.tensor": 2, "train.micro_tokens": 128, "train.steps": 12}
    run_t2017(*train_argv(tmp_path, small | mesh), env=EIGHT, check=True)
    lines = b"The dog sleeps.\nA cat sees the king.\n" * 40
    one, eight = (
        run_t2017("translate", f"{tmp_path}@12", input=lines, env=env) for env in ({}, EIGHT)
    )
    assert one.stdout == eight.stdout and one.stdout.count(b"\n") == 80
    run_t2017(*train_argv(tmp_path, small), check=True)
    assert_close_run(tmp_path, unbroken)
