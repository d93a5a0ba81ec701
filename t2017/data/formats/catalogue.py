"""Pairs from a gettext PO file: its finished translations."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from t2017.data.formats.names import agree
from t2017.data.formats.sides import Sides
from t2017.data.text import Pair, read_lines
from t2017.errors import UserError


def read_po(path: Path, sides: Sides) -> Iterator[Pair]:
    from translate.storage.poheader import parseheaderstring

    units = _units(path)
    first = [*itertools.islice(units, 1)]
    header = parseheaderstring("".join(unit.target for unit in first if unit.isheader()))
    language = re.split("[.@]", header.get("Language", ""))[0]
    # The file seldom names its messages' language. Before turning it round, take that for English.
    usual = "" if not language or agree(language, sides.languages[1]) else "en"
    declared = header.get("X-Source-Language", usual), language
    for unit in itertools.chain(first, units):
        if unit.istranslated():
            sources, targets = (getattr(x, "strings", [x]) for x in (unit.source, unit.target))
            # Only with two forms is the second one the plural.
            forms = zip(sources, targets if len(targets) == 2 else targets[:1], strict=False)
            yield from filter(
                None, (sides.in_order((str(x), str(y)), declared) for x, y in forms if y)
            )


def _units(path: Path) -> Iterator[Any]:
    """One at a time: all at once they take forty times the file's size."""
    from translate.storage import poparser, pypo

    state = poparser.PoParseState([f"{line.rstrip()}\n" for line in read_lines(path)], pypo.pounit)
    try:
        while unit := poparser.parse_unit(state):
            yield unit
        if not state.eof:
            raise poparser.PoParseError(state)
    except ValueError as error:
        raise UserError(f"{path}: {error}. Check it with msgfmt.") from error
