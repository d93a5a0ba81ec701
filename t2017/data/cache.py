"""The cache: each vocabulary is learnt once, and each corpus is encoded and packed once."""

import hashlib
import itertools
import json
import logging
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from t2017.config import DataConfig
from t2017.data.corpus import Corpus
from t2017.data.packing import WINDOW, EncodedPairs, Rows, choose_row_length, pack
from t2017.data.vocabulary import Vocabulary, learn_vocabulary
from t2017.errors import UserError
from t2017.files import cache_root, replacing

log = logging.getLogger(__name__)

VERSION = 1  # Part of every key. Raise it when the same input would give other bytes.


@dataclass
class Report:
    """What became of a corpus's pairs."""

    max_length: int
    kept: int = 0
    blank: int = 0
    too_long: int = 0
    source_tokens: int = 0
    target_tokens: int = 0
    longest_source: int = 0
    longest_target: int = 0
    rows: int = 0
    row_length: int = 0

    @property
    def fill(self) -> float:
        """The share of real tokens on the fuller side."""
        return max(self.source_tokens, self.target_tokens) / (self.rows * self.row_length)

    @property
    def dropped(self) -> str:
        return (
            f"{self.blank:,} with a blank side and {self.too_long:,} longer than "
            f"data.max_length={self.max_length}"
        )

    def __str__(self) -> str:
        return (
            f"Kept {self.kept:,} training pairs; dropped {self.dropped}. "
            f"{self.source_tokens:,} source and {self.target_tokens:,} target tokens fill "
            f"{self.fill:.1%} of {self.rows:,} rows of {self.row_length}."
        )


@dataclass(frozen=True)
class TokenCache:
    rows: Rows  # Memory-mapped.
    end_id: int
    report: Report


def cached_vocabulary(corpus: Corpus, data: DataConfig) -> Vocabulary:
    """The vocabulary `data.vocab` or, without one, the one learnt from the corpus."""

    def build(folder: Path) -> None:
        log.info("Learning %s pieces from %s pairs.", f"{data.vocab_size:,}", f"{corpus.size:,}")
        with replacing(folder / "vocab.model") as file:
            file.write(learn_vocabulary(corpus, data.vocab_size).model)

    if data.vocab:
        path = Path(data.vocab).expanduser()
        if not path.is_file():
            raise UserError(f"There is no file {path}. data.vocab names a SentencePiece model.")
    else:
        path = _entry(data, "vocabularies", [corpus.digest, data.vocab_size], build) / "vocab.model"
    return Vocabulary(path.read_bytes(), str(path))


def cached_tokens(corpus: Corpus, vocabulary: Vocabulary, data: DataConfig) -> TokenCache:
    dtype = np.min_scalar_type(vocabulary.size - 1)

    def build(folder: Path) -> None:
        log.info("Encoding %s pairs.", f"{corpus.size:,}")
        report = _write_rows(corpus, vocabulary, Report(data.max_length), dtype, folder)
        with replacing(folder / "report.json") as file:
            file.write(json.dumps(asdict(report)).encode())

    folder = _entry(data, "tokens", [corpus.digest, vocabulary.digest, data.max_length], build)
    report = Report(**json.loads((folder / "report.json").read_bytes()))
    rows = np.memmap(folder / "rows.bin", dtype, "r", shape=(report.rows, 2, report.row_length))
    return TokenCache(rows, vocabulary.end_id, report)


def _entry(data: DataConfig, kind: str, key: list[object], build: Callable[[Path], None]) -> Path:
    """The folder for `key`. It appears whole or not at all, and only one process builds it."""
    name = hashlib.sha256(json.dumps([VERSION, *key]).encode()).hexdigest()[:24]
    folder = cache_root(data.cache_dir) / kind / name
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                build(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def _write_rows(
    corpus: Corpus, vocabulary: Vocabulary, report: Report, dtype: np.dtype, folder: Path
) -> Report:
    """Two passes, a window at a time, because the row length depends on the whole corpus."""
    windows, samples = [], []
    for index, pairs in enumerate(_encode(corpus, vocabulary, report)):
        windows.append(folder / f"{index}.npz")
        np.savez(windows[-1], ids=pairs.ids.astype(dtype), lengths=pairs.lengths)
        samples.append(pairs.lengths[:: -(-corpus.size // WINDOW)].copy())
    if not report.kept:
        raise UserError(f"Every training pair was dropped: {report.dropped}. Raise that limit.")
    longest = max(report.longest_source, report.longest_target)
    report.row_length = choose_row_length(np.concatenate(samples), longest)
    with replacing(folder / "rows.bin") as file:
        for window in windows:
            with np.load(window) as arrays:
                rows = pack(EncodedPairs(**arrays), report.row_length, vocabulary.end_id)
            file.write(rows.tobytes())
            report.rows += len(rows)
            window.unlink()
    return report


def _encode(corpus: Corpus, vocabulary: Vocabulary, report: Report) -> Iterator[EncodedPairs]:
    """The pairs worth training on, with every pair counted in `report`."""
    sentences = itertools.chain.from_iterable(corpus)
    while window := list(itertools.islice(sentences, 2 * WINDOW)):
        pairs = EncodedPairs.of(vocabulary.encode(window))
        blank = pairs.lengths.min(axis=1) == 1
        too_long = ~blank & (pairs.lengths.max(axis=1) > report.max_length)
        pairs = pairs.select(~blank & ~too_long)
        sources, targets = pairs.lengths.T
        report.kept += len(sources)
        report.blank += int(blank.sum())
        report.too_long += int(too_long.sum())
        report.source_tokens += int(sources.sum())
        report.target_tokens += int(targets.sum())
        report.longest_source = int(sources.max(initial=report.longest_source))
        report.longest_target = int(targets.max(initial=report.longest_target))
        yield pairs
