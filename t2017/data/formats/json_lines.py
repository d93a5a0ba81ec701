"""Pairs from JSON Lines: an object a line, with its sides at the top or under `translation`."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from t2017.data.formats.sides import Sides
from t2017.data.text import Pair, read_lines
from t2017.errors import UserError

DECODER = json.JSONDecoder(parse_int=str, parse_float=str)  # A number is text, as it was written.


def read_json_lines(path: Path, sides: Sides) -> Iterator[Pair]:
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        record = _parse(line, where)
        for holder in (record.get("translation"), record):
            if isinstance(holder, dict) and (places := sides.named_in([*holder], where)):
                values = [*holder.values()]
                yield from itertools.product(*(_texts(values[i], where) for i in places))
                break
        else:
            raise UserError(
                f"{where} lacks the keys {' and '.join(sides.columns)}; it has "
                f"{', '.join(record)[:80]}. Set data.columns to two keys that every line has."
            )


def _parse(line: str, where: str) -> dict[str, Any]:
    try:
        if isinstance(record := DECODER.decode(line), dict):
            return record
        fault = "not an object"
    except (json.JSONDecodeError, RecursionError) as error:
        fault = getattr(error, "msg", "nested too deeply")
    raise UserError(f"{where}: {fault}. JSON Lines has one whole object on each line.")


def _texts(value: Any, where: str) -> list[str]:
    """A list, such as a question's several answers, gives a pair for each. Null is blank."""
    texts = value if isinstance(value, list) else ["" if value is None else value]
    try:
        "".join(texts).encode()
    except (TypeError, UnicodeEncodeError):  # An escape can spell half a character.
        raise UserError(f"{where}: {value!a:.40} is not text. Mend or remove that line.") from None
    return texts
