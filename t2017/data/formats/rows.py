"""A table's lines as rows of fields."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from t2017.data.text import MAX_LINE_BYTES
from t2017.errors import UserError

QUOTED = re.compile(r'"(?:[^"]|"")*+"')
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


class Row(NamedTuple):
    line: int  # Its last.
    fields: list[str]

    @property
    def filled(self) -> list[str]:
        return [field.strip() for field in self.fields if field.strip()]


class Dialect(NamedTuple):
    separator: str
    quoted: bool  # Otherwise a quotation mark is text.

    def rows(self, path: Path, lines: Iterable[str]) -> Iterator[Row]:
        """Those that are not empty."""
        reader = csv.reader(
            (line.replace("\r", " ") + "\n" for line in lines),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        done = 0
        try:
            for fields in reader:
                if "".join(fields).strip():
                    yield Row(reader.line_num, fields)
                done = reader.line_num
        except csv.Error as error:  # An unclosed quotation mark is found far from where it stands.
            raise self.broken(path, done + 1, str(error)) from error

    def broken(self, path: Path, line: int, fault: str) -> UserError:
        remedy = (
            "Put a field that has a separator or a quotation mark in quotation marks, and double "
            "those inside it."
            if self.quoted
            else "Keep each pair on one line, with tabs only between its fields."
        )
        return UserError(f"{path}, line {line}: {fault}. {remedy}")


def has_csv_quoting(lines: Iterable[str]) -> bool:
    """Whether a spreadsheet or a CSV library wrote these tab-separated lines.

    Then quotation marks stand only around fields, and somewhere a field holds doubled ones or a
    line break.
    """
    shown = False
    for line in (line for line in lines if '"' in line):
        if line.count('"') % 2:
            shown = shown or "\t" not in line
            continue
        for field in (field for field in line.split("\t") if '"' in field):
            if not QUOTED.fullmatch(field):
                return False
            shown = shown or '""' in field[1:-1]
    return shown
