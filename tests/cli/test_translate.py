import os
import pty
import subprocess

import pytest

from tests.support import T2017, run_t2017

ENGLISH = "\ufeffA dog sleeps.\r\n\r\nThe cat\u2028sings.\r\n \u200b\r\nA child\rwaits.".encode()
GERMAN = "Ein Hund schläft.\n\nDie Katze singt.\n\nEin Kind wartet.\n"


def test_standard_streams_are_utf8_in_any_locale(trained):
    done = run_t2017("translate", trained, input=ENGLISH, env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout.decode()) == (0, GERMAN)
    assert "weights" in done.stderr.decode()


def test_a_file_to_a_file(cli, trained, tmp_path):
    (tmp_path / "in").write_bytes(ENGLISH)
    status, out, _ = cli(
        "translate", trained, "--input", tmp_path / "in", "--output", tmp_path / "a/b"
    )
    assert (status, out, (tmp_path / "a/b").read_text()) == (0, "", GERMAN)


def test_a_cap_on_the_penalty_lets_an_output_end(cli, trained, tmp_path):
    (tmp_path / "in").write_text("A dog sleeps.\n")
    argv = "translate", trained, "--input", tmp_path / "in", "--alpha", 10, "--max-length", 40
    assert len(cli(*argv)[1].split()) > 2 * len(cli(*argv, "--penalty-cap", 1)[1].split()) > 0


@pytest.mark.parametrize(
    "connect", [pty.openpty, lambda: os.pipe()[::-1]], ids=["terminal", "pipe"]
)
def test_each_line_is_answered_before_the_next_is_sent(trained, connect):
    ours, theirs = connect()
    with subprocess.Popen(
        [*T2017, "translate", trained], stdin=theirs, stdout=subprocess.PIPE
    ) as process:
        try:
            for line, answer in [(b"A dog sleeps.\n", "Ein Hund schläft.\n"), (b"\n", "\n")]:
                os.write(ours, line)
                assert process.stdout.readline().decode() == answer
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"A dog.\n\xfc\n", "line 2: the text is not UTF-8"),
    ],
)
def test_bad_input_leaves_the_output_alone(refused, trained, tmp_path, content, message):
    if content is not None:
        (tmp_path / "in").write_bytes(content)
    (tmp_path / "out").write_text("kept")
    assert message in refused(
        "translate", trained, "--input", tmp_path / "in", "--output", tmp_path / "out"
    )
    assert (tmp_path / "out").read_text() == "kept"


def test_the_input_is_never_the_output(refused, trained, tmp_path):
    (tmp_path / "in").write_bytes(ENGLISH)
    (tmp_path / "link").symlink_to("in")
    said = refused("translate", trained, "--input", tmp_path / "in", "--output", tmp_path / "link")
    assert "also the input" in said
    assert (tmp_path / "in").read_bytes() == ENGLISH


def test_a_folder_that_is_not_a_run_is_refused(refused, tmp_path):
    assert "is not a run or a model" in refused("translate", tmp_path)
