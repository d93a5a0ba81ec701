"""Pairs from two columns of a CSV or TSV file, with or without a header."""

import collections
import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from t2017.data.formats.sides import Sides, is_language
from t2017.data.text import MAX_LINE_BYTES, Pair, format_of, read_lines
from t2017.errors import UserError

Row = tuple[int, list[str]]  # The number of its last line, and its fields.

TOP_LINES = 200  # These decide how the file is laid out.
TITLE_ROWS = 10  # The header is one of the first so many.
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


class Dialect(NamedTuple):
    separator: str
    quoted: bool  # Otherwise a quotation mark is text.


class Layout(NamedTuple):
    dialect: Dialect
    header_line: int  # 0 if there is none.
    width: int
    places: tuple[int, int]


def read_table(path: Path, sides: Sides) -> Iterator[Pair]:
    lines = read_lines(path)
    top = list(itertools.islice(lines, TOP_LINES))
    if not any(line.strip() for line in top):
        raise UserError(f"{path} is empty. Give a table with one pair a row.")
    dialect, header_line, width, (source, target) = _find_layout(path, top, sides)
    rest = itertools.chain(top[header_line:], lines)
    for line, fields in _rows(path, rest, dialect, header_line):
        if not max(source, target) < len(fields) <= width:
            raise _broken(path, line, f"{len(fields)} fields in a table of {width}", dialect)
        yield fields[source], fields[target]


def _rows(path: Path, lines: Iterable[str], dialect: Dialect, before: int = 0) -> Iterator[Row]:
    """Those that are not empty."""
    reader = csv.reader(
        (line.replace("\r", " ") + "\n" for line in lines),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    done = 0
    try:
        for fields in reader:
            if "".join(fields).strip():
                yield before + reader.line_num, fields
            done = reader.line_num
    except csv.Error as error:  # An unclosed quotation mark is found far from where it stands.
        raise _broken(path, before + done + 1, str(error), dialect) from error


def _broken(path: Path, line: int, fault: str, dialect: Dialect) -> UserError:
    remedy = (
        "Put a field that has a separator or a quotation mark in quotation marks, and double "
        "those inside it."
        if dialect.quoted
        else "Keep each pair on one line, with tabs only between its fields."
    )
    return UserError(f"{path}, line {line}: {fault}. {remedy}")


def _find_layout(path: Path, top: list[str], sides: Sides) -> Layout:
    is_csv = format_of(path) == ".csv"
    dialects = [Dialect(x, True) for x in ",;\t"] if is_csv else [Dialect("\t", False)]
    # A quoted header shows that a TSV file's writer, such as R, quotes as in CSV.
    for dialect in dialects if is_csv else [*dialects, Dialect("\t", True)]:
        for number, line in itertools.islice(_filled(top), TITLE_ROWS):
            names = next((fields for _, fields in _top_rows(path, [line], dialect)), [])
            if places := sides.named_in(names, f"{path}, line {number}"):
                return Layout(dialect, number, len(names), sides.numbers or places)
    return _without_header(path, {x: _top_rows(path, top, x) for x in dialects}, sides)


def _filled(lines: list[str]) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip(",;\t "))


def _top_rows(path: Path, lines: list[str], dialect: Dialect) -> list[Row]:
    """As many as the dialect can read."""
    rows: list[Row] = []
    with contextlib.suppress(UserError):
        rows.extend(_rows(path, lines, dialect))
    return rows


def _without_header(path: Path, readings: dict[Dialect, list[Row]], sides: Sides) -> Layout:
    """The separator is the one that gives the most rows of one width."""

    def usual_width(dialect: Dialect) -> tuple[int, int]:
        widths = collections.Counter(len(fields) for _, fields in readings[dialect] if fields[1:])
        return max(((count, width) for width, count in widths.items()), default=(0, 1))

    dialect, *others = sorted(readings, key=usual_width, reverse=True)
    (count, width), rows = usual_width(dialect), readings[dialect]
    line = rows[0][0] if rows else 1
    if not count:
        fault = "has no second column" + " after a tab" * (not others)
    elif others and usual_width(others[0])[0] == count:
        fault = "could be split at more than one separator"
    elif header := next((row for row in rows[:2] if _looks_like_header(row, rows)), None):
        line, fault = header[0], f"looks like a header ({', '.join(header[1])[:80]})"
    elif sides.numbers:
        return Layout(dialect, 0, width, sides.numbers)
    elif sides.columns == sides.languages and (width == 2 or not any(any(x[2:]) for _, x in rows)):
        return Layout(dialect, 0, width, (0, 1))
    else:
        fault = f"has {width} columns"
    wanted = sides.languages if sides.numbers else sides.columns
    raise UserError(
        f"{path}, line {line} {fault}, and no header names {' and '.join(wanted)}. "
        "Add such a header, or set data.columns to two of its names or numbers."
    )


def _looks_like_header(row: Row, rows: list[Row]) -> bool:
    """Names of languages, or bare words above sentences. Only a title may stand before it."""
    names = [name.strip() for name in row[1] if name.strip()]
    if len(names) < 2 or (row != rows[0] and sum(map(bool, rows[0][1])) > 1):
        return False
    below = [any(" " in text.strip() for text in fields) for line, fields in rows if line > row[0]]
    bare = all(re.fullmatch(r"[\w-]+", name) for name in names)
    return all(map(is_language, names[-2:])) or (bare and sum(below) > 0.8 * len(below))
