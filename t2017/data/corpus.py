"""A corpus: pairs of sentences, from parallel files or from files that hold both sides."""

import collections
import hashlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from t2017.config import DataConfig
from t2017.data.formats import PairFile, holds_pairs
from t2017.data.formats.sides import Sides
from t2017.data.hold_out import identity
from t2017.data.store import file_digest
from t2017.data.text import Pair, clean, read_lines
from t2017.errors import UserError


@dataclass(frozen=True)
class ParallelFiles:
    """Two files whose lines translate each other."""

    source: Path
    target: Path

    @property
    def files(self) -> list[Path]:
        return [self.source, self.target]

    def __iter__(self) -> Iterator[Pair]:
        lines = itertools.zip_longest(read_lines(self.source), read_lines(self.target))
        has_text = False
        for count, (source, target) in enumerate(lines):
            if source is None or target is None:
                longer = count + 1 + sum(1 for _ in lines)
                raise self._unequal(*((count, longer) if source is None else (longer, count)))
            has_text = has_text or bool(clean(source) and clean(target))
            yield source, target
        if not has_text:
            raise UserError(
                f"{self.source} and {self.target} are empty: no line has text on both sides. "
                "Give files with one sentence a line."
            )

    def _unequal(self, sources: int, targets: int) -> UserError:
        if not (sources and targets):
            empty = self.target if sources else self.source
            return UserError(f"{empty} is empty. Give a file with one sentence a line.")
        return UserError(
            f"{self.source} has {sources:,} lines, but {self.target} has {targets:,}. "
            "Align them, so that each line of one translates the same line of the other."
        )


Part = ParallelFiles | PairFile


@dataclass(frozen=True)
class Column:
    """The sources (0) or the targets (1) of pairs, which can be read as often as they can."""

    pairs: Iterable[Pair]
    index: int

    def __iter__(self) -> Iterator[str]:
        return (pair[self.index] for pair in self.pairs)


def given_pairs(
    source: Path, target: Path | None, data: DataConfig, columns: str | None = None
) -> Part:
    """A command's files: one for each side, or one that holds both. Any fault is raised now."""
    pairs: Part
    if target and not (source == target and holds_pairs(source)):
        pairs = ParallelFiles(source, target)
    else:
        pairs = PairFile(source, Sides.of(data, columns))
    if not any(path.is_fifo() or path.is_char_device() for path in pairs.files):  # Read only once.
        collections.deque(pairs, maxlen=0)
    return pairs


@dataclass(frozen=True)
class Corpus:
    """One split: the pairs of its parts, one part after another."""

    parts: tuple[Part, ...]
    data: DataConfig
    held_out: frozenset[str] = frozenset()  # The identities of the sources that it leaves out.

    def __iter__(self) -> Iterator[Pair]:
        pairs = itertools.chain.from_iterable(self.parts)
        if not self.held_out:
            return pairs
        return (pair for pair in pairs if identity(pair[0]) not in self.held_out)

    @cached_property
    def size(self) -> int:
        """The number of pairs. Counting them also finds any fault in the files."""
        return sum(1 for _ in self)

    @cached_property
    def digest(self) -> str:
        """Identifies the content, wherever it lies."""
        digests = " ".join(file_digest(path, self.data) for path in self.files)
        digests += "".join(x.reading for x in self.parts if isinstance(x, PairFile))
        digests += "\n".join(sorted(self.held_out))
        return hashlib.sha256(digests.encode()).hexdigest()

    @property
    def files(self) -> list[Path]:
        return [path for part in self.parts for path in part.files]

    def apart(self) -> list[Self]:
        return [replace(self, parts=(part,)) for part in self.parts]
