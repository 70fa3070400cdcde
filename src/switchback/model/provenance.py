"""Where, when and with what a record was made: what provenance.json holds. None of it bears on a verdict."""

from typing import Any

from switchback.model.values import Strict


class Environment(Strict):
    python: str
    packages: dict[str, str]
    system: str
    processor: str
    source_sha256: str | None = None  # of Switchback's own numerical code, where that made the fit


class Provenance(Strict):
    format: int
    judge: int  # the revision of the judge that gave the recorded verdicts
    study: str
    digest: str
    files: dict[str, str]  # the record's other files → SHA-256
    recorded_at: str
    commit: str | None
    uncommitted_changes: bool | None
    seconds: float
    environments: list[Environment]
    fits: dict[str, dict[str, Any]]  # each `Outcome.provenance`, with `environment` as an index
