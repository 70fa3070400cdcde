"""Variants of the traverse that each take one part of it away: the optimizers of `dither-decomposition`."""

import math

import numpy as np

from switchback.optimizer import Traverse, dot, unit


class Redrawn(Traverse):
    """û is drawn afresh for each leg, so that no leg retraces the one before."""

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        if self.steps and self.steps % self.leg == 0:
            self.across = self.gaussian(weights.size)
        return super().step(weights, gradient)


class Noise(Traverse):
    """û is drawn afresh for each step: plain noise of the same size. `leg` has no effect."""

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        self.across = self.gaussian(weights.size)
        return super().step(weights, gradient)


class Clean(Traverse):
    """The momentum gets the gradient at the point without the sideways moves, so they cannot contaminate it."""

    def start(self, size: int) -> None:
        super().start(size)
        self.centre = np.zeros(size)

    def gradient_point(self, weights: np.ndarray) -> np.ndarray:
        return self.centre

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        moved = super().step(weights, gradient)
        self.centre = self.centre - self.stride * self.grade * unit(self.average)
        return moved


class Phased(Traverse):
    """A whole number of round trips in each epoch, so that every epoch ends at the same point of a leg.

    `phase` is how much of a leg has passed at that point: 0 is a turn, 0.5 the middle.
    """

    leg: float
    phase: float

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        down = self.downhill(gradient)
        self.across = unit(self.across - dot(self.across, down) * down)
        sign = self.offset(self.steps + 1) - self.offset(self.steps)  # between ±1 in a step that holds a turn
        self.steps += 1
        sideways = sign * math.sqrt(1 - self.grade * self.grade)
        return weights - self.stride * (self.grade * down + sideways * self.across)

    def offset(self, steps: int) -> float:
        """A triangle wave between 0 and `leg`."""
        return self.leg - abs((steps + self.phase * self.leg) % (2 * self.leg) - self.leg)
