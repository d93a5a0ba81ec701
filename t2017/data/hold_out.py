"""A validation set for a corpus that has none. It follows from the text, in whatever order."""

import hashlib
from collections.abc import Iterable

from t2017.config import AUTO
from t2017.data.text import Pair, clean

MOST, ONE_IN = 1000, 20  # Left automatic: a twentieth of the distinct sources, up to so many.
LONGEST_BYTES = 1900  # Every model with computed positions can take so many tokens.


def identity(source: str) -> str:
    """Pairs with one source go together, or validation would reward remembering it."""
    return clean(source).casefold()


def choose_held_out(pairs: Iterable[Pair], wanted: int) -> list[Pair]:
    """A pair for each of the sources whose hashes are lowest. Half of them stay, at least."""
    most, one_in = (MOST, ONE_IN) if wanted == AUTO else (wanted, 2)
    lowest: dict[bytes, Pair] = {}
    for pair in pairs:
        source, target = map(clean, pair)
        if source and target and max(len(source.encode()), len(target.encode())) < LONGEST_BYTES:
            key = hashlib.sha256(identity(source).encode()).digest()
            lowest[key] = min(lowest.get(key, (source, target)), (source, target))
        if len(lowest) > 2 * most * one_in:
            lowest = dict(sorted(lowest.items())[: most * one_in])
    return [lowest[key] for key in sorted(lowest)[: min(most, len(lowest) // one_in)]]
