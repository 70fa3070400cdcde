"""Angle-based step lengths (Mishra and Kumar, arXiv 2304.10457).

Probe h sideways, measure the angle θ between the two gradients, and go d = h·cot(θ + ε) downhill from where
you stood; twice that if d is below its moving average. docs/optimizers.md covers the edge cases.
"""

import math

import numpy as np

from switchback.experiments.readout.optimizers.base import Optimizer, Step, dot, norm, unit


class Angle(Optimizer):
    h: float = 0.01
    epsilon: float = 0.01
    beta: float = 0.2
    max_distance: float | None = None  # a safeguard that the paper does not have
    accept: bool = False  # likewise: refuse a step that raises the batch loss, at the cost of a third gradient

    requires = ["h > 0", "0 <= epsilon < 1.5", "0 <= beta < 1", "not max_distance <= 0"]
    records = ["theta", "distance", "epsilon_share", "obtuse_share", "unmeasured_share", "rejected_share"]

    def start(self, size: int) -> None:
        self.average = 0.0
        self.needs_loss = self.accept
        self.tan_epsilon = _without_last_bits(math.tan(self.epsilon))

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> Step:
        if not np.isfinite(gradient).all():
            return weights * math.nan  # a divergence, for the tripwire to report
        up, loss, distance = _direction(gradient), self.loss, None
        if up.any() and (sideways := self.perpendicular(up)) is not None:
            distance = self.estimate(up, (yield weights + self.h * sideways))
        self.note(unmeasured_share=distance is None, obtuse_share=distance == 0)
        if distance is None:
            distance = self.h if up.any() else 0.0
        elif distance:
            self.average = self.beta * self.average + (1 - self.beta) * distance
            distance *= 2 if distance < self.average else 1
        distance = min(distance, self.max_distance or math.inf)
        moved, rejected = weights - distance * up, False
        if self.accept and distance:
            yield moved
            rejected = not self.loss <= loss
        self.note(distance=0.0 if rejected else distance, rejected_share=rejected)
        return weights if rejected else moved

    def perpendicular(self, up: np.ndarray) -> np.ndarray | None:
        """None in one dimension, where there is no sideways."""
        for _ in range(100 if up.size > 1 else 0):
            draw = self.gaussian(up.size)
            sideways = draw - dot(draw, up) * up
            if norm(sideways) > 1e-6:
                return unit(sideways)
        return None

    def estimate(self, up: np.ndarray, probed: np.ndarray) -> float | None:
        """h·cot(θ + ε); zero where that would point uphill; None where the angle cannot be measured."""
        if not np.isfinite(probed).all() or not probed.any():
            return None
        # The sine comes from the residual, because arccos loses an angle below about √precision.
        probed = _direction(probed)
        cosine = dot(probed, up)
        sine = norm(probed - cosine * up)
        theta = _without_last_bits(math.atan2(sine, cosine))
        self.note(theta=theta, epsilon_share=theta < self.epsilon)
        if theta + self.epsilon <= 4 * self.resolution:
            return None
        if theta + self.epsilon >= math.pi / 2:
            return 0.0
        return max(self.h * (cosine - sine * self.tan_epsilon) / (sine + cosine * self.tan_epsilon), 0.0)


def _direction(vector: np.ndarray) -> np.ndarray:
    """The unit vector, even if the squared length would underflow or overflow."""
    return unit(vector) if 1e-100 < norm(vector) < 1e100 else unit(vector / (np.abs(vector).max() or 1.0))


def _without_last_bits(value: float) -> float:
    """libm's results differ there from one system to another."""
    return float(f"{value:.9g}")
