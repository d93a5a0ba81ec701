import dataclasses
import itertools

import numpy as np
import pytest

import t2017
from t2017.decoding import session as module
from t2017.decoding.splitting import split_line
from t2017.decoding.translator import Translator
from t2017.presets import with_overrides
from t2017.runs.loading import load_model


@pytest.fixture(scope="module")
def translator(trained):
    return t2017.load(trained, "float32")


@pytest.fixture(scope="module")
def pairs(trained):
    sides = ((trained / f"synthetic/test.{x}").read_text().splitlines() for x in ("en", "de"))
    return [*zip(*sides, strict=True)][:75]


def test_translates_english_into_german(translator):
    english = "The cat hopes that a small dog helps the child."
    assert translator.translate([english]) == [
        "Die Katze hofft, dass ein kleiner Hund dem Kind hilft."
    ]


@pytest.mark.parametrize("beam", [1, 4])
def test_lines_come_back_in_order_whatever_their_neighbours(translator, pairs, beam, monkeypatch):
    sources = [source for source, _ in pairs]
    together = translator.translate(sources, beam=beam)
    assert sum(t == reference for t, (_, reference) in zip(together, pairs, strict=True)) >= 68
    monkeypatch.setattr(module, "CHUNK_REQUESTS", 7)
    assert translator.translate(iter(sources[::-1]), beam=beam) == together[::-1]


@pytest.mark.parametrize("precision", ["auto", "bfloat16", "int8"])
def test_rounded_precisions_agree_on_a_confident_model(translator, trained, pairs, precision):
    sides, rounded = [*zip(*pairs[:8], strict=True)], t2017.load(trained, precision)
    assert rounded.translate(sides[0]) == translator.translate(sides[0])
    difference = abs(np.subtract(rounded.score(*sides), translator.score(*sides))).max()
    assert difference == 0 if precision == "auto" else 0 < difference < 0.2


def test_blank_lines_stay_blank(translator):
    lines = ["", "A dog sleeps.", " \t", "\u200b\ufeff"]
    assert translator.translate(lines) == ["", "Ein Hund schläft.", "", ""]
    assert translator.translate([""]) == [""]
    assert translator.translate([]) == []


def test_a_long_line_is_translated_sentence_by_sentence(translator, pairs):
    sources = [source for source, _ in pairs[:8]]
    assert translator.translate([" ".join(sources)]) == [" ".join(translator.translate(sources))]


@pytest.mark.parametrize(
    ("line", "glue"),
    [("the small dog and " * 40 + "Kalumi", " "), ("x" * 200, ""), ("日本🙂" * 30, "")],
)
def test_a_long_sentence_is_split_with_nothing_lost(translator, line, glue):
    vocabulary = translator.vocabulary
    parts = split_line(line, vocabulary, 20, "en")
    assert all(8 < len(part) <= 20 and part[-1] == vocabulary.end_id for part in parts)
    assert glue.join(map(vocabulary.decode, parts)) == line


def test_reaching_the_limit_is_reported_with_the_line(translator, monkeypatch):
    warnings = []
    monkeypatch.setattr(module.log, "warning", lambda text, *args: warnings.append(text % args))
    lines = ["", "The cat hopes that a small dog helps the child."]
    assert translator.translate(lines, max_length=3) == ["", "Die Katze hofft"]
    assert warnings == ["Line 2: the translation stopped at the length limit."]


def test_a_capped_penalty_does_not_pay_for_running_to_the_limit(translator, trained):
    model, lines = load_model(str(trained)), ["A dog sleeps."]
    config = with_overrides(model.config, {"decode.penalty_cap": 1})
    capped = Translator(dataclasses.replace(model, config=config), "float32")
    [[endless]] = translator.candidates(lines, alpha=10, max_length=40)
    assert len(endless.ids) == 40
    [found] = capped.candidates(lines, alpha=10, max_length=40, nbest=4, target_prefix="Ein Hund")
    assert found[0].text == "Ein Hund schläft."
    assert capped.candidates(lines, alpha=10, max_length=40, penalty_cap=0)[0][0].ids == endless.ids
    cap = len(model.vocabulary.encode(lines)[0]) + 1
    for x in found:
        penalty = ((5 + min(len(x.ids), cap)) / 6) ** 10
        assert x.score == pytest.approx(x.log_probability / penalty)


def test_beam_alpha_and_max_length_can_be_given_by_position(translator):
    lines = ["The cat hopes that a small dog helps the child."]
    assert translator.translate(lines, 4, 0.6, 3) == ["Die Katze hofft"]


def test_endless_input_streams(translator):
    blocks = translator.stream(itertools.repeat(["A dog sleeps."]))
    assert next(blocks) == next(blocks) == ["Ein Hund schläft."]


@pytest.mark.parametrize(
    "options",
    [
        {"beam": 0},
        {"beam": 10**6},
        {"penalty_cap": -1},
        {"alpha": -1},
        {"alpha": float("nan")},
        {"max_length": 0},
    ],
)
def test_wrong_options_are_refused(translator, options):
    with pytest.raises(t2017.UserError, match="must be"):
        translator.translate(["A dog sleeps."], **options)


def test_one_string_is_not_taken_for_a_list_of_letters(translator):
    with pytest.raises(t2017.UserError, match="list of lines"):
        translator.translate("A dog sleeps.")
    with pytest.raises(t2017.UserError, match="must be text, not nan"):
        translator.translate([float("nan")])


def test_numpy_numbers_serve_as_options(translator):
    options = {"beam": np.int64(4), "alpha": np.float32(0.5), "max_length": np.int64(20)}
    assert translator.translate(["A dog sleeps."], **options) == ["Ein Hund schläft."]
