"""How common each source token is, for the rare-word role."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Integer

from t2017.data.cache import find_tokens
from t2017.data.splits import with_folders_from
from t2017.data.vocabulary import Vocabulary
from t2017.runs.directory import Run

BLOCK = 8192  # Lines or rows counted at a time.
FREQUENT = 500  # The study's number of tokens that are not rare.


class Frequencies(NamedTuple):
    counts: Integer[np.ndarray, "vocab"]
    origin: str

    @property
    def frequent(self) -> int:
        """A toy corpus may not have 500 tokens."""
        return max(1, min(FREQUENT, int(np.count_nonzero(self.counts)) // 2))


def count_text(lines: Iterable[str], vocabulary: Vocabulary, origin: str) -> Frequencies:
    counts = np.zeros(vocabulary.size, np.int64)
    for block in itertools.batched(lines, BLOCK):
        counts += np.bincount(np.concatenate(vocabulary.encode(block)), minlength=vocabulary.size)
    return Frequencies(counts, origin)


def count_training_text(folder: str, vocabulary: Vocabulary) -> Frequencies | None:
    """From the token cache of the run in `folder`, if this machine has it."""
    if not folder or not (run := Run(folder)).exists():
        return None
    config, facts = run.description()
    data = with_folders_from(config.data, Path(facts.working_directory))
    if not (tokens := find_tokens(facts.train_digest, vocabulary, data)):
        return None
    counts = np.zeros(vocabulary.size, np.int64)
    for start in range(0, len(tokens.rows), BLOCK):
        counts += np.bincount(tokens.rows[start : start + BLOCK, 0].ravel(), minlength=len(counts))
    return Frequencies(counts, "the training sources")
