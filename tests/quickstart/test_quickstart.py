import re

from t2017.quickstart.grammar import sentences

SENTENCES = sentences(2000)


def test_the_model_learns_the_grammar_and_the_output_calls_it_synthetic(quickstart_run):
    workdir, said = quickstart_run
    assert float(re.search(r"sacreBLEU +([\d.]+)", said)[1]) > 95
    assert "synthetic" in said and "--config.data.train=multi30k" in said
    train, test = (
        {*(workdir / f"synthetic/{x}.en").read_text().splitlines()} for x in ("train", "test")
    )
    assert len(test) == 500 and not train & test


def test_a_second_quickstart_reuses_the_run(cli, trained):
    status, out, err = cli("quickstart", "--workdir", trained)
    assert status == 0 and "has finished" in err and "sacreBLEU" in out


def test_gender_and_case_agree():
    german = "\n".join(sentence.text("german") for sentence in SENTENCES)
    for right in ("sieht den ", "hilft dem ", "hilft der ", "der Katze", "ein kleines "):
        assert right in german
    for wrong in (
        "sieht der ",
        "die Hund",
        "dem Katze",
        "hilft den",
        "hilft die",
        "Der Katze",
        "in kleine Kind",
    ):
        assert wrong not in german


def test_the_verb_ends_a_subordinate_clause():
    subordinate = [s for s in SENTENCES if "," in s.text("german")]
    assert subordinate and all(s.german[-2].tag == "VERB" for s in subordinate)


def test_parses_are_trees_and_alignments_pair_translations():
    for sentence in SENTENCES:
        rows = [line.split("\t") for line in sentence.conllu().splitlines()[1:]]
        assert [row[7] for row in rows if row[6] == "0"] == ["root"]
        for row in rows:
            head_tag = {"det": "NOUN", "amod": "NOUN", "case": "NOUN"}.get(row[7], "VERB")
            assert len(row) == 10 and (row[6] == "0" or rows[int(row[6]) - 1][3] == head_tag)
        english, german = (re.findall(r"\w+|\S", sentence.text(x)) for x in ("english", "german"))
        links = [tuple(map(int, link.split("-"))) for link in sentence.alignment().split()]
        assert sorted(j for _, j in links) == [j for j, word in enumerate(german) if word != ","]
        assert all(german[j] == "Hund" for i, j in links if english[i] == "dog")
