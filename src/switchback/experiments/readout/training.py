"""Fitting: each cell's descent with the rules that stop it, and the cells of one seed advancing together."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from switchback.experiments.readout import streams
from switchback.experiments.readout.gradients import Readouts, Split
from switchback.experiments.readout.kernels.threads import ThreadPool
from switchback.experiments.readout.kernels.updates import Update
from switchback.experiments.readout.optimizers.base import Optimizer, Step
from switchback.experiments.readout.settings import Protocol
from switchback.model.outcome import Outcome, Status


@dataclass(eq=False)
class Descent:
    """One fit under way. Pickled, it is the fit's checkpoint."""

    optimizer: Optimizer
    protocol: Protocol
    weights: np.ndarray
    best_weights: np.ndarray | None = None
    best_epoch: int = 0
    best_blocks: list[float] = field(default_factory=list)
    gradients: int = 0
    trace: list[dict[str, float]] = field(default_factory=list)
    epoch_seconds: list[float] = field(default_factory=list)
    notes: dict[str, tuple[float, int]] = field(default_factory=dict)
    stopped: str | None = None
    error: BaseException | None = None
    seconds: float = 0.0  # this fit's share of the current epoch

    @staticmethod
    def start(
        kind: type[Optimizer], settings: dict[str, Any], protocol: Protocol, shape: tuple[int, int], seed: int
    ) -> "Descent":
        given: dict[str, Any] = {"protocol_clip": protocol.clip, "protocol_momentum": protocol.momentum}
        given |= {"weights_shape": shape, "planned_steps": protocol.most_steps}
        size = math.prod(shape)
        return Descent(kind(size, seed, **given | settings), protocol, np.zeros(size))

    @property
    def scored_weights(self) -> bytes:
        """The best weights, as the kernel scored them."""
        return np.asarray(self.best_weights).astype(np.float32).tobytes()

    @property
    def epochs(self) -> int:
        return len(self.trace)

    @property
    def has_budget(self) -> bool:
        return self.protocol.max_gradients is None or self.gradients < self.protocol.max_gradients

    def close_epoch(self, bpc: float, blocks: list[float]) -> None:
        protocol = self.protocol
        notes, self.optimizer.notes = self.optimizer.notes, {}
        for name, (total, count) in notes.items():
            earlier_total, earlier_count = self.notes.get(name, (0.0, 0))
            self.notes[name] = earlier_total + total, earlier_count + count
        self.trace.append({"gradients": self.gradients, "val_bpc": bpc, **_means(notes)})
        self.epoch_seconds.append(round(self.seconds, 3))
        self.seconds = 0.0
        if not math.isfinite(bpc) or bpc > protocol.tripwire:
            self.stopped = "tripwire"
            return
        if not self.best_epoch or bpc < self.trace[self.best_epoch - 1]["val_bpc"]:
            self.best_epoch, self.best_blocks = self.epochs, blocks
            self.best_weights = self.weights.copy()
        if self.epochs - self.best_epoch >= protocol.patience:
            self.stopped = "patience"
        elif not self.has_budget:
            self.stopped = "max_gradients"
        elif self.epochs >= protocol.max_epochs:
            self.stopped = "max_epochs"

    def outcome(self, test: tuple[float, list[float]] | None) -> Outcome:
        """`test` is the score of the best weights; a void fit has none."""
        values: dict[str, Any] = {"epochs": self.epochs, "gradients": self.gradients, "stopped": self.stopped}
        provenance: dict[str, Any] = {
            "seconds": round(sum(self.epoch_seconds), 3),
            "epoch_seconds": self.epoch_seconds,
        }
        if test is None or self.best_weights is None:
            return Outcome(Status.DIVERGED, values, self.trace, provenance=provenance)
        scores = np.array([entry["val_bpc"] for entry in self.trace])
        values |= {
            "best_epoch": self.best_epoch,
            "val_bpc": float(scores.min()),
            "test_bpc": test[0],
            "last_bpc": float(scores[-1]),
            "swing": float(scores.max() - scores.min()),
            "rebound": float((scores - np.minimum.accumulate(scores)).max()),
            **_means(self.notes),
        }
        provenance["weights_sha256"] = hashlib.sha256(self.scored_weights).hexdigest()
        blocks = {"valid": self.best_blocks, "test": test[1]}
        return Outcome(Status.OK, values, self.trace, blocks, provenance)


def _means(notes: dict[str, tuple[float, int]]) -> dict[str, float]:
    return {name: total / count for name, (total, count) in notes.items()}


@dataclass
class _Request:
    """A step under way, and the point whose gradient it is waiting for."""

    fit: Descent
    step: Step | None  # None if the pass takes the step itself, by `update`
    point: Any = None
    update: Update | None = None


class Trainer:
    def __init__(
        self,
        splits: dict[str, Split],
        protocol: Protocol,
        shape: tuple[int, int],
        seed: int,
        slots: int,
        pool: ThreadPool,
    ) -> None:
        self._splits, self._pool, self._readouts = splits, pool, Readouts(shape, slots, pool)
        # The next epoch's are drawn on another thread during this one.
        self._batches = lru_cache(1)(
            partial(streams.batches, seed, rows=protocol.train_chars, batch_size=protocol.batch_size)
        )
        self._drawn: Callable[[], object] = lambda: None

    def first_batch_digest(self) -> str:
        return hashlib.sha256(self._batches(0)[0].tobytes()).hexdigest()

    def train(self, fits: list[Descent]) -> Iterator[tuple[Descent, Outcome | None]]:
        """Yield each fit after each of its epochs, with its outcome once it has stopped without an error."""
        running = list(fits)
        while running:
            # Checkpoints may stand at different epochs; those behind catch up first.
            epoch = min(fit.epochs for fit in running)
            cohort = [fit for fit in running if fit.epochs == epoch]
            self._run_epoch(cohort, epoch)
            for fit in cohort:
                outcome = self._outcome(fit)
                if outcome or fit.error:
                    running.remove(fit)
                yield fit, outcome

    def step(self, fits: list[Descent], rows: np.ndarray) -> None:
        """One step of every fit on one batch. Those that ask for more gradients get further passes."""
        waiting = [self._begin(fit) for fit in fits]
        # A step that the budget cannot finish is dropped, so a budget is never exceeded.
        while waiting := [ask for ask in waiting if ask.point is not None and ask.fit.has_budget]:
            started = time.perf_counter()
            points, with_loss = [ask.point for ask in waiting], any(ask.fit.optimizer.needs_loss for ask in waiting)
            updates, train = [ask.update for ask in waiting], self._splits["train"]
            gradients, losses = self._readouts.evaluate_batch(train, rows, points, updates, with_loss=with_loss)
            share = (time.perf_counter() - started) / len(waiting)
            with np.errstate(all="ignore"):  # overflow is a result, which the tripwire reports
                for slot, request in enumerate(waiting):
                    fit, started = request.fit, time.perf_counter()
                    fit.gradients += 1
                    if fit.optimizer.needs_loss:
                        fit.optimizer.loss = losses[slot]
                    # The next pass overwrites the gradient, which an optimizer may want to keep.
                    self._resume(request, gradients[slot].copy() if request.step else None)
                    fit.seconds += share + time.perf_counter() - started

    def _begin(self, fit: Descent) -> _Request:
        # Not inherited, because a subclass may change any part of the step.
        if (as_update := vars(type(fit.optimizer)).get("_as_update")) and fit.has_budget:
            return _Request(fit, None, fit.weights, as_update(fit.optimizer))
        request = _Request(fit, fit.optimizer.requests(fit.weights))
        self._resume(request, None)
        return request

    def _resume(self, request: _Request, gradient: Any) -> None:
        request.point = None
        if not request.step:
            return
        try:
            request.point = np.asarray(request.step.send(gradient), np.float64).reshape(self._readouts.size)
        except StopIteration as finished:
            request.fit.weights = finished.value
        except (Exception, SystemExit) as error:  # a plug-in's fault must not cost the cells beside it
            request.fit.error = error

    def _run_epoch(self, cohort: list[Descent], epoch: int) -> None:
        self._drawn()
        batches = self._batches(epoch)
        if any(epoch + 1 < fit.protocol.most_epochs for fit in cohort):
            self._drawn = self._pool.ahead(partial(self._batches, epoch + 1))
        for index, rows in enumerate(batches):
            if expect := self._splits["train"].expect:
                expect(batches[min(index + 1, len(batches) - 1)])
            self.step([fit for fit in cohort if not fit.error], rows)
        sound = [fit for fit in cohort if not fit.error]
        started = time.perf_counter()
        scores = self._readouts.score(self._splits["valid"], [fit.weights for fit in sound])
        seconds = time.perf_counter() - started
        for fit, score in zip(sound, scores, strict=True):
            fit.seconds += seconds / len(sound)
            fit.close_epoch(*score)

    def _outcome(self, fit: Descent) -> Outcome | None:
        if fit.error or not fit.stopped:
            return None
        best = fit.best_weights
        if best is None or fit.stopped == "tripwire":
            return fit.outcome(None)
        return fit.outcome(self._readouts.score(self._splits["test"], [best])[0])
