import numpy as np
import pytest

from t2017.config import DataConfig
from t2017.data.prepare import prepare
from t2017.data.slips import find_slip
from t2017.data.splits import find_corpus
from tests.support import DATA, needs_data, write_pairs


def test_the_report_counts_what_was_planted(tmp_path):
    english = [f"dog number {i} runs" for i in range(3000)]
    german = [f"Hund Nummer {i} rennt" for i in range(3000)]
    planted = [("Dog number 1  runs", german[1]), (english[2], "anders"), ("same", "same")]
    planted += [("", "leer"), ("long " * 300, "lang"), ("odd \x1b", "\u2603")]
    sides = zip(*zip(english, german, strict=True), *planted, strict=True)
    train = write_pairs(tmp_path / "train", *sides)
    valid = write_pairs(tmp_path / "valid", [english[1], english[2], "new"], [german[1], "x", "y"])
    report = prepare(DataConfig(train=train, valid=valid, vocab_size=300))
    for finding in [
        "Kept 3,004 training pairs; dropped 1 with a blank side and 1 longer",
        "1 pairs repeat an earlier one, and 1 more repeat its source. 1 have the same text",
        "2 training pairs also stand in the validation set, and 2 more have one of its sources",
        "2 of its 3 sources are trained on",
        "U+001B",
        "\u2603",
    ]:
        assert finding in report
    assert "\x1b" not in report


def lengths_of(name):
    corpus = find_corpus(DataConfig(train=str(DATA / name), hold_out=0), "train")
    return np.float32([[*map(len, pair)] for pair in corpus])


@needs_data
@pytest.mark.parametrize(
    "name",
    ["multi30k/train", "europarl/europarl-v7.de-en.20k", "news/newstest2009", "tatoeba/deu.txt.gz"],
)
def test_a_sound_corpus_raises_no_alarm(name):
    assert find_slip(lengths_of(name)) == ""


@needs_data
@pytest.mark.parametrize(
    ("shift", "words"),
    [(1, "target 1 later"), (-3, "target 3 earlier"), (300, "lengths are unrelated")],
)
def test_a_slip_is_found_near_its_place(shift, words):
    lengths = lengths_of("multi30k/train")
    lengths[7000:, 1] = np.roll(lengths[7000:, 1], shift)
    place = "7," if shift > 20 else "7,001 "
    assert f"from about pair {place}" in (found := find_slip(lengths)) and words in found
