"""Cutting a line that is longer than any the model was trained on into parts that are not."""

import math

from t2017.data.text import clean
from t2017.data.vocabulary import Vocabulary

WORD_START = "▁"


def split_line(line: str, vocabulary: Vocabulary, limit: int, language: str) -> list[list[int]]:
    """The line's sentences as token ids, each cut further until it has at most `limit`."""
    import sentencex

    tag, text = vocabulary.split_tag(clean(line))
    start = vocabulary.fragment(tag)
    sentences = vocabulary.encode(sentencex.segment(language, text))
    room = limit - len(start)  # Each part needs the language tag.
    return [start + part for ids in sentences for part in _split_sentence(ids, vocabulary, room)]


def _split_sentence(ids: list[int], vocabulary: Vocabulary, limit: int) -> list[list[int]]:
    """Parts of about equal length. They break between words, unless one word is too long."""
    *tokens, end = ids
    pieces = vocabulary.pieces(tokens)
    room, parts, start = limit - 1, [], 0
    while left := len(tokens) - start:
        stop = len(tokens)
        if left > room:
            even = start + left / math.ceil(left / room)
            cuts = range(start + 1, start + room + 1)
            stop = min(cuts, key=lambda i: (_harm(pieces[i]), abs(i - even)))
        parts.append([*tokens[start:stop], end])
        start = stop
    return parts


def _harm(piece: str) -> int:
    """Of a cut before `piece`: between words, inside a word, or between one character's bytes."""
    if piece.startswith(WORD_START):
        return 0
    return 2 if piece.startswith(("<0x8", "<0x9", "<0xA", "<0xB")) else 1
