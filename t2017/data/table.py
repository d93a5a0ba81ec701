"""Pairs from two columns of a CSV file with a header."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from t2017.data.text import CODECS, read_lines
from t2017.errors import UserError

SEPARATORS = ",;\t"


def is_table(name: str) -> bool:
    return name.lower().endswith(tuple(f".csv{suffix}" for suffix in ("", *CODECS)))


def _fields(line: str, separator: str) -> list[str]:
    return next(
        csv.reader([line[:10_000].replace("\r", " ")], delimiter=separator, skipinitialspace=True)
    )


@dataclass(frozen=True)
class Table:
    path: Path
    columns: tuple[str, str]

    @property
    def files(self) -> list[Path]:
        return [self.path]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        lines = (f"{line}\n" for line in read_lines(self.path))
        separator, header, skipped = self._find_header(lines)
        source, target = (header.index(name.lower()) for name in self.columns)
        rows, count = csv.reader(lines, delimiter=separator, strict=True), 0
        try:
            for row in (row for row in rows if "".join(row).strip()):
                if not max(source, target) < len(row) <= len(header):
                    raise csv.Error(f"{len(row)} fields under a header of {len(header)}")
                count += 1
                yield row[source].replace("\n", " "), row[target].replace("\n", " ")
        except csv.Error as error:
            raise UserError(
                f"{self.path}, line {skipped + rows.line_num}: {error}. Put a field that has a "
                "separator or a quotation mark in quotation marks, and double those inside it."
            ) from error
        if not count:
            raise UserError(f"{self.path} has no rows under its header.")

    def _find_header(self, lines: Iterator[str]) -> tuple[str, list[str], int]:
        """The first line that names both columns. A title may stand above it."""
        for number, line in zip(range(1, 11), lines, strict=False):
            for separator in SEPARATORS:
                header = [name.strip().lower() for name in _fields(line, separator)]
                if all(header.count(name.lower()) == 1 for name in self.columns):
                    return separator, header, number
        raise UserError(
            f"{self.path} has no header that names {' and '.join(self.columns)} once each. "
            "Set data.source and data.target to the names of its columns."
        )
