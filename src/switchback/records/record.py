"""A study's record on disk. It appears whole or not at all, and is never rewritten."""

import csv
import hashlib
import io
import json
import shutil
import tempfile
from decimal import Decimal
from pathlib import Path
from typing import Any

from switchback.errors import InputError, SwitchbackError
from switchback.files import read_text, write_atomically
from switchback.judging import table, verdicts
from switchback.judging.table import Measurement, Measurements, Table
from switchback.lock import FitId, Lock
from switchback.registration import versions
from switchback.workspace import Workspace

CELLS, TRACES, BLOCKS, VERDICTS, PROVENANCE = FILES = (
    "cells.csv", "traces.csv", "blocks.csv", "verdicts.json", "provenance.json",
)  # fmt: skip
MAX_FILE_BYTES = 4_000_000_000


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


def text_digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


def read_files(workspace: Workspace, lock: Lock) -> dict[str, str]:
    """The record's files, once they have been checked against the hashes in its provenance."""
    folder = workspace.record_folder(lock)
    if not exists(workspace, lock):
        raise InputError(f"{lock.study} has no record yet; make one with `switchback run {lock.study}`")
    try:
        files = {name: read_text(folder / name, MAX_FILE_BYTES) for name in FILES}
        provenance = json.loads(files[PROVENANCE])
        digest, hashes = provenance["digest"], [provenance["files"][name] for name in FILES[:-1]]
    except InputError as error:
        raise SwitchbackError(f"{error}; restore the record from version control") from None
    except (ValueError, KeyError, TypeError):
        raise SwitchbackError(f"{folder / PROVENANCE}: damaged; restore it from version control") from None
    if digest != lock.digest:
        raise SwitchbackError(
            f"{folder}: recorded for lock {str(digest)[:12]}, but the lock is now {lock.short_digest}"
        )
    for name, expected in zip(FILES, hashes, strict=False):
        if text_digest(files[name]) != expected:
            raise SwitchbackError(f"{folder / name}: altered since it was recorded; restore it from version control")
    return files


def measurements_in(lock: Lock, cells_text: str) -> Measurements:
    """Outcomes alone: the design, the anchors and Δ always come from the lock."""
    found = {}
    rows = csv.DictReader(io.StringIO(cells_text))
    try:
        for row in rows:
            fit = FitId(int(row["seed"]), row["features"] if lock.readout else "", row["cell"])
            numbers = {name: Decimal(row[name]) for name in lock.columns.outcomes if row[name]}
            if fit in found or row["status"] not in table.STATUSES or not all(n.is_finite() for n in numbers.values()):
                raise ValueError
            found[fit] = Measurement(row["status"], numbers)
    except (ValueError, KeyError, TypeError, ArithmeticError):
        raise SwitchbackError(f"{lock.study}: line {rows.line_num} of {CELLS} is damaged or repeated") from None
    return found


def table_from(workspace: Workspace, lock: Lock, measurements: Measurements) -> Table:
    """Join measurements with the records that the lock's claims read. One without a record is all unknown."""
    references = {}
    for alias, other in versions.referenced(workspace, lock).items():
        recorded = measurements_in(other, read_files(workspace, other)[CELLS]) if exists(workspace, other) else None
        references[alias] = other, table.build(other, recorded)
    return table.build(lock, measurements, references)


def recorded_table(workspace: Workspace, lock: Lock) -> Table:
    return table_from(workspace, lock, measurements_in(lock, read_files(workspace, lock)[CELLS]))


def substance(judged: dict[str, Any]) -> dict[str, Any]:
    """What every release must find again in a record. Wording, and keys added later, may differ."""
    keys = ("verdict", "count", "margin", "thin", "alternative", "cells", "seen", "deviating")
    claims = {name: {key: claim[key] for key in keys} for name, claim in judged["claims"].items()}
    return {"claims": claims} | {key: judged[key] for key in ("study", "digest", "seen", "promoted")}


def checked_verdicts(workspace: Workspace, lock: Lock) -> dict[str, Any]:
    """The recorded verdicts, once judging the recorded cells has given them again."""
    files = read_files(workspace, lock)
    try:
        derived = verdicts.judge(lock, table_from(workspace, lock, measurements_in(lock, files[CELLS])))
    except (ValueError, LookupError, TypeError, AttributeError) as error:  # edited, then given a matching digest
        path = workspace.lock_path(lock.study, lock.version)
        raise SwitchbackError(f"{path}: it cannot be judged: {error!r}; restore it from version control") from None
    try:
        recorded = substance(json.loads(files[VERDICTS]))
    except (ValueError, KeyError, TypeError, AttributeError):
        recorded = None
    if recorded != substance(derived):
        path = workspace.record_folder(lock) / VERDICTS
        raise SwitchbackError(f"{path}: these are not the verdicts that the lock gives on {CELLS}")
    return derived
