"""What one fit produced, in any kind of experiment."""

import sys
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Outcome:
    status: str  # ok, diverged, or failed when its code raised
    values: dict[str, Any] = field(default_factory=dict)  # columns of cells.csv
    trace: list[dict[str, float]] = field(default_factory=list)  # one entry an epoch
    blocks: dict[str, list[float]] = field(default_factory=dict)  # split → bpc of each block
    provenance: dict[str, Any] = field(default_factory=dict)  # timings and hashes: kept apart from the rest
    weights: Any = None

    @staticmethod
    def failure(error: BaseException) -> "Outcome":
        return Outcome("failed", provenance={"error": describe_error(error)})


def describe_error(error: BaseException) -> str:
    """The exception, and the last line of the user's own code that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    libraries = (str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<")
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    return f"{type(error).__name__}: {error}" + "".join(f" ({Path(f.filename).name}:{f.lineno})" for f in own[-1:])
