"""Signs that one side of a corpus has slipped against the other.

A sentence's length predicts its translation's. After a slip, it predicts a neighbour's.
"""

import numpy as np
from jaxtyping import Float

STRETCH, FURTHEST = 100, 20  # Pairs compared at a time, and the largest shift that is tried.
STRONG, SOUND, WEAK = 0.65, 0.45, 0.3  # Correlations. Over one stretch, chance gives about 0.1.
LEAST_SPREAD = 0.15  # Of log lengths. In a corpus sorted by length, there is none to go by.
RUN = 5  # Weak stretches, with no sound one between, that make a slip of unknown size.


def can_tell(lengths: Float[np.ndarray, "pairs 2"]) -> bool:
    stretches = np.log1p(lengths[: len(lengths) // STRETCH * STRETCH, 0]).reshape(-1, STRETCH)
    return 2 * int((stretches.std(axis=1) >= LEAST_SPREAD).sum()) > len(stretches)


def find_slip(lengths: Float[np.ndarray, "pairs 2"]) -> str:
    """The first place where the lengths stop matching, in words, or nothing."""
    sources, targets = np.log1p(lengths, dtype=np.float64).T
    weak: list[int] = []
    for start in range(0, len(lengths) - STRETCH + 1, STRETCH):
        here = sources[start : start + STRETCH]
        if (aligned := _correlation(here, targets, start)) > SOUND:
            weak.clear()
        if aligned > WEAK or here.std() < LEAST_SPREAD:
            continue
        shifts = {x: _correlation(here, targets, start + x) for x in range(-FURTHEST, FURTHEST + 1)}
        weak.append(start + 1)
        if shifts[shift := max(shifts, key=shifts.__getitem__)] > STRONG:
            way = f"{abs(shift)} {'later' if shift > 0 else 'earlier'}"
            return f"from about pair {start + 1:,} each source matches the target {way}"
        if len(weak) == RUN:
            return f"from about pair {weak[0]:,} the two sides' lengths are unrelated"
    return ""


def _correlation(here: np.ndarray, targets: np.ndarray, start: int) -> float:
    there = targets[max(start, 0) : start + len(here)]
    here = here[max(-start, 0) :][: len(there)]
    return float(np.corrcoef(here, there)[0, 1]) if np.ptp(here) and np.ptp(there) else 0.0
