"""N-best lists, ensembles, minimum Bayes risk, forced beginnings and sentences, as users ask."""

import itertools
import json

import numpy as np
import pytest
from sacrebleu.metrics import CHRF

import t2017
from t2017.decoding.candidates import Candidate, best_joined

LINES = ["The small dog sees a cat.", "", "A child sleeps."]


@pytest.fixture(scope="module")
def translator(trained):
    return t2017.load(trained, "float32")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").write_text("\n".join(LINES))
    return "--input", tmp_path / "source"


def test_json_lines_hold_the_n_best_with_teacher_forced_scores(cli, trained, translator, source):
    status, out, _ = cli("translate", trained, *source, "--nbest", 5)
    first, blank, _ = rows = [json.loads(line) for line in out.splitlines()]
    assert status == 0 and [row["translation"] for row in rows] == translator.translate(LINES)
    assert (len(first["nbest"]), len(blank["nbest"])) == (5, 1)
    scores = [x["score"] for x in first["nbest"]]
    assert scores == sorted(scores, reverse=True) and scores[0] == first["score"]
    spelt = [x for x in first["nbest"] if translator.vocabulary.encode([x["text"]]) == [x["ids"]]]
    forced = translator.score([LINES[0]] * len(spelt), [x["text"] for x in spelt])
    assert len(spelt) > 2
    np.testing.assert_allclose([x["log_probability"] for x in spelt], forced, atol=1e-4)


def test_an_ensemble_scores_as_it_searches(cli, trained, translator, source):
    models = [f"{trained}@best", f"{trained}@500"]
    together = t2017.load(models, "float32")
    [[found]] = together.candidates(LINES[:1])
    assert together.score(LINES[:1], [found.text]) == pytest.approx(
        [found.log_probability], abs=1e-4
    )
    out = cli("translate", models[0], "--ensemble", models[1], *source, "--format", "jsonl")[1]
    assert json.loads(out.splitlines()[0])["score"] == pytest.approx(found.score, abs=1e-4)
    assert found.score != translator.candidates(LINES[:1])[0][0].score


def test_mbr_takes_the_sample_nearest_to_the_others(translator):
    sampling = {"temperature": 1.7, "top_k": 5, "seed": 3}
    samples = [x.text for x in translator.candidates(LINES[:1], nbest=12, **sampling)[0]]
    merit = {x: np.mean([CHRF().sentence_score(x, [y]).score for y in samples]) for x in samples}
    ranked = translator.candidates(LINES[:1], mbr=12, nbest=3, **sampling)[0]
    assert len(merit) > 3 and [x.text for x in ranked] == sorted(merit, key=merit.get)[:-4:-1]
    assert ranked[0].score == pytest.approx(max(merit.values()), abs=1e-3)
    assert translator.translate(LINES, mbr=12, **sampling)[:2] == [ranked[0].text, ""]


def test_outputs_begin_as_told(cli, trained, translator, source, tmp_path):
    (tmp_path / "starts").write_text("Der große\nEin\n\n")
    out = cli("translate", trained, *source, "--target-prefixes", tmp_path / "starts")[1]
    assert out.startswith("Der große ")
    assert out.endswith(" Hund sieht eine Katze.\n\nEin Kind schläft.\n")
    assert translator.translate(LINES[2:], target_prefix="Das") == ["Das Kind schläft."]


def test_sentences_are_translated_one_by_one(translator):
    alone = translator.candidates(LINES[::2], nbest=2)
    [both] = translator.candidates([" ".join(LINES)], sentences=True, nbest=2)
    assert both[0].text == "Der kleine Hund sieht eine Katze. Ein Kind schläft."
    sums = sorted((a.score + b.score for a, b in itertools.product(*alone)), reverse=True)
    assert [x.score for x in both] == pytest.approx(sums[:2], abs=1e-4)
    assert translator.translate(["", " "], sentences=True) == ["", ""]


def test_the_best_ways_to_join_parts():
    scores = -np.sort(np.random.default_rng(0).random((3, 4)))
    parts = [[Candidate("", x, 0, []) for x in row] for row in scores]
    every = sorted(map(sum, itertools.product(*scores)), reverse=True)
    assert [x.score for x in best_joined(parts, 4)] == pytest.approx(every[:4])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--nbest 5 --beam 2", "a beam of at least 5"),
        ("--nbest 2 --format text", "--format jsonl"),
        ("--target-prefixes {trained}/synthetic/test.de", "has 500. Give one each"),
        ("--nbest 0", "nbest must be"),
        ("--mbr 4 --beam 2", "Sampling follows one"),
        ("--no-repeat 99", "no_repeat must be"),
        ("--target-prefix Hund --max-length 1", "leaves no room"),
        ("--ensemble {trained} --mask-heads cross", "one model at a time"),
        ("--ensemble {unbroken}", "another vocabulary"),
    ],
)
def test_mistakes_are_refused(refused, trained, unbroken, source, flags, said):
    flags = [flag.format(trained=trained, unbroken=unbroken) for flag in flags.split()]
    assert said in refused("translate", trained, *source, *flags)


@pytest.mark.parametrize("count", [2, 4])
def test_there_is_one_target_prefix_for_each_line(translator, count):
    with pytest.raises(t2017.UserError, match="target prefix"):
        translator.translate(LINES, target_prefix=[""] * count)
