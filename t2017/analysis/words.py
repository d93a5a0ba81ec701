"""From pieces to words."""

import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Integer

from t2017.data.vocabulary import Vocabulary

Owners = Integer[np.ndarray, "pieces"]  # The number of the word that each piece belongs to.


def encode_words(
    vocabulary: Vocabulary, words: Sequence[str], target: bool = False
) -> tuple[list[int], Owners]:
    """The ids of the text that `words` make, each with any space after it, less the end token.

    The text is cut as a whole, as in translation. A piece that spans two words goes to the first.
    """
    beginnings = vocabulary.encode(["", *itertools.accumulate(words)], target, num_threads=1)
    ends = np.maximum.accumulate([len(ids) - 1 for ids in beginnings])[1:]
    ids = beginnings[-1][:-1]
    return ids, np.searchsorted(ends, np.arange(len(ids)), side="right")


def group_pieces(vocabulary: Vocabulary, ids: Sequence[int]) -> tuple[list[str], Owners]:
    """Words as a reader sees them. Punctuation and special tokens stand alone."""
    groups: list[list[int]] = []
    goes_on = False
    for token, piece in zip(ids, vocabulary.pieces(ids), strict=True):
        special = token in (vocabulary.start_id, vocabulary.end_id)
        wordlike = not special and (piece == "▁" or any(map(str.isalnum, piece)))
        bare = groups and vocabulary.pieces(groups[-1]) == ["▁"] and not special
        if not (bare or (goes_on and wordlike and not piece.startswith("▁"))):
            groups.append([])
        groups[-1].append(token)
        goes_on = wordlike
    words = [vocabulary.decode(group) or "".join(vocabulary.pieces(group)) for group in groups]
    return words, np.repeat(np.arange(len(groups)), [*map(len, groups)])


def labels_of(vocabulary: Vocabulary, ids: Sequence[int]) -> list[str]:
    """Pieces as figures show them: one that goes on with a word begins with a dot."""
    return [
        piece[1:] or "␣" if piece[0] == "▁" else "·" * piece[0].isalnum() + piece
        for piece in vocabulary.pieces(ids)
    ]


def by_word(
    attention: Float[np.ndarray, "*heads query key"], queries: Owners, keys: Owners
) -> Float[np.ndarray, "*heads query_words key_words"]:
    """Attention to a word is its pieces' sum, and from it their mean (Clark et al. 2019)."""
    asking, asked = (np.eye(x.max() + 1, dtype=np.float32)[x] for x in (queries, keys))
    return (asking / np.maximum(asking.sum(axis=0), 1)).T @ attention @ asked
