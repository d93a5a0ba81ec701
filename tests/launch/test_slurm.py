"""launch/slurm.sh on a real Slurm, which lives in a network namespace of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, has_logged, rows, train_argv, wait_for

pytestmark = pytest.mark.slow
STEPS = 600


@pytest.fixture
def slurm(tmp_path_factory):
    """Runs a Slurm command on a cluster that lasts for the test."""
    programs = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter")
    if (
        not all(map(shutil.which, programs))
        or subprocess.run(["unshare", "--net", "true"]).returncode
    ):
        pytest.skip("needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2")
    folder = tmp_path_factory.mktemp("slurm")
    script = Path(__file__).with_name("one_node_slurm.sh")
    command = ["unshare", "--net", script, folder, "sh", "-c", "echo up; cat"]
    environment = {"SLURM_CONF": str(folder / "slurm.conf"), "JAX_PLATFORMS": "cpu"}
    environment |= {"T2017": str(Path(sys.executable).with_name("t2017"))}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cluster:
        assert cluster.stdout.readline() == b"up\n"

        def run(*argv):
            inside = ["nsenter", f"--net=/proc/{cluster.pid}/ns/net", *map(str, argv)]
            return subprocess.check_output(inside, env=os.environ | environment, text=True).strip()

        wait_for(lambda: run("sinfo", "--noheader", "--format=%T") == "idle")
        yield run


def test_a_job_outlasts_pre_emption_and_its_time_limit(slurm, small, tmp_path):
    workdir, log = tmp_path / "run", tmp_path / "log"
    # No regular checkpoints, so whatever is not redone was saved on a signal.
    fields = {"train.steps": STEPS, "train.checkpoint_every": STEPS}
    fields |= {"data.valid": "", "data.hold_out": 0}
    submit = ["sbatch", "--parsable", "--ntasks=2", f"--output={log}"]
    job = slurm(*submit, ROOT / "launch/slurm.sh", *train_argv(workdir, small | fields))

    def starts():
        file = workdir / "provenance.json"
        return json.loads(file.read_text()) if file.exists() else []

    def wait_for_start(number):
        wait_for(lambda: len(starts()) == number)
        wait_for(lambda: has_logged(workdir, starts()[-1]["step"] + 6))

    wait_for_start(1)
    slurm(*submit, "--partition=urgent", "--open-mode=append", "--wrap=true")
    wait_for_start(2)
    slurm("scancel", "--batch", "--signal=USR1", job)  # What Slurm sends before the time limit.
    wait_for(lambda: "JobState=COMPLETED" in slurm("scontrol", "show", "job", job))

    assert "Restarts=2" in slurm("scontrol", "show", "job", job)
    assert log.read_text().count("Saved step") == 2 and "Finished" in log.read_text()
    first, second, third = starts()
    assert 0 == first["step"] < second["step"] < third["step"] and third["hosts"] == 2
    assert [row["step"] for row in rows(workdir)] == list(range(3, STEPS + 1, 3))


def test_a_sweep_runs_as_an_array(slurm, cli, small, tmp_path):
    argv = [
        "sweep",
        *train_argv(tmp_path / "sweep", {**small, "train.steps": 2})[1:],
        "--seeds",
        0,
        1,
    ]
    slurm("sbatch", "--array=0-1", f"--output={tmp_path}/%a.log", ROOT / "launch/slurm.sh", *argv)
    wait_for(lambda: not slurm("squeue", "--noheader"))
    assert "2/2" in cli(*argv, "--table")[1]
    assert all((tmp_path / f"{i}.log").read_text().count("Finished") == 1 for i in (0, 1))
