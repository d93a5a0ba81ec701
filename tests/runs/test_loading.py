import dataclasses
import json
import shutil

import pytest

import t2017
from t2017.runs.exports import write_export
from t2017.runs.loading import load_model
from tests.support import assert_trees_close, random_model, train_argv


def test_a_run_works_wherever_it_is_moved(copy_of_unbroken, unbroken):
    moved = copy_of_unbroken.rename(copy_of_unbroken.with_name("me@home 2"))
    for weights in ("", "@20", "@best"):
        params = (load_model(f"{run}{weights}").params for run in (moved, unbroken))
        assert_trees_close(*params, rtol=0)


def test_an_unfinished_run_offers_what_it_has(copy_of_unbroken, unbroken):
    run = copy_of_unbroken
    (run / "result.json").unlink()
    assert load_model(str(run)).weights == "best"
    shutil.rmtree(run / "weights")
    assert load_model(str(run)).weights == "24"
    assert_trees_close(*(load_model(f"{x}@average").params for x in (run, unbroken)), rtol=0)
    shutil.rmtree(run / "checkpoints")
    with pytest.raises(t2017.UserError, match="no weights yet"):
        load_model(str(run))


def test_missing_weights_are_refused_with_those_there_are(unbroken):
    with pytest.raises(
        t2017.UserError, match=r"no weights @5\. It has @best, @average, @16, @20, @24"
    ):
        load_model(f"{unbroken}@5")


@pytest.mark.parametrize("replaced", [False, True])
def test_a_run_takes_no_vocabulary_but_its_own(refused, small, copy_of_unbroken, trained, replaced):
    run = copy_of_unbroken
    (run / "vocab.model").unlink()
    if replaced:
        shutil.copy(trained / "vocab.model", run)
    assert "Put the original back" in refused("translate", run)
    assert "Put the original back" in refused(*train_argv(run, small))
    assert (run / "vocab.model").exists() == replaced


def test_damaged_weights_are_named(copy_of_unbroken):
    run = copy_of_unbroken
    for path in [run / "weights/best.safetensors", *(run / "checkpoints/24/params").rglob("*")]:
        if path.is_file():
            path.write_bytes(path.read_bytes()[:20])
    for weights, name in [("best", "best.safetensors"), ("24", "checkpoints/24")]:
        with pytest.raises(t2017.UserError, match=name):
            load_model(f"{run}@{weights}")


def test_a_later_format_asks_for_an_upgrade(copy_of_unbroken):
    file = copy_of_unbroken / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(t2017.UserError, match="format 99, so upgrade"):
        load_model(str(copy_of_unbroken))


@pytest.mark.parametrize("name", ["config.json", "vocab.model", "result.json", "weights/*"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_file_gets_a_message(refused, copy_of_unbroken, name, kept):
    for path in copy_of_unbroken.glob(name):
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert str(copy_of_unbroken) in refused("inspect", copy_of_unbroken, "A", "--output=a.html")


def test_another_runs_weights_are_refused(refused, copy_of_unbroken, trained):
    shutil.copytree(trained / "weights", copy_of_unbroken / "weights", dirs_exist_ok=True)
    assert "not those of the model" in refused("translate", copy_of_unbroken)


@pytest.mark.parametrize(
    "fields",
    [
        *({"positions": kind} for kind in ("learned", "relative")),
        *({name: True} for name in ("pre_norm", "gated", "output_bias")),
        *({name: False} for name in ("biases", "tied_output")),
        *({name: 2} for name in ("d_k", "d_v", "kv_heads", "d_ff")),
        {"norm": "rms"},
        {"removed_heads": "cross:1"},
    ],
    ids=str,
)
def test_weights_of_another_architecture_are_refused(unbroken, tmp_path, fields):
    vocabulary = load_model(str(unbroken)).vocabulary
    plain, variant = random_model(vocabulary), random_model(vocabulary, **fields)
    for model, other in [(plain, variant), (variant, plain)]:
        write_export(model, tmp_path)
        assert load_model(str(tmp_path)).config.model == model.config.model
        write_export(dataclasses.replace(model, params=other.params), tmp_path)
        with pytest.raises(t2017.UserError, match="not those of the model"):
            load_model(str(tmp_path))


@pytest.mark.parametrize(
    "content",
    [
        "[]",
        '{"name": "another program"}',
        '{"model_type": "bert"}',
        '{"model_type": ["t5"]}',
        '{"model_type": "t5", "d_mod',
        '{"model_type": "t5"}',
        '["model_type"]',
    ],
)
def test_a_foreign_folder_gets_a_message(refused, tmp_path, content):
    (tmp_path / "config.json").write_text(content)
    assert str(tmp_path) in refused("translate", tmp_path)
