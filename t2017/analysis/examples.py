"""The few sentences that show each head best."""

import bisect
import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from t2017.analysis.roles import Maps, PerHead

SHOWN = 3
LEGIBLE = range(7, 19)  # Tokens. A shorter sentence shows little, and a longer one is hard to read.


class Example(NamedTuple):
    queries: list[str]
    keys: list[str]
    attention: Float[np.ndarray, "query key"]
    marked: list[tuple[int, int]]  # The queries and keys that the role is about.


class Examples:
    """Keeps the best by each criterion, since a head's role is known only at the end."""

    def __init__(self) -> None:
        self._best: dict[tuple[str, int], list[tuple[float, Example]]] = collections.defaultdict(
            list
        )

    def offer(
        self,
        criterion: str,
        scores: PerHead,
        queries: list[str],
        keys: list[str],
        maps: Maps,
        marked: Sequence[tuple[int, int]] = (),
    ) -> None:
        unfit = max(min(abs(len(x) - n) for n in LEGIBLE) for x in (queries, keys))
        for head, cost in enumerate((unfit - scores).tolist()):
            best = self._best[criterion, head]
            if (len(best) < SHOWN or cost < best[-1][0]) and all(x.keys != keys for _, x in best):
                example = Example(queries, keys, maps[head].copy(), list(marked))
                bisect.insort(best, (cost, example), key=lambda item: item[0])
                del best[SHOWN:]

    def of(self, criterion: str, head: int) -> list[Example]:
        return [example for _, example in self._best[criterion, head]]
