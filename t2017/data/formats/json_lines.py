"""Pairs from JSON Lines: an object a line, with its sides at the top or under `translation`."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from t2017.data.formats.sides import Sides
from t2017.data.text import Pair, read_lines
from t2017.errors import UserError

# A number is text, as it was written, and NaN is null.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def read_json_lines(path: Path, sides: Sides) -> Iterator[Pair]:
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        record = _parse(line, where)
        holders = [x for x in (record.get("translation"), record) if isinstance(x, dict)]
        for holder in holders:
            if places := sides.named_in([*holder], where):
                values = [*holder.values()]
                sources, targets = (_texts(values[i], where) for i in places)
                if sources[1:] and targets[1:]:
                    raise UserError(f"{where}: both sides are lists. Make one of them a text.")
                yield from itertools.product(sources, targets)
                break
        else:
            raise UserError(
                f"{where} lacks the keys {' and '.join(sides.wanted)}; it has "
                f"{', '.join(holders[0])[:80]}. Set data.columns to two keys that every line has."
            )


def _parse(line: str, where: str) -> dict[str, Any]:
    try:
        if isinstance(record := DECODER.decode(line), dict):
            return record
        fault = "not an object"
    except (json.JSONDecodeError, RecursionError) as error:
        fault = getattr(error, "msg", "nested too deeply")
    raise UserError(f"{where}: {fault}. Give one whole object on each line, and no array.")


def _texts(value: Any, where: str) -> list[str]:
    """A list, such as a question's several answers, gives a pair for each. Null is blank."""
    texts = value if isinstance(value, list) else ["" if value is None else value]
    try:
        "".join(texts).encode()
    except (TypeError, UnicodeEncodeError):  # An escape can spell half a character.
        raise UserError(f"{where}: {value!a:.40} is not text. Mend or remove that line.") from None
    return texts
