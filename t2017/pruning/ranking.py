"""Orders in which to remove heads without training."""

import itertools
from collections.abc import Sequence

import numpy as np

from t2017.analysis.report import HeadReport
from t2017.head_names import Head


def by_importance(report: HeadReport, heads: Sequence[Head]) -> list[Head]:
    """The most important first, each layer's scores divided by their norm (Michel et al. 2019)."""
    scores: dict[Head, float] = {}
    for _, layer in itertools.groupby(report.heads, lambda row: (row["kind"], row["layer"])):
        rows = list(layer)
        norm = np.linalg.norm([row["importance"] for row in rows]) or 1
        scores |= {Head(x["kind"], x["layer"], x["head"]): x["importance"] / norm for x in rows}
    return sorted(heads, key=lambda head: -scores[head])


def at_random(heads: Sequence[Head], seed: int) -> list[Head]:
    return [heads[i] for i in np.random.default_rng(seed).permutation(len(heads)).tolist()]
