"""Lines of text. Only LF ends a line: other breaks occur inside the sentences of real corpora."""

import bz2
import contextlib
import gzip
import itertools
import lzma
import re
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from t2017.data.segments import SUFFIXES, segments
from t2017.errors import UserError
from t2017.files import AnyPath, replacing

Pair = tuple[str, str]

CODECS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
MAX_LINE_BYTES = BLOCK_BYTES = 1 << 20
BLANK = re.compile(  # White space, and the characters that Unicode draws as nothing.
    r"[\s\u00ad\u034f\u061c\u115f\u1160\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    r"\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]*"
)


def clean(line: str) -> str:
    """The line as the model sees it: composed (NFC), with single spaces; empty if it is blank."""
    if BLANK.fullmatch(line):
        return ""
    return " ".join(unicodedata.normalize("NFC", line.replace("\ufeff", "")).split())


def as_lines(lines: Iterable[str]) -> Iterable[str]:
    """A caller's lines. A bare string would be taken a character at a time."""
    if isinstance(lines, str):
        raise UserError("Give a list of lines. Put a single one in brackets.")
    return lines


def format_of(path: Path) -> str:
    """The name's ending, less that of its compression."""
    return (path.with_suffix("") if path.suffix.lower() in CODECS else path).suffix.lower()


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a plain or compressed file, or the sentences of a test set in SGML or XML."""
    for block in read_blocks(path):
        yield from block


def read_blocks(path: Path) -> Iterator[list[str]]:
    with opened(path) as stream:
        blocks = stream_blocks(stream, str(path))
        if format_of(path) in SUFFIXES:
            yield segments("\n".join(itertools.chain.from_iterable(blocks)), str(path))
        else:
            yield from blocks


@contextlib.contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with CODECS.get(path.suffix.lower(), open)(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path}: {cause}. Check the name and the file.") from error


def checked_blocks(path: Path) -> Iterator[list[str]]:
    """`read_blocks`, with any fault raised now. A pipe can be read only once, so its come later."""
    if (path.is_file() or not path.exists() or path.is_dir()) and not sum(
        map(len, read_blocks(path))
    ):
        raise UserError(f"{path} is empty. Give a file with one sentence a line.")
    return read_blocks(path)


@dataclass(frozen=True)
class _Lines:
    path: Path

    def __iter__(self) -> Iterator[str]:
        return read_lines(self.path)


def reusable_lines(path: Path) -> Iterable[str]:
    """Lines that can be read again, with any fault raised now. Only a pipe's are held in memory."""
    blocks = checked_blocks(path)
    return _Lines(path) if path.is_file() else [line for block in blocks for line in block]


def stream_blocks(stream: BufferedIOBase, name: str) -> Iterator[list[str]]:
    """Whole lines, as many at a time as have arrived: one from a terminal, many from a file."""
    pending, count = bytearray(), 0
    while data := stream.read1(BLOCK_BYTES):
        if len(pending) + len(data.partition(b"\n")[0]) > MAX_LINE_BYTES:
            raise UserError(
                f"{name}, line {count + 1} is over {MAX_LINE_BYTES:,} bytes long. Put each "
                "sentence or record on a line of its own, ended by LF or CRLF."
            )
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            lines = _decode(pending + whole, name, count)
            count += len(lines)
            pending.clear()
            yield lines
        pending += rest
    if pending:
        last = _decode(pending, name, count)
        if not count and "\r" in last[0]:
            raise UserError(f"{name}, line 1: lines end in CR alone. Save it with LF or CRLF.")
        yield last


def _decode(data: bytearray, name: str, lines_before: int) -> list[str]:
    try:
        if not lines_before and 0 in data[:4]:  # UTF-16 with no BOM would pass as UTF-8.
            raise UnicodeDecodeError("utf-8", bytes(data), data.index(0), len(data), "NUL")
        text = data.decode("utf-8" if lines_before else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = lines_before + error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{name}, line {line}: the text is not UTF-8 (byte {error.object[error.start]:#04x}). "
            "Save it as UTF-8, or convert it with iconv."
        ) from None
    return [line.removesuffix("\r") for line in text.split("\n")]


@contextlib.contextmanager
def line_writer(
    path: AnyPath | None, inputs: Iterable[Path]
) -> Iterator[Callable[[list[str]], None]]:
    """Writes lines to standard output, or to a file that appears once all are written."""
    local = Path(path or "")
    if local.is_file() and any(given.exists() and local.samefile(given) for given in inputs):
        raise UserError(f"{path} is also the input, which would be lost. Give another --output.")
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(replacing(path)) if path else sys.stdout.buffer
        if codec := CODECS.get(local.suffix.lower()):
            file = stack.enter_context(codec(file, "wb"))

        def write(lines: list[str]) -> None:
            file.write("".join(f"{line}\n" for line in lines).encode())
            file.flush()

        yield write
