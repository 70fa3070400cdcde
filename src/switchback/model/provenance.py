"""Where, when and with what a record was made: what provenance.json holds. None of it bears on a verdict."""

from typing import Any

from switchback.model.values import Strict
from switchback.model.verdicts import Verdict


class Environment(Strict):
    python: str
    packages: dict[str, str]
    system: str
    processor: str
    source_sha256: str | None = None  # of Switchback's own numerical code, where that made the fit


class RecordSummary(Strict):
    """What is remembered of a record, should it be deleted."""

    id: str  # the start of the SHA-256 of its provenance.json
    digest: str  # of its lock
    recorded_at: str
    cells: str  # the SHA-256 of its cells.csv
    claims: dict[str, Verdict]
    per_seed: dict[str, dict[int, Verdict | None]]  # each claim's seeds; None where it was judged on several together
    marked: list[str]  # the claims that were seen or deviating
    promoted: bool | None


class Provenance(Strict):
    format: int
    judge: int  # the revision of the judge that gave the recorded verdicts
    study: str
    digest: str
    files: dict[str, str]  # the record's other files → SHA-256
    recorded_at: str
    commit: str | None
    uncommitted_changes: bool | None  # outside results/, new files included
    lock_committed: bool | None = None  # whether git held the lock from the start of its first fit to the record
    earlier_records: list[RecordSummary] = []  # of the same lock
    seconds: float
    environments: list[Environment]
    fits: dict[str, dict[str, Any]]  # each `Outcome.provenance`, with `environment` as an index
