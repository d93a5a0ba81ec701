"""Dependency parses, from a CoNLL-U file."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import conllu
from conllu.exceptions import ParseException

from t2017.data.text import read_lines
from t2017.errors import UserError

COLUMNS = 10
RELATIONS = {"nsubj": "nsubj", "obj": "obj", "dobj": "obj", "amod": "amod", "advmod": "advmod"}


class Arc(NamedTuple):
    relation: str
    head: int
    dependent: int


class Parse(NamedTuple):
    """A contraction such as "don't" is one word here, since that is what the model reads."""

    words: list[str]  # Each with the space after it, if there is one.
    arcs: list[Arc]  # Of the study's four relations, their subtypes included.


def read_parses(path: Path) -> Iterator[Parse]:
    found = False
    lines = enumerate(read_lines(path), 1)
    for has_text, block in itertools.groupby(lines, lambda line: bool(line[1].strip())):
        if has_text and (rows := [row for row in block if not row[1].startswith("#")]):
            yield _parse([(number, _token(path, number, line)) for number, line in rows], path)
            found = True
    if not found:
        raise UserError(f"{path} holds no sentence. Give a CoNLL-U file.")


def _token(path: Path, number: int, line: str) -> Any:
    try:
        if (count := len(line.rstrip().split("\t"))) != COLUMNS:
            raise ParseException(f"CoNLL-U has {COLUMNS} columns between tabs, and this {count}")
        [[token]] = conllu.parse(line)
        if token["id"] is None:
            raise ParseException("the word has no number")
        return token
    except ParseException as error:
        raise UserError(f"{path}, line {number}: {error}. Give a CoNLL-U file.") from None


def _parse(tokens: list[tuple[int, Any]], path: Path) -> Parse:
    words: list[str] = []
    word_of: dict[int, int] = {}
    last = 0
    for number, token in tokens:
        single = isinstance(token["id"], int)
        first, mark, end = (token["id"], "-", token["id"]) if single else token["id"]
        if single and first != (last := last + 1):
            raise UserError(
                f"{path}, line {number}: word {first} stands where word {last} should. "
                "Put an empty line between sentences."
            )
        if mark == "-" and first not in word_of:  # Not an empty node, or part of a contraction.
            word_of |= dict.fromkeys(range(first, min(end, len(tokens)) + 1), len(words))
            words.append(token["form"] + " " * ((token["misc"] or {}).get("SpaceAfter") != "No"))
    arcs = []
    for number, token in tokens:
        if isinstance(token["id"], int) and (name := RELATIONS.get(token["deprel"].split(":")[0])):
            if token["head"] not in word_of:
                raise UserError(f"{path}, line {number}: there is no word {token['head']}.")
            arcs.append(Arc(name, word_of[token["head"]], word_of[token["id"]]))
    return Parse(words, [arc for arc in arcs if arc.head != arc.dependent])
