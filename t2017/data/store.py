"""The cache's entries: folders that are built once, by one process, and named by their inputs."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path

from t2017.config import DataConfig
from t2017.files import cache_root, replacing, waiting_lock

VERSION = 1  # Part of every key. Raise it when the same input would give other bytes.
REMEMBERED_BYTES = 100_000_000  # A smaller file is hashed in a blink.


def folder_for(data: DataConfig, kind: str, key: list[object]) -> Path:
    name = hashlib.sha256(json.dumps([VERSION, *key], sort_keys=True).encode()).hexdigest()[:24]
    return cache_root(data.cache_dir) / kind / name


def stored(data: DataConfig, kind: str, key: list[object], build: Callable[[Path], None]) -> Path:
    """The folder for `key`, which appears whole or not at all."""
    return built_once(folder_for(data, kind, key), build)


def built_once(folder: Path, build: Callable[[Path], None]) -> Path:
    if folder.exists():
        return folder
    with waiting_lock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                build(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def file_digest(path: Path, data: DataConfig) -> str:
    """The file's SHA-256. A large file's is remembered until the file is touched."""

    def compute() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def build(folder: Path) -> None:
        with replacing(folder / "sha256") as file:
            file.write(compute().encode())

    status = path.stat()
    if status.st_size < REMEMBERED_BYTES:
        return compute()
    key: list[object] = [
        str(path.resolve()),
        status.st_size,
        status.st_mtime_ns,
        status.st_ctime_ns,
    ]
    return (stored(data, "digests", key, build) / "sha256").read_text()
