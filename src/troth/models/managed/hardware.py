"""What this machine can give a model."""

import math
import platform
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_SAMPLES = 12


class Machine(NamedTuple):
    memory: int
    cores: int
    has_gpu: bool


def this_machine() -> Machine:
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # a container's limit
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    is_apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    has_gpu = is_apple_silicon or any(map(shutil.which, ("nvidia-smi", "rocm-smi")))
    return Machine(memory, _usable_cores(), has_gpu)


def free_cores() -> int:
    """One thread too many slows generation many times over, so busy cores are left out."""
    logical = psutil.cpu_count() or 1
    physical = psutil.cpu_count(logical=False) or logical
    usable, free = _usable_cores(), 1
    for _ in range(_SAMPLES):  # the quietest counts, so that a passing spike does not cost a thread for good
        busy = psutil.cpu_percent(interval=0.25) / 100 * logical
        if (free := max(free, physical - round(busy))) >= usable:
            return usable
    return free


def _usable_cores() -> int:
    cores = psutil.cpu_count(logical=False) or psutil.cpu_count() or 1
    with suppress(AttributeError):  # macOS has no affinity
        cores = min(cores, len(psutil.Process().cpu_affinity() or ()) or cores)
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, max(1, math.floor(int(quota) / int(period))))
    return cores
