"""Files that hold both sides of their pairs. The end of the name tells the format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from t2017.data.formats.catalogue import read_po
from t2017.data.formats.json_lines import read_json_lines
from t2017.data.formats.markup import read_tmx, read_wmt, read_xliff
from t2017.data.formats.sides import Sides
from t2017.data.formats.table import read_table
from t2017.data.text import Pair, clean, format_of
from t2017.errors import UserError

READERS: dict[str, Callable[[Path, Sides], Iterator[Pair]]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], read_table),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
    **dict.fromkeys([".xlf", ".xliff", ".sdlxliff", ".mqxliff"], read_xliff),
    ".tmx": read_tmx,
    ".po": read_po,
    ".xml": read_wmt,
}


def holds_pairs(path: Path) -> bool:
    """Whether the name leaves no doubt: a .txt or .xml file may well hold one side."""
    return format_of(path) in READERS.keys() - {".txt", ".xml"}


@dataclass(frozen=True)
class PairFile:
    path: Path
    sides: Sides

    def __post_init__(self) -> None:
        if format_of(self.path) not in READERS:
            raise UserError(
                f"{self.path} is not named as a file of pairs is ({', '.join(READERS)}). "
                "If it has one side only, give the other too."
            )

    @property
    def files(self) -> list[Path]:
        return [self.path]

    def __iter__(self) -> Iterator[Pair]:
        has_text = False
        for source, target in READERS[format_of(self.path)](self.path, self.sides):
            has_text = has_text or bool(clean(source) and clean(target))
            yield source.replace("\n", " "), target.replace("\n", " ")
        if not has_text:
            raise UserError(
                f"{self.path} has no rows or units with text in both "
                f"{' and '.join(self.sides.languages)}. Check data.source and data.target."
            )
