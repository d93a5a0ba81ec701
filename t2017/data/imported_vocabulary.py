"""The vocabulary of an imported model, whose ids are not SentencePiece's own."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from t2017.data.text import clean
from t2017.data.vocabulary import SOURCE_FILE, TARGET_FILE, Vocabulary, load_processor

PIECES_FILE = "pieces.json"
FILE_NAMES = (SOURCE_FILE, TARGET_FILE, PIECES_FILE)
LANGUAGE_TAG = re.compile(r">>\S+?<<")


class ImportedVocabulary(Vocabulary):
    """A SentencePiece model for each side cuts the text, and one list gives pieces their ids."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        self._processor = load_processor(files[SOURCE_FILE], "The source vocabulary")
        self._target = load_processor(files[TARGET_FILE], "The target vocabulary")
        table = json.loads(files[PIECES_FILE])
        self._pieces: list[str] = table["pieces"]
        self._ids = {piece: i for i, piece in enumerate(self._pieces)}
        self.size, self.start_id, self.end_id = len(self._pieces), table["start"], table["end"]
        self.unwritable_ids = tuple(table["unwritable"])
        self.unknown_id, self.padding_id = self._ids["<unk>"], table["padding"]
        self._silent = {self.end_id, self.unknown_id, self.padding_id, *table["silent"]}

    @classmethod
    def of(cls, source: bytes, target: bytes, **table: object) -> Self:
        """`table` has `pieces`, the ids `start`, `end` and `padding`, and two lists of ids:
        `unwritable`, and `silent`, which may be written but stand for no text."""
        return cls(
            {SOURCE_FILE: source, TARGET_FILE: target, PIECES_FILE: json.dumps(table).encode()}
        )

    def encode(self, lines: Iterable[str], target: bool = False, **options: Any) -> list[list[int]]:
        parts = [self.split_tag(clean(line)) for line in lines]
        processor = self._target if target else self._processor
        cut = processor.encode([text for _, text in parts], out_type=str, **options)
        return [
            [
                *(self._ids.get(piece, self.unknown_id) for piece in filter(None, [tag, *pieces])),
                self.end_id,
            ]
            for (tag, _), pieces in zip(parts, cut, strict=True)
        ]

    def split_tag(self, line: str) -> tuple[str, str]:
        tag = LANGUAGE_TAG.match(line)
        return (tag[0], line[tag.end() :]) if tag and tag[0] in self._ids else ("", line)

    def decode(self, ids: Sequence[int]) -> str:
        pieces = self.pieces([i for i in ids if i not in self._silent])
        # A piece that only the source side knows comes back with its word mark.
        return clean(self._target.decode_pieces(pieces).replace("▁", " ")) if pieces else ""

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._pieces[i] for i in ids]


def vocabulary_from(files: Mapping[str, bytes], name: str) -> Vocabulary:
    """The inverse of `Vocabulary.files`."""
    return (
        ImportedVocabulary(files) if PIECES_FILE in files else Vocabulary(files[SOURCE_FILE], name)
    )
