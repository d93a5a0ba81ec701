import json

import numpy as np
import pytest

import t2017
from t2017.export import exporting, marian
from t2017.export.checks import log_probabilities
from t2017.runs.exports import write_export
from t2017.runs.loading import load_model
from tests.support import MODERN, T5_LIKE, random_model, snapshot, train_argv

PAIRS = [([5, 6, 7, 3], [8, 9, 3])]


@pytest.fixture
def stored(unbroken, tmp_path):
    """Makes a MODEL with random weights and the given fields."""

    def stored(**fields):
        write_export(
            random_model(load_model(str(unbroken)).vocabulary, **fields), tmp_path / "model"
        )
        return tmp_path / "model"

    return stored


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("t2017", T5_LIKE),
        ("marian", {}),
        ("marian", {"biases": False, "output_bias": True, "activation": "silu"}),
    ],
)
def test_export_then_import_gives_the_same_logits(cli, stored, tmp_path, name, fields):
    model = stored(**fields)
    assert cli("export", model, "--format", name, "--output", tmp_path / "out")[0] == 0
    before, after = (
        log_probabilities(load_model(str(x)), PAIRS) for x in (model, tmp_path / "out")
    )
    np.testing.assert_allclose(after, before, atol=1e-5)


@pytest.mark.parametrize("name", ["t2017", "marian", "ctranslate2"])
def test_an_export_stands_alone_and_names_no_path(
    cli, trained, tmp_path, monkeypatch, capsys, name
):
    assert cli("export", trained, "--format", name, "--output", tmp_path)[0] == 0
    assert not any(str(trained).encode() in content for content in snapshot(tmp_path).values())
    monkeypatch.chdir(tmp_path)
    example = (tmp_path / "README.md").read_text().split("```")[1].removeprefix("python")
    if name == "marian":  # Its example needs Transformers, and runs in tests/peers.
        print(t2017.load(".").translate(["A dog sleeps."])[0])
    else:
        exec(example.replace("runs", "sleeps"), {})
    assert capsys.readouterr().out == "Ein Hund schläft.\n"


@pytest.mark.parametrize(
    "fields",
    [
        T5_LIKE,
        MODERN,
        {"kv_heads": 1},
        {"positions": "rotary"},
        {"positions": "learned", "norm_eps": 0.1, "activation": "gelu"},
    ],
    ids=["t5", "modern", "multi-query", "rotary", "learned"],
)
def test_ctranslate2_scores_as_the_model_does(cli, stored, tmp_path, fields):
    status, _, err = cli(
        "export", stored(**fields), "--format=ctranslate2", "--output", tmp_path / "out"
    )
    assert status == 0, err


def test_ctranslate2_gives_the_same_greedy_output_and_int8_is_smaller(trained, tmp_path):
    import ctranslate2

    lines, translator = (
        (trained / "synthetic/test.en").read_text().splitlines()[:100],
        t2017.load(trained),
    )
    vocabulary, expected = translator.vocabulary, translator.translate(lines, beam=1)
    for int8 in (False, True):
        exporting.export(str(trained), "ctranslate2", tmp_path / str(int8), int8)
        sources = [vocabulary.pieces(ids[:-1]) for ids in vocabulary.encode(lines)]
        results = ctranslate2.Translator(str(tmp_path / str(int8))).translate_batch(
            sources, beam_size=1
        )
        outputs = ["".join(result.hypotheses[0]).replace("▁", " ").strip() for result in results]
        assert sum(a == b for a, b in zip(outputs, expected, strict=True)) >= (97 if int8 else 100)
    assert (tmp_path / "True/model.bin").stat().st_size < (
        tmp_path / "False/model.bin"
    ).stat().st_size


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("marian", "pre_norm", True),
        ("marian", "d_k", 3),
        ("marian", "norm_eps", 1e-6),
        ("ctranslate2", "d_v", 3),
    ],
)
def test_what_a_format_cannot_express_is_refused_by_field(
    refused, stored, tmp_path, name, field, value
):
    model = stored(**{field: value})
    assert f"model.{field}={value}" in refused(
        "export", model, "--format", name, "--output", tmp_path / "out"
    )
    assert list(tmp_path.iterdir()) == [model]


def test_a_marian_export_keeps_the_task_prefix_and_search_for_t2017(stored, tmp_path):
    model = stored()
    settings = json.loads((model / "config.json").read_text())
    settings["data"] |= {"task": "prompt", "prefix": "Say:"}
    settings["decode"]["beam"] = 1
    (model / "config.json").write_text(json.dumps(settings))
    exporting.export(str(model), "marian", tmp_path / "out")
    config = load_model(str(tmp_path / "out")).config
    assert (config.data.task, config.data.prefix, config.decode.beam) == ("prompt", "Say:", 1)


def test_a_wrong_export_fails_its_check_and_is_not_kept(cli, stored, tmp_path, monkeypatch):
    monkeypatch.setattr(marian, "marian_channels", np.arange)
    status, _, err = cli("export", stored(), "--format=marian", "--output", tmp_path / "out")
    assert status == 1 and "failed its check" in err and not (tmp_path / "out").exists()


def test_nothing_is_written_over(refused, stored, small):
    model = stored()
    before = snapshot(model)
    assert "not an empty folder" in refused("export", model, "--output", model)
    assert "is an export" in refused(*train_argv(model, small))
    assert snapshot(model) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "bart"}, "has the architecture bart"),
        ({"share_encoder_decoder_embeddings": False}, "share_encoder_decoder_embeddings is false"),
        ({"activation_function": "mish"}, "activation mish"),
        ({"encoder_layers": 3}, "lacks 'model.encoder.layers.2"),
        ({"encoder_ffn_dim": 5, "decoder_ffn_dim": 5}, "does not fit config.json"),
    ],
)
def test_an_unsupported_or_broken_import_is_refused(refused, stored, tmp_path, settings, message):
    exporting.export(str(stored()), "marian", tmp_path / "out")
    file = tmp_path / "out/config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))
    assert message in refused("translate", tmp_path / "out")


def test_a_misspelt_run_is_not_looked_up_on_the_hub(refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    assert "from the hub" not in refused("translate", "runs/secret-project")
