"""Which pools search which sentences. Sizes come from short ladders, and never from timing."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MIN_WIDTH, MIN_STEPS, MIN_ROWS = 32, 96, 4
MANY = 400  # Sentences of one width that repay a program of their own.
FULL_POOL_SLOTS = 64  # A beam. Beyond it, pools have fewer rows, so that the cache does not grow.


class Request(NamedTuple):
    source: list[int]
    limit: int
    seed: int = 0
    forced: Sequence[int] = ()  # How the output begins.


class Sizes(NamedTuple):
    rows: int
    width: int
    steps: int
    slots: int
    refills: int = 1  # The pool is refilled when one row in this many is free.

    @property
    def arriving(self) -> int:
        """How many sentences enter at a time."""
        return math.ceil(self.rows / self.refills)


class Job(NamedTuple):
    """One stream's requests of one width, by their index, longest first."""

    requests: list[int]
    first: Sizes


def plan(
    requests: Sequence[Request], beam: int, streams: int, beams: int, refills: int
) -> Iterator[Job]:
    """`beams` is the most that a pool has over all its rows."""
    for width, indices in _by_width(requests):
        steps = ladder(max(requests[i].limit for i in indices), MIN_STEPS)
        # Each step reads the whole cache, so it starts with room for the usual output alone.
        slots = min(16 * math.ceil(width * (1 + beam / 4) / 16), steps * beam)
        shares = min(streams, math.ceil(len(indices) / MIN_ROWS))
        count = math.ceil(len(indices) / shares)
        # More rows take fewer steps, but more of them idle at the end: a square root balances.
        balanced = ladder(min(count, math.sqrt(count * beams / beam / 8)), MIN_ROWS)
        rows = min(balanced, _most_rows(beams, beam, slots)) if count > 1 else 1
        yield from (
            Job(indices[i::shares], Sizes(rows, width, steps, slots, refills))
            for i in range(shares)
        )


def one_by_one(requests: Sequence[Request], beam: int) -> Iterator[Job]:
    """No batches and no padding."""
    for i, request in enumerate(requests):
        yield Job([i], Sizes(1, len(request.source), request.limit, request.limit * beam))


def larger(sizes: Sizes, beam: int) -> Sizes:
    """The pool for the few searches that outgrow the cache of this one, or outlast the rest."""
    factor = 2 if sizes.rows > 16 else 4  # Large steps save programs, once few rows are at stake.
    slots = min(factor * sizes.slots, sizes.steps * beam)
    return sizes._replace(rows=math.ceil(sizes.rows / factor), slots=slots)


def ladder(size: float, first: int) -> int:
    """The first of `first`, twice that and so on that is at least `size`."""
    return first if size <= first else ladder(size, 2 * first)


def _most_rows(beams: int, beam: int, slots: int) -> int:
    return max(1, beams // beam // ladder(slots / beam / FULL_POOL_SLOTS, 1))


def _by_width(requests: Sequence[Request]) -> Iterator[tuple[int, list[int]]]:
    def length(i: int) -> int:
        return len(requests[i].source)

    longest_first = sorted(range(len(requests)), key=length, reverse=True)
    for width, group in itertools.groupby(longest_first, lambda i: ladder(length(i), MIN_WIDTH)):
        indices, narrow = list(group), width // 2 if width == MIN_WIDTH else 3 * width // 4
        if len(short := [i for i in indices if length(i) <= narrow]) >= MANY:
            yield from [(width, indices[: -len(short)])] * (len(short) < len(indices))
            width, indices = narrow, short
        yield width, indices
