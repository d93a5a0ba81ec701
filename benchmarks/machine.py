"""What a figure was measured on."""

import os
import platform
from importlib.metadata import version


def describe_machine(*peers: str) -> str:
    versions = ", ".join(f"{package} {version(package)}" for package in ("jax", *peers))
    cores = f"{os.cpu_count()} {platform.machine()} cores"
    return f"{cores}, Python {platform.python_version()}, {versions}"
