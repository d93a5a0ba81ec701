import gzip
import os
import pty
import shutil
import subprocess

import pytest

from t2017.runs.directory import Run
from t2017.runs.resuming import exclusive
from t2017.training.metrics import read_metrics
from tests.support import T2017, snapshot, train_argv, write_pairs


@pytest.fixture
def own_files(corpus, tmp_path):
    return shutil.copytree(corpus, tmp_path / "corpus")


@pytest.mark.parametrize("split", ["train", "valid"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text + b"One more.\n", ".de has "),
        (lambda text: None, "There is no file"),
        (lambda text: b"", ".de is empty"),
        (lambda text: b"\n" * text.count(b"\n"), "no line has text on both sides"),
        (lambda text: text.decode().encode("latin-1"), "not UTF-8"),
        (lambda text: text.decode().encode("utf-16-le"), "line 1: the text is not UTF-8"),
        (lambda text: text.decode().encode("utf-16"), "line 1: the text is not UTF-8"),
    ],
    ids=["unequal", "missing", "empty", "blank", "latin-1", "utf-16-le", "utf-16"],
)
def test_a_bad_file_is_refused_before_anything_is_written(
    refused, small, own_files, tmp_path, split, spoil, message
):
    file = own_files / f"{split}.de"
    content = spoil(file.read_bytes())
    file.unlink() if content is None else file.write_bytes(content)
    said = refused(*train_argv(tmp_path / "run", {**small, f"data.{split}": own_files / split}))
    assert message in said and str(file) in said
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"data.vocab_size": 37_000}, "data.vocab_size=37000 is too large"),
        ({"data.train": ""}, "data.train is not set"),
        ({"data.max_length": 2}, "Every training pair was dropped"),
        ({"data.test": "tset"}, "no file tset.en"),
        ({"data.vocab": "nowhere"}, "no file nowhere"),
        ({"model.d_modle": 8}, "Did you mean model.d_model?"),
        ({"mesh.fsdp": 2}, "number of devices"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(
    refused, small, tmp_path, fields, message
):
    assert message in refused(*train_argv(tmp_path / "run", small | fields))
    assert not (tmp_path / "run").exists()


def test_another_config_or_other_data_is_refused_by_field(
    refused, small, copy_of_unbroken, trained, tmp_path
):
    other, before = write_pairs(tmp_path / "other", ["dog"], ["Hund"]), snapshot(copy_of_unbroken)
    for field, value in [
        ("model.d_ff", 64),
        ("seed", 1),
        ("train.batch_tokens", 100),
        ("train.steps", 10),
        ("data.train", other),
        ("data.valid", other),
        ("data.vocab", trained / "vocab.model"),
    ]:
        assert field in refused(*train_argv(copy_of_unbroken, {**small, field: value}))
    assert snapshot(copy_of_unbroken) == before


@pytest.mark.parametrize("name", ["config.json", "metrics.jsonl", "vocab.model"])
def test_another_programs_files_are_left_alone(refused, small, tmp_path, name):
    (tmp_path / name).write_text("{}")
    assert name in refused(*train_argv(tmp_path, small))
    assert (tmp_path / name).read_text() == "{}"


def test_a_second_process_is_refused(refused, small, tmp_path):
    with exclusive(Run(tmp_path)):
        assert "Another process" in refused(*train_argv(tmp_path, small))


def test_a_finished_run_stays_finished_when_its_data_moves(cli, small, copy_of_unbroken, own_files):
    status, _, err = cli(
        *train_argv(copy_of_unbroken, {**small, "data.train": own_files / "train"})
    )
    assert status == 0 and "has finished" in err


def test_relative_splits_are_found_from_anywhere(
    cli, small, copy_of_unbroken, own_files, monkeypatch
):
    monkeypatch.chdir(own_files.rename(own_files.with_name("a, b")))
    assert cli(*train_argv(copy_of_unbroken, {**small, "data.test": "test"}))[0] == 0
    monkeypatch.chdir(copy_of_unbroken)
    assert "Translations of 30 lines" in cli("evaluate", ".", "--split=test", "--beam=1")[2]


def test_another_average_of_a_finished_run_is_computed(cli, small, copy_of_unbroken):
    assert cli(*train_argv(copy_of_unbroken, {**small, "train.average": 2}))[0] == 0
    assert Run(copy_of_unbroken).result()["average"]["steps"] == [20, 24]


def test_crlf_a_bom_and_compression_give_the_same_run(cli, small, unbroken, own_files, tmp_path):
    for file in [*own_files.glob("*.en"), *own_files.glob("*.de")]:
        saved = b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n")
        file.with_name(file.name + ".gz").write_bytes(gzip.compress(saved))
        file.unlink()
    paths = {f"data.{split}": own_files / split for split in ("train", "valid")}
    status, out, err = cli(*train_argv(tmp_path / "run", small | paths))
    assert (status, out) == (0, "")
    assert all(text in err for text in ("tokens/s", " left\n", "  translation ", "translates with"))
    assert "\x1b" not in err and "\r" not in err
    last, expected = (read_metrics(Run(run))[-1] for run in (tmp_path / "run", unbroken))
    assert (last["loss"], last["valid_loss"]) == (expected["loss"], expected["valid_loss"])


def test_a_terminal_gets_a_bar(small, tmp_path):
    ours, theirs = pty.openpty()
    argv = [*T2017, *train_argv(tmp_path, {**small, "data.valid": ""})]
    process = subprocess.Popen(argv, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    shown = b""
    while b"Finished" not in shown:
        shown += os.read(ours, 4096)
    assert process.wait() == 0
    assert "━" in shown.decode() and b"step 24/24" in shown and b"tokens/s" in shown


def test_a_profile_is_written_and_the_log_shows_the_share_of_peak(cli, small, tmp_path):
    fields = {**small, "train.steps": 9, "train.profile": True, "data.valid": ""}
    status, _, err = cli(*train_argv(tmp_path, fields))
    assert status == 0 and "% of peak" in err and "trace from step 3" in err
    [trace] = (tmp_path / "tensorboard/plugins/profile").glob("*/*.xplane.pb")
    assert b"dot" in trace.read_bytes()
