"""What this process may use, which in a container or an allocation is less than the machine has."""

import math
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from switchback.model.experiment import Capacity

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def capacity() -> Capacity:
    return Capacity(cores(), memory(), gpus())


def cores() -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([visible, *(math.ceil(quota / period) for quota, period in quotas), *_variable("SLURM_CPUS_ON_NODE")])


def memory() -> int:
    limits = [limit for name in ("memory.max", "memory.limit_in_bytes") for (limit,) in _limits("memory", name)]
    megabytes = [*_variable("SLURM_MEM_PER_NODE"), *(each * cores() for each in _variable("SLURM_MEM_PER_CPU"))]
    return min([psutil.virtual_memory().total, *limits, *(count * 2**20 for count in megabytes)])


def gpus() -> tuple[str, ...]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and shutil.which("nvidia-smi"):
        asked = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True)
        listed = "" if asked.returncode else asked.stdout.decode()
    return tuple(name for name in (listed or "").replace(",", " ").split() if name != "-1")


def _variable(name: str) -> list[int]:
    text = os.environ.get(name, "")
    return [int(text)] if text.isdecimal() and int(text) else []


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for our control group and each above it that sets a limit."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            for path in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    words = " ".join((CGROUPS / controllers / path / name).read_text() for name in names).split()
                    if min(numbers := list(map(int, words))) > 0:
                        yield numbers
