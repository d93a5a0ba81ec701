import bz2
import gzip
import io
import lzma
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from t2017.data import text
from t2017.errors import UserError

LINES = ["one\u2028still one", "", "two\x85still\rtwo\x0b\x0c", "drei: ß"]
CLEAN = "".join(f"{line}\n" for line in LINES).encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean", CLEAN),
        ("crlf", CLEAN.replace(b"\n", b"\r\n")),
        ("bom", b"\xef\xbb\xbf" + CLEAN),
        ("no last newline", CLEAN[:-1]),
        ("a.gz", gzip.compress(CLEAN)),
        ("a.bz2", bz2.compress(CLEAN)),
        ("a.xz", lzma.compress(CLEAN)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_lf_ends_a_line_however_the_file_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(text.read_lines(tmp_path / name)) == LINES


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n\r\ufeff\0"))),
    st.integers(1, 9),
)
def test_lines_do_not_depend_on_how_the_bytes_arrive(lines, size):
    class Trickle(io.BytesIO):
        def read1(self, _):
            return self.read(size)

    stream = Trickle("".join(f"{line}\r\n" for line in lines).encode("utf-8-sig") if lines else b"")
    assert [line for block in text.stream_blocks(stream, "x") for line in block] == lines


def test_text_that_is_not_utf8_is_refused_with_its_line(tmp_path):
    (tmp_path / "a").write_bytes(b"fine\n" * 300_000 + "Grüße\n".encode("latin-1"))
    with pytest.raises(UserError, match=r"a, line 300001: .*not UTF-8"):
        list(text.read_lines(tmp_path / "a"))


@pytest.mark.parametrize("content", [gzip.compress(CLEAN)[:-9], CLEAN], ids=["cut", "plain"])
def test_a_broken_archive_is_refused(tmp_path, content):
    (tmp_path / "a.gz").write_bytes(content)
    with pytest.raises(UserError, match=r"Cannot read .*a\.gz"):
        list(text.read_lines(tmp_path / "a.gz"))


def test_cleaning_composes_accents_and_empties_blank_lines():
    assert text.clean(" Ma\u0308dchen\u00a0\tam  See\r") == "Mädchen am See"
    assert text.clean("\u200b \ufeff\u3000\u2060\u2066\u202a\ufe0f") == ""


@pytest.mark.parametrize("name", ["out", "out.gz", "out.bz2", "out.xz"])
def test_written_lines_read_back(tmp_path, name):
    with text.line_writer(tmp_path / name, []) as write:
        write(LINES)
    assert list(text.read_lines(tmp_path / name)) == LINES


def test_a_file_behind_a_descriptor_is_added_to(tmp_path):
    (tmp_path / "log").write_text("old\n")
    with (
        (tmp_path / "log").open("a") as log,
        text.line_writer(f"/dev/fd/{log.fileno()}", []) as write,
    ):
        write(["new"])
    assert (tmp_path / "log").read_text() == "old\nnew\n"


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    (tmp_path / "out").write_text("old\n")
    with pytest.raises(KeyboardInterrupt), text.line_writer(tmp_path / "out", []) as write:
        write(["new"])
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old\n"]


def test_an_endless_line_is_refused_at_the_limit():
    with pytest.raises(UserError, match="line 1 is over 1,048,576 bytes"):
        next(text.read_lines(Path("/dev/zero")))
