"""A study's record on disk. It appears whole or not at all, and is never rewritten."""

import csv
import io
import json
import math
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

from switchback.model.errors import InputError, SwitchbackError
from switchback.model.lock import Lock
from switchback.model.outcome import Fit, Outcome, Status
from switchback.model.provenance import Provenance
from switchback.model.values import text_digest, value_text
from switchback.model.verdicts import Verdicts
from switchback.storage import migrations
from switchback.storage.files import read_text, write_atomically
from switchback.storage.workspace import Workspace

CELLS, TRACES, BLOCKS, VERDICTS, PROVENANCE = FILES = (
    "cells.csv", "traces.csv", "blocks.csv", "verdicts.json", "provenance.json",
)  # fmt: skip
SOURCE_TABLE = "source.csv"  # of a study that was run elsewhere
MAX_FILE_BYTES = 4_000_000_000
_FORMULA_STARTS = ("=", "+", "-", "@", "'", "\t")  # a spreadsheet would run such a text

csv.field_size_limit(2**31 - 1)  # a fit may return a long list, which is one field


@dataclass(frozen=True)
class Record:
    lock: Lock
    folder: Path
    files: dict[str, str]  # name → text

    @cached_property
    def provenance(self) -> Provenance:
        path = self.folder / PROVENANCE
        try:
            return Provenance.model_validate(migrations.provenance(json.loads(self.files[PROVENANCE]), path))
        except (ValueError, KeyError, TypeError):
            raise SwitchbackError(f"{path}: damaged; restore it from version control") from None

    @cached_property
    def verdicts(self) -> Verdicts:
        """As recorded. `RecordedStudy.verdicts` has them checked."""
        try:
            return Verdicts.model_validate_json(self.files[VERDICTS])
        except ValueError:
            raise SwitchbackError(f"{self.folder / VERDICTS}: damaged; restore it from version control") from None

    def rows(self, name: str) -> Iterator[tuple[Fit, dict[str, str]]]:
        """The rows of one of its tables, as text."""
        rows, strata = csv.DictReader(io.StringIO(self.files[name])), self.lock.columns.strata
        try:
            for row in rows:
                yield Fit(int(row["seed"]), tuple(row[column] for column in strata), row["cell"]), row
        except (ValueError, KeyError, TypeError, csv.Error):
            raise SwitchbackError(f"{self.folder / name}:{rows.line_num}: damaged") from None

    @cached_property
    def outcomes(self) -> dict[Fit, Outcome]:
        """What claims can read. The design, the anchors and Δ always come from the lock."""
        found: dict[Fit, Outcome] = {}
        columns = self.lock.columns
        for line, (fit, row) in enumerate(self.rows(CELLS), 2):
            try:
                outcome = Outcome(Status(row["status"]), {n: _number(row[n]) for n in columns.outcomes if row[n]})
            except (ValueError, KeyError):
                outcome = None
            if outcome is None or found.setdefault(fit, outcome) is not outcome:
                raise SwitchbackError(f"{self.folder / CELLS}:{line}: damaged or repeated")
        for fit, row in self.rows(TRACES):
            if fit in found:
                found[fit].trace.append({k: _number_or_text(v) for k, v in row.items() if v and k not in columns.ids})
        return found


def _number(text: str) -> float:
    number = float(text)
    return int(text) if abs(number) >= 2**53 and text.lstrip("-").isdecimal() else number


def _number_or_text(text: str) -> float | str:
    with suppress(ValueError, TypeError):
        return _number(text)
    return str(text).removeprefix("'")


def field_value(text: str) -> Any:
    """What a field was written from, as far as its text shows."""
    try:
        return json.loads(text) if text else math.nan
    except (ValueError, RecursionError):
        return _number_or_text(text)


def csv_text(header: list[str], rows: Iterable[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_field, header))
    writer.writerows([_field(row.get(name)) for name in header] for row in rows)
    return text.getvalue()


def _field(value: Any) -> str:
    if isinstance(value, Decimal):
        return format(value, "f") if value else "0"
    if isinstance(value, str):
        text = value.replace("\r", " ")
        return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
    return "" if value is None else value_text(value)


def _is_in(folder: Path) -> bool:
    """True even for part of a record, so that damage is reported and never papered over by a new run."""
    return any((folder / name).exists() for name in FILES)


def exists(workspace: Workspace, lock: Lock) -> bool:
    return _is_in(workspace.record_folder(lock))


def folders(workspace: Workspace, study: str) -> dict[int, Path]:
    """The recorded versions of a study, found without reading its locks, which may be damaged."""
    count = len(list(workspace.registrations.glob(f"{study}.*lock.json")))
    return {version: folder for version in range(count) if _is_in(folder := workspace.version_folder(study, version))}


def write(workspace: Workspace, lock: Lock, files: dict[str, str]) -> None:
    folder = workspace.record_folder(lock)
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=folder.parent, prefix=".", suffix=".partial"))
    try:
        for name, content in files.items():
            write_atomically(scratch / "record" / name, content)
        (scratch / "record").rename(folder)  # fails if the folder holds anything
    except OSError:
        if exists(workspace, lock):
            return  # another run of the same lock got there first
        if folder.exists() and any(folder.iterdir()):
            raise SwitchbackError(f"{folder} holds files but no record; move them away and run again") from None
        raise
    finally:
        shutil.rmtree(scratch)


def read_unchecked(lock: Lock, folder: Path) -> Record:
    names = [*FILES, *([] if lock.experiment.is_run_here else [SOURCE_TABLE])]
    try:
        return Record(lock, folder, {name: read_text(folder / name, MAX_FILE_BYTES) for name in names})
    except InputError as error:
        raise SwitchbackError(f"{error}; restore the record from version control") from None


def read(workspace: Workspace, lock: Lock) -> Record:
    """The record, once its files have been checked against the hashes in its provenance."""
    if not exists(workspace, lock):
        command = f"run {lock.study}" if lock.experiment.is_run_here else f"record {lock.study} --table CSV"
        raise InputError(f"{lock.study} has no record yet; make one with `switchback {command}`")
    record = read_unchecked(lock, workspace.record_folder(lock))
    if (digest := record.provenance.digest) != lock.digest:
        raise SwitchbackError(
            f"{record.folder}: recorded for lock {digest[:12]}, but the lock is now {lock.short_digest}"
        )
    for name, text in record.files.items():
        if name != PROVENANCE and text_digest(text) != record.provenance.files.get(name):
            raise SwitchbackError(
                f"{record.folder / name}: altered since it was recorded; restore it from version control"
            )
    return record
