"""The joint SentencePiece vocabulary (section 5.1)."""

import functools
import hashlib
import io
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sentencepiece

from t2017.data.corpus import Corpus
from t2017.data.text import Pair, clean
from t2017.errors import UserError

SAMPLE_PAIRS = 500_000
RESERVED_PIECES = 4 + 256  # The special tokens and the bytes.
SOURCE_FILE, TARGET_FILE = "vocab.model", "target.model"  # The first alone serves both sides.


def digest_of(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"".join(files[name] for name in sorted(files))).hexdigest()


def model_message(model: bytes = b"") -> Any:
    """A SentencePiece model file, parsed."""
    from sentencepiece import sentencepiece_model_pb2

    return sentencepiece_model_pb2.ModelProto.FromString(model)  # type: ignore[attr-defined]


def load_processor(model: bytes, name: str) -> Any:
    try:
        return _processor(model)
    except RuntimeError:
        raise UserError(f"{name} is not a SentencePiece model. Give its .model file.") from None


@functools.lru_cache(maxsize=2)  # Both sides often have the same, and a large one is slow to load.
def _processor(model: bytes) -> Any:
    processor = sentencepiece.SentencePieceProcessor()
    processor.load_from_serialized_proto(model)
    return processor


class Vocabulary:
    """Text to token ids and back. `model` is the content of a SentencePiece model file."""

    def __init__(self, model: bytes, name: str = "The vocabulary") -> None:
        self.files = {SOURCE_FILE: model}  # As a run stores it.
        self._processor = load_processor(model, name)
        self.size: int = self._processor.vocab_size()
        self.start_id: int = self._processor.bos_id()
        self.end_id: int = self._processor.eos_id()
        self.unknown_id: int = self._processor.unk_id()
        self.padding_id: int = self._processor.pad_id()  # -1 if there is none.
        if min(self.start_id, self.end_id) < 0:
            raise UserError(
                f"{name} lacks a start or an end token. Train it with bos_id and eos_id."
            )
        special = (self.padding_id, self.unknown_id, self.start_id)
        self.unwritable_ids = tuple(i for i in special if i >= 0)

    @property
    def digest(self) -> str:
        return digest_of(self.files)

    @property
    def is_bpe(self) -> bool:
        specs = (model_message(x).trainer_spec for x in self.sentencepiece_models.values())
        return all(spec.model_type == spec.BPE for spec in specs)

    @property
    def sentencepiece_models(self) -> dict[str, bytes]:
        """Each side's, under the name that other libraries give its file."""
        source = self.files[SOURCE_FILE]
        return {"source.spm": source, "target.spm": self.files.get(TARGET_FILE, source)}

    def encode(self, lines: Iterable[str], target: bool = False, **options: Any) -> list[list[int]]:
        """Each line's ids, with the end token last. A blank line has only that.

        The options are SentencePiece's.
        """
        return self._processor.encode([clean(line) for line in lines], add_eos=True, **options)

    def fragment(self, text: str, target: bool = False) -> list[int]:
        """The ids of a part of a line, with no end token."""
        return self.encode([text], target, num_threads=1)[0][:-1]

    def encode_pairs(self, sides: Sequence[str], prefix: str, **options: Any) -> list[list[int]]:
        """Sources and targets in turn. `prefix` goes before each source that is not blank."""
        start = self.fragment(prefix)
        sources = (start + ids if ids[1:] else ids for ids in self.encode(sides[::2], **options))
        pairs = zip(sources, self.encode(sides[1::2], True, **options), strict=True)
        return list(itertools.chain.from_iterable(pairs))

    def split_tag(self, line: str) -> tuple[str, str]:
        """The line's language tag, which only Marian's vocabularies have, and the rest."""
        return "", line

    def decode(self, ids: Sequence[int]) -> str:
        # Byte pieces can spell a line break, which must not reach a file of lines.
        return clean(self._processor.decode(list(ids)))

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return self._processor.id_to_piece(list(ids))


def sample_of(corpus: Corpus) -> Iterable[Pair]:
    """It does not follow `seed`, so that runs on one corpus share vocabulary and cache."""
    chosen = np.random.default_rng(0).random(corpus.size, np.float32) < SAMPLE_PAIRS / corpus.size
    return itertools.compress(corpus, chosen)


def learn_vocabulary(corpus: Corpus, size: int) -> Vocabulary:
    """Learn byte-pair merges from both sides of a sample of the whole corpus."""
    sample = sample_of(corpus)
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(clean(side) for pair in sample for side in pair),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            # No NFKC, and bytes for rare characters: encoding then loses nothing.
            normalization_rule_name="identity",
            byte_fallback=True,
            character_coverage=0.9999,
            pad_id=0,
            unk_id=1,
            bos_id=2,
            eos_id=3,
            minloglevel=2,
        )
    except RuntimeError as error:
        if most := re.search(r"value <= (\d+)", str(error)):
            remedy = f"is too large for this corpus. Set it to at most {most[1]}"
        elif least := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
            remedy = f"is too small for this corpus's characters. Set it to at least {least[1]}"
        else:
            remedy = f"could not be learnt ({error}). Check that each line is one sentence"
        raise UserError(f"data.vocab_size={size} {remedy}.") from None
    return Vocabulary(model.getvalue())
