"""Compiled programs that are kept on disk, so that a second start does not even trace them.

JAX's own cache finds a program by its traced form, and tracing the model takes longer than
translating a page. Here the key is what goes into the trace: the source, the libraries' versions
and settings, the static argument, and the shapes of the others. A program is bound to its device,
so this is for one CPU alone. Elsewhere JAX's cache serves.
"""

import atexit
import collections
import contextlib
import copyreg
import functools
import hashlib
import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
import psutil
from jax.experimental.layout import Layout
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from t2017.files import cache_root, replacing
from t2017.runtime import cpu_features

SOURCE = Path(__file__).parent
WHOLE, KEY_DIGITS = "whole", 32  # The folder of these programs, and the length of their names.
UNUSED_DAYS = 30

# JAX 0.12 would load a second copy of this singleton, and results would then match no other type.
copyreg.pickle(type(Layout.AUTO), lambda _: (getattr, (Layout, "AUTO")))

_locks: dict[str, threading.Lock] = collections.defaultdict(threading.Lock)


def keep_compiled_programs() -> None:
    """So that a second start compiles nothing. Those long unused are deleted at exit."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(_folder()))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.03)
    atexit.unregister(_forget_unused)  # Once, however many models are loaded.
    atexit.register(_forget_unused, _folder())  # By then, what this process needs has been read.


def _forget_unused(folder: Path) -> None:
    """Each edit of the source, and each new shape, would otherwise leave some on disk for good."""
    long_ago, digit = time.time() - UNUSED_DAYS * 24 * 3600, "[0-9a-f]"
    # By JAX's names and ours alone: the cache may be a folder that has other uses.
    names = f"*-{digit * 64}-cache", f"{WHOLE}/{digit * KEY_DIGITS}"
    for path in [path for name in names for path in folder.glob(name)]:
        with contextlib.suppress(OSError):  # Read-only, or another process came first.
            if max((times := path.stat()).st_atime, times.st_mtime) < long_ago:
                path.unlink()


class Storable:
    """`jax.jit(function, ...)`. `identity` stands for all that the function closes over."""

    def __init__(self, function: Callable[..., Any], identity: str = "", **options: Any) -> None:
        self._function, self._identity = function, identity
        self._jit = functools.partial(jax.jit, **options)
        self.jitted = self._jit(function)

    def __call__(self, *args: Any) -> Any:
        return self.jitted(*args)

    def stored(self, *like: Any, static: tuple[Any, ...] = ()) -> Callable[..., Any]:
        """The function of arguments shaped `like` these, after `static` ones with a true `repr`."""
        settings = jax.config.values
        wanted = settings["jax_enable_compilation_cache"] and not settings["jax_disable_jit"]
        if not wanted or jax.default_backend() != "cpu" or jax.device_count() > 1 or _edited():
            return functools.partial(self.jitted, *static)
        leaves, tree = jax.tree.flatten(like)
        inputs = self._function.__name__, self._identity, static, tree, [*map(jax.typeof, leaves)]
        digest = hashlib.sha256(f"{_surroundings()} {settings} {inputs}".encode())
        key = digest.hexdigest()[:KEY_DIGITS]
        with _locks[key]:  # Another stream may be compiling the same.
            if (entry := _entry(key)).program is None:
                entry.program = _read(key) or _write(key, self._compile(*static, *like))
            return entry.program

    def _compile(self, *like: Any) -> Any:
        def renamed(*args: Any) -> Any:
            return self._function(*args)

        # A program that came from JAX's own cache would be stored without its kernels.
        renamed.__name__ = f"{self._function.__name__}_{uuid.uuid4().hex}"
        return self._jit(renamed).lower(*like).compile()


@functools.lru_cache(maxsize=256)
def _entry(key: str) -> SimpleNamespace:
    """The place in memory of a program that has been used lately."""
    return SimpleNamespace(program=None)


def _read(key: str) -> Any:
    with contextlib.suppress(OSError):
        os.utime(_path(key))  # Not every file system records reads.
    try:
        return deserialize_and_load(*pickle.loads(_path(key).read_bytes()))
    except (OSError, EOFError, pickle.UnpicklingError, jax.errors.JaxRuntimeError):
        return None


def _write(key: str, program: Any) -> Any:
    with contextlib.suppress(OSError), replacing(_path(key)) as file:  # A cache may be read-only.
        file.write(pickle.dumps(serialize(program)))
    return program


def _folder() -> Path:
    return cache_root() / "compiled"


def _path(key: str) -> Path:
    """Beside JAX's own, and like them machine code that only this program should write."""
    return _folder() / WHOLE / key


def _edited() -> bool:
    """Whether the source has changed since this process began, and so may not be what it runs."""
    began = psutil.Process().create_time()
    return any(path.stat().st_ctime > began for path in SOURCE.glob("**/*.py"))


@functools.cache
def _surroundings() -> str:
    sources = sorted(SOURCE.glob("**/*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    versions = [version(name) for name in ("jax", "jaxlib", "flax", "optax")]
    return f"{code} {versions} {os.environ.get('XLA_FLAGS')} {cpu_features()}"
