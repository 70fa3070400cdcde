"""Capped-grade traverse: W ← W − stride·(grade·m̂ + √(1 − grade²)·σ·û) (traverse whitepaper, §2).

û is kept orthogonal to m̂, and σ reverses every `leg` steps.
"""

import math

import numpy as np

from switchback.experiments.readout.optimizers.base import dot, unit
from switchback.experiments.readout.optimizers.straight import Straight


class Traverse(Straight):
    stride: float
    grade: float
    leg: int

    derived = {
        "eta_eff": "stride * grade",
        "amplitude": "stride * leg * sqrt(1 - grade ** 2)",
        "aspect": "leg * sqrt(1 - grade ** 2) / grade",
    }
    requires = ["stride > 0", "0 < grade <= 1", "leg >= 1"]

    def start(self, size: int) -> None:
        super().start(size)
        self.across = self.gaussian(size)
        self.steps = 0

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        down = self.downhill(gradient)
        self.across = unit(self.across - dot(self.across, down) * down)
        sign = -1 if self.steps // self.leg % 2 else 1
        self.steps += 1
        sideways = sign * math.sqrt(1 - self.grade * self.grade)
        return weights - self.stride * (self.grade * down + sideways * self.across)
