"""Runs stored by a release must open, whole, in every later one."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import t2017
from t2017.config import AUTO
from t2017.data.splits import find_corpus
from t2017.presets import with_overrides
from t2017.runs.directory import Run
from t2017.training.loop import train
from t2017.training.metrics import read_metrics


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "copy"))
    return Run("run")


@pytest.mark.parametrize("model", ["run", "run@best", "run@average", "run@200", "export"])
def test_format_1_translates_as_it_did(run, model):
    assert t2017.load(model).translate(["The dog sleeps."]) == ["Eint."]


def test_format_1_resumes_to_the_losses_that_its_release_reached(run):
    stored = json.loads(run.config_file.read_text())
    stored["train"]["steps"] = 203
    run.config_file.write_text(json.dumps(stored))
    train(run.description()[0], "run")
    last = read_metrics(run)[-1]
    assert (last["step"], last["tokens"]) == (203, 75_879)
    assert (last["loss"], last["valid_loss"]) == pytest.approx((3.783277, 3.985374), rel=1e-4)


def test_a_format_1_run_with_no_validation_set_still_holds_none_out(run):
    stored = json.loads(run.config_file.read_text())
    stored["data"]["valid"], stored["trained_on"]["valid_digest"] = "", hashlib.sha256().hexdigest()
    run.config_file.write_text(json.dumps(stored))
    again = with_overrides(run.description()[0], {"data.hold_out": AUTO, "train.steps": AUTO})
    train(again, "run")
    assert not list(find_corpus(run.description()[0].data, "valid"))
