"""What a figure was measured on, and the memory that it took."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path


def describe_machine(*peers: str) -> str:
    versions = ", ".join(f"{package} {version(package)}" for package in ("jax", *peers))
    cores = f"{os.cpu_count()} {platform.machine()} cores"
    return f"{cores}, Python {platform.python_version()}, {versions}"


def peak_memory() -> int:
    """Of this process, in bytes. `getrusage` would count its parent's too."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
