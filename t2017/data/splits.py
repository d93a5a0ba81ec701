"""From the names in `data.train`, `data.valid` and `data.test` to their corpora."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

from t2017.config import DataConfig
from t2017.data import multi30k, segments, tfds
from t2017.data.corpus import Corpus, ParallelFiles, Part
from t2017.data.formats import READERS, PairFile
from t2017.data.formats.sides import Sides
from t2017.data.hold_out import choose_held_out, identity
from t2017.data.store import stored
from t2017.data.text import CODECS, format_of, line_writer, read_lines
from t2017.errors import UserError
from t2017.files import cache_root, is_remote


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
    return name in multi30k.NAMES or name.startswith("tfds:")


def check_files_exist(data: DataConfig, split: str) -> None:
    """Catch a misspelt prefix, without opening or downloading anything."""
    for name in itertools.filterfalse(_is_named, split_names(data, split)):
        _find_local(name, data, split, Path())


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
    if data.weights and len(data.shares) != (count := len(split_names(data, "train"))):
        raise UserError(f"data.train lists {count} corpora. Give data.weights a number for each.")
    if split == "test" or not holds_out(data):
        return _as_named(data, split, start)
    whole = _as_named(data, "train", start)
    valid = _held_out(whole)
    if split == "valid":
        return valid
    return replace(whole, held_out=frozenset(identity(source) for source, _ in valid))


def holds_out(data: DataConfig) -> bool:
    return bool(data.hold_out) and not split_names(data, "valid")


def _held_out(whole: Corpus) -> Corpus:
    def build(folder: Path) -> None:
        sides = zip(*choose_held_out(whole, whole.data.hold_out), strict=True)
        for name, lines in zip(("source", "target"), sides, strict=False):
            with line_writer(folder / name, []) as write:
                write(list(lines))

    folder = stored(whole.data, "held_out", [whole.digest, whole.data.hold_out], build)
    files = ParallelFiles(folder / "source", folder / "target")
    return Corpus((files,) if files.source.exists() else (), whole.data)


def _as_named(data: DataConfig, split: str, start: Path) -> Corpus:
    parts = (_find_part(name, data, split, start) for name in split_names(data, split))
    return Corpus(tuple(part for part in parts if part), data)


def _find_part(name: str, data: DataConfig, split: str, start: Path) -> Part | None:
    if name.startswith("tfds:"):
        files = tfds.fetch(name.removeprefix("tfds:"), split, data)
        if not files and getattr(data, split):
            raise UserError(
                f"{name} has no split for data.{split}. Name one, as in {name}@train[:1000]."
            )
        return ParallelFiles(*files) if files else None
    if name in multi30k.NAMES:
        folder, languages = cache_root(data.cache_dir) / "multi30k", (data.source, data.target)
        return ParallelFiles(*(multi30k.fetch(name, split, x, folder) for x in languages))
    found = _find_local(name, data, split, start)
    return found if isinstance(found, PairFile) else ParallelFiles(*map(_one_of, found))


def _find_local(
    name: str, data: DataConfig, split: str, start: Path
) -> PairFile | list[list[Path]]:
    """A file of pairs or, for a prefix, the files that could be each side."""
    path = start / Path(name).expanduser()
    sides = [_find_side(path, data.source, "src"), _find_side(path, data.target, "ref")]
    if all(sides):
        return sides
    if (format_of(path) in READERS or path.is_file()) and not any(sides):
        if not path.is_file():
            raise UserError(f"There is no file {path}. Check its name.")
        return PairFile(path, Sides.of(data))
    raise UserError(
        f"There is no file {path}.{data.target if sides[0] else data.source}, plain or compressed. "
        f"data.{split} is a prefix, to which data.source and data.target are added (corpus/train "
        f"finds corpus/train.en), or a file of pairs ({', '.join(READERS)})."
    )


def _find_side(prefix: Path, language: str, role: str) -> list[Path]:
    """Plain text, or else a test set as IWSLT or WMT names it. Each may be compressed."""
    marked = (f"{x}.{language}{end}" for x in ("", f"-{role}") for end in segments.SUFFIXES)
    for ending in (f".{language}", *marked):
        candidates = (Path(f"{prefix}{ending}{codec}") for codec in ("", *CODECS))
        if found := [path for path in candidates if path.is_file()]:
            return found
    return []


def _one_of(found: list[Path]) -> Path:
    for other in found[1:]:  # `gunzip -k` leaves both, which is fine until one is edited.
        if any(a != b for a, b in itertools.zip_longest(read_lines(found[0]), read_lines(other))):
            raise UserError(f"{found[0]} and {other} differ. Move the one that is not wanted.")
    return found[0]
