"""Files that hold both sides of their pairs. The end of the name tells the format."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from t2017.data.formats.catalogue import read_po
from t2017.data.formats.json_lines import read_json_lines
from t2017.data.formats.markup import read_tmx, read_xliff, read_xml, xml_reader
from t2017.data.formats.sides import Sides
from t2017.data.formats.table import TOP_LINES, read_table
from t2017.data.text import Pair, clean, format_of, read_lines
from t2017.errors import UserError

READERS: dict[str, Callable[[Path, Sides], Iterator[Pair]]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], read_table),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
    **dict.fromkeys([".xlf", ".xliff", ".sdlxliff", ".mqxliff"], read_xliff),
    ".tmx": read_tmx,
    ".po": read_po,
    ".xml": read_xml,
}


def holds_pairs(path: Path) -> bool:
    """By its name or, as a .txt or .xml file may well hold one side, by how it begins."""
    if format_of(path) == ".txt":
        top = [line for line in itertools.islice(read_lines(path), TOP_LINES) if line.strip()]
        return sum("\t" in line.strip() for line in top) > 0.9 * len(top)
    return bool(xml_reader(path)) if format_of(path) == ".xml" else format_of(path) in READERS


@dataclass(frozen=True)
class PairFile:
    path: Path
    sides: Sides

    def __post_init__(self) -> None:
        if format_of(self.path) not in READERS:
            raise UserError(
                f"{self.path} is in no format that holds pairs. Those end in {', '.join(READERS)}. "
                "If it holds one side, give the other too, or their prefix."
            )

    @property
    def files(self) -> list[Path]:
        return [self.path]

    @property
    def reading(self) -> str:
        """All that decides its pairs, apart from its bytes. Stored runs' digests include it."""
        plain_csv = format_of(self.path) == ".csv" and self.sides == Sides(self.sides.languages)
        return str(self.sides.languages if plain_csv else (format_of(self.path), *self.sides))

    def __iter__(self) -> Iterator[Pair]:
        has_text = False
        for source, target in READERS[format_of(self.path)](self.path, self.sides):
            has_text = has_text or bool(clean(source) and clean(target))
            yield source.replace("\n", " "), target.replace("\n", " ")
        if not has_text:
            raise UserError(
                f"{self.path} has no rows or units with text in both "
                f"{' and '.join(self.sides.wanted)}. Check data.source and data.target."
            )
