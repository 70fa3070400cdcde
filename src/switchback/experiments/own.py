"""What a user's own experiments share, whether they are a function, a command, or run elsewhere."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field

from switchback.model.document import ColumnName, Document, WorkspacePath, one_or_list
from switchback.model.experiment import RESERVED, Columns, Experiment, Goal
from switchback.model.values import Settings, Strict, Whole

_TIME_UNITS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hour hours",
    86400: "d day days",
}
_SECONDS = {unit: seconds for seconds, units in _TIME_UNITS.items() for unit in units.split()}
_BYTES = {f"{letter}{end}": 1000**power for power, letter in enumerate("mgt", 2) for end in ("", "b")}
_BYTES |= {f"{letter}ib": 1024**power for power, letter in enumerate("mgt", 2)}


def _amount(given: Any, units: dict[str, int], example: str) -> float:
    """`2 GB` in bytes, or `1 h 30 min` in seconds."""
    text, part = str(given).lower(), r"(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?"
    amount = sum(float(number) * units.get(unit, math.nan) for number, unit in re.findall(part, text))
    if re.sub(part, "", text) or not amount > 0:
        raise ValueError(f"'{given}' must be a positive number with a unit, such as {example}")
    return amount


def _seconds(given: Any) -> float:
    return _amount(given, _SECONDS, "90 s, 10 min or 2 h")


def _bytes(given: Any) -> float:
    return _amount(given, _BYTES, "500 MB or 2 GB")


class Resources(Strict):
    """What one fit needs."""

    threads: Annotated[Whole, Field(ge=1, le=4096)] = 1
    gpus: Annotated[Whole, Field(ge=0, le=64)] = 0
    memory: Annotated[str, BeforeValidator(lambda given: _bytes(given) and str(given))] | None = None
    """Such as `2 GB`. No more fits run at once than there is memory for."""
    time: Annotated[str, BeforeValidator(lambda given: _seconds(given) and str(given))] | None = None
    """Such as `10 min`. A fit that takes longer is stopped, and has failed."""

    @property
    def bytes(self) -> int | None:
        return int(_bytes(self.memory)) if self.memory else None

    @property
    def seconds(self) -> float | None:
        return _seconds(self.time) if self.time else None

    def __str__(self) -> str:
        counts = {"thread": self.threads, "GPU": self.gpus}
        parts = [f"{count or 'no'} {noun}{'s' * (count > 1)}" for noun, count in counts.items()]
        parts += [f"{self.memory} of memory"] if self.memory else []
        return ", ".join([*parts, f"at most {self.time}" if self.time else "no time limit"])


ColumnNames: Any = one_or_list(ColumnName, fewest=0)
Paths: Any = one_or_list(Annotated[WorkspacePath, AfterValidator(lambda path: Path(path).as_posix())], fewest=0)


class Metrics(Strict):
    """The keys under `experiment` that every kind has."""

    metric: ColumnName
    """The result whose difference from the anchor's is `delta`."""
    goal: Goal = Goal.MIN
    """`max` if a higher metric is better."""
    test_metric: ColumnName | None = None
    """Its counterpart on held-out data, which gives `test_delta`."""
    metrics: ColumnNames = []
    """Other results that claims use."""

    @property
    def outcomes(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.metric, self.test_metric, *self.metrics))))


class Needs(Metrics):
    """The keys under `experiment` of the kinds that Switchback runs."""

    data: Paths = []
    """Files and folders that fits read, to pin by hash."""
    code: Paths = []
    """The files and folders to copy into the snapshot. Default: the whole workspace's code."""
    resources: Resources = Resources()


class OwnExperiment(Experiment, Metrics):
    """A kind that is chosen by its key under `experiment`, and whose fields are that block's keys."""

    @classmethod
    def register(cls, keys: dict[str, Any], root: Path, document: Document) -> Self | None:
        experiment = cls.model_validate(keys["experiment"])
        for name in set(experiment.outcomes) & {*RESERVED, "epoch", "trace", "stage"}:
            document.report(("experiment",), f"the name '{name}' is already in use")
        return experiment

    def as_keys(self) -> dict[str, Any]:
        return {"experiment": self.model_dump(mode="json", exclude={"kind"}, exclude_defaults=True)}

    def columns(self, cells: Iterable[Settings]) -> Columns:
        return Columns(
            strata=[],
            settings=sorted({name for settings in cells for name in settings}),
            derived=[],
            outcomes=self.outcomes,
            metric=self.metric,
            test_metric=self.test_metric,
            goal=self.goal,
        )

    def describe(self) -> list[tuple[str, str]]:
        better = "higher" if self.goal == Goal.MAX else "lower"
        test = [("test metric", self.test_metric)] if self.test_metric else []
        return [("metric", f"{self.metric}, where {better} is better"), *test]
