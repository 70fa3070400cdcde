"""The Python API, which the commands call too. Each function imports what only it needs, to keep the others quick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from switchback.lifecycle.recorded import JudgedStudy, RecordedStudy
from switchback.model.errors import InputError, SwitchbackError
from switchback.model.lock import Lock
from switchback.storage import locks, records
from switchback.storage.files import json_text, read_text, write_atomically
from switchback.storage.workspace import Workspace, new_study_name

if TYPE_CHECKING:
    from switchback.judge.power import Power
    from switchback.lifecycle.findings import Findings
    from switchback.lifecycle.programme import StudyStatus
    from switchback.lifecycle.reproduction import Reproduction
    from switchback.lifecycle.sealing import Seal
    from switchback.lifecycle.verification import Verification
    from switchback.model.audit import Audit, Rescoring

File = str | PathLike[str]
Folder = File | Workspace


@dataclass(frozen=True)
class Checked:
    lock: Lock  # as frozen, or else what freezing or amending would write
    is_frozen: bool
    is_changed: bool  # since it was frozen
    notes: list[str]
    left_out: dict[str, str]  # file → why the snapshot does not hold it
    cost: str
    power: dict[str, "Power"]


@dataclass(frozen=True)
class Audited:
    audit: "Audit"
    rescoring: "Rescoring | None"

    @property
    def passed(self) -> bool:
        return not self.audit.all_failures(self.rescoring)


@dataclass(frozen=True)
class Programme:
    studies: list["StudyStatus"]
    findings: "Findings"


def _open(folder: Folder, corpus: File | None = None) -> Workspace:
    if isinstance(folder, Workspace):
        return folder
    if not Path(folder).expanduser().is_dir():
        raise InputError(f"{folder}: no such folder")
    return Workspace(Path(folder).expanduser(), {"corpus": corpus and str(Path(corpus).expanduser().absolute())})


def _find(study: str, folder: Folder, corpus: File | None = None) -> tuple[Workspace, str]:
    workspace = _open(folder, corpus)
    return workspace, workspace.find(study)


def _update_index(workspace: Workspace) -> None:
    from switchback.report import publishing

    publishing.write_index(workspace)


def init(folder: File, *, paper: bool = False) -> Path:
    """Make an empty workspace, or add what one lacks. With `paper`, it has the shipped studies and records too."""
    from switchback.lifecycle import scaffold

    scaffold.init(Path(folder), paper=paper)
    return Path(folder)


def new(name: str, workspace: Folder = ".", *, replicates: str | None = None, template: str | None = None) -> Path:
    """Write a commented draft of a registration, and return its path."""
    from switchback.registration import templates

    place = _open(workspace)
    path = templates.write_draft(place, new_study_name(name), replicates and place.find(replicates), template)
    _update_index(place)
    return path


def check(study: str, workspace: Folder = ".") -> Checked:
    """Validate a registration without running any of its code. Raises InputError with every mistake and its line."""
    from switchback.lifecycle import freezing, piloting
    from switchback.registration import drafting, edits
    from switchback.workflow import machine

    place, study = _find(study, workspace)
    versions = locks.load_all(place, study)
    is_changed = bool(versions and edits.changes_since(place, versions[-1]))
    if versions and not is_changed:
        draft = drafting.Draft(versions[-1], [], {})
        lock = draft.lock
    else:
        draft = drafting.draft(place, study)
        lock = freezing.with_history(place, draft.lock, versions)
    cost = lock.experiment.cost(lock, place.site, machine.capacity())
    return Checked(
        lock, bool(versions), is_changed, draft.notes, draft.left_out, cost, piloting.known_power(place, lock)
    )


def pilot(
    study: str,
    workspace: Folder = ".",
    *,
    seeds: int | None = None,
    cores: int | None = None,
    corpus: File | None = None,
    record_failures: bool = False,
    snakemake: Sequence[str] = (),
) -> RecordedStudy:
    """Run a draft on some seeds of its own. Later locks disclose that it was run."""
    from switchback.lifecycle import piloting
    from switchback.workflow import runner

    place, study = _find(study, workspace, corpus)
    lock = piloting.pilot_lock(place, study, seeds)
    runner.record(place, [lock], runner.Options(cores, snakemake, record_failures))
    return RecordedStudy(place, lock)


def power(
    study: str,
    workspace: Folder = ".",
    *,
    effect: float | None = None,
    sd: float | None = None,
    source: str | None = None,
    chance: float = 0.8,
    claim: str | None = None,
) -> dict[str, "Power"]:
    """The seeds that each estimate needs. The spread is `sd`, or that in the record of `source` or the latest pilot."""
    from switchback.lifecycle import piloting

    place, study = _find(study, workspace)
    if sd is not None and source is not None:
        raise InputError("give the spread as a number or as a study, not both")
    spread = sd if sd is not None else load(source, place) if source else piloting.latest_pilot(place, study)
    if spread is None:
        raise InputError(
            f"the spread from seed to seed is not known: run `switchback pilot {study}`, name a recorded study "
            "with --from, or state it with --sd"
        )
    return piloting.assess(check(study, place).lock, spread, claim, effect, chance)


def freeze(study: str, workspace: Folder = ".", *, seal: bool = False) -> Lock:
    """Write a study's lock, which is never overwritten. With `seal`, have an outside authority timestamp it."""
    from switchback.lifecycle import freezing

    place, study = _find(study, workspace)
    lock = freezing.freeze(place, study, seal=seal)
    _update_index(place)
    return lock


def seal(study: str, workspace: Folder = ".") -> "Seal":
    """Have an outside authority timestamp a study's latest lock. Only its digest leaves this machine."""
    from switchback.lifecycle import sealing

    place, study = _find(study, workspace)
    return sealing.seal(place, locks.latest(place, study), on_wait=print)


def amend(study: str, workspace: Folder = ".", *, reason: str, seal: bool = False) -> Lock:
    """Freeze a disclosed change to a frozen study."""
    from switchback.lifecycle import amending

    place, study = _find(study, workspace)
    lock = amending.amend(place, study, reason, seal=seal)
    _update_index(place)
    return lock


def run(
    study: str,
    workspace: Folder = ".",
    *,
    cores: int | None = None,
    corpus: File | None = None,
    record_failures: bool = False,
    snakemake: Sequence[str] = (),
) -> RecordedStudy:
    """Fit, judge, audit and draw a frozen study. It resumes if interrupted, and refits nothing that is recorded."""
    from switchback.workflow import runner, tasks

    place, study = _find(study, workspace, corpus)
    lock = tasks.lock_to_run(place, study)
    runner.record(place, [lock], runner.Options(cores, snakemake, record_failures))
    return RecordedStudy(place, lock)


def record(study: str, workspace: Folder = ".", *, table: File, columns: Mapping[str, str] = {}) -> RecordedStudy:
    """Record an `external` study from a table of its results. `columns` maps our names to the table's."""
    from switchback.judge import results_table
    from switchback.lifecycle import recording
    from switchback.report import publishing
    from switchback.workflow import tasks

    place, study = _find(study, workspace)
    lock = tasks.lock_to_run(place, study)
    if lock.experiment.is_run_here:
        raise InputError(f"{study} is not `external`: run it, or judge other numbers with `switchback judge --table`")
    if records.exists(place, lock):
        raise InputError(f"{place.record_folder(lock)} already holds a record, which is never rewritten")
    if waiting := tasks.awaited(place, lock):
        raise InputError(f"{study} reads {waiting[0].study}, which must be recorded first")
    found = results_table.read_table(Path(table), lock, dict(columns))
    recording.write(place, lock, found.outcomes, read_text(Path(table), records.MAX_FILE_BYTES))
    publishing.publish(place, study)
    recorded = RecordedStudy(place, lock)
    recorded.notes = found.notes
    return recorded


def load(study: str, workspace: Folder = ".", *, version: int | None = None) -> RecordedStudy:
    """A study's record, checked against its lock: that of the latest version that has one, or of the one named."""
    place, study = _find(study, workspace)
    latest, versions = locks.latest(place, study), locks.load_all(place, study)
    if version is not None and version not in range(len(versions)):
        raise InputError(f"{study} has no version {version}; its latest is {latest.version}")
    wanted = versions if version is None else [versions[version]]
    recorded = RecordedStudy(place, next((each for each in wanted[::-1] if records.exists(place, each)), wanted[-1]))
    if version is None and recorded.lock.version != latest.version:
        recorded.notes = [f"amendment {latest.version} has not been run; this is the version before"]
    recorded.verdicts  # noqa: B018 - damage is raised here, and not at some later use
    return recorded


def judge(
    study: str, workspace: Folder = ".", *, table: File | None = None, columns: Mapping[str, str] = {}
) -> JudgedStudy:
    """A study's verdicts. With `table`, those on other numbers, which records nothing and works on a draft."""
    from switchback.judge import results_table
    from switchback.registration import drafting, edits

    place, study = _find(study, workspace)
    frozen = locks.latest_if_frozen(place, study)
    judged: JudgedStudy
    if table is None:
        if columns:
            raise InputError("columns can be mapped only for a table")
        judged = load(study, place)
    else:
        lock = frozen or drafting.draft(place, study).lock.with_digest()
        found = results_table.read_table(Path(table), lock, dict(columns))
        judged = JudgedStudy(place, lock, found.outcomes, found.notes)
    if frozen and (changed := edits.changes_since(place, frozen)):
        judged.notes = [*judged.notes, f"judging the lock; edits to {', '.join(changed)} since the freeze do not count"]
    return judged


def audit(study: str, workspace: Folder = ".", *, version: int | None = None, weights: bool = True) -> Audited:
    """Derive a record's scores and verdicts a second way. With `weights`, score any cached weights again too."""
    from switchback.audit import auditing
    from switchback.report import publishing

    place, study = _find(study, workspace)
    folders = records.folders(place, study)
    if (version := max(folders, default=0) if version is None else version) not in folders:
        raise InputError(f"{study} has no record to audit; make one with `switchback run {study}`")
    found = auditing.audit(place, study, version)
    rescoring = (
        auditing.rescore(place, study, version) if weights and found.can_rescore and not found.failures else None
    )
    changed = False
    for name, result in ((publishing.AUDIT, found), (publishing.RESCORING, rescoring)):
        path, text = folders[version] / name, result and json_text(result.model_dump(mode="json")).encode()
        if text and (not path.exists() or path.read_bytes() != text):
            write_atomically(path, text)
            changed = True
    if changed and not found.failures and (folders[version] / publishing.README).exists():  # its pages show both
        publishing.write_pages(place, study)
    return Audited(found, rescoring)


def verify(study: str | None = None, workspace: Folder = ".") -> list["Verification"]:
    """Check the locks, records, seals and their order in git, of one study or of all. Each result has `passed`."""
    from switchback.lifecycle import verification

    place = _open(workspace)
    return verification.verify_all(place, [place.find(study)] if study else None)


def reproduce(
    study: str,
    workspace: Folder = ".",
    *,
    claim: str | None = None,
    cores: int | None = None,
    corpus: File | None = None,
    snakemake: Sequence[str] = (),
) -> "Reproduction":
    """Fit a study again from nothing, or just what one claim reads. Raises SwitchbackError if it differs."""
    from switchback.workflow import runner

    place, study = _find(study, workspace, corpus)
    found = runner.reproduce(place, [locks.latest(place, study)], claim, runner.Options(cores, snakemake))
    if not found or found[0].differences:
        raise SwitchbackError(found[0].text if found else "Snakemake was given an option with which it runs no job")
    return found[0]


def status(workspace: Folder = ".") -> Programme:
    """Every study's state, and the standing of each claim over all the attempts at it."""
    from switchback.lifecycle import findings, programme

    place = _open(workspace)
    studies = programme.statuses(place)
    return Programme(studies, findings.findings(place, studies))


def report(studies: Sequence[str] | str = (), workspace: Folder = ".", *, cores: int = 1) -> Path:
    """Redraw the figures and write the pages of some studies, or of all. More cores than one fork this process."""
    from switchback.report import publishing

    place = _open(workspace)
    publishing.publish(place, place.find_all([studies] if isinstance(studies, str) else [*studies]), cores)
    return place.reports / "index.html"
