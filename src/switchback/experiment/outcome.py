"""What one fit produced, in any kind of experiment."""

import traceback
from dataclasses import dataclass, field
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
        frames = traceback.extract_tb(error.__traceback__)
        place = f" ({frames[-1].filename.rsplit('/', 1)[-1]}, line {frames[-1].lineno})" if frames else ""
        return Outcome("failed", provenance={"error": f"{type(error).__name__}: {error}{place}"})
