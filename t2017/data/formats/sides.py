"""Telling which column, key or language of a file is the source, and which the target."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from t2017.config import DataConfig
from t2017.data.formats.names import agree, is_language, meaning, plain
from t2017.data.text import Pair
from t2017.errors import UserError

Places = tuple[int, int]

ROLES = [("source", "target"), ("src", "tgt"), ("src", "trg")]


class Sides(NamedTuple):
    languages: Pair
    names: Pair | None = None  # Of columns or keys, if the user has chosen some.
    numbers: Places | None = None  # Or of columns, from 0.

    @classmethod
    def of(cls, data: DataConfig, asked: str | None = None) -> Self:
        """`asked` is a command's --columns, which may name other languages than the model's."""
        if asked and asked.count(",") != 1:
            raise UserError(f"--columns is the source's and the target's, not {asked!r}.")
        languages, listed = (data.source, data.target), asked or data.columns
        source, target = (x.strip() for x in listed.split(",")) if listed else languages
        if all(re.fullmatch(r"[1-9][0-9]{0,5}", x) for x in (source, target)):
            return cls(languages, numbers=(int(source) - 1, int(target) - 1))
        if asked and is_language(source) and is_language(target):
            languages = source, target
        return cls(languages, (source, target) if listed else None)

    @property
    def wanted(self) -> Pair:
        return self.names or self.languages

    def named_in(self, names: Sequence[str], where: str, roles: bool = True) -> Places | None:
        """Where a header or a record's keys have the two sides, if they do."""
        for wanted in [self.wanted, *(ROLES if roles and not self.names else [])]:
            found = [_matches(one, tuple(names), bool(self.names)) for one in wanted]
            if not all(found) or found[0] == found[1]:
                continue
            for one, places in zip(wanted, found, strict=True):
                if places[1:]:
                    rivals = " and ".join(names[place].strip() for place in places)
                    raise UserError(
                        f"{where}: {rivals} could each be {one}. Choose with data.source and "
                        "data.target, or with data.columns."
                    )
            return found[0][0], found[1][0]
        return None

    def in_order(self, pair: Pair, declared: Pair) -> Pair | None:
        """`pair`, turned if need be, unless it is of other languages. Either may be undeclared."""
        for order in (1, -1):
            languages = zip(declared[::order], self.languages, strict=True)
            if all(not said or agree(said, wanted) for said, wanted in languages):
                return pair if order == 1 else (pair[1], pair[0])
        return None


@functools.lru_cache  # Record after record has the same keys.
def _matches(wanted: str, names: tuple[str, ...], chosen: bool) -> list[int]:
    """`en` goes before `en-US`. Only a name that the user chose goes before `English` too."""
    exact = [i for i, name in enumerate(names) if chosen and plain(name) == plain(wanted)]
    same = [i for i, name in enumerate(names) if meaning(name) == meaning(wanted)]
    return exact or same or [i for i, name in enumerate(names) if agree(name, wanted)]
