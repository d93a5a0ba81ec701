"""Real processes, joined on the loopback address."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from t2017.errors import UserError
from t2017.parallel.hosts import slurm_gpus
from t2017.runs.checkpoints import saved_steps
from t2017.runs.directory import Run
from tests.support import assert_close_run, has_logged, rows, train_argv, wait_for

# The t2017 command, which also notes how many rows it reads for each update.
SPY = """
import sys
from t2017.cli.main import main
from t2017.data.batches import Batches
read = Batches.__call__
def spy(self, step, places):
    print(step, *places[places >= 0], flush=True)
    return read(self, step, places)
Batches.__call__ = spy
main()
"""


@pytest.fixture
def start():
    started = []

    def start(*argvs, timeout=60, last_runs=""):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        flags = [
            f"--coordinator={address}",
            f"--processes={len(argvs)}",
            f"--peer-timeout={timeout}",
        ]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        for i, argv in enumerate(argvs):
            command = [
                sys.executable,
                "-c",
                last_runs * (i > 0) + SPY,
                *argv,
                *flags,
                f"--process-id={i}",
            ]
            started.append(
                subprocess.Popen(command, env=os.environ | {"JAX_PLATFORMS": "cpu"}, **pipes)
            )
        return started[-len(argvs) :]

    yield start
    for process in started:
        process.kill()


def finish(processes):
    outputs = [process.communicate(timeout=120) for process in processes]
    return [process.returncode for process in processes], *zip(*outputs, strict=True)


def test_two_hosts_stop_together_change_their_mesh_and_match_one(start, small, unbroken, tmp_path):
    leader, follower = start(*[train_argv(tmp_path, small)] * 2)
    wait_for(lambda: has_logged(tmp_path, 3) or follower.poll() is not None)
    follower.send_signal(signal.SIGTERM)  # Only one host hears of it.
    statuses, reads, logs = finish([leader, follower])
    assert statuses == [143, 143], logs
    step = saved_steps(Run(tmp_path))[-1]
    assert f"Saved step {step}" in logs[0] and "step" not in logs[1]
    first, second = (
        [line.split() for line in out.splitlines() if line[:1].isdigit()] for out in reads
    )
    assert first[-1][0] == second[-1][0] == str(step)
    assert first[0][1:] and second[0][1:] and not {*first[0][1:]} & {*second[0][1:]}

    statuses, _, logs = finish(start(*[train_argv(tmp_path, {**small, "mesh.fsdp": 2})] * 2))
    assert statuses == [0, 0], logs
    assert_close_run(tmp_path, unbroken)  # 21 validation pairs do not divide between two.
    assert rows(tmp_path)[-1]["valid_bleu"] == pytest.approx(
        rows(unbroken)[-1]["valid_bleu"], abs=0.5
    )
    assert [x["hosts"] for x in json.loads((tmp_path / "provenance.json").read_text())] == [2, 2]
    assert len(list((tmp_path / "tensorboard").iterdir())) == 2, "one writer for each start"


@pytest.mark.parametrize("victim", [0, 1])
def test_a_dead_peer_ends_the_job(start, small, tmp_path, victim):
    fields = {**small, "train.steps": 10**6, "data.valid": ""}
    processes = start(*[train_argv(tmp_path, fields)] * 2, timeout=8)
    wait_for(lambda: has_logged(tmp_path, 3))
    processes[victim].kill()
    statuses, _, logs = finish(processes)
    assert statuses[1 - victim] != 0 and "Finished" not in logs[1 - victim]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("data.train", "{}/nowhere", "There is no file"),
        ("data.train", "{}/test", "different text"),
        ("data.cache_dir", "{}/test.en/cache", "Not a directory"),
        ("seed", "5", "differ in seed"),
    ],
)
def test_one_hosts_mistake_is_everyones_message(
    start, small, corpus, tmp_path, field, value, message
):
    argvs = (train_argv(tmp_path, small | x) for x in ({}, {field: value.format(corpus)}))
    statuses, _, logs = finish(start(*argvs))
    assert statuses == [2, 2] and all(message in log for log in logs)


def test_a_failed_save_on_one_host_ends_the_job(start, small, tmp_path):
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))"
    argv = train_argv(tmp_path, {**small, "mesh.fsdp": 2})
    statuses, _, logs = finish(start(argv, argv, timeout=8, last_runs=full_disk))
    assert statuses[0] != 0 and statuses[1] == 1 and "Could not save" in logs[1]
    assert saved_steps(Run(tmp_path)) == []


def test_half_of_the_flags_are_refused(refused, small, tmp_path):
    assert "--process-id 0 to N - 1" in refused(*train_argv(tmp_path, small), "--processes=2")


@pytest.mark.parametrize(
    ("tasks", "visible", "expected"),
    [(2, "0,1,2,3", []), (4, "0,1,2,3", [2, 3]), (8, "0,1,2,3", [1]), (8, "0", []), (4, "", [])],
)
def test_slurm_tasks_share_out_every_gpu_of_their_node(tasks, visible, expected):
    environment = {"SLURM_STEP_NUM_TASKS": str(tasks), "SLURM_STEP_NUM_NODES": "2"}
    environment |= {"SLURM_LOCALID": "1", "CUDA_VISIBLE_DEVICES": visible}
    assert slurm_gpus(environment) == expected
    with pytest.raises(UserError, match="2 tasks a node cannot share 3 GPUs"):
        slurm_gpus(environment | {"SLURM_STEP_NUM_TASKS": "4", "CUDA_VISIBLE_DEVICES": "0,1,2"})
