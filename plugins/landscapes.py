"""The angle method on three surfaces whose answers are known: the experiment of `angle-landscapes`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from switchback.optimizer import Angle, dot, norm

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
STEPS = 60
PROBES = 32
RADIUS = norm(np.array([2.0, 0.0]))  # every run starts this far from the origin


def sphere(x: np.ndarray) -> tuple[float, np.ndarray]:
    return dot(x, x) / 2, x.copy()


def valley(x: np.ndarray) -> tuple[float, np.ndarray]:
    """A quadratic whose curvatures run from 1 to 25."""
    slope = np.linspace(1.0, 25.0, x.size) * x
    return dot(x, slope) / 2, slope


def wells(x: np.ndarray) -> tuple[float, np.ndarray]:
    """Nonconvex: a double well on each axis, with minima of zero at ±1."""
    height = x * x - 1
    return dot(height, height) / 4, x * height


SURFACES: dict[str, Objective] = {"sphere": sphere, "valley": valley, "wells": wells}


def run(settings: dict[str, Any], seed: int) -> dict[str, Any]:
    objective, size = SURFACES[settings["surface"]], settings["dimensions"]
    method = {name: settings[name] for name in ("h", "epsilon", "accept")}
    start = np.arange(size, 0, -1.0)
    start *= RADIUS / norm(start)
    first = _first_estimates(objective, start, Angle(size, seed, **method))
    optimizer, point = Angle(size, seed, **method), start
    trace = [_entry(objective, point)]
    for _ in range(STEPS):
        point = optimizer.advance(point, objective)
        trace.append(_entry(objective, point))
    losses = np.array([entry["loss"] for entry in trace])
    changes = np.diff(losses)
    return first | {
        "loss": losses[-1],
        "remaining": losses[-1] / losses[0],
        "rise_share": np.count_nonzero(changes > 0) / STEPS,
        "largest_rise": max(changes.max(), 0.0),
        "first_change": changes[0],
        "trace": trace,
    }


def _first_estimates(objective: Objective, start: np.ndarray, optimizer: Angle) -> dict[str, float]:
    """The raw estimate at the start, before any doubling, over many probe directions."""
    gradient = objective(start)[1]
    up = gradient / norm(gradient)
    optimizer.resolution = float(np.finfo(np.float64).eps)
    distances = []
    for _ in range(PROBES):
        sideways = optimizer.perpendicular(up)
        assert sideways is not None
        distances.append(optimizer.estimate(up, objective(start + optimizer.h * sideways)[1]) or 0.0)
    mean = math.fsum(distances) / PROBES
    total, count = optimizer.notes["theta"]
    return {
        "estimate": mean,
        "estimate_spread": (max(distances) - min(distances)) / mean,
        "degrees": math.degrees(total / count),
    }


def _entry(objective: Objective, point: np.ndarray) -> dict[str, float]:
    return {"loss": objective(point)[0], "x": point[0], "y": point[1]}
