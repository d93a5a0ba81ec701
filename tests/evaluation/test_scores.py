import math

import pytest

from t2017.evaluation.scores import bleu, chrf, compound_split_bleu, split_compounds

LINES = ["Der Hund läuft über die Wiese.", "Meine E-Mail-Adresse ist neu, sagt sie."] * 3
METRICS = [lambda *x: bleu(*x, "de"), chrf, lambda *x: compound_split_bleu(*x, "de")]


@pytest.mark.parametrize("metric", METRICS)
def test_identical_texts_score_100_and_one_good_line_scores_low(metric):
    assert metric(LINES, LINES).value == pytest.approx(100)
    assert metric([LINES[0], *["x y z q w v x y"] * 5], LINES).value < 25


@pytest.mark.parametrize("metric", METRICS)
def test_case_counts_and_the_signature_says_so(metric):
    score = metric([line.lower() for line in LINES], LINES)
    assert score.value < 90
    assert "case:mixed" in score.signature


def test_hyphens_split_as_in_the_authors_script():
    at = " ##AT##-##AT## "
    assert split_compounds("E-Mail-Adresse a-b-c - x") == f"E{at}Mail{at}Adresse a{at}b-c - x"


def test_compound_split_bleu_of_a_worked_example():
    # Seven tokens a side after splitting, of which the last differs.
    pair = ["Das ist ein guter Test-Lauf"], ["Das ist ein guter Test-Fall"]
    split, whole = compound_split_bleu(*pair, "de"), bleu(*pair, "de")
    assert split.value == pytest.approx(100 * math.prod([6 / 7, 5 / 6, 4 / 5, 3 / 4]) ** 0.25)
    assert whole.value == pytest.approx(100 * math.prod([4 / 5, 3 / 4, 2 / 3, 1 / 2]) ** 0.25)
    assert "tok:moses+hyphens" in split.signature and "tok:13a" in whole.signature


def test_only_the_outputs_punctuation_is_normalised():
    curly, straight = ["Er sagt “ja” zu uns allen"], ['Er sagt "ja" zu uns allen']
    assert compound_split_bleu(curly, straight, "de").value == pytest.approx(100)
    assert compound_split_bleu(straight, curly, "de").value < 100


def test_unequal_counts_are_an_error():
    with pytest.raises(ValueError, match="1 hypotheses for 6"):
        bleu(LINES[:1], LINES, "de")
