"""A lock and its record, read without trusting either, and what the audit finds in them."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import rfc8785

from switchback.model.audit import Note
from switchback.model.errors import InputError
from switchback.model.lock import Lock
from switchback.model.outcome import Fit
from switchback.storage import locks, records, seals
from switchback.storage.files import read_text
from switchback.storage.workspace import Workspace

Fields = dict[str, str]


@dataclass
class Notes:
    """Failures are errors in the record. Disclosures are true things that a reader should weigh."""

    checks: Counter[str] = field(default_factory=Counter)
    failures: list[Note] = field(default_factory=list)
    disclosures: list[Note] = field(default_factory=list)

    def check(self, kind: str, passed: object, otherwise: str) -> bool:
        self.checks[kind] += 1
        if not passed:
            self.failures.append(Note(kind=kind, text=otherwise))
        return bool(passed)

    def disclose(self, kind: str, text: str) -> None:
        self.disclosures.append(Note(kind=kind, text=text))


class Evidence:
    """One version of a study: that with this number or digest, or else the latest."""

    def __init__(self, workspace: Workspace, study: str, version: int | str | None) -> None:
        self.workspace, self.versions = workspace, list[Lock]()
        while (path := workspace.lock_path(study, len(self.versions))).exists():
            self._text = read_text(path, locks.MAX_LOCK_BYTES)
            self.versions.append(locks.parse(self._text, path, check_digest=False))
            if version in (len(self.versions) - 1, self.versions[-1].digest):
                break
        else:
            if version is not None or not self.versions:
                raise InputError(f"{workspace.registrations} holds no such lock of {study}")
        self.versions = seals.with_drawn_seeds(workspace, self.versions)
        self.lock = self.versions[-1]
        self.folder = workspace.version_folder(study, len(self.versions) - 1)

    @cached_property
    def record(self) -> records.Record:
        return records.read_unchecked(self.lock, self.folder)

    def _by_fit(self, name: str) -> dict[Fit, list[Fields]]:
        grouped: dict[Fit, list[Fields]] = {}
        for fit, row in self.record.rows(name):
            grouped.setdefault(fit, []).append(row)
        return grouped

    @cached_property
    def rows(self) -> dict[Fit, list[Fields]]:
        return self._by_fit(records.CELLS)

    @cached_property
    def traces(self) -> dict[Fit, list[Fields]]:
        return self._by_fit(records.TRACES)

    def row(self, fit: Fit | None) -> Fields:
        return self.rows[fit][0] if fit in self.rows else {"status": "failed"}

    def result(self, fit: Fit | None, column: str) -> str:
        """As written; empty if it is void, or not a number."""
        row = self.row(fit)
        return row[column] if row["status"] == "ok" and row[column] != "nan" else ""

    def check_integrity(self, notes: Notes) -> None:
        content = {key: value for key, value in json.loads(self._text).items() if key != "digest"}
        digest, provenance = hashlib.sha256(rfc8785.dumps(content)).hexdigest(), self.record.provenance
        notes.check("integrity", digest == self.lock.digest, "the lock was edited after it was frozen")
        for name, holder in ((records.VERDICTS, self.record.verdicts), (records.PROVENANCE, provenance)):
            notes.check("integrity", holder.digest == digest, f"{name} was made under a different lock")
        for name, text in self.record.files.items():
            if name != records.PROVENANCE:
                found = hashlib.sha256(text.encode()).hexdigest()
                notes.check("integrity", found == provenance.files.get(name), f"{name} was edited after recording")
