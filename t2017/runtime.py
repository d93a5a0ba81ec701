"""What the process and the hardware need in order to run fast."""

import ctypes
import functools
import os
import platform
import re
from pathlib import Path

import jax
import psutil

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def keep_freed_memory() -> None:
    """XLA frees its scratch memory after each step. Were it given back to the system, every step
    would spend a fifth of its time faulting the same pages in again. Call this before JAX starts
    its threads, which otherwise keep heaps of their own."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for option, value in [(M_ARENA_MAX, 1), (M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, -1)]:
            libc.mallopt(option, value)


@functools.cache
def cpu_features() -> str:
    cpu = Path("/proc/cpuinfo")
    lines = re.findall(r"(?m)^(?:flags|Features).*", cpu.read_text()) if cpu.exists() else []
    return lines[0] if lines else platform.platform()


def usable_cores() -> int:
    """A job on a shared machine has fewer than the machine."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fastest_precision() -> str:
    """bfloat16 where the hardware multiplies it natively; elsewhere it is slower than float32."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        native = "avx512_bf16" in cpu_features()
    else:  # TPUs, and NVIDIA's GPUs since Ampere.
        native = (
            "cuda" not in device.client.platform_version or float(device.compute_capability) >= 8
        )
    return "bfloat16" if native else "float32"


def device_memory() -> int:
    """Bytes that one device can hold. Its total, not what is free, so that restarts agree."""
    if statistics := jax.local_devices()[0].memory_stats():
        return statistics["bytes_limit"]
    return psutil.virtual_memory().total // jax.local_device_count()


def describe_devices() -> str:
    hosts = f" over {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return f"{jax.device_count()} x {jax.local_devices()[0].device_kind}{hosts}"
