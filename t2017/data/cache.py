"""Each vocabulary is learnt once, and each corpus is encoded and packed once, on all cores."""

import itertools
import json
import logging
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from t2017.config import DataConfig
from t2017.data.corpus import Corpus
from t2017.data.packing import WINDOW, EncodedPairs, Lengths, Rows, choose_row_length, pack
from t2017.data.store import folder_for, stored
from t2017.data.vocabulary import SOURCE_FILE, Vocabulary, learn_vocabulary
from t2017.errors import UserError
from t2017.files import replacing
from t2017.progress import track

log = logging.getLogger(__name__)

WINDOWS_A_WORKER = 8  # Fewer do not repay starting a process.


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
    part_rows: list[int] = field(default_factory=list)  # With `data.weights`: each corpus's.

    def count(self, kept: Lengths, blank: int, too_long: int) -> None:
        sources, targets = kept.T
        self.kept += len(kept)
        self.blank += blank
        self.too_long += too_long
        self.source_tokens += int(sources.sum())
        self.target_tokens += int(targets.sum())
        self.longest_source = int(sources.max(initial=self.longest_source))
        self.longest_target = int(targets.max(initial=self.longest_target))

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
    encodings: int = 1  # How often each pair stands in the rows.


def given_vocabulary(data: DataConfig) -> Vocabulary:
    path = Path(data.vocab).expanduser()
    if not path.is_file():
        raise UserError(f"There is no file {path}. data.vocab names a SentencePiece model.")
    return Vocabulary(path.read_bytes(), str(path))


def cached_vocabulary(corpus: Corpus, data: DataConfig) -> Vocabulary:
    """The vocabulary `data.vocab` or, without one, the one learnt from the corpus."""
    if data.vocab:
        return given_vocabulary(data)

    def build(folder: Path) -> None:
        log.info("Learning %s pieces from %s pairs.", f"{data.vocab_size:,}", f"{corpus.size:,}")
        with replacing(folder / "vocab.model") as file:
            file.write(learn_vocabulary(corpus, data.vocab_size).files[SOURCE_FILE])

    path = stored(data, "vocabularies", [corpus.digest, data.vocab_size], build) / "vocab.model"
    return Vocabulary(path.read_bytes(), str(path))


def cached_tokens(corpus: Corpus, vocabulary: Vocabulary, data: DataConfig) -> TokenCache:
    def build(folder: Path) -> None:
        log.info("Encoding %s pairs.", f"{corpus.size:,}")
        write_tokens(corpus, vocabulary, replace(data, subword_dropout=0), folder)

    folder = stored(data, "tokens", token_key(corpus.digest, vocabulary, data), build)
    return open_tokens(folder, vocabulary)


def find_tokens(digest: str, vocabulary: Vocabulary, data: DataConfig) -> TokenCache | None:
    """The tokens of the corpus with that digest, if they are in the cache."""
    folder = folder_for(data, "tokens", token_key(digest, vocabulary, data))
    return open_tokens(folder, vocabulary) if folder.exists() else None


def token_key(digest: str, vocabulary: Vocabulary, data: DataConfig) -> list[object]:
    return [
        digest,
        vocabulary.digest,
        data.max_length,
        data.prefix,
        *["apart"] * bool(data.weights),
    ]


def open_tokens(folder: Path, vocabulary: Vocabulary) -> TokenCache:
    report = Report(**json.loads((folder / "report.json").read_bytes()))
    shape = (report.rows, 2, report.row_length)
    rows = np.memmap(folder / "rows.bin", _id_type(vocabulary), "r", shape=shape)
    return TokenCache(rows, vocabulary.end_id, report)


def _id_type(vocabulary: Vocabulary) -> np.dtype:
    return np.min_scalar_type(vocabulary.size - 1)


def write_tokens(corpus: Corpus, vocabulary: Vocabulary, data: DataConfig, folder: Path) -> None:
    """Two passes, a window at a time, because the row length depends on the whole corpus."""
    times = data.encodings if data.subword_dropout else 1
    parts = corpus.apart() if data.weights else [corpus]
    owners = [i for i, x in enumerate(parts) for _ in range(math.ceil(times * x.size / WINDOW))]
    files = [folder / f"{index}.npz" for index in range(len(owners))]
    windows = (window for part in parts for window in _windows(part, times))
    tasks = ((*window, vocabulary, data) for window in zip(windows, files, strict=True))
    report, samples = Report(data.max_length, part_rows=[0] * len(parts)), []
    for lengths, *dropped in _on_all_cores(_encode, tasks, len(files), "Encoding"):
        report.count(lengths, *dropped)
        samples.append(lengths[:: len(files)].copy())
    if not report.kept:
        raise UserError(f"Every training pair was dropped: {report.dropped}. Raise that limit.")

    longest = max(report.longest_source, report.longest_target)
    report.row_length = choose_row_length(np.concatenate(samples), longest)
    packings = ((file, report.row_length, vocabulary.end_id) for file in files)
    with replacing(folder / "rows.bin") as output:
        packed_files = _on_all_cores(_pack, packings, len(files), "Packing")
        for owner, packed in zip(owners, packed_files, strict=True):
            rows = np.load(packed)
            output.write(rows.tobytes())
            report.part_rows[owner] += len(rows)
            packed.unlink()
    report.rows = sum(report.part_rows)
    if not all(report.part_rows):
        lost = parts[report.part_rows.index(0)].files[0]
        raise UserError(f"Every pair of {lost} was dropped, so it cannot have a share of a batch.")
    with replacing(folder / "report.json") as output:
        output.write(json.dumps(asdict(report)).encode())


def _windows(corpus: Corpus, times: int) -> Iterator[str]:
    """One string a window is quick to send to a worker."""
    sentences = (side for _ in range(times) for pair in corpus for side in pair)
    return map("\n".join, itertools.batched(sentences, 2 * WINDOW))


def _encode(
    text: str, file: Path, vocabulary: Vocabulary, data: DataConfig
) -> tuple[Lengths, int, int]:
    """Store the pairs worth training on. Gives their lengths, and how many were dropped and why."""
    options = {"enable_sampling": True, "alpha": data.subword_dropout, "nbest_size": -1}
    options = {"num_threads": 1, **(options if data.subword_dropout else {})}
    pairs = EncodedPairs.of(vocabulary.encode_pairs(text.split("\n"), data.prefix, **options))
    blank = pairs.lengths.min(axis=1) == 1
    too_long = ~blank & (pairs.lengths.max(axis=1) > data.max_length)
    pairs = pairs.select(~blank & ~too_long)
    np.savez(file, ids=pairs.ids.astype(_id_type(vocabulary)), lengths=pairs.lengths)
    return pairs.lengths, int(blank.sum()), int(too_long.sum())


def _pack(file: Path, length: int, end_id: int) -> Path:
    """The rows wait on disk, so that memory stays flat however far the workers get ahead."""
    with np.load(file) as arrays:
        np.save(file.with_suffix(".npy"), pack(EncodedPairs(**arrays), length, end_id))
    file.unlink()
    return file.with_suffix(".npy")


def _on_all_cores(
    function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], count: int, doing: str
) -> Iterator[Any]:
    """`function(*task)` for each task, in order."""
    import joblib

    workers = min(joblib.cpu_count(), math.ceil(count / WINDOWS_A_WORKER))
    parallel = joblib.Parallel(workers, return_as="generator", batch_size=1)
    return track(parallel(joblib.delayed(function)(*task) for task in tasks), count, doing)
