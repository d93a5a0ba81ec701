"""Doing all of a run's work on its data ahead of time."""

from t2017.config import DataConfig
from t2017.data.cache import cached_tokens, cached_vocabulary
from t2017.data.splits import find_corpus, holds_out
from t2017.data.survey import Survey
from t2017.data.vocabulary import Vocabulary
from t2017.files import cache_root


def prepare(data: DataConfig, vocabulary: Vocabulary | None = None) -> str:
    """Fill the cache, so that training and evaluation need no network. Gives a report."""
    train, valid, test = (find_corpus(data, split) for split in ("train", "valid", "test"))
    origin = ", held out from the training text," * (holds_out(data) and valid.size > 0)
    others = f"{valid.size:,} validation pairs{origin} and {test.size:,} test pairs."
    vocabulary = vocabulary or cached_vocabulary(train, data)
    lines = [
        ("training", str(cached_tokens(train, vocabulary, data).report)),
        ("other splits", others),
        ("vocabulary", f"{vocabulary.size:,} pieces."),
        *Survey(train, {"validation": valid, "test": test}, vocabulary).findings(),
        ("cache", str(cache_root(data.cache_dir))),
    ]
    return "\n".join(f"{name:<15}{text}" for name, text in lines)
