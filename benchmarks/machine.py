"""What a figure was measured on, and running what is measured in a process of its own."""

import multiprocessing
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

MEASURED_COMMAND = (
    "import sys, t2017.cli.main as t2017; t2017.main(); import benchmarks.machine as machine; "
    "print(machine.peak_memory(), file=sys.stderr)"
)


class Finished(NamedTuple):
    seconds: float
    peak: int
    said: str


def describe_machine(*peers: str) -> str:
    versions = ", ".join(f"{package} {version(package)}" for package in ("jax", *peers))
    cores = f"{os.cpu_count()} {platform.machine()} cores"
    return f"{cores}, Python {platform.python_version()}, {versions}"


def peak_memory() -> int:
    """Bytes of the accelerator, if this process used one, and otherwise of the host."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated()
    if (jax := sys.modules.get("jax")) and (used := jax.devices()[0].memory_stats()):
        return used["peak_bytes_in_use"]
    # Not `getrusage`, which counts the parent's too.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def run_t2017(*argv: Any) -> Finished:
    start = time.perf_counter()
    command = [sys.executable, "-c", MEASURED_COMMAND, *map(str, argv)]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return Finished(time.perf_counter() - start, int(done.stderr.split()[-1]), done.stderr)


def apart(function: Callable[..., Any], *args: Any) -> Any:
    """So that no framework holds another's memory or threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()
