import json
from pathlib import Path

import pytest
import sacrebleu

from t2017.data.text import read_lines
from t2017.runs.directory import Run
from t2017.training.metrics import read_metrics
from tests.data.test_formats import WRITERS
from tests.support import write_pairs


def test_scores_are_sacrebleus_on_the_raw_text_of_every_line(cli, trained, tmp_path):
    english = ["A dog sleeps.", "", "The cat sings. " * 20, "The king sees a bird."]
    german = [
        "Ein Hund schläft ½ Tag 🙂.",
        "",
        "Die Katze singt. " * 20,
        "der König sieht einen Vogel.",
    ]
    write_pairs(tmp_path / "x", english, german)
    files = "--source", tmp_path / "x.en", "--reference", tmp_path / "x.de"
    report = json.loads(cli("evaluate", trained, *files, "--json")[1])
    kept = Path(report["translations"]).read_text().splitlines()
    assert report["sentences"] == len(kept) == 4
    metric = sacrebleu.BLEU()
    assert 50 < report["bleu"] == metric.corpus_score(kept, [german]).score < 100
    assert report["chrf"] == sacrebleu.corpus_chrf(kept, [german]).score
    assert report["signatures"]["bleu"] == str(metric.get_signature())

    printed = cli("evaluate", trained, *files)[1].splitlines()
    assert [line.split()[0] for line in printed] == ["sacreBLEU", "chrF2", "compound-split"]
    assert f"{report['bleu']:.2f}" in printed[0]


def test_the_validation_split_scores_as_it_did_in_training(cli, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = json.loads(cli("evaluate", f"{trained}@600", "--split=valid", "--beam=1", "--json")[1])
    assert report["bleu"] == pytest.approx(read_metrics(Run(trained))[-1]["valid_bleu"])
    assert report["sentences"] == 200


def test_mistakes_are_refused(refused, unbroken, tmp_path):
    assert "has no data.test" in refused("evaluate", unbroken, "--split=test")
    assert "either --split" in refused("evaluate", unbroken, "--reference=x")
    assert "give the other too" in refused("evaluate", unbroken, "--source=x")
    write_pairs(tmp_path / "x", ["a", "b"], ["c"])
    files = "--source", tmp_path / "x.en", "--reference", tmp_path / "x.de"
    assert "has 2 lines" in refused("evaluate", unbroken, *files)


@pytest.mark.parametrize(("command", "second"), [("evaluate", "reference"), ("score", "target")])
def test_a_file_of_pairs_gives_what_its_two_sides_do(
    cli, trained, corpus, tmp_path, command, second
):
    english, german = (corpus / f"test.{x}" for x in ("en", "de"))
    pairs = list(zip(read_lines(english), read_lines(german), strict=True))
    (tmp_path / "a.tmx").write_text(WRITERS["g.tmx"](pairs))
    (tmp_path / "a.tsv").write_text("".join(f"{y}\tnote\t{x}\n" for x, y in pairs))
    expected = cli(command, trained, "--source", english, f"--{second}", german)[:2]
    assert expected[0] == 0
    assert cli(command, trained, "--source", tmp_path / "a.tmx")[:2] == expected
    assert cli(command, trained, "--source", tmp_path / "a.tsv", "--columns=3,1")[:2] == expected
