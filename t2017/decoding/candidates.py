"""From what a search found to a line's translations: joining its parts, and choosing by risk."""

import heapq
import itertools
from collections.abc import Sequence
from typing import NamedTuple


class Candidate(NamedTuple):
    text: str
    score: float  # What candidates are ranked by: with the length penalty or, for MBR, mean chrF.
    log_probability: float
    ids: list[int]  # With the end token, unless the limit came first.


BLANK = Candidate("", 0.0, 0.0, [])


def best_joined(parts: Sequence[Sequence[Candidate]], count: int) -> list[Candidate]:
    """The best ways to take one candidate of each part, by the sum of their scores."""
    totals, choices = [0.0], []  # For each part, each way's forerunner and its candidate there.
    for part in parts:
        longer = ((total + x.score, i, x) for i, total in enumerate(totals) for x in part)
        best = heapq.nlargest(count, longer, key=lambda way: way[0])
        totals = [total for total, _, _ in best]
        choices.append([(i, x) for _, i, x in best])

    def traced(way: int) -> Candidate:
        backwards = []
        for choice in reversed(choices):
            way, candidate = choice[way]
            backwards.append(candidate)
        return joined(backwards[::-1])

    return [*map(traced, range(len(totals)))]


def joined(parts: Sequence[Candidate]) -> Candidate:
    if len(parts) <= 1:
        return parts[0] if parts else BLANK
    texts, scores, log_probabilities, ids = zip(*parts, strict=True)
    return Candidate(" ".join(texts), sum(scores), sum(log_probabilities), [*itertools.chain(*ids)])


def by_least_risk(samples: Sequence[Candidate]) -> list[Candidate]:
    """Each different sample, by its mean chrF against all of them, itself included."""
    from fastchrf import pairwise_chrf

    different = list({sample.text: sample for sample in samples}.values())
    [chrf] = pairwise_chrf([[x.text for x in different]], [[x.text for x in samples]])
    scored = [x._replace(score=sum(row) / len(row)) for x, row in zip(different, chrf, strict=True)]
    return sorted(scored, key=lambda x: -x.score)
