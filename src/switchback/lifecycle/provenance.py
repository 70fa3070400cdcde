"""Where, when and with what a record was made. None of it bears on a verdict."""

import platform
import re
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from switchback.experiments.readout.source import numerical_source_hash
from switchback.storage.git import git

_PACKAGES = ("switchback", "numpy", "numba", "llvmlite", "snakemake")


@cache
def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.*)$", info.read_text() if info.exists() else "", re.MULTILINE)
    return named[1] if named else platform.processor() or platform.machine()


@cache
def environment() -> dict[str, Any]:
    return {
        "source_sha256": numerical_source_hash(),
        "python": platform.python_version(),
        "packages": {name: version(name) for name in _PACKAGES},
        "system": f"{platform.system()} {platform.machine()}",
        "processor": processor(),
    }


def describe(root: Path, fits: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Fits may have run on different nodes or come from the cache, so each names its own environment."""
    environments: list[dict[str, Any]] = []
    for fit in fits.values():
        if fit["environment"] not in environments:
            environments.append(fit["environment"])
    changed = git(root, "status", "--porcelain", "--untracked-files=no", "--", ".", ":!results")
    return {
        "recorded_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": git(root, "rev-parse", "HEAD"),
        "uncommitted_changes": None if changed is None else bool(changed),
        "seconds": round(sum(fit.get("seconds", 0.0) for fit in fits.values()), 1),
        "environments": environments,
        "fits": {name: fit | {"environment": environments.index(fit["environment"])} for name, fit in fits.items()},
    }
