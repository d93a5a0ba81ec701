"""Packing sentence pairs into rows of one length, so that almost no work is spent on padding."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Integer

Rows = Integer[np.ndarray, "rows 2 length"]  # Source, then target.
Lengths = Integer[np.ndarray, "pairs 2"]

WINDOW = 16_384  # Pairs packed together. Packing time grows with its square.
WANTED_FILL = 0.965
LENGTH_STEP = 32


class Batch(NamedTuple):
    """Packed rows as the model takes them. Segments count a row's pairs from 1; 0 is padding."""

    source: Integer[np.ndarray, "*rows length"]
    source_segments: Integer[np.ndarray, "*rows length"]
    target: Integer[np.ndarray, "*rows length"]
    target_segments: Integer[np.ndarray, "*rows length"]


@dataclass(frozen=True)
class EncodedPairs:
    """Token ids end to end: the first source, the first target, the second source and so on."""

    ids: Integer[np.ndarray, "tokens"]
    lengths: Lengths

    @classmethod
    def of(cls, sentences: list[list[int]]) -> Self:
        lengths = np.fromiter(map(len, sentences), np.int32).reshape(-1, 2)
        return cls(np.fromiter(itertools.chain.from_iterable(sentences), np.int32), lengths)

    def select(self, keep: np.ndarray) -> Self:
        return type(self)(self.ids[keep.repeat(self.lengths.sum(axis=1))], self.lengths[keep])


def pack(pairs: EncodedPairs, length: int, end_id: int) -> Rows:
    """Rows that hold every pair once, whole, with its two sides in the same row."""
    row, offset = place(pairs.lengths, length)
    rows = np.full((row.max(initial=-1) + 1, 2, length), padding_id(end_id), pairs.ids.dtype)
    sizes = pairs.lengths.ravel()
    starts = ((2 * row[:, None] + [0, 1]) * length + offset).ravel()
    moves = starts - (sizes.cumsum() - sizes)
    rows.ravel()[np.arange(len(pairs.ids)) + moves.repeat(sizes)] = pairs.ids
    return rows


def place(lengths: Lengths, length: int) -> tuple[Integer[np.ndarray, "pairs"], Lengths]:
    """Each pair's row and its offsets there: the first row with room on both sides."""
    # Long pairs go first and short ones fill the gaps. A strict order would leave gaps that
    # only the last, shortest pairs fit, and would put pairs of one length in each row.
    noise = np.random.default_rng(0).uniform(1, 2, len(lengths))
    order = np.argsort(-lengths.sum(axis=1) * noise)
    source_room, target_room = np.full((2, len(lengths) + 1), length, np.int16)
    placed, used = [], 0
    for source, target in lengths[order].tolist():
        fits = (source_room[: used + 1] >= source) & (target_room[: used + 1] >= target)
        row = int(fits.argmax())
        placed.append((row, length - source_room[row], length - target_room[row]))
        source_room[row] -= source
        target_room[row] -= target
        used = max(used, row + 1)
    places = np.array(placed, np.int64).reshape(-1, 3)[np.argsort(order)]
    return places[:, 0], places[:, 1:]


def choose_row_length(sample: Lengths, longest: int) -> int:
    """The shortest row that the sample fills well: attention's cost grows with the row."""

    def fill(length: int) -> float:
        rows = place(sample, length)[0].max() + 1
        return min(sample.sum(axis=0).max() / (rows * length), WANTED_FILL)

    shortest = round_up(longest)
    return max(range(shortest, shortest + 5 * LENGTH_STEP, LENGTH_STEP), key=fill)


def round_up(length: int) -> int:
    return -(-length // LENGTH_STEP) * LENGTH_STEP


def padding_id(end_id: int) -> int:
    """Any id will do but the end token's, which is 0 in some vocabularies."""
    return 1 if end_id == 0 else 0


def to_batch(rows: Integer[np.ndarray, "*rows 2 length"], end_id: int) -> Batch:
    """Tell the sentences apart by their end tokens. Padding is what follows the last one."""
    ends = rows == end_id
    before = ends.cumsum(axis=-1, dtype=np.int32) - ends
    segments = np.where(before < ends.sum(axis=-1, keepdims=True), before + 1, 0)
    ids = rows.astype(np.int32)
    return Batch(ids[..., 0, :], segments[..., 0, :], ids[..., 1, :], segments[..., 1, :])
