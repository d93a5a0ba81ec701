"""Whether a difference is more than chance, by paired bootstrap resampling (Koehn 2004)."""

import logging
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import PairedTest, Result

from t2017.progress import quiet

RESAMPLES = 1000


def paired_test(
    systems: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    metric: Metric,
    test: str = "bootstrap",
) -> tuple[list[Result], str]:
    """sacreBLEU's test of each system against the first, and its signature."""
    named = [(str(i), system) for i, system in enumerate(systems)]
    kind, intervals = {"bootstrap": ("bs", -1), "randomization": ("ar", RESAMPLES)}[test]
    with quiet(logging.getLogger("sacrebleu")):
        signatures, results = PairedTest(named, {"": metric}, references, kind, 0, intervals)()
    [(name, signature)] = signatures.items()
    return results[name], str(signature)  # type: ignore[return-value]


def paired_bootstrap_of_sum(differences: Float[np.ndarray, "sentences"]) -> float:
    """The two-sided p-value of the sentences' total difference."""
    rng, total = np.random.default_rng(0), differences.sum()
    totals = np.array([rng.choice(differences, len(differences)).sum() for _ in range(RESAMPLES)])
    return float(((abs(totals - total) >= abs(total)).sum() + 1) / (RESAMPLES + 1))
