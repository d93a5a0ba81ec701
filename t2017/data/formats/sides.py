"""Telling which column, key or language of a file is the source, and which the target."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from t2017.config import DataConfig
from t2017.errors import UserError

ROLES = [("source", "target"), ("src", "tgt"), ("src", "trg")]
LANGUAGE_TAG = re.compile(r"([a-z]{2,3})(?:-(?:[a-z]{4}|[a-z]{2}|\d{3})){0,2}")


class Sides(NamedTuple):
    languages: tuple[str, str]
    columns: tuple[str, str]  # Of a table or of JSON: names, or numbers from 1.

    @classmethod
    def of(cls, data: DataConfig, asked: str | None = None) -> Self:
        """`asked` is a command's --columns, which may name other languages than the model's."""
        if asked and asked.count(",") != 1:
            raise UserError(f"--columns is the source's and the target's, not {asked!r}.")
        languages, listed = (data.source, data.target), asked or data.columns
        source, target = (x.strip() for x in listed.split(",")) if listed else languages
        if asked and is_language(source) and is_language(target):
            languages = source, target
        return cls(languages, (source, target))

    def named_in(self, names: Sequence[str], where: str) -> tuple[int, int] | None:
        """Where a header or a record's keys have the two sides, if they do."""
        usual = self.columns == self.languages or self.numbers
        choices = [self.languages, *ROLES] if usual else [self.columns]
        places = (find_both(wanted, names, where) for wanted in choices)
        return next(filter(None, places), None)

    @property
    def numbers(self) -> tuple[int, int] | None:
        if not all(re.fullmatch(r"[1-9]\d{0,5}", column) for column in self.columns):
            return None
        return int(self.columns[0]) - 1, int(self.columns[1]) - 1


def find_both(wanted: tuple[str, str], names: Sequence[str], where: str) -> tuple[int, int] | None:
    """The places of the two `wanted` names. An exact match goes before `en-US` for `en`."""
    found = _matches(wanted, tuple(names))
    if not all(found) or found[0] == found[1]:
        return None
    for name, places in zip(wanted, found, strict=True):
        if places[1:]:
            rivals = " and ".join(names[place].strip() for place in places)
            raise UserError(f"{where}: {rivals} could each be {name}. Name one, or rename one.")
    return found[0][0], found[1][0]


@functools.lru_cache  # Record after record has the same keys.
def _matches(wanted: tuple[str, str], names: tuple[str, ...]) -> list[list[int]]:
    return [
        [i for i, name in enumerate(names) if _plain(name) == _plain(one)]
        or [i for i, name in enumerate(names) if same_language(name, one)]
        for one in wanted
    ]


def same_language(first: str, second: str) -> bool:
    """`en`, `en_US` and `English` agree. `en-US` and `en-GB` do not."""
    first, second = (_code(name) + "-" for name in (first, second))
    return first != "-" != second and (first.startswith(second) or second.startswith(first))


def is_language(name: str) -> bool:
    return _code(name).partition("-")[0] in _codes().values()


def _code(name: str) -> str:
    """The language tag that `name` is or stands for, or nothing."""
    tag = _plain(name).replace(" ", "-")
    return _codes().get(_plain(name)) or (tag if LANGUAGE_TAG.fullmatch(tag) else "")


def _plain(name: str) -> str:
    return " ".join(re.sub(r"[-_\ufeff]", " ", name).casefold().split())


@functools.cache
def _codes() -> dict[str, str]:
    """By the language's English name."""
    from translate.lang.data import languages

    named = ((code, facts[0]) for code, facts in languages.items())
    return {
        name.partition(" (")[0].casefold(): re.split("[_@]", code)[0]
        for code, names in named
        for name in names.split("; ")
    }


def is_reversed(declared: tuple[str, str], wanted: tuple[str, str], where: str) -> bool:
    """Whether a file translates the other way. It may leave either language undeclared."""

    def agrees(order: Sequence[str]) -> bool:
        pairs = zip(declared, order, strict=True)
        return all(not said or same_language(said, asked) for said, asked in pairs)

    if not (agrees(wanted) or agrees(wanted[::-1])):
        source, target = (name or "its source language" for name in declared)
        raise UserError(
            f"{where} translates {source} into {target}, and not {wanted[0]} into {wanted[1]}. "
            "Set data.source and data.target to its languages."
        )
    return not agrees(wanted)
