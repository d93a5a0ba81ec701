"""Searching many sentences: sorted into pools of a few shapes, on every core or device."""

import itertools
import math
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from t2017.config import MAX_LENGTH
from t2017.decoding.pool import Program, advance, empty_pool, encode
from t2017.decoding.search import Found, Rules, length_penalty
from t2017.model.transformer import Params, Variables

MIN_ROWS, MIN_POOL_WIDTH, MIN_SOURCE_WIDTH, MIN_STEPS = 8, 32, 16, 96
CPU_BEAMS, ACCELERATOR_BEAMS = 256, 2048  # In a pool, over all its sentences.
FULL_POOL_SLOTS = 64  # A beam. Beyond it, pools have fewer rows, so that the cache does not grow.
REFILLS = 4  # A pool is refilled when one row in this many is free.
MAX_CPU_STREAMS = 8


class Request(NamedTuple):
    source: list[int]
    limit: int
    seed: int = 0
    forced: Sequence[int] = ()  # How the output begins.


class Hypothesis(NamedTuple):
    tokens: list[int]
    score: float
    log_probability: float


class Job(NamedTuple):
    """One pool's work: requests by their index, longest first."""

    program: Program
    requests: dict[int, Request]


class Searcher:
    """Runs a pool on each accelerator or, as small products keep only one busy, on each core."""

    def __init__(self, model: Any, params: Params) -> None:
        self.model = model
        on_cpu = jax.default_backend() == "cpu"
        self.beams = CPU_BEAMS if on_cpu else ACCELERATOR_BEAMS
        self.copies = [jax.device_put(params, device) for device in jax.local_devices()]
        self.streams = max(len(self.copies), min(os.cpu_count() or 1, MAX_CPU_STREAMS) * on_cpu)

    def __call__(
        self,
        requests: Sequence[Request],
        rules: Rules,
        alpha: float,
        edits: Variables,
        alone: bool = False,
    ) -> list[list[Hypothesis]]:
        """The best hypotheses for each request, in order. `alone`, none is batched or padded."""
        results: dict[int, list[Hypothesis]] = {}
        cancelled = threading.Event()

        def run(job: Job, params: Params) -> None:
            results.update(_run(job, {"params": params, **edits}, alpha, cancelled))

        with ThreadPoolExecutor(self.streams) as threads:
            try:
                # Each step reads the whole cache, and few sentences come near to filling it. So all
                # get a small cache first, and those that outgrow it start again with a larger one.
                for growth in (1, 3, MAX_LENGTH):
                    waiting = {i: r for i, r in enumerate(requests) if i not in results}
                    jobs = (
                        self._one_by_one(waiting, rules)
                        if alone
                        else self.plan(waiting, rules, growth)
                    )
                    list(threads.map(run, jobs, itertools.cycle(self.copies)))
            finally:
                cancelled.set()
        return [results[i] for i in range(len(requests))]

    def plan(self, requests: dict[int, Request], rules: Rules, growth: int) -> Iterator[Job]:
        """Every size is rounded up to a short ladder. No choice depends on timing."""

        def width_of(item: tuple[int, Request]) -> int:
            return _ladder(len(item[1].source), MIN_POOL_WIDTH)

        longest_first = sorted(requests.items(), key=lambda item: -len(item[1].source))
        for width, group in itertools.groupby(longest_first, width_of):
            items = list(group)
            steps = _ladder(max(request.limit for _, request in items), MIN_STEPS)
            usual = 16 * math.ceil((1.25 * width + 6 * rules.beam) / 16)  # Beams share most tokens.
            slots = min(growth * usual, steps * rules.beam)
            streams = min(self.streams, math.ceil(len(items) / MIN_ROWS))
            rows = self._rows(math.ceil(len(items) / streams), rules.beam, slots)
            for stream in range(streams):
                yield Job(
                    Program(self.model, rules, rows, width, steps, slots),
                    dict(items[stream::streams]),
                )

    def _one_by_one(self, requests: dict[int, Request], rules: Rules) -> Iterator[Job]:
        for i, request in requests.items():
            sizes = 1, len(request.source), request.limit, request.limit * rules.beam
            yield Job(Program(self.model, rules, *sizes), {i: request})

    def _rows(self, sentences: int, beam: int, slots: int) -> int:
        """More rows take fewer steps, but more of them idle at the end: a square root balances."""
        most = self.beams // beam // _ladder(slots / beam / FULL_POOL_SLOTS, 1)
        balanced = min(sentences, math.sqrt(sentences * self.beams / beam / 8))
        return max(1, min(most, _ladder(balanced, MIN_ROWS))) if sentences > 1 else 1


def _ladder(size: float, first: int) -> int:
    """The first of `first`, twice that and so on that is at least `size`."""
    return first if size <= first else _ladder(size, 2 * first)


def _run(
    job: Job, variables: Variables, alpha: float, cancelled: threading.Event
) -> Iterator[tuple[int, list[Hypothesis]]]:
    """Feed a pool until its requests are done. Yields those whose search is complete."""
    program, waiting = job.program, list(job.requests)
    size = math.ceil(program.rows / REFILLS)
    in_row: dict[int, int] = {}
    pool = None
    while waiting and not cancelled.is_set():
        entering, waiting = waiting[:size], waiting[size:]
        new = encode(
            program, variables, *_arrays([job.requests[i] for i in entering], size, program)
        )
        pool = pool or empty_pool(program, variables, new)
        free = [row for row in range(program.rows) if row not in in_row][: len(entering)]
        in_row.update(zip(free, entering, strict=True))
        rows = np.array(free + [program.rows] * (size - len(free)), np.int32)  # Filler is dropped.
        until = program.rows - size if waiting else 0
        pool, searching = advance(program, variables, pool, new, rows, np.float32(alpha), until)
        searching, found = jax.tree.map(np.array, (searching, pool.sentences.beams.found))
        for row in [row for row in in_row if not searching[row]]:
            index = in_row.pop(row)
            if found.complete[row]:
                yield index, _hypotheses(found, row, alpha)


def _hypotheses(found: Found, row: int, alpha: float) -> list[Hypothesis]:
    places = zip(
        found.tokens[row], found.length[row].tolist(), found.score[row].tolist(), strict=True
    )
    return [
        Hypothesis(tokens[:length].tolist(), score, score * length_penalty(length, alpha))
        for place, (tokens, length, score) in enumerate(places)
        if place == 0 or score > -math.inf
    ]


def _arrays(requests: list[Request], rows: int, program: Program) -> tuple[np.ndarray, ...]:
    """Sources, and their lengths, limits, seeds and given tokens, padded to `rows`."""
    width = min(program.width, _ladder(len(requests[0].source), MIN_SOURCE_WIDTH))
    source, given = np.zeros((rows, width), np.int32), np.full((rows, program.steps), -1, np.int32)
    lengths, limits = np.zeros((2, rows), np.int32)
    seeds = np.zeros(rows, np.uint32)
    for row, (tokens, limit, seed, forced) in enumerate(requests):
        source[row, : len(tokens)], given[row, : len(forced)] = tokens, forced
        lengths[row], limits[row], seeds[row] = len(tokens), limit, seed
    return source, lengths, limits, seeds, given
