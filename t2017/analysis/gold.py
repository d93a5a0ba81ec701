"""Gold word alignments, and the error rate against them (Och and Ney 2003)."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from t2017.data.text import Pair, read_lines
from t2017.errors import UserError

log = logging.getLogger(__name__)

Link = tuple[int, int]

LINK = re.compile(r"([0-9]{1,9})([-p?])([0-9]{1,9})")
STRAY_LINES = 0.02  # Published sets have a link or two past the end. More means the wrong file.


class Gold(NamedTuple):
    sure: set[Link]
    possible: set[Link]  # The sure ones too.


class AlignmentError(NamedTuple):
    aer: float
    precision: float
    recall: float

    def __str__(self) -> str:
        return f"AER {self.aer:.1%}  precision {self.precision:.1%}  recall {self.recall:.1%}"


def alignment_error(alignments: Iterable[Iterable[Link]], gold: Iterable[Gold]) -> AlignmentError:
    """From counts summed over the corpus."""
    made = sure = made_sure = made_possible = 0
    for links, truth in zip(map(set, alignments), gold, strict=True):
        made, sure = made + len(links), sure + len(truth.sure)
        made_sure += len(links & truth.sure)
        made_possible += len(links & truth.possible)
    error = 1 - (made_sure + made_possible) / max(1, made + sure)
    return AlignmentError(error, made_possible / max(1, made), made_sure / max(1, sure))


def read_gold(
    path: Path, pairs: Sequence[Pair], target_first: bool = False, base: int | None = None
) -> list[Gold]:
    """Sure links `i-j`, and possible ones `ipj` or `i?j`. Without `base`, the indices show it."""
    lines = [_links(path, number, line) for number, line in enumerate(read_lines(path), 1)]
    if len(lines) != len(pairs):
        raise UserError(f"{path} has {len(lines):,} lines, for {len(pairs):,} sentence pairs.")
    if not any(lines):
        raise UserError(f"{path} holds no link. Give a file with links such as 0-0 1-2.")
    if target_first:
        lines = [[(j, i, sure) for i, j, sure in line] for line in lines]
    sizes = [(len(source.split()), len(target.split())) for source, target in pairs]

    def strays(base: int) -> list[int]:
        return [
            number
            for number, (line, (m, n)) in enumerate(zip(lines, sizes, strict=True), 1)
            if not all(base <= i < m + base and base <= j < n + base for i, j, _ in line)
        ]

    if base is None:
        if not strays(0) and not strays(1):
            raise UserError(f"{path} could count words from 0 or from 1. Give --gold-base.")
        base = min((0, 1), key=lambda base: len(strays(base)))
    if found := strays(base):
        where = f"{path}, line {found[0]}: a link lies outside its sentences"
        if len(found) > STRAY_LINES * len(lines):
            raise UserError(
                f"{where}, as in {len(found):,} lines in all. Check which side comes first "
                "(--gold-target-first), and that the text is tokenised as it was for the links."
            )
        log.warning("%s. It counts as missed.", where)
    return [
        Gold(
            {(i - base, j - base) for i, j, sure in line if sure},
            {(i - base, j - base) for i, j, _ in line},
        )
        for line in lines
    ]


def _links(path: Path, number: int, line: str) -> list[tuple[int, int, bool]]:
    links = []
    for text in line.split():
        if not (link := LINK.fullmatch(text)):
            raise UserError(f"{path}, line {number}: {text:.30} is not a link such as 3-4 or 3p4.")
        links.append((int(link[1]), int(link[3]), link[2] == "-"))
    return links
