import dataclasses

import pytest

from t2017.config import FIELDS, Config, flatten
from t2017.errors import UserError
from t2017.presets import PRESETS, load_config


def values(config):
    return dict(flatten(dataclasses.asdict(config)))


def test_the_papers_presets_differ_from_base_as_the_paper_says():
    base = values(load_config("base"))
    assert base == values(Config()) | {"data.train": "tfds:wmt14_translate/de-en"}
    big = {"model.d_model": 1024, "model.d_ff": 4096, "model.heads": 16, "train.steps": 300_000}
    big |= {"model.kv_heads": 16, "train.average": 20, "train.checkpoint_every": 600}
    french = {"data.target": "fr", "data.vocab_size": 32_000}
    french["data.train"] = "tfds:wmt14_translate/fr-en"
    assert values(load_config("big")) == base | big | {"model.dropout": 0.3}
    assert values(load_config("base_enfr")) == base | french
    assert values(load_config("big_enfr")) == base | big | french


@pytest.mark.parametrize("name", PRESETS)
def test_a_config_survives_being_stored(name):
    config = load_config(name)
    assert Config.from_dict(dataclasses.asdict(config)) == config


@pytest.mark.parametrize("name", FIELDS)
def test_every_field_can_be_set_by_flag(name):
    field = FIELDS[name]
    by_type = {
        int: 2 if field.default in (0, -1) else field.default * 2,
        float: 0.5,
        str: "other",
        bool: not field.default,
    }
    value = field.metadata["choices"][-1] if field.metadata["choices"] else by_type[field.type]
    special = {"model.removed_heads": "cross:0", "data.columns": "2,1", "data.weights": "3,1"}
    value = special.get(name, value)
    assert values(load_config("base", {name: str(value)}))[name] == value != field.default


def test_head_widths_follow_the_model_unless_set():
    model = load_config("base", {"model.d_model": "256", "model.d_v": "10"}).model
    assert (model.d_k, model.d_v) == (32, 10)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("model.dmodel", "1", "Did you mean model.d_model"),
        ("train.warmup", "1", "Did you mean optimizer.warmup"),
        ("steps", "1", "Did you mean train.steps"),
        ("train.steps", "1.5", "whole number"),
        ("train.steps", "0", "at least 1"),
        ("model.dropout", "nan", "from 0 to"),
        ("model.pre_norm", "maybe", "true or false"),
        ("optimizer.name", "sgd", "one of adam, muon"),
        ("model.heads", "7", "does not divide"),
    ],
)
def test_a_wrong_override_is_refused(name, value, message):
    with pytest.raises(UserError, match=message):
        load_config("base", {name: value})


def test_learned_positions_must_cover_the_longest_output():
    with pytest.raises(UserError, match="at least 306"):
        load_config("base", {"model.positions": "learned", "model.max_positions": 300})


def test_a_file_builds_on_a_preset_and_its_mistakes_name_the_line(tmp_path):
    file = tmp_path / "mine.py"
    text = """from t2017.configs import tiny
def get_config():
    config = tiny.get_config()
    config.model.{} = 2
    return config"""
    file.write_text(text.format("heads"))
    assert load_config(str(file)) == load_config("tiny", {"model.heads": 2})
    file.write_text(text.format("haeds"))
    with pytest.raises(UserError, match=r'line 4: .*"heads"'):
        load_config(str(file))
    with pytest.raises(UserError, match="or a preset: base"):
        load_config("bsae")
