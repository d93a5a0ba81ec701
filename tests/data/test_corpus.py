import gzip

import pytest

from t2017.config import DataConfig
from t2017.data.splits import find_corpus
from t2017.errors import UserError
from tests.support import DATA, needs_data, write_pairs


def read(prefix, **fields):
    return list(find_corpus(DataConfig(train=str(prefix), hold_out=0, **fields), "train"))


def test_source_and_target_set_the_direction(tmp_path):
    prefix = write_pairs(tmp_path / "a", ["dog"], ["Hund"])
    assert read(prefix) == [("dog", "Hund")]
    assert read(prefix, source="de", target="en") == [("Hund", "dog")]


def test_several_prefixes_follow_each_other(tmp_path):
    first = write_pairs(tmp_path / "a", ["dog"], ["Hund"])
    second = write_pairs(tmp_path / "b", ["cat"], ["Katze"])
    assert read(f"{first}, {second}") == [("dog", "Hund"), ("cat", "Katze")]


@pytest.mark.parametrize(("english", "german"), [(2, 5), (5, 4)])
def test_unequal_sides_are_refused_with_both_counts(tmp_path, english, german):
    with pytest.raises(UserError, match=rf"a\.en has {english} lines, but .*a\.de has {german}\."):
        read(write_pairs(tmp_path / "a", ["x"] * english, ["y"] * german))


def test_a_plain_and_a_compressed_copy_must_agree(tmp_path):
    prefix = write_pairs(tmp_path / "a", ["dog"], ["Hund"])
    (tmp_path / "a.en.gz").write_bytes(gzip.compress(b"dog\n"))
    assert read(prefix) == [("dog", "Hund")]
    (tmp_path / "a.en").write_text("cat\n")
    with pytest.raises(UserError, match="differ"):
        read(prefix)


@needs_data
def test_real_news_with_unicode_line_breaks_stays_aligned():
    assert len(read(DATA / "news/newstest2009")) == 2525
