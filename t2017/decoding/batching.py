"""Searching many sentences: feeding the pools, on every core or device."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from t2017.compiled import Storable
from t2017.decoding.interventions import UNBATCHED
from t2017.decoding.planning import (
    ACCELERATOR,
    CPU,
    MIN_ROWS,
    Job,
    Request,
    Sizes,
    larger,
    one_by_one,
    plan,
)
from t2017.decoding.pool import Program, Sentences, advance, empty_pool, encode
from t2017.decoding.search import Found, Rules
from t2017.model.shapes import count_parameters
from t2017.model.transformer import Params, Variables
from t2017.runtime import keep_freed_memory, usable_cores

LARGE_MODEL = 15_000_000  # Parameters. Its scratch memory is worth keeping between calls.
MAX_CPU_STREAMS = 8

ENCODE = Storable(encode, static_argnums=0)
EMPTY_POOL = Storable(empty_pool, static_argnums=0, keep_unused=True)  # They name its device.
ADVANCE = Storable(advance, static_argnums=0, donate_argnums=2)

Arrivals = Iterator[tuple[list[int], Sentences]]  # Requests by their index, and their rows.


class Hypothesis(NamedTuple):
    tokens: list[int]
    score: float
    log_probability: float


class Searcher:
    """Runs a pool on each accelerator or, as small products keep only one busy, on each core."""

    def __init__(self, model: Any, params: Params) -> None:
        self.model = model
        on_cpu = jax.default_backend() == "cpu"
        self.hardware = CPU if on_cpu else ACCELERATOR
        self.parameters = count_parameters(params)
        self.copies = [jax.device_put(params, device) for device in jax.local_devices()]
        self.streams = max(len(self.copies), min(usable_cores(), MAX_CPU_STREAMS) * on_cpu)
        self._programs: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def __call__(
        self, requests: Sequence[Request], rules: Rules, alpha: float, edits: Variables
    ) -> list[list[Hypothesis]]:
        """The best hypotheses for each request, in order."""
        search = _Search(self, requests, rules, alpha, edits)
        planned = plan(requests, rules.beam, self.streams, self.hardware, self.parameters)
        jobs = list(one_by_one(requests, rules.beam) if UNBATCHED in edits else planned)
        if len(jobs) == 1:
            search.run(jobs[0], self.copies[0])
            return search.results
        # A small model's streams would only queue for malloc's one arena.
        if self.parameters > LARGE_MODEL and jax.default_backend() == "cpu":
            keep_freed_memory()
        with ThreadPoolExecutor(self.streams) as threads:
            try:
                list(threads.map(search.run, jobs, itertools.cycle(self.copies)))
            finally:
                search.cancelled.set()
        return search.results

    def call(
        self, function: Storable, program: Program, stage: Any, variables: Variables, *args: Any
    ) -> Any:
        """The program and the stage, which is how sentences arrive, fix the arguments' shapes."""
        if "edits" in variables:  # They are users' functions, which no key can identify.
            return function(program, variables, *args)
        if (key := (function, program[1:], stage)) not in self._programs:
            self._programs[key] = function.stored(variables, *args, static=(program,))
        return self._programs[key](variables, *args)


class _Search:
    """A job is a chain of pools with ever larger caches. Each one's overflow feeds the next."""

    def __init__(
        self,
        searcher: Searcher,
        requests: Sequence[Request],
        rules: Rules,
        alpha: float,
        edits: Variables,
    ) -> None:
        self._searcher, self._requests, self._rules = searcher, requests, rules
        self._alpha, self._edits = alpha, edits
        self.results: list[list[Hypothesis]] = [[] for _ in requests]
        self.cancelled = threading.Event()

    def run(self, job: Job, params: Params) -> None:
        variables, sizes = {"params": params, **self._edits}, job.first
        overflow = self._pool(sizes, (sizes, None), variables, self._encoded(job, variables))
        while sizes.slots < sizes.steps * self._rules.beam:
            before, sizes = sizes, larger(sizes, self._rules.beam)
            overflow = self._pool(sizes, (sizes, before), variables, _gathered(overflow, sizes))
        list(overflow)  # There is none from the last pool, but asking for it drives them all.

    def _encoded(self, job: Job, variables: Variables) -> Arrivals:
        size = job.first.arriving
        for start in range(0, len(job.requests), size):
            indices = job.requests[start : start + size]
            arrays = _arrays([self._requests[i] for i in indices], job.first)
            yield (
                indices,
                self._searcher.call(
                    ENCODE, self._program(job.first), job.first, variables, *arrays
                ),
            )

    def _pool(
        self, sizes: Sizes, stage: Any, variables: Variables, arrivals: Arrivals
    ) -> Iterator[tuple[int, Sentences]]:
        """Search what arrives. Yields each sentence that is left unfinished, with its state."""
        size, program = sizes.arriving, self._program(sizes)
        # The last few go on in the next pool, which has fewer rows to leave idle.
        following = larger(sizes, self._rules.beam)
        hands_on = sizes.thorough and following.slots > sizes.slots and following.rows >= MIN_ROWS
        at_the_end = following.rows * hands_on
        in_row: dict[int, int] = {}
        pool, upcoming = None, next(arrivals, None)
        while upcoming and not self.cancelled.is_set():
            (entering, new), upcoming = upcoming, next(arrivals, None)
            pool = pool or self._searcher.call(EMPTY_POOL, program, stage, variables, new)
            free = [row for row in range(sizes.rows) if row not in in_row][: len(entering)]
            in_row.update(zip(free, entering, strict=True))
            rows = np.int32(free + [sizes.rows] * (size - len(free)))  # Filler is dropped.
            settings = (
                rows,
                np.float32(self._alpha),
                np.int32(sizes.rows - size if upcoming else at_the_end),
            )
            pool, running = self._searcher.call(
                ADVANCE, program, stage, variables, pool, new, *settings
            )
            running, found = jax.tree.map(np.array, (running, pool.beams.found))
            for row in [row for row in in_row if not (running[row] and upcoming)]:
                if found.complete[row]:
                    self.results[in_row.pop(row)] = _hypotheses(found, row)
                else:
                    yield in_row.pop(row), _row_of(pool, row)

    def _program(self, sizes: Sizes) -> Program:
        return Program(self._searcher.model, self._rules, *sizes[:4])


def _row_of(pool: Sentences, row: int) -> Sentences:
    """In host memory. A CPU's arrays are there already, and an accelerator sends only the row."""
    on_cpu = jax.default_backend() == "cpu"
    return jax.tree.map(lambda x: np.array((np.asarray(x) if on_cpu else x)[row]), pool)


def _gathered(overflow: Iterator[tuple[int, Sentences]], sizes: Sizes) -> Arrivals:
    for group in itertools.batched(overflow, size := sizes.arriving):
        indices, rows = zip(*group, strict=True)
        yield list(indices), jax.tree.map(lambda *x: np.stack(x), *(rows * size)[:size])


def _hypotheses(found: Found, row: int) -> list[Hypothesis]:
    parts = found.tokens, found.length, found.score, found.log_probability
    places = zip(*(part[row].tolist() for part in parts), strict=True)
    return [
        Hypothesis(tokens[:length], score, log_probability)
        for place, (tokens, length, score, log_probability) in enumerate(places)
        if place == 0 or score > -math.inf
    ]


def _arrays(requests: list[Request], sizes: Sizes) -> tuple[np.ndarray, ...]:
    """Sources, with their lengths, limits, caps, seeds and given tokens, as a full arrival."""
    rows = sizes.arriving
    source = np.zeros((rows, sizes.width), np.int32)
    given = np.full((rows, sizes.steps), -1, np.int32)
    lengths, limits, caps = np.zeros((3, rows), np.int32)
    seeds = np.zeros(rows, np.uint32)
    for row, (tokens, limit, seed, forced, cap) in enumerate(requests):
        source[row, : len(tokens)], given[row, : len(forced)] = tokens, forced
        lengths[row], limits[row], seeds[row] = len(tokens), limit, seed
        caps[row] = min(cap or limit, limit)
    return source, lengths, limits, caps, seeds, given
