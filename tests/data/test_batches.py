import dataclasses
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from t2017.config import Config, DataConfig, TrainConfig
from t2017.data import cache
from t2017.data.batches import FILLER, Batches
from t2017.data.packing import EncodedPairs, pack, to_batch
from t2017.data.splits import find_corpus
from tests.support import DATA, needs_data, write_pairs


def config_of(seed):
    return Config(seed, train=TrainConfig(batch_tokens=500))


def unpack(batch):
    return [
        (tuple(source[source_segments == i]), tuple(target[target_segments == i]))
        for source, source_segments, target, target_segments in zip(*batch, strict=True)
        for i in range(1, max(source_segments.max(), target_segments.max()) + 1)
    ]


def prepare(data):
    corpus = find_corpus(data, "train")
    vocabulary = cache.cached_vocabulary(corpus, data)
    return corpus, vocabulary, cache.cached_tokens(corpus, vocabulary, data)


@pytest.fixture
def data(corpus, tmp_path):
    return DataConfig(
        train=str(corpus / "train"), hold_out=0, vocab_size=400, cache_dir=str(tmp_path)
    )


@given(st.data(), st.sampled_from([0, 3]))
def test_unpacking_returns_every_pair_exactly(draws, end_id):
    ids = st.integers(0, 5).filter(lambda i: i != end_id)
    sentence = st.lists(ids, max_size=15).map(lambda tokens: (*tokens, end_id))
    pairs = draws.draw(st.lists(st.tuples(sentence, sentence), max_size=30))
    rows = pack(EncodedPairs.of([list(side) for pair in pairs for side in pair]), 16, end_id)
    assert Counter(unpack(to_batch(rows, end_id))) == Counter(pairs)


def test_each_epoch_visits_every_pair_once_in_its_own_order(data, monkeypatch):
    monkeypatch.setattr(cache, "WINDOW", 150)
    corpus, vocabulary, tokens = prepare(data)
    batches, size = Batches(tokens, config_of(seed=0)), len(tokens.rows)
    places = np.arange(batches.rows_per_update)
    assert size % len(places), "an update should straddle the end of the epoch"
    updates = [batches(step, places) for step in range(1, 2 * size // len(places) + 2)]
    rows = [np.concatenate(arrays) for arrays in zip(*updates, strict=True)]
    first, second = (unpack([x[i * size : (i + 1) * size] for x in rows]) for i in range(2))
    expected = Counter(tuple(map(tuple, vocabulary.encode(pair))) for pair in corpus)
    assert Counter(first) == Counter(second) == expected
    assert first != second
    assert np.mean([(u.target_segments > 0).sum() for u in updates]) == pytest.approx(500, rel=0.1)


def test_a_batch_follows_from_the_seed_and_the_step(data):
    tokens, places = prepare(data)[2], np.arange(4)
    used = Batches(tokens, config_of(seed=0))
    used(1000, places)
    assert unpack(used(7, places)) == unpack(Batches(tokens, config_of(seed=0))(7, places))
    assert unpack(used(7, places)) != unpack(Batches(tokens, config_of(seed=1))(7, places))
    assert unpack(used(7, np.array([2, FILLER]))) == unpack(used(7, np.array([2])))


def test_pairs_are_dropped_whole_and_counted(data, tmp_path):
    english = ["the dog", "", "the cat", "a bird " * 30, "a cat", "a king"]
    german = ["der Hund", "leer", " \u200b", "ein Vogel", "eine Katze " * 30, "ein König"]
    prefix = write_pairs(tmp_path / "dirty", english, german)
    _, vocabulary, tokens = prepare(
        dataclasses.replace(data, train=prefix, vocab_size=290, max_length=20)
    )
    kept = {
        tuple(vocabulary.decode([*map(int, side)]) for side in pair)
        for pair in unpack(to_batch(tokens.rows, tokens.end_id))
    }
    assert kept == {("the dog", "der Hund"), ("a king", "ein König")}
    assert "dropped 2 with a blank side and 2 longer than data.max_length=20" in str(tokens.report)


def test_the_cache_is_keyed_by_content(data, corpus, tmp_path):
    first = prepare(data)[2].rows
    english, german = ((corpus / f"train.{x}").read_text().splitlines() for x in ("en", "de"))
    moved = dataclasses.replace(data, train=write_pairs(tmp_path / "moved", english, german))
    assert prepare(moved)[2].rows.filename == first.filename
    write_pairs(tmp_path / "moved", english, ["Anders.", *german[1:]])
    assert prepare(moved)[2].rows.filename != first.filename


def test_an_interrupted_build_leaves_nothing_that_is_used(data, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cache, "pack", interrupt)
        prepare(data)
    tokens = prepare(data)[2]
    assert len(unpack(to_batch(tokens.rows, tokens.end_id))) == 400


@needs_data
@pytest.mark.parametrize(
    ("prefix", "size"), [("multi30k/train", 5120), ("europarl/europarl-v7.de-en.20k", 37_000)]
)
def test_real_text_fills_95_percent_of_the_fuller_side(prefix, size):
    tokens = prepare(DataConfig(train=str(DATA / prefix), vocab_size=size))[2]
    batch = to_batch(tokens.rows, tokens.end_id)
    fill = max((batch.source_segments > 0).mean(), (batch.target_segments > 0).mean())
    assert fill == pytest.approx(tokens.report.fill)
    assert fill >= 0.95
