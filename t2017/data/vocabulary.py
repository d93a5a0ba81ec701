"""The joint SentencePiece vocabulary (section 5.1)."""

import hashlib
import io
import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np
import sentencepiece

from t2017.data.corpus import Corpus
from t2017.data.text import clean
from t2017.errors import UserError

SAMPLE_PAIRS = 500_000


class Vocabulary:
    """Text to token ids and back. `model` is the content of a SentencePiece model file."""

    def __init__(self, model: bytes, name: str = "The vocabulary") -> None:
        self.model = model
        self.digest = hashlib.sha256(model).hexdigest()
        self._processor = sentencepiece.SentencePieceProcessor()
        try:
            self._processor.load_from_serialized_proto(model)
        except RuntimeError:
            raise UserError(f"{name} is not a SentencePiece model. Give its .model file.") from None
        self.size: int = self._processor.vocab_size()
        self.start_id: int = self._processor.bos_id()
        self.end_id: int = self._processor.eos_id()
        if min(self.start_id, self.end_id) < 0:
            raise UserError(
                f"{name} lacks a start or an end token. Train it with bos_id and eos_id."
            )
        special = (self._processor.pad_id(), self._processor.unk_id(), self.start_id)
        self.unwritable_ids = tuple(i for i in special if i >= 0)

    def encode(self, lines: Iterable[str], threads: int = -1) -> list[list[int]]:
        """Each line's ids, with the end token last. A blank line has only that."""
        return self._processor.encode(
            [clean(line) for line in lines], add_eos=True, num_threads=threads
        )

    def decode(self, ids: Sequence[int]) -> str:
        # Byte pieces can spell a line break, which must not reach a file of lines.
        return clean(self._processor.decode(list(ids)))

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return self._processor.id_to_piece(list(ids))


def learn_vocabulary(corpus: Corpus, size: int) -> Vocabulary:
    """Learn byte-pair merges from both sides of a sample of the whole corpus."""
    # The sample does not follow `seed`, so that runs on one corpus share vocabulary and cache.
    chosen = np.random.default_rng(0).random(corpus.size, np.float32) < SAMPLE_PAIRS / corpus.size
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(
                clean(side) for pair in itertools.compress(corpus, chosen) for side in pair
            ),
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
