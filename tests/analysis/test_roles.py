"""The detectors, on attention that was built to have known roles."""

import numpy as np
import pytest

from t2017.analysis.parses import Arc
from t2017.analysis.roles import Pointing, Rarity, Syntax
from t2017.analysis.words import by_word


def pointing_at(*heads):
    """Each head puts 0.7 on the key listed for each query, and spreads the rest."""
    length = len(heads[0])
    return 0.7 * np.eye(length)[np.clip(heads, 0, length - 1)] + 0.3 / length


def test_a_positional_head_points_at_one_offset_nine_times_in_ten():
    tally, at = Pointing(4), np.arange(20)
    for _ in range(3):
        tally.add(pointing_at(at - 1, at + 1, np.where(at < 17, at + 2, 0), at * 0))
    assert [tally.position(head) for head in range(4)] == [-1, 1, None, None]
    assert tally.offsets(0) == {-1: 0.95, 0: 0.05}
    np.testing.assert_allclose(tally.confidence, 0.7 + 0.3 / 20)


def test_single_words_make_no_head_positional():
    tally = Pointing(1)
    for _ in range(50):
        tally.add(pointing_at([0]))
    assert tally.position(0) is None


def test_in_a_small_corpus_tokens_seen_once_are_rare():
    tally = Rarity(1, np.array([9, 1, 1, 1, 0]), frequent=2)
    assert tally.add(pointing_at([0, 0]), [0, 3]) is not None


def test_the_rare_word_head_points_at_the_rarest_tokens():
    rng, tally = np.random.default_rng(0), Rarity(3, np.arange(100)[::-1], frequent=50)
    for _ in range(30):
        keys = rng.permutation([*rng.choice(50, 10, replace=False), 70, 90]).tolist()
        tally.add(pointing_at(np.arange(12), [keys.index(90)] * 12, [np.argmin(keys)] * 12), keys)
    assert tally.add(pointing_at(*[[0, 0]] * 3), [3, 49]) is None  # Neither token is rare.
    assert tally.head() == 1
    assert tally.shares(1) == pytest.approx({"rarest": 1, "two_rarest": 1, "chance": 2 / 12})
    assert tally.shares(0)["rarest"] == pytest.approx(1 / 12)


def test_no_head_is_a_rare_word_head_by_chance():
    tally = Rarity(1, np.arange(100)[::-1], frequent=50)
    for _ in range(30):
        tally.add(pointing_at([0, 1, 2]), [1, 70, 90])
    assert tally.shares(0)["two_rarest"] > 0.5 and tally.head() is None


def test_a_syntactic_head_beats_the_commonest_offset():
    tally, at = Syntax(3), np.arange(8)
    for subject in [4, 4, 4, 2, 1] * 6:
        arcs = [Arc("nsubj", 5, subject), Arc("amod", 7, 6)]
        tally.add(pointing_at(at - 1, np.where(at == 5, subject, at), np.full(8, 5)), arcs)
    assert tally.baselines()["verb→subject"] == (-1, 0.6)
    assert tally.baselines()["adjective→noun"] == (1, 1.0)
    assert "verb→object" not in tally.baselines()
    assert tally.accuracy(0)["verb→subject"] == 0.6
    assert [tally.relations(head) for head in range(3)] == [[], ["verb→subject"], ["subject→verb"]]


def test_a_noun_may_point_at_either_of_its_adjectives():
    tally = Syntax(1)
    for _ in range(20):
        tally.add(pointing_at([2, 2, 0]), [Arc("amod", 2, 0), Arc("amod", 2, 1)])
    assert tally.accuracy(0) == {"noun→adjective": 1, "adjective→noun": 1}
    assert tally.baselines()["adjective→noun"][1] == 0.5


def test_attention_to_a_word_is_summed_and_from_it_averaged():
    pieces = np.array([[0.2, 0.3, 0.5], [0.0, 0.1, 0.9], [1.0, 0.0, 0.0]])
    owners = np.array([0, 0, 1])
    np.testing.assert_allclose(by_word(pieces, owners, owners), [[0.3, 0.7], [1, 0]], atol=1e-7)
