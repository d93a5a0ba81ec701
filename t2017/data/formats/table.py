"""Pairs from two columns of a CSV or TSV file, with or without a header."""

import collections
import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from t2017.data.formats.names import is_language, plain
from t2017.data.formats.rows import Dialect, Row, has_csv_quoting
from t2017.data.formats.sides import Places, Sides
from t2017.data.text import Pair, format_of, read_lines
from t2017.errors import UserError

TOP_LINES = 200  # These decide how the file is laid out.
TITLE_ROWS = 10  # The header is one of the first so many.


class Layout(NamedTuple):
    dialect: Dialect
    header_line: int  # 0 if there is none.
    width: int
    places: Places


def read_table(path: Path, sides: Sides) -> Iterator[Pair]:
    top = list(itertools.islice(read_lines(path), TOP_LINES))
    if not any(line.strip() for line in top):
        raise UserError(f"{path} is empty. Give a table with one pair a row.")
    if format_of(path) == ".csv":
        dialects = [Dialect(separator, True) for separator in ",;\t"]
    else:
        dialects = [Dialect("\t", has_csv_quoting(read_lines(path)))]
    # A header in quotation marks also shows that fields are quoted, as R writes them.
    layout = _with_header(path, top, [*dialects, Dialect("\t", True)], sides)
    dialect, header_line, width, places = layout or _without_header(path, top, dialects, sides)
    if max(places) >= width:
        raise UserError(f"{path} has {width} columns. Set data.columns to two of them, from 1.")
    lines = ("" if i < header_line else line for i, line in enumerate(read_lines(path)))
    for line, fields in dialect.rows(path, lines):
        surplus = any(fields[width:]) if dialect.separator == "\t" else fields[width:]
        if surplus or len(fields) <= max(places):
            raise dialect.broken(path, line, f"{len(fields)} field(s) in a table of {width}")
        yield fields[places[0]], fields[places[1]]


def _with_header(
    path: Path, top: list[str], dialects: list[Dialect], sides: Sides
) -> Layout | None:
    """The header names the two sides. A title may stand above it, and may name them loosely."""
    candidates = [
        (dialect, row, sum(len(above.filled) > 1 for above in rows[:i]))
        for dialect in dialects
        for rows in [_top_rows(path, top, dialect, TITLE_ROWS)]
        for i, row in enumerate(rows)
    ]
    exact = {*map(plain, sides.wanted)}
    candidates.sort(key=lambda candidate: not exact <= {*map(plain, candidate[1].fields)})
    for dialect, (line, names), pairs_above in candidates:
        # Among pairs, `source` and `target` are only words.
        if places := sides.named_in(names, f"{path}, line {line}", roles=pairs_above < 2):
            return Layout(dialect, line, len(names), sides.numbers or places)
    return None


def _without_header(path: Path, top: list[str], dialects: list[Dialect], sides: Sides) -> Layout:
    def refusal(line: int, fault: str) -> UserError:
        return UserError(
            f"{path}, line {line} {fault}, and no header names {' and '.join(sides.wanted)}. "
            "Add such a header, or set data.columns to two of its names or numbers."
        )

    # The separator is the one that gives the most rows of one width.
    readings = {dialect: _top_rows(path, top, dialect) for dialect in dialects}
    dialect, *others = sorted(readings, key=lambda x: _usual_width(readings[x]), reverse=True)
    rows = readings[dialect]
    (count, width), first = _usual_width(rows), rows[0].line if rows else 1
    if not count:
        raise refusal(first, "has no second column" + " after a tab" * (not others))
    if others and _usual_width(readings[others[0]])[0] == count:
        raise refusal(first, "could be split at more than one separator")
    header = _unknown_header(rows)
    if sides.numbers:
        return Layout(dialect, header.line if header else 0, width, sides.numbers)
    if header:
        raise refusal(header.line, f"looks like a header ({', '.join(header.filled)[:80]})")
    if sides.names or any(any(row.fields[2:]) for row in rows if width > 2):
        raise refusal(first, f"has {width} columns")
    return Layout(dialect, 0, width, (0, 1))


def _top_rows(path: Path, top: list[str], dialect: Dialect, most: int = TOP_LINES) -> list[Row]:
    """As many as the dialect can read, if need be from below a title that it cannot."""
    rows: list[Row] = []
    for skipped in range(TITLE_ROWS):
        with contextlib.suppress(UserError):
            rows.extend(itertools.islice(dialect.rows(path, [""] * skipped + top[skipped:]), most))
        if rows[1:] or (rows and len(rows[0].filled) > 1):
            break
        rows.clear()
    return rows


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """How many rows have the commonest width above one, and that width."""
    widths = collections.Counter(len(row.fields) for row in rows if row.fields[1:])
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _unknown_header(rows: list[Row]) -> Row | None:
    """The first row of several fields, if they are languages, or bare words above sentences."""
    if not (full := [row for row in rows if len(row.filled) > 1]):
        return None
    sentences = [any(" " in field for field in row.filled) for row in full[1:]]
    bare = all(re.fullmatch(r"[\w-]+", name) for name in full[0].filled)
    languages = sum(map(is_language, {*map(plain, full[0].filled)})) > 1
    return full[0] if languages or (bare and sum(sentences) > 0.8 * len(sentences)) else None
