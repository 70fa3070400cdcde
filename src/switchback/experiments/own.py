"""Turning what a user's experiment returns into an outcome."""

import math
from collections.abc import Mapping
from typing import Any

from switchback.model.outcome import Outcome


def as_outcome(returned: Any, metric: str, required: list[str], taken: set[str]) -> Outcome:
    """A fit whose metric is not finite has diverged. Any other metric that is not finite is left unknown."""
    if not isinstance(returned, Mapping):
        raise TypeError(f"the function must return a dict of metrics, not {type(returned).__name__}")
    values = _numbers({name: value for name, value in returned.items() if name != "trace"}, taken)
    entries = returned.get("trace")
    trace = [
        _numbers(entry if isinstance(entry, Mapping) else {metric: entry}, {"seed", "cell", "epoch"})
        for entry in ([] if entries is None else entries)
    ]
    diverged = not math.isfinite(values.get(metric, 0.0))
    if not diverged and (missing := [name for name in required if name not in values]):
        raise ValueError(f"the function returned no '{missing[0]}', only {', '.join(values) or 'an empty dict'}")
    finite = {name: value for name, value in values.items() if math.isfinite(value)}
    return Outcome("diverged", {}, trace) if diverged else Outcome("ok", finite, trace)


def _numbers(given: Mapping[Any, Any], taken: set[str]) -> dict[str, float]:
    numbers = {}
    for name, value in given.items():
        if not isinstance(name, str) or not name.isidentifier() or name in taken:
            raise ValueError(f"{name!r} cannot name a metric: it must be a word that no other column has")
        if not hasattr(value, "__float__"):
            raise TypeError(f"the metric '{name}' must be a number, not {type(value).__name__}")
        numbers[name] = float(value)
    return numbers
