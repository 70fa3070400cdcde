"""The interface of every optimizer, built in or not."""

import inspect
import math
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from switchback.experiments.readout import streams
from switchback.experiments.readout.kernels.updates import dot
from switchback.model.errors import suggest

Step = Generator[np.ndarray, np.ndarray, np.ndarray]
"""Yields points, is sent the gradient at each on the same batch, and returns the new weights."""


def norm(vector: np.ndarray) -> float:
    return math.sqrt(dot(vector, vector))


def unit(vector: np.ndarray) -> np.ndarray:
    """The vector scaled to length 1; zero stays zero."""
    length = norm(vector)
    return vector * (1 / length if length else 0.0)


class Optimizer:
    """Annotated class attributes are the settings. Whatever is stored on `self` is checkpointed."""

    derived: dict[str, str] = {}  # column name → expression over the settings
    requires: list[str] = []  # expressions that valid settings satisfy
    records: list[str] = []  # names passed to `note`; their means over steps become columns
    needs_loss = False  # whether `self.loss` must hold the batch loss at the last point evaluated

    def __init__(
        self,
        size: int,
        seed: int = 0,
        *,
        protocol_clip: float = 1.0,
        protocol_momentum: float = 0.9,
        weights_shape: tuple[int, ...] | None = None,
        planned_steps: int | None = None,
        **settings: Any,
    ) -> None:
        self.weights_shape = weights_shape or (size,)  # of a readout: (classes, units + 1), with the bias last
        self.planned_steps = planned_steps  # how many it takes unless it stops early
        kind = type(self)
        declared = {name for base in kind.__mro__ if base is not Optimizer for name in inspect.get_annotations(base)}
        for name in sorted(settings.keys() - declared):
            raise TypeError(f"{kind.__name__} has no setting '{name}'{suggest(name, declared)}")
        vars(self).update(settings)
        self.rng = streams.optimizer_stream(seed)
        self.protocol_clip, self.protocol_momentum = protocol_clip, protocol_momentum
        self.loss = math.nan
        self.resolution = float(np.finfo(np.float32).eps)  # relative precision of the gradients
        self.notes: dict[str, tuple[float, int]] = {}
        self.start(size)

    def start(self, size: int) -> None:
        """Set up the state for vectors of this length."""

    def gradient_point(self, weights: np.ndarray) -> np.ndarray:
        """Where the gradient that `step` receives is taken. A look-ahead method moves it."""
        return weights

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray | Step:
        """The new weights. To get more gradients on the same batch: `other = yield point`."""
        raise NotImplementedError

    def clipped(self, gradient: np.ndarray) -> np.ndarray:
        scale = self.protocol_clip / (norm(gradient) + 1e-6)
        return gradient if scale >= 1 else gradient * scale

    def gaussian(self, size: int) -> np.ndarray:
        return streams.gaussian(self.rng, size)

    def note(self, **values: float) -> None:
        for name, value in values.items():
            if name not in self.records:
                raise ValueError(f"'{name}' is noted but not listed in `records`")
            total, count = self.notes.get(name, (0.0, 0))
            self.notes[name] = total + float(value), count + 1

    def requests(self, weights: np.ndarray) -> Step:
        """One step, as the series of points whose gradients it needs."""
        gradient = yield self.gradient_point(weights)
        result = self.step(weights, gradient)
        moved = (yield from result) if isinstance(result, Generator) else result
        if not isinstance(moved, np.ndarray) and hasattr(moved, "__array__"):  # a tensor of JAX or PyTorch
            moved = np.asarray(moved).astype(np.float64)
        if not isinstance(moved, np.ndarray) or moved.shape != weights.shape:
            raise TypeError(f"step must return the new weights, an array of shape {weights.shape}")
        return moved

    def advance(self, weights: np.ndarray, objective: Callable[[np.ndarray], tuple[float, np.ndarray]]) -> np.ndarray:
        """Take one step on any function that gives (loss, gradient), outside a readout study."""
        step = self.requests(weights)
        point = next(step)
        while True:
            self.loss, gradient = objective(point)
            self.resolution = float(np.finfo(gradient.dtype).eps)
            try:
                point = step.send(gradient.astype(np.float64))
            except StopIteration as finished:
                return np.asarray(finished.value)
