"""Pairs from a gettext PO file: its finished translations."""

import re
from collections.abc import Iterator
from pathlib import Path

from t2017.data.formats.names import agree
from t2017.data.formats.sides import Sides
from t2017.data.text import Pair, read_lines
from t2017.errors import UserError


def read_po(path: Path, sides: Sides) -> Iterator[Pair]:
    from translate.storage.pypo import pofile

    # It has just been read as UTF-8, whatever its header says.
    text = re.sub(r"(?m)^(.Content-Type.*charset=)[\w-]+", r"\1UTF-8", "\n".join(read_lines(path)))
    try:
        catalogue = pofile.parsestring(f"{text}\n".encode())
    except ValueError as error:
        raise UserError(f"{path}: {error}. Check it with msgfmt.") from error
    header = catalogue.parseheader()
    language = re.split("[.@]", header.get("Language", ""))[0]
    # The file seldom names its messages' language. Before turning it round, take that for English.
    usual = "" if not language or agree(language, sides.languages[1]) else "en"
    declared = header.get("X-Source-Language", usual), language
    for unit in catalogue.units:
        if unit.istranslated():
            sources, targets = (getattr(x, "strings", [x]) for x in (unit.source, unit.target))
            # Only with two forms is the second one the plural.
            forms = zip(sources, targets if len(targets) == 2 else targets[:1], strict=False)
            yield from filter(
                None, (sides.in_order((str(x), str(y)), declared) for x, y in forms if y)
            )
