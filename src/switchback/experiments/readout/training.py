"""The fits of one seed and feature set, advancing together over each batch."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from switchback.experiments.readout import streams
from switchback.experiments.readout.thread_pool import Crew
from switchback.experiments.readout.descent import Fit
from switchback.experiments.readout.optimizers.base import Step
from switchback.model.outcome import Outcome
from switchback.experiments.readout.gradients import Readouts, Split


@dataclass
class _Request:
    """A step under way, and the point whose gradient it is waiting for."""

    fit: Fit
    step: Step
    point: Any = None


class Trainer:
    def __init__(self, splits: dict[str, Split], units: int, seed: int, slots: int, crew: Crew) -> None:
        self._splits, self._seed, self._crew = splits, seed, crew
        self._readouts = Readouts(units, slots, crew)

    def train(self, fits: list[Fit]) -> Iterator[tuple[Fit, Outcome | None]]:
        """Yield each fit after each of its epochs, with its outcome once it has stopped."""
        running = list(fits)
        while running:
            # Checkpoints may stand at different epochs; those behind catch up first.
            epoch = min(fit.epochs for fit in running)
            cohort = [fit for fit in running if fit.epochs == epoch]
            self._run_epoch(cohort, epoch)
            for fit in cohort:
                outcome = self._outcome(fit)
                if outcome:
                    running.remove(fit)
                yield fit, outcome

    def step(self, fits: list[Fit], rows: np.ndarray) -> None:
        """One step of every fit on one batch. Those that ask for more gradients get further passes."""
        waiting = [_Request(fit, fit.optimizer.requests(fit.progress.weights)) for fit in fits]
        for request in waiting:
            self._resume(request, None)
        # A step that the budget cannot finish is dropped, so a budget is never exceeded.
        while waiting := [ask for ask in waiting if ask.point is not None and ask.fit.has_budget]:
            started = time.perf_counter()
            for slot, request in enumerate(waiting):
                self._readouts.place(slot, request.point)
            with_loss = any(request.fit.optimizer.needs_loss for request in waiting)
            self._readouts.evaluate_batch(self._splits["train"], rows, len(waiting), with_loss=with_loss)
            share = (time.perf_counter() - started) / len(waiting)
            for slot, request in enumerate(waiting):
                request.fit.seconds += share
                self._answer(slot, request)

    def _answer(self, slot: int, request: _Request) -> None:
        fit, started = request.fit, time.perf_counter()
        fit.progress.gradients += 1
        if fit.optimizer.needs_loss:
            fit.optimizer.loss = self._readouts.loss(slot)
        with np.errstate(all="ignore"):  # overflow is a result, which the tripwire reports
            self._resume(request, self._readouts.gradient(slot))
        fit.seconds += time.perf_counter() - started

    def _resume(self, request: _Request, gradient: Any) -> None:
        request.point = None
        try:
            request.point = np.asarray(request.step.send(gradient), np.float64).reshape(self._readouts.size)
        except StopIteration as finished:
            request.fit.progress.weights = finished.value
        except (Exception, SystemExit) as error:  # a plug-in's fault must not cost the cells beside it
            request.fit.error = error

    def _run_epoch(self, cohort: list[Fit], epoch: int) -> None:
        protocol = cohort[0].protocol
        batches = streams.batches(self._seed, epoch, protocol.train_chars, protocol.batch_size)
        for index, rows in enumerate(batches):
            if pager := self._splits["train"].pager:
                pager.expect(batches[min(index + 1, len(batches) - 1)])
            self.step([fit for fit in cohort if not fit.error], rows)
        sound = [fit for fit in cohort if not fit.error]
        started = time.perf_counter()
        scores = self._score([fit.progress.weights for fit in sound], "valid")
        seconds = time.perf_counter() - started
        for fit, score in zip(sound, scores, strict=True):
            fit.seconds += seconds / len(sound)
            fit.close_epoch(*score)

    def _score(self, vectors: list[np.ndarray], split: str) -> list[tuple[float, list[float]]]:
        for slot, weights in enumerate(vectors):
            self._readouts.place(slot, weights)
        return self._readouts.score(self._splits[split], len(vectors))

    def _outcome(self, fit: Fit) -> Outcome | None:
        if fit.error:
            return Outcome.failure(fit.error)
        if not fit.progress.stopped:
            return None
        best = fit.progress.best_weights
        if best is None or fit.progress.stopped == "tripwire":
            return fit.outcome(None)
        return fit.outcome(self._score([best], "test")[0])
