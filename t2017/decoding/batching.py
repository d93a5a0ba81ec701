"""Running the search over many sentences, in batches of a few shapes, on every local device."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from t2017.decoding.search import Found, Search, beam_search
from t2017.model.transformer import Params

MIN_WIDTH = 16
CPU_BEAMS, ACCELERATOR_BEAMS = 128, 2048  # Beams a device extends in a step, over all sentences.
FULL_BATCH_STEPS = 96  # Beyond it, batches shrink so that the cache does not grow.


class Request(NamedTuple):
    source: list[int]
    limit: int


class Hypothesis(NamedTuple):
    tokens: list[int]
    score: float


@dataclass(frozen=True)
class _Batch:
    indices: Sequence[int]
    rows: int
    width: int
    steps: int


def replicate(params: Params) -> Params:
    """A copy of the weights on each of this host's devices."""
    return jax.device_put(params, NamedSharding(_local_mesh(), PartitionSpec()))


def search_all(
    search: Search, params: Params, requests: Sequence[Request], alpha: float
) -> list[Hypothesis]:
    """The best hypothesis for each request, in order. `search.steps` is chosen here."""
    results: dict[int, Hypothesis] = {}
    # Each step reads the whole cache, and few sentences come near their limit. So all get a short
    # cache first, and those that outgrow it start again with a full one.
    for full_cache in (False, True):
        waiting = [i for i in range(len(requests)) if i not in results]
        for batch in _plan(requests, waiting, search.beam, full_cache):
            found = _run(search._replace(steps=batch.steps), params, requests, batch, alpha)
            for index, tokens, length, score, complete in zip(batch.indices, *found, strict=False):
                if complete:
                    results[index] = Hypothesis(tokens[:length].tolist(), float(score))
    return [results[i] for i in range(len(requests))]


def _plan(
    requests: Sequence[Request], indices: list[int], beam: int, full_cache: bool
) -> Iterator[_Batch]:
    """Batches of similar length, longest first, with every size rounded up to a short ladder."""
    devices = jax.local_device_count()
    beams = CPU_BEAMS if jax.default_backend() == "cpu" else ACCELERATOR_BEAMS
    indices = sorted(indices, key=lambda i: -len(requests[i].source))
    start = 0
    while start < len(indices):
        longest = requests[indices[start]]
        width = _power_above(len(longest.source), 2, MIN_WIDTH)
        steps = _power_above(longest.limit, 2, MIN_WIDTH) if full_cache else width + width // 4 + 12
        most = max(1, beams // beam // _power_above(steps / FULL_BATCH_STEPS, 2, 1))
        rows = devices * min(most, _power_above((len(indices) - start) / devices, 8, 1))
        yield _Batch(indices[start : start + rows], rows, width, steps)
        start += rows


def _power_above(size: float, factor: int, smallest: int) -> int:
    return smallest if size <= smallest else _power_above(size, factor, smallest * factor)


def _run(
    search: Search, params: Params, requests: Sequence[Request], batch: _Batch, alpha: float
) -> Found:
    source = np.zeros((batch.rows, batch.width), np.int32)
    lengths, limits = np.zeros((2, batch.rows), np.int32)
    for row, index in enumerate(batch.indices):
        tokens, limits[row] = requests[index]
        lengths[row] = len(tokens)
        source[row, : len(tokens)] = tokens
    return jax.device_get(_compiled(search, params, source, lengths, limits, np.float32(alpha)))


@functools.partial(jax.jit, static_argnums=0)
def _compiled(search: Search, *inputs: Any) -> Found:
    """Each device searches its own rows, and stops when those are complete."""
    whole, split = PartitionSpec(), PartitionSpec("devices")
    return jax.shard_map(
        functools.partial(beam_search, search),
        mesh=_local_mesh(),
        in_specs=(whole, split, split, split, whole),
        out_specs=split,
        check_vma=False,
    )(*inputs)


def _local_mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), ("devices",))
