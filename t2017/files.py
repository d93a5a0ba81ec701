"""Writing files safely: an interruption leaves no part of one, and processes take turns."""

import contextlib
import io
import logging
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import platformdirs

from t2017.errors import UserError

log = logging.getLogger(__name__)

# Like pipes and devices, these are written to and never replaced, even when they lead to a file.
STREAMS = re.compile(r"/dev/std|/dev/fd/|/proc/")

AnyPath = str | os.PathLike[str]


def is_remote(path: AnyPath) -> bool:
    """An object store, such as gs://, has no locks, appends or memory maps."""
    return "://" in os.fspath(path)


def cache_root(configured: str = "") -> Path:
    """Where downloads, token caches and compiled programs go."""
    chosen = configured or os.environ.get("T2017_CACHE_DIR") or platformdirs.user_cache_dir("t2017")
    if is_remote(chosen):
        raise UserError(f"The cache is memory-mapped, so it must be a local folder, not {chosen}.")
    return Path(chosen).expanduser()


def partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


@contextlib.contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended without an error."""
    if is_remote(path):  # An object appears whole in any case.
        from etils import epath

        yield (content := io.BytesIO())
        epath.Path(path).write_bytes(content.getvalue())
        return
    path = Path(path)
    if STREAMS.match(str(path)) or (path.exists() and not path.is_file()):
        with path.open("ab") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_name(path)
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def waiting_lock(path: Path) -> Iterator[None]:
    """One process at a time. The system frees the lock when its holder dies."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path)
    try:
        held = lock.acquire(timeout=1)
    except filelock.Timeout:
        log.info("Waiting for another process, which is at work in %s.", path.parent)
        held = lock.acquire()
    with held:
        yield
