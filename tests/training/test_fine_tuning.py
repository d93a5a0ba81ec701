import shutil

import numpy as np
import pytest
from flax.traverse_util import flatten_dict

import t2017
from t2017.export.exporting import export
from t2017.runs.loading import load_model
from tests.support import T5_LIKE, rows, train_argv


@pytest.fixture
def fields(small):
    data = {name: small[name] for name in ("data.train", "data.valid")}
    return data | {"train.steps": 4, "train.batch_tokens": 300, "optimizer.weight_decay": 0.1}


def test_a_run_starts_from_an_import_holds_frozen_parts_and_outlives_its_origin(
    cli, fields, trained, tmp_path
):
    origin, run = tmp_path / "origin", tmp_path / "run"
    export(str(trained), "marian", origin)
    before = flatten_dict(load_model(str(origin)).params)
    fields |= {
        "data.max_length": 12,
        "init_from": origin,
        "train.freeze": "encoder, cross_attention",
    }
    assert cli(*train_argv(run, fields, "finetune"))[0] == 0
    assert rows(run)[-1]["valid_bleu"] > 90
    shutil.rmtree(origin)
    assert cli(*train_argv(run, fields | {"train.steps": 6}, "finetune"))[0] == 0

    for path, after in flatten_dict(load_model(f"{run}@6").params).items():
        frozen = path[0].startswith("encoder") or "cross_attention" in path
        assert np.array_equal(after, before[path]) == frozen, path
    assert t2017.load(run).longest_source == t2017.load(trained).longest_source
    assert t2017.load(run).translate(["A dog sleeps."]) == ["Ein Hund schläft."]


def test_conflicting_settings_are_refused(refused, fields, unbroken, tmp_path):
    for extra, message in [
        ({"model.d_model": 8}, "init_from decides model.d_model"),
        ({"train.freeze": "encodr"}, "The parts are .*encoder_0"),
        ({"train.freeze": "encoder,decoder,embedding"}, "nothing to train"),
    ]:
        said = refused(
            *train_argv(tmp_path / "run", {**fields, "init_from": unbroken, **extra}, "finetune")
        )
        assert all(part in said for part in message.split(".*"))
    assert not (tmp_path / "run").exists()


def test_t5s_fields_train_from_scratch_with_a_prefix(cli, small, unbroken, tmp_path):
    fields = {f"model.{name}": value for name, value in T5_LIKE.items()}
    data = {"data.prefix": "the dog", "data.valid": "", "data.hold_out": 0}
    assert cli(*train_argv(tmp_path, small | fields | data))[0] == 0
    assert rows(tmp_path)[-1]["loss"] < rows(tmp_path)[0]["loss"] - 0.5
    with_prefix, without = load_model(str(tmp_path)), load_model(str(unbroken))
    [prefix] = without.vocabulary.encode(["the dog"])
    assert with_prefix.longest_source == without.longest_source + len(prefix) - 1
    assert with_prefix.params["encoder_bias"]["table"].any()
