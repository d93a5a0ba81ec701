import json
import shutil
import signal
import subprocess
import time

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

from t2017.errors import TrainingError
from t2017.presets import load_config
from t2017.runs.checkpoints import saved_steps
from t2017.runs.directory import Run
from t2017.runs.loading import load_model
from t2017.training import loop
from t2017.training.display import Display
from t2017.training.metrics import read_metrics
from t2017.training.signals import Stopped
from tests.kills import train_with_kills
from tests.support import (
    DATA,
    ROOT,
    T2017,
    assert_same_run,
    assert_trees_close,
    needs_data,
    rows,
    run_t2017,
    train_argv,
)


def signal_at(monkeypatch, at, number=signal.SIGTERM):
    advance = Display.advance

    def advance_and_signal(self, step, *rest):
        advance(self, step, *rest)
        if step == at:
            signal.raise_signal(number)

    monkeypatch.setattr(Display, "advance", advance_and_signal)


def test_a_run_leaves_its_record(unbroken):
    metrics = read_metrics(Run(unbroken))
    assert [row["step"] for row in metrics] == list(range(3, 25, 3))
    assert [row["step"] for row in metrics if "valid_bleu" in row] == [12, 24]
    assert metrics[-1]["loss"] < metrics[0]["loss"]
    assert metrics[-1]["nll"] < metrics[-1]["loss"]
    assert metrics[-1]["tokens"] == pytest.approx(24 * 700, rel=0.1)  # Whole rows of about 120.
    assert metrics[-1]["learning_rate"] == pytest.approx(16**-0.5 * 24**-0.5)
    assert abs(metrics[-1]["time"] - time.time()) < 3600
    assert (unbroken / "curves.png").read_bytes().startswith(b"\x89PNG")
    [events] = (unbroken / "tensorboard").iterdir()
    assert all(
        tag in events.read_bytes() for tag in (b"train/loss", b"valid/bleu", b"valid/samples")
    )


def test_the_average_is_the_mean_of_the_last_checkpoints(unbroken):
    assert saved_steps(Run(unbroken)) == [16, 20, 24]
    last = [load_model(f"{unbroken}@{step}").params for step in (16, 20, 24)]
    mean = jax.tree.map(lambda *x: np.mean(x, axis=0), *last)
    assert_trees_close(load_model(f"{unbroken}@average").params, mean, atol=1e-6)


def test_the_weights_that_validate_better_are_the_default(unbroken):
    result = json.loads((unbroken / "result.json").read_text())
    better = max(
        ("average", "best"), key=lambda name: (result[name]["bleu"], -result[name]["loss"])
    )
    assert load_model(str(unbroken)).weights == better
    assert result["best"]["bleu"] == max(row.get("valid_bleu", 0) for row in rows(unbroken))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_a_new_process_resumes_exactly(
    small, unbroken, tmp_path, monkeypatch, number
):
    signal_at(monkeypatch, 16 if number == signal.SIGTERM else 6, number)
    with pytest.raises(Stopped) as stop:
        loop.train(load_config("base", small), tmp_path)
    assert stop.value.code == 128 + number
    stopped_at = saved_steps(Run(tmp_path))[-1]
    assert stopped_at in (17, 7), "between checkpoints, and between rows"
    resumed = run_t2017(*train_argv(tmp_path, small), check=True)
    assert f"Resuming from step {stopped_at}" in resumed.stderr.decode()
    assert_same_run(tmp_path, unbroken)


def test_kills_end_with_the_unbroken_runs_weights(small, unbroken, tmp_path):
    deaths = train_with_kills(train_argv(tmp_path, small), tmp_path, kills=3)
    assert len(deaths) == 3 and "saving" in deaths
    assert_same_run(tmp_path, unbroken)
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["16", "20", "24"]


def test_a_full_disk_stops_the_run_and_spares_the_last_checkpoint(small, unbroken, tmp_path):
    loop.train(load_config("base", {**small, "train.steps": 12}), tmp_path)
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 1')  # As a kill can leave it.
    # No file may pass 16 kB: enough for the config and the vocabulary, and not for a checkpoint.
    limited = ["bash", "-c", 'ulimit -f 16; exec "$@"', "-", *T2017, *train_argv(tmp_path, small)]
    full = subprocess.run(limited, capture_output=True, text=True, timeout=120)
    assert full.returncode == 1 and "Could not save a checkpoint" in full.stderr
    assert saved_steps(Run(tmp_path))[-1] == 12
    loop.train(load_config("base", small), tmp_path)
    assert_same_run(tmp_path, unbroken)


def test_a_longer_linear_decay_is_explained_and_each_start_is_recorded(cli, small, tmp_path):
    fields = {"optimizer.decay": "linear", "optimizer.warmup": 1, "optimizer.learning_rate": 0.01}
    fields |= {"data.valid": "", "data.hold_out": 0, "train.deterministic": True}
    for steps in (2, 4):
        _, _, err = cli(*train_argv(tmp_path, {**small, **fields, "train.steps": steps}))
    assert "was 2 and is now 4" in err and "next rate is 0.005 in place of 0." in err
    first, second = json.loads((tmp_path / "provenance.json").read_text())
    assert (first["step"], second["step"], second["devices"]) == (0, 2, 1)
    assert second["versions"]["jax"] == jax.__version__
    if (ROOT / ".git").exists():
        head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
        assert second["git_commit"].removesuffix("-dirty") == head


def test_a_signal_after_the_last_update_is_not_lost(small, copy_of_unbroken, monkeypatch):
    monkeypatch.setattr(loop.Metrics, "draw", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(Stopped):
        loop.train(load_config("base", {**small, "train.steps": 25}), copy_of_unbroken)
    assert Run(copy_of_unbroken).result()["step"] == 25


def test_more_steps_continue_a_finished_run(small, unbroken, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for steps in (12, 24):
        loop.train(load_config("base", {**small, "train.steps": steps}), "runs/x")
    assert_same_run(tmp_path / "runs/x", unbroken)


def test_checkpoint_k_holds_k_updates_and_keep_every_keeps_it(small, tmp_path):
    fields = {
        "train.keep_every": 5,
        "train.steps": 13,
        "train.average": 1,
        "data.valid": "",
        "data.hold_out": 0,
    }
    loop.train(load_config("base", {**small, **fields}), tmp_path)
    assert saved_steps(Run(tmp_path)) == [5, 10, 13]
    stored = ocp.PyTreeCheckpointer().restore(tmp_path / "checkpoints/10/optimizer")
    assert {int(leaf) for leaf in jax.tree.leaves(stored) if leaf.ndim == 0} == {10}
    assert load_model(str(tmp_path)).weights == "average"

    loop.train(
        load_config("base", small | fields | {"train.keep_every": 0, "train.steps": 17}), tmp_path
    )
    assert saved_steps(Run(tmp_path)) == [5, 10, 17]


def test_a_diverged_run_saves_nothing_more(small, tmp_path, monkeypatch):
    count = loop._Trainer._count

    def poison(self, step, outcome):
        count(self, step, outcome)
        if step == 8:  # After the loss that is checked, and before the save.
            self.state = jax.tree.map(lambda x: x * np.nan if x.ndim else x, self.state)

    monkeypatch.setattr(loop._Trainer, "_count", poison)
    with pytest.raises(TrainingError, match="diverged at step 8"):
        loop.train(load_config("base", small), tmp_path)
    assert saved_steps(Run(tmp_path)) == [4]


def test_a_non_finite_loss_ends_the_command(cli, small, tmp_path):
    status, _, err = cli(*train_argv(tmp_path, {**small, "optimizer.learning_rate": 1e30}))
    assert status == 1 and "diverged at step 2" in err
    assert saved_steps(Run(tmp_path)) == []


def test_a_failed_background_save_is_loud(small, tmp_path, monkeypatch):
    from orbax.checkpoint._src.path import atomicity

    async def full_disk(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(atomicity.AtomicRenameTemporaryPath, "finalize", full_disk)
    with pytest.raises(TrainingError, match=r"Could not save.*No space left"):
        loop.train(load_config("base", {**small, "train.steps": 4}), tmp_path)
    assert not (tmp_path / "result.json").exists()


def test_training_never_opens_the_test_split_and_compiles_its_step_once(
    small, tmp_path, monkeypatch
):
    for language in ("en", "de"):
        (tmp_path / f"test.{language}").write_bytes(b"\xff")
    traced = []
    for name in ("_update", "_measure"):
        method = getattr(loop.Steps, name)
        monkeypatch.setattr(loop.Steps, name, lambda *x, m=method: (traced.append(m), m(*x))[1])
    loop.train(
        load_config("base", {**small, "data.test": str(tmp_path / "test")}), tmp_path / "run"
    )
    assert [method.__name__ for method in traced] == ["_update", "_measure"]


@needs_data
@pytest.mark.slow
def test_base_has_a_falling_loss_on_europarl(tmp_path):
    fields = {"data.train": str(DATA / "europarl/europarl-v7.de-en.20k"), "optimizer.warmup": 400}
    fields |= {"train.steps": 12, "train.batch_tokens": 220, "train.log_every": 4}
    fields |= {"data.hold_out": 0}
    run_t2017(*train_argv(tmp_path, fields), check=True)
    first, second, third = (row["loss"] for row in rows(tmp_path))
    shutil.rmtree(tmp_path)  # A gigabyte.
    assert first > second > third
