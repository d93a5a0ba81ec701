"""Which rows an update trains on: a function of the seed and the step, and of nothing else."""

import functools

import numpy as np
from jaxtyping import Integer

from t2017.config import TrainConfig
from t2017.data.cache import TokenCache
from t2017.data.packing import Batch, Rows, padding_id, to_batch

FILLER = -1  # In place of a row's index: an empty row.


class Batches:
    """Epoch after epoch of the cache's rows, each epoch in an order of its own."""

    def __init__(self, cache: TokenCache, train: TrainConfig, seed: int) -> None:
        self.cache, self.seed = cache, seed
        self._two_way_steps = round(train.both_directions * train.steps)
        report = cache.report
        self.rows_per_update = max(1, round(train.batch_tokens * report.rows / report.target_tokens))
        self._order = functools.lru_cache(maxsize=2)(self._shuffle)

    def __call__(self, step: int, places: Integer[np.ndarray, "*rows"]) -> Batch:
        """The rows at `places` in update `step`. Steps count from 1."""
        position = (step - 1) * self.rows_per_update + np.maximum(places, 0).astype(np.int64)
        epochs, indices = np.divmod(position, len(self.cache.rows))
        for epoch in np.unique(epochs).tolist():
            indices[epochs == epoch] = self._order(epoch)[indices[epochs == epoch]]
        indices[places == FILLER] = FILLER
        batch = take(self.cache.rows, indices, self.cache.end_id)
        if step > self._two_way_steps:
            return batch
        turned = ((indices + epochs) % 2 == 1)[..., None]  # Each row in every other epoch.
        sides = zip(batch, (*batch[2:], *batch[:2]), strict=True)
        return Batch(*(np.where(turned, other, own) for own, other in sides))

    def epochs(self, steps: int) -> float:
        return steps * self.rows_per_update * self.cache.encodings / len(self.cache.rows)

    def _shuffle(self, epoch: int) -> Integer[np.ndarray, "rows"]:
        return np.random.default_rng([self.seed, epoch]).permutation(len(self.cache.rows))


def take(rows: Rows, indices: Integer[np.ndarray, "*rows"], end_id: int) -> Batch:
    """The batch of `rows[indices]`, with nothing but padding where the index is FILLER."""
    chosen = np.asarray(rows)[indices]
    chosen[indices == FILLER] = padding_id(end_id)
    return to_batch(chosen, end_id)
