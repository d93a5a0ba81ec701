"""What a user should know about a corpus before training on it."""

import itertools
import math
import sys
import unicodedata
from collections.abc import Iterator, Mapping

import numpy as np
from jaxtyping import Float

from t2017.data.corpus import Corpus
from t2017.data.hold_out import identity
from t2017.data.slips import can_tell, find_slip
from t2017.data.text import Pair, clean
from t2017.data.vocabulary import Vocabulary
from t2017.progress import track

BLOCK, SAMPLE = 8192, 20_000  # Pairs read at a time, and pairs whose tokens are counted.
UNEVEN, EXAMPLES = 3, 12


class Survey:
    """One pass over the training text, which keeps two hashes and two lengths for each pair."""

    def __init__(self, train: Corpus, others: Mapping[str, Corpus], vocabulary: Vocabulary) -> None:
        self._train, self._vocabulary = train, vocabulary
        self._others = {name: list(corpus) for name, corpus in others.items()}
        self._characters = np.zeros(sys.maxunicode + 1, np.int64)
        self._sample: list[Pair] = []
        self._copies = 0
        self._hashes: list[np.ndarray] = []  # Of each pair, and of its source.
        self._lengths = [self._read(part) for part in train.apart()]

    def findings(self) -> Iterator[tuple[str, str]]:
        hashes = np.concatenate(self._hashes)
        yield "lengths", self._token_lengths()
        pairs, sources = (np.unique(column) for column in hashes.T)
        yield (
            "duplicates",
            f"{len(hashes) - len(pairs):,} pairs repeat an earlier one, and "
            f"{len(pairs) - len(sources):,} more repeat its source. "
            f"{self._copies:,} have the same text on both sides.",
        )
        for name, others in self._others.items():
            if len(theirs := _hashes(others)):
                whole, part = (np.isin(hashes[:, i], theirs[:, i]).sum() for i in (0, 1))
                yield (
                    f"in {name}",
                    f"{whole:,} training pairs also stand in the {name} set, and {part - whole:,} "
                    f"more have one of its sources. {np.isin(theirs[:, 1], sources).sum():,} of "
                    f"its {len(theirs):,} sources are trained on.",
                )
        yield "characters", self._unknown_characters()
        if self._train.data.task == "translation":
            yield "alignment", " ".join(self._alignment())

    def _read(self, part: Corpus) -> Float[np.ndarray, "pairs 2"]:
        """Gives the characters on each side of each pair, those held out included."""
        lengths, every = [], math.ceil(self._train.size / SAMPLE)
        pairs = ((clean(x), clean(y)) for x, y in part.parts[0])
        for block in track(itertools.batched(pairs, BLOCK), part.size, "Surveying", len):
            lengths.append(np.array([[*map(len, pair)] for pair in block], np.float32))
            kept = [x for x in block if all(x) and identity(x[0]) not in part.held_out]
            self._sample += kept[::every]
            self._copies += sum(source == target for source, target in kept)
            self._hashes.append(_hashes(kept))
            counts = np.bincount(_code_points(kept))
            self._characters[: len(counts)] += counts
        return np.concatenate(lengths)

    def _token_lengths(self) -> str:
        sides = [side for pair in self._sample for side in pair]
        encoded = self._vocabulary.encode_pairs(sides, self._train.data.prefix)
        lengths = np.reshape([*map(len, encoded)], (-1, 2))
        (source, target), (most_source, most_target) = np.percentile(lengths, [50, 99], axis=0)
        return (
            f"Median {source:.0f} source and {target:.0f} target tokens; 99% have at most "
            f"{most_source:.0f} and {most_target:.0f} (of {len(lengths):,} pairs)."
        )

    def _unknown_characters(self) -> str:
        counts = self._characters.copy()
        for others in self._others.values():
            np.add.at(counts, _code_points([(clean(x), clean(y)) for x, y in others]), 1)
        seen = [chr(x) for x in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]]
        sides = (self._vocabulary.encode(seen, target) for target in (False, True))
        spelt, lost = [], []
        for character, source, target in zip(seen, *sides, strict=True):
            if all(self._vocabulary.unknown_id in ids for ids in (source, target)):
                lost.append(character)
            elif any(piece.startswith("<0x") for piece in self._vocabulary.pieces(source)):
                spelt.append(character)
        fates = {"have no piece, and are spelt in bytes": spelt, "are unknown, and are lost": lost}
        notes = [
            f"{len(x):,} characters ({sum(counts[ord(c)] for c in x):,} uses) {fate}: "
            f"{' '.join(map(_shown, x[:EXAMPLES]))}"
            for fate, x in fates.items()
            if x
        ]
        return "; ".join(notes) or "Every character has a piece."

    def _alignment(self) -> Iterator[str]:
        lengths = np.concatenate(self._lengths)
        lengths = lengths[lengths.min(axis=1) > 0]
        ratios = lengths[:, 0] / lengths[:, 1] / np.median(lengths[:, 0] / lengths[:, 1])
        uneven = np.count_nonzero(np.maximum(ratios, 1 / ratios) > UNEVEN)
        yield f"In {uneven:,} pairs, one side is over {UNEVEN} times as long as the other suggests."
        slips = zip(self._train.parts, map(find_slip, self._lengths), strict=True)
        found = [f"WARNING: in {part.files[0]}, {slip}." for part, slip in slips if slip]
        if found:
            yield from found
        elif all(map(can_tell, self._lengths)):
            yield "The lengths show no sign that the sides have slipped."
        else:
            yield "Some text is too short, or too even in length, to show a slip."


def _hashes(pairs: list[Pair]) -> np.ndarray:
    """Letter case and spacing aside."""
    keys = ((identity(source), identity(target)) for source, target in pairs)
    return np.array([(hash(x), hash(x[0])) for x in keys if all(x)], np.int64).reshape(-1, 2)


def _code_points(pairs: list[Pair]) -> np.ndarray:
    return np.frombuffer("".join(map("".join, pairs)).encode("utf-32-le"), np.int32)


def _shown(character: str) -> str:
    """A control character would act on the terminal, and a mark would join its neighbour."""
    return f"U+{ord(character):04X}" if unicodedata.category(character)[0] in "CMZ" else character
