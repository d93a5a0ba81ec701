"""What tfds needs in order to build a large data set without TensorFlow, in little memory."""

import contextlib
import gzip
import importlib.util
import inspect
import io
import os
import shutil
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

from etils import epath
from tensorflow_datasets.core import shuffle
from tensorflow_datasets.core.download import extractor
from tensorflow_datasets.translate import wmt

SHUFFLE_BYTES = 100_000_000  # Held in memory. Beyond it, tfds shuffles on disk, to the same order.

_parse_whole_files = wmt._parse_parallel_sentences


def _open(path: str, mode: str = "r") -> Any:
    file: Any = epath.Path(path).open(f"{mode[0]}b")
    return file if "b" in mode else io.TextIOWrapper(file, "utf-8", newline="\n")


# Its extractor, its shuffler and some data sets still open their files through TensorFlow.
_files = SimpleNamespace(
    GFile=_open,
    exists=lambda path: epath.Path(path).exists(),
    remove=lambda path: epath.Path(path).unlink(),
)
_tensorflow = SimpleNamespace(
    io=SimpleNamespace(gfile=_files), errors=SimpleNamespace(ResourceExhaustedError=())
)


@contextlib.contextmanager
def patched(builder: Any) -> Iterator[None]:
    shuffle._increase_open_files_limit()  # On disk, it writes to 1,000 files at once.
    its_own = (
        SimpleNamespace() if importlib.util.find_spec("tensorflow") else inspect.getmodule(builder)
    )
    with (
        mock.patch.object(its_own, "tf", _tensorflow, create=True),
        mock.patch.multiple(shuffle, tf=_tensorflow, MAX_MEM_BUFFER_SIZE=SHUFFLE_BYTES),
        mock.patch.object(extractor, "tf", _tensorflow),
        mock.patch.object(extractor._Extractor, "_extract", _extract),
        mock.patch.object(wmt, "_parse_parallel_sentences", parse_by_line),
        contextlib.redirect_stdout(sys.stderr),
    ):
        yield


def _extract(_: Any, from_path: epath.Path, method: Any, to_path: epath.Path) -> epath.Path:
    """tfds reads each member of an archive whole, and some of WMT's have gigabytes."""
    partial = to_path.parent / f"{to_path.name}.partial"
    for name, member in extractor.iter_archive(from_path, method):
        path = partial / os.fsdecode(name) if name else partial
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(member, file)
    partial.rename(to_path)
    return to_path


def parse_by_line(*paths: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The examples and keys of tfds's reader of WMT text, which holds both files whole."""
    if "*" in paths[0] or paths[0].endswith((".sgm", ".txt")):
        yield from _parse_whole_files(*paths)
        return
    languages = [path.removesuffix(".gz").rpartition(".")[2] for path in paths]
    with contextlib.ExitStack() as stack:
        files: list[Any] = [stack.enter_context(epath.Path(path).open("rb")) for path in paths]
        if paths[0].endswith(".gz"):
            files = [gzip.GzipFile(fileobj=file) for file in files]
        for number, lines in enumerate(zip(*files, strict=True)):
            texts = (line.removesuffix(b"\n").decode() for line in lines)
            yield f"0/{number}", dict(zip(languages, texts, strict=True))
