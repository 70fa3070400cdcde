"""One fit's progress: its trace, its best weights, and the rules that stop it."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from switchback.experiments.readout.optimizers.base import Optimizer
from switchback.model.outcome import Outcome
from switchback.experiments.readout.settings import Protocol


@dataclass
class Progress:
    """With the optimizer's attributes, all that a checkpoint needs."""

    weights: np.ndarray
    best_weights: np.ndarray | None = None
    best_epoch: int = 0
    best_blocks: list[float] = field(default_factory=list)
    gradients: int = 0
    trace: list[dict[str, float]] = field(default_factory=list)
    epoch_seconds: list[float] = field(default_factory=list)
    notes: dict[str, tuple[float, int]] = field(default_factory=dict)
    stopped: str | None = None


@dataclass(eq=False)
class Fit:
    key: str
    optimizer: Optimizer
    protocol: Protocol
    progress: Progress
    error: BaseException | None = None
    seconds: float = 0.0  # this fit's share of the current epoch

    @property
    def epochs(self) -> int:
        return len(self.progress.trace)

    @property
    def has_budget(self) -> bool:
        return self.protocol.max_gradients is None or self.progress.gradients < self.protocol.max_gradients

    def close_epoch(self, bpc: float, blocks: list[float]) -> None:
        progress, protocol = self.progress, self.protocol
        notes, self.optimizer.notes = self.optimizer.notes, {}
        for name, (total, count) in notes.items():
            earlier_total, earlier_count = progress.notes.get(name, (0.0, 0))
            progress.notes[name] = earlier_total + total, earlier_count + count
        progress.trace.append({"gradients": progress.gradients, "val_bpc": bpc, **_means(notes)})
        progress.epoch_seconds.append(round(self.seconds, 3))
        self.seconds = 0.0
        if not math.isfinite(bpc) or bpc > protocol.tripwire:
            progress.stopped = "tripwire"
            return
        if not progress.best_epoch or bpc < progress.trace[progress.best_epoch - 1]["val_bpc"]:
            progress.best_epoch, progress.best_blocks = self.epochs, blocks
            progress.best_weights = progress.weights.copy()
        if self.epochs - progress.best_epoch >= protocol.patience:
            progress.stopped = "patience"
        elif not self.has_budget:
            progress.stopped = "max_gradients"
        elif self.epochs >= protocol.max_epochs:
            progress.stopped = "max_epochs"

    def outcome(self, test: tuple[float, list[float]] | None) -> Outcome:
        """`test` is the score of the best weights; a void fit has none."""
        progress = self.progress
        values: dict[str, Any] = {"epochs": self.epochs, "gradients": progress.gradients, "stopped": progress.stopped}
        provenance: dict[str, Any] = {
            "seconds": round(sum(progress.epoch_seconds), 3),
            "epoch_seconds": progress.epoch_seconds,
        }
        if test is None or progress.best_weights is None:
            return Outcome("diverged", values, progress.trace, provenance=provenance)
        scores = np.array([entry["val_bpc"] for entry in progress.trace])
        values |= {
            "best_epoch": progress.best_epoch,
            "val_bpc": float(scores.min()),
            "test_bpc": test[0],
            "last_bpc": float(scores[-1]),
            "swing": float(scores.max() - scores.min()),
            "rebound": float((scores - np.minimum.accumulate(scores)).max()),
            **_means(progress.notes),
        }
        weights = progress.best_weights.astype(np.float32)  # as the kernel scored them
        provenance["weights_sha256"] = hashlib.sha256(weights.tobytes()).hexdigest()
        blocks = {"valid": progress.best_blocks, "test": test[1]}
        return Outcome("ok", values, progress.trace, blocks, provenance, weights)


def _means(notes: dict[str, tuple[float, int]]) -> dict[str, float]:
    return {name: total / count for name, (total, count) in notes.items()}
