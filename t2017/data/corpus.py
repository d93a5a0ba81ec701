"""Parallel text: finding the files that a config names, and reading them as pairs."""

import collections
import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from t2017.config import DataConfig
from t2017.data import multi30k, tfds
from t2017.data.store import file_digest
from t2017.data.table import Table, is_table
from t2017.data.text import CODECS, clean, read_lines
from t2017.errors import UserError
from t2017.files import cache_root, is_remote

Pair = tuple[str, str]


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


def checked_pairs(source: Path, target: Path) -> ParallelFiles:
    """The files, with any fault raised now. A pipe can be read only once, so its come later."""
    files = ParallelFiles(source, target)
    if not any(path.is_fifo() or path.is_char_device() for path in files.files):
        collections.deque(files, maxlen=0)
    return files


@dataclass(frozen=True)
class Corpus:
    """One split: the pairs of its parts, one part after another."""

    parts: tuple[ParallelFiles | Table, ...]
    data: DataConfig

    def __iter__(self) -> Iterator[Pair]:
        return itertools.chain.from_iterable(self.parts)

    @cached_property
    def size(self) -> int:
        """The number of pairs. Counting them also finds any fault in the files."""
        return sum(1 for _ in self)

    @cached_property
    def digest(self) -> str:
        """Identifies the content, wherever it lies."""
        digests = " ".join(file_digest(path, self.data) for path in self.files)
        digests += "".join(str(part.columns) for part in self.parts if isinstance(part, Table))
        return hashlib.sha256(digests.encode()).hexdigest()

    @property
    def files(self) -> list[Path]:
        return [path for part in self.parts for path in part.files]


def split_names(data: DataConfig, split: str) -> list[str]:
    """What `data.<split>` lists. Left empty, it lists the named corpora of `data.train`."""
    names = _listed(getattr(data, split))
    if names or split == "train":
        return names
    return [name.partition("@")[0] for name in split_names(data, "train") if _is_named(name)]


def _listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _is_named(name: str) -> bool:
    """Whether `name` is a public corpus, with splits of its own, and not a path."""
    return name == "multi30k" or name.startswith("tfds:")


def check_files_exist(data: DataConfig, split: str) -> None:
    """Catch a misspelt prefix, without opening or downloading anything."""
    for name in itertools.filterfalse(_is_named, split_names(data, split)):
        if is_table(name):
            _find_table(name, Path())
        else:
            _find_files(f"{name}.{data.source}", split, Path())
            _find_files(f"{name}.{data.target}", split, Path())


def anchored(data: DataConfig, start: Path) -> DataConfig:
    """The same data from any working directory, if relative paths began at `start`."""

    def anchor(name: str) -> str:
        return name if _is_named(name) else str(start / Path(name).expanduser())

    if start == Path.cwd():
        return data
    paths: dict[str, Any] = {
        x: ",".join(map(anchor, _listed(getattr(data, x)))) for x in ("train", "valid", "test")
    }
    return replace(with_folders_from(data, start), **paths)


def with_folders_from(data: DataConfig, start: Path) -> DataConfig:
    folders: dict[str, Any] = {
        name: str(start / Path(folder).expanduser())
        for name in ("cache_dir", "tfds_dir")
        if (folder := getattr(data, name)) and not is_remote(folder)
    }
    return replace(data, **folders)


def find_corpus(data: DataConfig, split: str, start: Path = Path()) -> Corpus:
    """The split "train", "valid" or "test", downloaded if need be. The last two may be empty.

    Relative paths begin at `start`.
    """
    data = with_folders_from(data, start)
    if data.source == data.target:
        raise UserError(f"data.source and data.target are both {data.source}. Change one of them.")
    if split == "train" and not split_names(data, split):
        raise UserError(
            "data.train is not set. Give --config.data.train=PREFIX for the files "
            f"PREFIX.{data.source} and PREFIX.{data.target}, or multi30k to download that corpus."
        )
    parts = (_find_part(name, data, split, start) for name in split_names(data, split))
    return Corpus(tuple(part for part in parts if part), data)


def _find_part(
    name: str, data: DataConfig, split: str, start: Path
) -> ParallelFiles | Table | None:
    languages = (data.source, data.target)
    if name.startswith("tfds:"):
        files = tfds.fetch(name.removeprefix("tfds:"), split, data)
        if not files and getattr(data, split):
            raise UserError(
                f"{name} has no split for data.{split}. Name one, as in {name}@train[:1000]."
            )
        return ParallelFiles(*files) if files else None
    if is_table(name):
        return Table(_find_table(name, start), languages)
    if name == "multi30k":
        folder = cache_root(data.cache_dir) / "multi30k"
        return ParallelFiles(*(multi30k.fetch(split, language, folder) for language in languages))
    return ParallelFiles(*(_one_of(_find_files(f"{name}.{x}", split, start)) for x in languages))


def _find_table(name: str, start: Path) -> Path:
    if not (path := start / Path(name).expanduser()).is_file():
        raise UserError(f"There is no file {path}. Check its name.")
    return path


def _find_files(name: str, split: str, start: Path) -> list[Path]:
    candidates = [start / Path(name + suffix).expanduser() for suffix in ("", *CODECS)]
    found = [path for path in candidates if path.is_file()]
    if not found:
        raise UserError(
            f"There is no file {candidates[0]}, plain or compressed. data.{split} is a prefix, to "
            "which data.source and data.target are added: corpus/train finds corpus/train.en."
        )
    return found


def _one_of(found: list[Path]) -> Path:
    for other in found[1:]:  # `gunzip -k` leaves both, which is fine until one is edited.
        if any(a != b for a, b in itertools.zip_longest(read_lines(found[0]), read_lines(other))):
            raise UserError(f"{found[0]} and {other} differ. Move the one that is not wanted.")
    return found[0]
