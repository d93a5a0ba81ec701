"""Doing all of a run's work on its data ahead of time."""

from t2017.config import DataConfig
from t2017.data.cache import cached_tokens, cached_vocabulary
from t2017.data.corpus import find_corpus
from t2017.data.vocabulary import Vocabulary
from t2017.files import cache_root


def prepare(data: DataConfig, vocabulary: Vocabulary | None = None) -> str:
    """Fill the cache, so that training and evaluation need no network. Gives a report."""
    train, valid, test = (find_corpus(data, split) for split in ("train", "valid", "test"))
    held_out = f"{valid.size:,} validation pairs and {test.size:,} test pairs."
    vocabulary = vocabulary or cached_vocabulary(train, data)
    report = cached_tokens(train, vocabulary, data).report
    cache = (
        f"The vocabulary has {vocabulary.size:,} pieces. The cache is {cache_root(data.cache_dir)}."
    )
    return f"{report}\n{held_out}\n{cache}"
