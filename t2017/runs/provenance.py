"""What each start of a run ran on: versions, git commit and hardware."""

import json
import platform
import shutil
import subprocess
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from t2017.runs.directory import Run, read_json, write_json

PACKAGES = ("t2017", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "sentencepiece", "numpy")


def record_start(run: Run, **facts: Any) -> None:
    """Add this start to provenance.json."""
    installed = {name: found for name in PACKAGES for found in metadata.distributions(name=name)}
    start = {
        **facts,
        "time": time.time(),
        "versions": {name: found.version for name, found in installed.items()},
        "python": platform.python_version(),
        "git_commit": _git_commit(installed.get("t2017")),
        "system": platform.platform(),
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.device_count(),
        "hosts": jax.process_count(),
    }
    write_json(run.provenance_file, [*(read_json(run.provenance_file) or []), start])


def _git_commit(distribution: metadata.Distribution | None) -> str | None:
    """Of t2017's own checkout, with "-dirty" if it was edited, or of the URL that pip cloned."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists() and shutil.which("git"):
        describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        found = subprocess.run(describe, cwd=root, capture_output=True, text=True)
        return found.stdout.strip() or None
    origin = json.loads((distribution and distribution.read_text("direct_url.json")) or "{}")
    return origin.get("vcs_info", {}).get("commit_id")
