import pytest

import t2017
from t2017.analysis.parses import Arc, read_parses
from t2017.analysis.words import encode_words, group_pieces
from t2017.errors import UserError
from tests.support import DATA, needs_data

ROWS = """# text = Big dogs don't bark.
1 Big _ _ _ _ 2 amod _ _
2 dogs _ _ _ _ 5 nsubj:outer _ _
3-4 don't _ _ _ _ _ _ _ _
3 do _ _ _ _ 5 aux _ _
4 n't _ _ _ _ 5 advmod _ _
4.1 ever _ _ _ _ _ _ _ _
5 bark _ _ _ _ 0 root _ SpaceAfter=No
6 . _ _ _ _ 5 punct _ _
""".replace(" ", "\t")


@pytest.mark.parametrize("text", [ROWS + "\n", "\ufeff\n" + ROWS.replace("\n", "\r\n").strip()])
def test_contractions_empty_nodes_and_subtypes(tmp_path, text):
    (path := tmp_path / "a.conllu").write_bytes(text.encode())
    [parse] = read_parses(path)
    assert parse.words == ["Big ", "dogs ", "don't ", "bark", ". "]
    assert parse.arcs == [Arc("amod", 1, 0), Arc("nsubj", 3, 1), Arc("advmod", 3, 2)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("A dog runs.\n", "line 1: CoNLL-U has 10 columns"),
        (ROWS.replace("2\tamod", "9\tamod"), "line 2: there is no word 9"),
        (ROWS.replace("2\tamod", "x\tamod"), "line 2: "),
        (ROWS + ROWS, "line 11: word 1 stands where word 7 should"),
        ("# nothing\n", "holds no sentence"),
    ],
)
def test_a_fault_names_its_line(tmp_path, text, said):
    (path := tmp_path / "a.conllu").write_text(text)
    with pytest.raises(UserError, match=said):
        list(read_parses(path))


@needs_data
@pytest.mark.parametrize("name", ["en_ewt-ud-dev", "de_pud-ud-test"])
def test_real_parses_spell_their_sentences(name):
    from t2017.data.text import clean, read_lines

    path = DATA / f"ud/{name}.conllu.gz"
    texts = [clean(line[9:]) for line in read_lines(path) if line.startswith("# text = ")]
    spelt = [clean("".join(parse.words)) for parse in read_parses(path)]
    assert sum(a == b for a, b in zip(texts, spelt, strict=True)) >= len(texts) - 1


def test_pieces_find_their_words(trained):
    vocabulary, words = t2017.load(trained).vocabulary, ["Zorro ", "sees ", "the ", "dog", ". "]
    ids, owners = encode_words(vocabulary, words)
    assert ids == vocabulary.encode(["Zorro sees the dog."])[0][:-1] and len(ids) > 5
    spelt = [[i for i, owner in zip(ids, owners, strict=True) if owner == n] for n in range(5)]
    assert [*map(vocabulary.decode, spelt)] == [word.strip() for word in words]
    grouped, same = group_pieces(vocabulary, [*ids, vocabulary.end_id])
    assert grouped == [*map(str.strip, words), "</s>"] and same[:-1].tolist() == owners.tolist()
