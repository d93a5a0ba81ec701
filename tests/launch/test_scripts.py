import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from t2017.cli.main import parse
from tests.support import ROOT, has_logged, train_argv, wait_for


def test_local_processes_form_one_job_and_save_when_the_script_is_stopped(small, tmp_path):
    environment = {"T2017": str(Path(sys.executable).with_name("t2017")), "JAX_PLATFORMS": "cpu"}
    argv = train_argv(tmp_path, {**small, "train.steps": 10**6, "data.valid": ""})
    with subprocess.Popen(
        [ROOT / "launch/local.sh", "2", *argv], env=os.environ | environment, stderr=subprocess.PIPE
    ) as script:
        try:
            wait_for(lambda: has_logged(tmp_path, 3))
        finally:
            script.send_signal(signal.SIGTERM)
        assert b"Saved step" in script.stderr.read()
    assert script.returncode == 143
    assert json.loads((tmp_path / "provenance.json").read_text())[0]["hosts"] == 2


def test_the_tpu_script_hands_every_host_the_words_as_given(tmp_path):
    argv = ["train", "--config", "big", "--workdir", "gs://b/it's a $(run); too"]
    script = [ROOT / "launch/tpu.sh", "pod", "zone-a", *argv]
    # In place of the real one, this gcloud runs the remote command here.
    (tmp_path / "gcloud").write_text('#!/bin/bash\nlast=${!#}\nexec sh -c "${last#--command=}"\n')
    (tmp_path / "t2017").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    for program in tmp_path.iterdir():
        program.chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    received = subprocess.check_output(script, env=environment, text=True).splitlines()
    assert received == [*argv, "--tpu-pod"] and parse(received).tpu_pod

    printed = subprocess.check_output(
        [script[0], "--dry-run", *script[1:]], env=environment, text=True
    )
    *gcloud, remote = shlex.split(printed)
    assert " ".join(gcloud) == "gcloud compute tpus tpu-vm ssh pod --zone=zone-a --worker=all"
    assert shlex.split(remote.removeprefix("--command=")) == ["t2017", *received]
