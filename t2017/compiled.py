"""Compiled programs that are kept on disk, so that a second start does not even trace them.

JAX's own cache finds a program by its traced form, and tracing the model takes longer than
translating a page. Here the key is what goes into the trace: the source, the libraries' versions
and settings, the static argument, and the shapes of the others.
"""

import collections
import contextlib
import functools
import hashlib
import os
import pickle
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax
import jax
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from t2017.files import cache_root, replacing
from t2017.runtime import cpu_features

_locks: dict[str, threading.Lock] = collections.defaultdict(threading.Lock)


class Storable:
    """A jitted function whose first argument is static, and identified by its `repr`."""

    def __init__(self, function: Callable[..., Any], donated: tuple[int, ...] = ()) -> None:
        self._function = function
        self._jit = functools.partial(  # An unused argument still says which device to run on.
            jax.jit, static_argnums=0, donate_argnums=donated, keep_unused=True
        )
        self.jitted = self._jit(function)

    def stored(self, static: Any, *like: Any) -> Callable[..., Any]:
        """The function of the other arguments, for any that are shaped `like` these."""
        if jax.default_backend() != "cpu" or jax.device_count() > 1:  # It is bound to its device.
            return functools.partial(self.jitted, static)
        leaves, tree = jax.tree.flatten(like)
        inputs = self._function.__name__, static, tree, [(x.shape, str(x.dtype)) for x in leaves]
        key = hashlib.sha256(f"{_surroundings()} {inputs}".encode()).hexdigest()[:32]
        with _locks[key]:  # Another stream may be compiling the same.
            if not (slot := _slot(key)):
                slot.append(_read(key) or _write(key, self._compile(static, like)))
            return slot[0]

    def _compile(self, static: Any, like: Any) -> Any:
        def renamed(*args: Any) -> Any:
            return self._function(*args)

        # A program that came from JAX's own cache would be stored without its kernels.
        renamed.__name__ = f"{self._function.__name__}_{uuid.uuid4().hex}"
        return self._jit(renamed).lower(static, *like).compile()


@functools.lru_cache(maxsize=256)
def _slot(key: str) -> list[Any]:
    return []


def _read(key: str) -> Any:
    try:
        return deserialize_and_load(*pickle.loads(_path(key).read_bytes()))
    except (OSError, EOFError, pickle.UnpicklingError, jax.errors.JaxRuntimeError):
        return None


def _write(key: str, program: Any) -> Any:
    with contextlib.suppress(OSError), replacing(_path(key)) as file:  # A cache may be read-only.
        file.write(pickle.dumps(serialize(program)))
    return program


def _path(key: str) -> Path:
    """Beside JAX's own, and like them machine code that only this program should write."""
    return cache_root() / "compiled" / "whole" / key


@functools.cache
def _surroundings() -> str:
    package = Path(__file__).parent
    sources = [package / "config.py", *package.glob("model/*.py"), *package.glob("decoding/*.py")]
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()
    settings = sorted(item for item in os.environ.items() if item[0].startswith(("XLA_", "JAX_")))
    versions = jax.__version__, jax.lib.__version__, flax.__version__
    return f"{code} {versions} {settings} {jax.config.jax_enable_x64} {cpu_features()}"
