import json
import random
import re
import subprocess
import sys

import pytest


@pytest.fixture
def files(corpus, tmp_path):
    """Two references and two systems, each the test set with some words lost."""
    lines, rng = (corpus / "test.de").read_text().splitlines(), random.Random(0)
    for name, share in {"first": 0, "second": 0.1, "a": 0.2, "b": 0.25}.items():
        damaged = (" ".join(x for x in line.split() if rng.random() >= share) for line in lines)
        (tmp_path / name).write_text("\n".join(damaged) + "\n")
    return [tmp_path / name for name in ("first", "second", "a", "b")]


@pytest.mark.parametrize(
    ("test", "flags"),
    [
        ("bootstrap", ["--paired-bs"]),
        ("randomization", ["--paired-ar"]),
    ],
)
def test_the_figures_are_the_sacrebleu_commands(cli, files, test, flags):
    first, second, *systems = files
    command = [
        sys.executable,
        "-m",
        "sacrebleu",
        first,
        second,
        "-i",
        *systems,
        "-m",
        "bleu",
        "chrf",
    ]
    theirs = subprocess.run(
        [*command, *flags, "-f", "latex", "-w", "4"], capture_output=True
    ).stdout
    references = "--reference", first, "--reference", second
    ours = json.loads(cli("compare", *references, *systems, "--test", test, "--json")[1])
    assert [row["name"] for row in ours] == [*map(str, systems)]
    figures = [
        row[x + end] for row in ours for x in ("bleu", "chrf") for end in ("", "_mean", "_ci", "_p")
    ]
    printed = re.findall(rb"\d+\.\d{4}", theirs)
    assert len(printed) >= 6 and set(printed) <= {b"%.4f" % x for x in figures if x is not None}


def test_a_model_is_scored_by_its_translations(cli, trained, corpus, tmp_path):
    source, reference, output = corpus / "test.en", corpus / "test.de", tmp_path / "output"
    cli("translate", trained, "--input", source, "--output", output)
    arguments = "compare", "--reference", reference, output, trained, "--source", source
    of_file, of_model = json.loads(cli(*arguments, "--json")[1])
    assert of_file["bleu"] == of_model["bleu"] > 90
    assert f"{of_file['chrf']:.2f} ± " in (out := cli(*arguments)[1]) and "tok:13a" in out


def test_a_file_of_pairs_gives_the_sources_and_references(cli, refused, trained, corpus, files):
    source, reference, table = corpus / "test.en", corpus / "test.de", files[0].with_name("a.tsv")
    rows = zip(*(x.read_text().splitlines() for x in (reference, source)), strict=True)
    table.write_text("de\ten\n" + "".join(f"{de}\t{en}\n" for de, en in rows))
    expected = cli("compare", "--reference", reference, "--source", source, files[2], trained)[1]
    assert cli("compare", "--reference", table, "--source", table, files[2], trained)[1] == expected
    expected = cli("compare", "--reference", reference, files[2])[1]
    assert cli("compare", "--reference", table, "--columns", "en,de", files[2])[1] == expected
    assert "--columns" in refused("compare", "--reference", table, files[2])


def test_mistakes_are_refused(refused, files, corpus):
    assert "has 21 lines" in refused("compare", "--reference", files[0], corpus / "valid.de")
    assert "not a file" in refused("compare", "--reference", files[0], corpus / "absent")
