"""A run's sampled encodings of its corpus. It keeps them, as SentencePiece cannot repeat them."""

import dataclasses
import hashlib
import logging
from pathlib import Path

from t2017.config import DataConfig
from t2017.data.cache import TokenCache, open_tokens, token_key, write_tokens
from t2017.data.corpus import Corpus
from t2017.data.store import built_once
from t2017.data.vocabulary import Vocabulary
from t2017.errors import UserError
from t2017.runs.directory import Run

log = logging.getLogger(__name__)


def sampled_tokens(
    run: Run, corpus: Corpus, vocabulary: Vocabulary, data: DataConfig
) -> TokenCache:
    """The corpus `data.encodings` times over, cut by BPE-dropout (Provilkov et al. 2020)."""
    if run.remote:
        raise UserError(
            "Sampled encodings are memory-mapped, so data.subword_dropout needs a --workdir on a "
            "file system."
        )
    if not vocabulary.is_bpe:
        raise UserError("data.subword_dropout skips merges, so it needs a BPE vocabulary.")

    def build(folder: Path) -> None:
        if run.metrics_file.exists():
            log.warning("%s is gone, so the run will differ from an unbroken one.", run.encodings)
        log.info("Sampling %d encodings of the corpus.", data.encodings)
        write_tokens(corpus, vocabulary, data, folder)

    key = [*token_key(corpus.digest, vocabulary, data), data.subword_dropout, data.encodings]
    folder = built_once(
        Path(run.encodings / hashlib.sha256(repr(key).encode()).hexdigest()[:24]), build
    )
    return dataclasses.replace(open_tokens(folder, vocabulary), encodings=data.encodings)
