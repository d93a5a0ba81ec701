"""Choosing the fields that are set to AUTO, from the size of the training text."""

import logging
import math
import re
from typing import Any, NamedTuple

from t2017.config import AUTO, AUTO_FIELDS, Config, set_by_init
from t2017.data.corpus import Corpus
from t2017.data.splits import find_corpus
from t2017.data.text import clean
from t2017.data.vocabulary import RESERVED_PIECES, sample_of
from t2017.errors import UserError
from t2017.presets import with_overrides

log = logging.getLogger(__name__)

# These two grow with the square root of the text's bytes. docs/recipes.md has the measurements.
PIECES_A_ROOT, TOKENS_A_ROOT = 2.6, 1200
FEWEST_PIECES, MOST_PIECES = 2048, 16_384
FEWEST_TOKENS, MOST_TOKENS = 2_000_000, 40_000_000
MOST_DROPOUT = 0.18  # With more, so small a post-norm model hardly learns to use its source.
BYTES_A_TARGET_TOKEN = 8  # Of both sides together.


class Size(NamedTuple):
    bytes: float
    characters: int  # Distinct ones, as are the words.
    words: int


TYPICAL = Size(3_900_000, 100, 30_000)  # Multi30k's.


def automatic_fields(config: Config) -> list[str]:
    names = (name for name in AUTO_FIELDS if not (config.init_from and set_by_init(name)))
    return [name for name in names if config.value(name) == AUTO]


def choose(config: Config, planning: bool = False) -> dict[str, Any]:
    """A value for each automatic size. A plan can do without a corpus."""
    if not (names := [name for name in automatic_fields(config) if name != "data.hold_out"]):
        return {}
    try:
        size = _measure(find_corpus(config.data, "train"))
    except UserError:
        if not planning:
            raise
        size = TYPICAL
    root, train = math.sqrt(size.bytes), config.train
    # SentencePiece needs a piece for each character, and has no more merges than words to finish.
    least = RESERVED_PIECES + size.characters
    wanted = min(256 * round(PIECES_A_ROOT * root / 256), MOST_PIECES)
    pieces = min(max(wanted, FEWEST_PIECES, least + 256), least + size.words // 2)
    tokens = min(max(TOKENS_A_ROOT * root, FEWEST_TOKENS), MOST_TOKENS)
    steps = 100 * math.ceil(tokens / train.batch_tokens / 100)
    trained_on = train.batch_tokens * (steps if train.steps == AUTO else train.steps)
    passes = trained_on * BYTES_A_TARGET_TOKEN / size.bytes
    dropout = min(max(round(2.2 * math.log(passes / 3)) / 20, 0.0), MOST_DROPOUT)
    values = {"data.vocab_size": pieces, "train.steps": steps, "model.dropout": dropout}
    chosen = {name: values[name] for name in names}
    listed = ", ".join(f"{name}={value}" for name, value in chosen.items())
    text = "a typical corpus" if size is TYPICAL else f"{size.bytes / 1e6:.1f} MB of training text"
    log.info("For %s, chose %s.", text, listed)
    return chosen


def sized(config: Config, planning: bool = False) -> Config:
    return with_overrides(config, choose(config, planning))


def _measure(corpus: Corpus) -> Size:
    pairs, length, characters, words = 0, 0, set[str](), set[str]()
    for pair in sample_of(corpus):
        text = clean(" ".join(pair))
        pairs, length = pairs + 1, length + len(text.encode())
        characters.update(text)
        if len(words) < 2 * MOST_PIECES:
            words.update(re.findall(r"[^\W\d_]{2,}", text))
    return Size(max(1, length * corpus.size / pairs), len(characters), len(words))
