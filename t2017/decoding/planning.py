"""Which pools search which sentences. Sizes come from short ladders, and never from timing."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MIN_STEPS, MIN_ROWS = 96, 4
FEW = 64  # Sentences that fill a stream.
MANY = 400  # Sentences of one width that repay a program of their own.
FULL_POOL_SLOTS = 64  # A beam. Beyond it, pools have fewer rows, so that the cache does not grow.


class Hardware(NamedTuple):
    beams: int  # The most that a pool has over all its rows.
    min_width: int
    long_search: float  # Source tokens times parameters, from which a search is thorough.


CPU = Hardware(256, 32, 1e12)  # That is some ten seconds on two cores.
# Padding costs little here, and compiling a program takes longer than searching a test set.
ACCELERATOR = Hardware(2048, 128, math.inf)


class Request(NamedTuple):
    source: list[int]
    limit: int
    seed: int = 0
    forced: Sequence[int] = ()  # How the output begins.
    cap: int = 0  # The length at which the penalty stops growing. 0 is the limit.


class Sizes(NamedTuple):
    rows: int
    width: int
    steps: int
    slots: int
    thorough: bool = False  # The search is long enough to repay more programs and more calls.

    @property
    def arriving(self) -> int:
        """How many sentences enter at a time, once as many rows are free."""
        return math.ceil(self.rows / (8 if self.thorough else 4))


class Job(NamedTuple):
    """One stream's requests of one width, by their index, longest first."""

    requests: list[int]
    first: Sizes


def plan(
    requests: Sequence[Request], beam: int, streams: int, hardware: Hardware, parameters: int
) -> Iterator[Job]:
    tokens = sum(len(request.source) for request in requests)
    thorough, beams = tokens * parameters > hardware.long_search, hardware.beams
    for width, indices in _by_width(requests, hardware.min_width, thorough):
        steps = ladder(max(requests[i].limit for i in indices), MIN_STEPS)
        # Each step reads the whole cache, so it starts with room for the usual output alone.
        slots = min(16 * math.ceil(width * (1 + beam / 4) / 16), steps * beam)
        # A small group is not split for streams that other groups can keep busy.
        due = round(streams * sum(len(requests[i].source) for i in indices) / tokens)
        shares = min(streams, max(1, due, len(indices) // FEW), math.ceil(len(indices) / MIN_ROWS))
        count = math.ceil(len(indices) / shares)
        # More rows take fewer steps, but more of them idle at the end: a square root balances.
        balanced = ladder(min(count, math.sqrt(count * beams / beam / 8)), MIN_ROWS)
        # XLA is several times as slow at multiplying one vector as two.
        rows = min(balanced, _most_rows(beams, beam, slots)) if count > 1 else 1 + (beam == 1)
        yield from (
            Job(indices[i::shares], Sizes(rows, width, steps, slots, thorough))
            for i in range(shares)
        )


def one_by_one(requests: Sequence[Request], beam: int) -> Iterator[Job]:
    """No batches and no padding."""
    for i, request in enumerate(requests):
        yield Job([i], Sizes(1, len(request.source), request.limit, request.limit * beam))


def larger(sizes: Sizes, beam: int) -> Sizes:
    """The pool for the few searches that outgrow the cache of this one, or outlast the rest."""
    factor = 2 if sizes.thorough and sizes.rows > 16 else 4
    slots = min(factor * sizes.slots, sizes.steps * beam)
    return sizes._replace(rows=math.ceil(sizes.rows / factor), slots=slots)


def ladder(size: float, first: int) -> int:
    """The first of `first`, twice that and so on that is at least `size`."""
    return first if size <= first else ladder(size, 2 * first)


def _most_rows(beams: int, beam: int, slots: int) -> int:
    return max(1, beams // beam // ladder(slots / beam / FULL_POOL_SLOTS, 1))


def _by_width(
    requests: Sequence[Request], least: int, thorough: bool
) -> Iterator[tuple[int, list[int]]]:
    def length(i: int) -> int:
        return len(requests[i].source)

    longest_first = sorted(range(len(requests)), key=length, reverse=True)
    for width, group in itertools.groupby(longest_first, lambda i: ladder(length(i), least)):
        indices, narrow = list(group), width // 2 if width == least else 3 * width // 4
        if len(short := [i for i in indices if length(i) <= narrow]) >= MANY and thorough:
            if longer := indices[: -len(short)]:
                yield width, longer
            width, indices = narrow, short
        yield width, indices
