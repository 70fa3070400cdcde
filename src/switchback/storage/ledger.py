"""The ledger: every fit that a workspace has started, and every record that it has written.

Each entry is a file named after its content and never changed, so branches merge without conflict. Copies lie in the
cache and in git's own folder, out of reach of `git clean`. They are read only to make a lock or a record, which then
says what they held, so that every clone shows the same.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from switchback.model.errors import SwitchbackError
from switchback.model.lock import Lock, Pilot
from switchback.model.outcome import Fit, Stratum
from switchback.model.provenance import RecordSummary
from switchback.model.values import Strict, digest_of, loosened, text_digest, to_json
from switchback.model.verdicts import ClaimVerdict, Verdict, Verdicts
from switchback.storage import git, locks, records
from switchback.storage.files import json_text, read_text, write_atomically
from switchback.storage.records import Record
from switchback.storage.workspace import Workspace

FOLDER = "ledger.d"  # no study's name has a dot
_SUMMARISED = (".lock.json", records.PROVENANCE, records.VERDICTS)


class Entry(Strict):
    """Its file is named STUDY.LOCK.KIND.HASH.json, where the kind is `fits`, `pilot` or `record`."""

    fits: list[str] = []
    before_commit: bool = False  # these fits were started when git did not yet hold their lock
    pilot: Pilot | None = None
    setups: list[str] = []  # of a pilot, by which a study of another name finds it
    record: RecordSummary | None = None


def _digest(value: Any) -> str:
    """In canonical JSON 1.0 is 1, but there is no infinity."""
    try:
        return digest_of(value)
    except ValueError:
        return text_digest(json.dumps(to_json(loosened(value)), sort_keys=True))


def setup_identities(lock: Lock) -> dict[Stratum, str]:
    return {stratum: _digest(lock.experiment.setup(stratum)) for stratum in lock.strata}


def cell_identity(lock: Lock, cell: str) -> str:
    settings = lock.experiment.identifying(lock.cells[cell].settings)
    return _digest({name: value for name, value in settings.items() if value is not None})


def identities(lock: Lock, fits: list[Fit]) -> dict[Fit, str]:
    """Equal for fits that are the same look at the data, whatever their study: one setup, settings and seed."""
    setups, cells = setup_identities(lock), {cell: cell_identity(lock, cell) for cell in {fit.cell for fit in fits}}
    return {fit: text_digest(f"{setups[fit.stratum]} {cells[fit.cell]} {fit.seed}")[:20] for fit in fits}


def _folders(workspace: Workspace, *, copies: bool) -> list[Path]:
    folders = [workspace.results / FOLDER]
    if copies:
        folders.append(workspace.site.cache / "ledger")
        with suppress(git.GitError):
            repository = git.repository(workspace.root)
            folders.append(repository.folder / "switchback" / text_digest(ascii(repository.home))[:12])
    return folders


def _entries(workspace: Workspace, pattern: str, *, copies: bool = False) -> Iterator[Entry]:
    own, *others = _folders(workspace, copies=copies)
    paths = {path.name: path for folder in [*others, own] for path in folder.glob(f"{pattern}.*.json")}
    for _, path in sorted(paths.items()):
        try:
            yield Entry.model_validate_json(read_text(path, records.MAX_FILE_BYTES))
        except (ValueError, SwitchbackError):
            advice = "restore it from version control" if path.parent == own else "it is a copy, so delete it"
            raise SwitchbackError(f"{path}: this entry of the ledger is damaged; {advice}") from None


def _write(workspace: Workspace, lock: Lock, kind: str, entry: Entry) -> None:
    text = json_text(entry.model_dump(mode="json", exclude_defaults=True))
    name = f"{lock.study}.{lock.short_digest}.{kind}.{text_digest(text)[:8]}.json"
    own, *copies = _folders(workspace, copies=True)
    write_atomically(own / name, text)
    for folder in copies:
        with suppress(OSError):  # a run needs no right to write in .git
            write_atomically(folder / name, text)


def _rows(workspace: Workspace) -> list[list[str]]:
    """Fit, study and lock from results/ledger.csv, where a workspace may hold older entries."""
    path = workspace.results / "ledger.csv"
    lines = read_text(path, records.MAX_FILE_BYTES).splitlines() if path.exists() else []
    return [row for line in lines if len(row := line.split(",")) == 3 and line != "fit,study,lock"]


def enter(workspace: Workspace, lock: Lock, fits: Iterable[Fit]) -> None:
    """Call this before the fits start."""
    kind = "pilot" if lock.is_pilot else "fits"
    known = {fit for entry in _entries(workspace, f"*.{lock.short_digest}.{kind}") for fit in entry.fits}
    if not (new := {fit: name for fit, name in identities(lock, list(fits)).items() if name not in known}):
        return
    entry = Entry(fits=sorted(set(new.values())))
    if lock.is_pilot:
        pilot = Pilot(study=lock.study, digest=lock.digest, seeds=sorted({fit.seed for fit in new}), fits=len(new))
        entry = entry.revised(pilot=pilot, setups=sorted(set(setup_identities(lock).values())))
    elif git.history(workspace.root).holds(workspace.root, workspace.path_of(lock)) is False:
        entry = entry.revised(before_commit=True)
    _write(workspace, lock, kind, entry)


def was_started_before_commit(workspace: Workspace, lock: Lock) -> bool:
    return any(entry.before_commit for entry in _entries(workspace, f"*.{lock.short_digest}.fits", copies=True))


def enter_record(workspace: Workspace, lock: Lock) -> None:
    """Call this once the record is on disk."""
    if not lock.is_pilot:
        _write(workspace, lock, "record", Entry(record=summary(records.read(workspace, lock))))


def record_id(provenance: str) -> str:
    return text_digest(provenance)[:16]


def summary(record: Record, corrected: Verdicts | None = None) -> RecordSummary:
    claims = (corrected or record.verdicts).claims
    return RecordSummary(
        id=record_id(record.files[records.PROVENANCE]),
        digest=record.provenance.digest,
        recorded_at=record.provenance.recorded_at,
        cells=record.provenance.files.get(records.CELLS, ""),
        claims={name: claim.verdict for name, claim in claims.items()},
        per_seed={name: _on_seeds(claim) for name, claim in claims.items()},
        marked=[name for name, claim in claims.items() if claim.seen or claim.deviating],
        promoted=record.verdicts.promoted,
    )


def _on_seeds(claim: ClaimVerdict) -> dict[int, Verdict | None]:
    if claim.per_seed:
        return {int(seed): ruling.verdict for seed, ruling in claim.per_seed.items()}
    seeds = sorted({int(fit.partition("/")[0]) for fit in claim.cells})
    return dict.fromkeys(seeds, claim.verdict if len(seeds) == 1 else None)


def started(workspace: Workspace) -> dict[str, set[str]]:
    """Each study that has been run, with the short digests of the locks that it was run under."""
    names = [path.name.split(".") for path in (workspace.results / FOLDER).glob("[!.]*.*.*.*.json")]
    found: dict[str, set[str]] = {}
    for study, digest in [name[:2] for name in names if name[2] != "pilot"] + [row[1:] for row in _rows(workspace)]:
        found.setdefault(study, set()).add(digest)
    return found


def fits_started(workspace: Workspace) -> set[str]:
    """Their identities."""
    entries = _entries(workspace, "*", copies=True)
    return {row[0] for row in _rows(workspace)} | {fit for entry in entries for fit in entry.fits}


def pilots(workspace: Workspace, like: Lock | None = None) -> list[Pilot]:
    """Every pilot, deleted or not; or those of one study, and of any other on the same experiment."""
    setups = set(setup_identities(like).values()) if like else set()
    found: dict[str, Pilot] = {}
    for entry in _entries(workspace, "*.pilot", copies=True):
        if (pilot := entry.pilot) and (not like or pilot.study == like.study or setups.intersection(entry.setups)):
            if part := found.get(pilot.digest):  # tuning enters its stages one by one
                pilot = pilot.revised(seeds=sorted({*part.seeds, *pilot.seeds}), fits=part.fits + pilot.fits)
            found[pilot.digest] = pilot
    return sorted(found.values(), key=lambda pilot: pilot.seeds)


def entered_records(workspace: Workspace, short_digest: str, *, copies: bool = False) -> list[RecordSummary]:
    return [entry.record for entry in _entries(workspace, f"*.{short_digest}.record", copies=copies) if entry.record]


def committed_records(workspace: Workspace, history: git.History, lock: Lock) -> Iterator[Record]:
    """The lock's records that git's history has, and the workspace does not."""
    folder = workspace.record_folder(lock)
    path, place = folder / records.PROVENANCE, folder.relative_to(workspace.root).as_posix()
    for version in history.versions(workspace.root, path):
        if history.is_same(version, path) is False:
            record = Record(
                lock, folder, {name: history.text(version, f"{place}/{name}") or "" for name in records.FILES}
            )
            with suppress(SwitchbackError):  # `verify` reports the file as rewritten or removed all the same
                if record.provenance.digest == record.verdicts.digest == lock.digest:
                    yield record


def other_records(
    workspace: Workspace, history: git.History, lock: Lock, *, copies: bool = False
) -> list[RecordSummary]:
    """A lock's records besides the one in the workspace, oldest first: from the ledger, git and that record itself."""
    found = entered_records(workspace, lock.short_digest, copies=copies)
    for record in committed_records(workspace, history, lock):
        found += [summary(record), *record.provenance.earlier_records]
    folder = workspace.record_folder(lock)
    path = folder / records.PROVENANCE
    present = ""
    with suppress(SwitchbackError):
        present = read_text(path, records.MAX_FILE_BYTES)
        if '"earlier_records": []' not in present:  # parsing it is slow for a large study
            found += Record(lock, folder, {path.name: present}).provenance.earlier_records
    others = {each.id: each for each in found if each.digest == lock.digest and each.id != record_id(present)}
    return sorted(others.values(), key=lambda each: (each.recorded_at, each.id))


def committed_studies(history: git.History) -> set[str]:
    """Those of which git's history has a lock."""
    return {Path(name).name.partition(".")[0] for name in history.files if name.startswith("registrations/")}


def lacks_history(workspace: Workspace, history: git.History, study: str) -> bool:
    """Whether a lock or record was removed whose content this clone has not fetched, or holds only filtered."""
    return any(
        history.is_same(version, workspace.root / name) is False
        and '"digest"' not in (history.text(version, name) or "")
        for name, versions in history.files.items()
        if name.startswith((f"registrations/{study}.", f"results/{study}/")) and name.endswith(_SUMMARISED)
        for version in versions
    )


def removed_locks(workspace: Workspace, history: git.History) -> list[Lock]:
    """Those that git's history has, and the workspace does not."""
    found: dict[str, Lock] = {}
    for name, versions in history.files.items():
        path = workspace.root / name
        for version in versions if path.parent == workspace.registrations else []:
            if history.is_same(version, path) is False:
                with suppress(SwitchbackError):
                    lock = locks.parse(history.text(version, name) or "", path)
                    found[lock.digest] = lock
    for path in {workspace.path_of(lock) for lock in found.values()}:
        with suppress(SwitchbackError):  # the file may only have been laid out differently
            found.pop(locks.read(path).digest, None)
    return list(found.values())
