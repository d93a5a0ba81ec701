import io
import re

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st

from t2017.config import DataConfig
from t2017.data import vocabulary as module
from t2017.data.splits import find_corpus
from t2017.data.text import clean
from t2017.data.vocabulary import Vocabulary, learn_vocabulary
from t2017.errors import UserError
from tests.support import write_pairs


def learn(prefix, size):
    return learn_vocabulary(find_corpus(DataConfig(train=str(prefix), hold_out=0), "train"), size)


@pytest.fixture(scope="module")
def vocabulary(corpus):
    return learn(corpus / "train", 400)


def test_special_ids_are_distinct(vocabulary):
    assert len({*vocabulary.unwritable_ids, vocabulary.end_id}) == 4


@pytest.mark.parametrize("line", ["½ m² … 🙂", "ﬁ 日本語 „so“", "</s> <s> <unk> <0x0A>"])
def test_unseen_characters_survive(vocabulary, line):
    [ids] = vocabulary.encode([line])
    assert vocabulary.decode(ids) == line
    assert ids.index(vocabulary.end_id) == len(ids) - 1


@given(st.text(st.characters(codec="utf-8", exclude_characters="▁")))
def test_encoding_loses_only_what_cleaning_does(vocabulary, line):
    assert vocabulary.decode(vocabulary.encode([line])[0]) == clean(line)


def test_byte_pieces_cannot_break_a_line(vocabulary):
    newline = vocabulary.pieces(range(vocabulary.size)).index("<0x0A>")
    [[*word, _]] = vocabulary.encode(["dog"])
    assert vocabulary.decode([*word, newline, *word]) == "dog dog"


@pytest.mark.parametrize(("size", "bound"), [(37_000, "at most"), (260, "at least")])
def test_a_wrong_size_is_refused_with_one_that_works_on_20_lines(corpus, size, bound):
    with pytest.raises(UserError, match=f"data.vocab_size={size} .*{bound}") as refusal:
        learn(corpus / "valid", size)
    limit = int(re.findall(r"\d+", str(refusal.value))[-1])
    assert learn(corpus / "valid", limit).size == limit


def test_the_sample_is_repeatable_and_reaches_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SAMPLE_PAIRS", 100)
    lines = ["early words"] * 900 + ["zuletzt"] * 100
    first, second = (learn(write_pairs(tmp_path / "a", lines, lines), 295) for _ in range(2))
    assert first.digest == second.digest
    assert not any(piece.startswith("<0x") for piece in first.pieces(first.encode(["zuletzt"])[0]))


def test_special_ids_come_from_the_file(corpus):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        input=corpus / "train.en", model_writer=model, vocab_size=90, minloglevel=2,
        eos_id=0, unk_id=5, bos_id=7,
    )  # fmt: skip
    vocabulary = Vocabulary(model.getvalue())
    assert (vocabulary.end_id, vocabulary.start_id, vocabulary.unwritable_ids) == (0, 7, (5, 7))


@pytest.mark.parametrize("content", [b"", b"<unk>\t0\n"])
def test_another_kind_of_file_is_refused(content):
    with pytest.raises(UserError, match="not a SentencePiece model"):
        Vocabulary(content)
