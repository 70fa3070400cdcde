"""A fit, and what it produced, in any kind of experiment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

Stratum = tuple[str, ...]
"""What a fit shares with its anchor besides the seed: a value for each of `Columns.strata`, of which most studies
have none."""


class Fit(NamedTuple):
    seed: int
    stratum: Stratum
    cell: str

    def __str__(self) -> str:
        return "/".join((str(self.seed), *self.stratum, self.cell))

    @staticmethod
    def named(name: str) -> "Fit":
        seed, *stratum, cell = name.split("/")
        return Fit(int(seed), tuple(stratum), cell)

    @property
    def ids(self) -> tuple[int | str, ...]:
        """Its values in `Columns.ids`."""
        return self.seed, *self.stratum, self.cell


class Status(StrEnum):
    OK = "ok"
    DIVERGED = "diverged"
    FAILED = "failed"  # its code raised, crashed or ran out of time, which says nothing of the method


@dataclass
class Outcome:
    status: Status
    values: dict[str, Any] = field(default_factory=dict)  # columns of cells.csv; those that claims read are numbers
    trace: list[dict[str, Any]] = field(default_factory=list)  # `epoch` defaults to the entry's number, from 1
    blocks: dict[str, list[float]] = field(default_factory=dict)  # "valid" or "test" → the metric on equal parts of it
    provenance: dict[str, Any] = field(default_factory=dict)  # `seconds`, `error`, `packages`, hashes: never judged

    @staticmethod
    def failure(error: str) -> "Outcome":
        return Outcome(Status.FAILED, provenance={"error": error})


Outcomes = Mapping[Fit, Outcome]
