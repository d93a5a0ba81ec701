"""Which rows an update trains on: a function of the seed and the step, and of nothing else."""

import functools

import numpy as np
from jaxtyping import Integer

from t2017.config import Config
from t2017.data.cache import TokenCache
from t2017.data.packing import Batch, Rows, padding_id, to_batch

FILLER = -1  # In place of a row's index: an empty row.
CYCLE = 10_000  # Rows. A corpus's share is kept to one in so many.


class Batches:
    """Epoch after epoch of the cache's rows, each epoch in an order of its own.

    With `data.weights`, each corpus has its own epochs, and they take turns in a fixed cycle.
    While `train.both_directions` lasts, half of the rows have their sides swapped.
    """

    def __init__(self, cache: TokenCache, config: Config) -> None:
        self.cache, self.seed, report, train = cache, config.seed, cache.report, config.train
        self.rows_per_update = max(
            1, round(train.batch_tokens * report.rows / report.target_tokens)
        )
        self._two_way_steps = round(train.both_directions * train.steps)
        self._sizes = np.array(report.part_rows if config.data.weights else [report.rows])
        shares = np.array(config.data.shares or [1])
        self._turns = np.ceil(CYCLE * shares / shares.sum()).astype(np.int64)
        due = [((k + 0.5) / n, part, k) for part, n in enumerate(self._turns) for k in range(n)]
        self._cycle = np.array([turn[1:] for turn in sorted(due)])
        self._order = functools.lru_cache(maxsize=2 * len(shares))(self._shuffle)

    def __call__(self, step: int, places: Integer[np.ndarray, "*rows"]) -> Batch:
        """The rows at `places` in update `step`. Steps count from 1."""
        position = (step - 1) * self.rows_per_update + np.maximum(places, 0).astype(np.int64)
        cycles, within = np.divmod(position, len(self._cycle))
        parts, turn = self._cycle[within, 0], self._cycle[within, 1]
        epochs, indices = np.divmod(cycles * self._turns[parts] + turn, self._sizes[parts])
        for part, epoch in {*zip(parts.ravel().tolist(), epochs.ravel().tolist(), strict=True)}:
            these = (parts == part) & (epochs == epoch)
            indices[these] = self._order(part, epoch)[indices[these]]
        indices[places == FILLER] = FILLER
        batch = take(self.cache.rows, indices, self.cache.end_id)
        if step > self._two_way_steps:
            return batch
        turned = ((indices + epochs) % 2 == 1)[..., None]  # Each row in every other epoch.
        sides = zip(batch, (*batch[2:], *batch[:2]), strict=True)
        return Batch(*(np.where(turned, other, own) for own, other in sides))

    def epochs(self, steps: int) -> list[float]:
        """How often `steps` updates pass over the corpus or, with weights, over each."""
        rows = steps * self.rows_per_update * self._turns / len(self._cycle)
        return (rows * self.cache.encodings / self._sizes).tolist()

    def _shuffle(self, part: int, epoch: int) -> Integer[np.ndarray, "rows"]:
        rng = np.random.default_rng([self.seed, epoch, part] if part else [self.seed, epoch])
        return self._sizes[:part].sum() + rng.permutation(self._sizes[part])


def take(rows: Rows, indices: Integer[np.ndarray, "*rows"], end_id: int) -> Batch:
    """The batch of `rows[indices]`, with nothing but padding where the index is FILLER."""
    chosen = np.asarray(rows)[indices]
    chosen[indices == FILLER] = padding_id(end_id)
    return to_batch(chosen, end_id)
