"""results/ledger.csv: every fit that this workspace has started. It outlives the cache, and `freeze` reads it."""

import csv
from pathlib import Path

from switchback.storage.files import digest_of, mutex, read_text, write_atomically
from switchback.model.lock import FitId, FunctionExperiment, Lock
from switchback.storage import records as record
from switchback.storage import locks as versions
from switchback.experiments.readout.settings import STOPPING
from switchback.storage.workspace import Workspace

_HEADER = "fit,study,lock"


def identities(lock: Lock) -> dict[FitId, str]:
    """What makes two fits the same look at the data.

    Names, stopping rules, storage, evaluation sizes and the source of plug-ins are left out: a fit that differs
    only in those has been seen for all practical purposes.
    """
    experiment = lock.experiment
    if isinstance(experiment, FunctionExperiment):
        setups = {"": digest_of([experiment.file, experiment.function])}
    else:
        training = experiment.protocol.model_dump(include={"train_chars", "batch_size", "clip", "momentum"})
        setups = {
            features.name: digest_of(
                [experiment.corpus.sha256, training, features.model_dump(exclude={"name", "storage"})]
            )
            for features in experiment.features
        }
    cells = {
        name: digest_of({key: value for key, value in cell.settings.items() if not (lock.readout and key in STOPPING)})
        for name, cell in lock.cells.items()
    }
    return {fit: record.text_digest(f"{setups[fit.features]} {cells[fit.cell]} {fit.seed}")[:20] for fit in lock.fits}


def _path(workspace: Workspace) -> Path:
    return workspace.results / "ledger.csv"


def _entries(workspace: Workspace) -> list[list[str]]:
    """Rows of fit identity, study and the start of the lock's digest."""
    path = _path(workspace)
    lines = read_text(path, record.MAX_FILE_BYTES).splitlines() if path.exists() else []
    return [row for row in csv.reader(lines) if len(row) == 3 and ",".join(row) != _HEADER]


def started(workspace: Workspace) -> dict[str, set[str]]:
    """Each study that has been run, with the short digests of the locks that it was run under."""
    found: dict[str, set[str]] = {}
    for _, study, digest in _entries(workspace):
        found.setdefault(study, set()).add(digest)
    return found


def ran_under_another(runs: dict[str, set[str]], study: str, locks: list[Lock]) -> bool:
    """`runs` is what `started` gives."""
    return bool(runs.get(study, set()) - {lock.short_digest for lock in locks})


def enter(workspace: Workspace, lock: Lock, fits: list[FitId]) -> None:
    identity = identities(lock)
    with mutex(workspace.scratch / "ledger.lock"):
        before = {",".join(row) for row in _entries(workspace)}
        after = before | {f"{identity[fit]},{lock.study},{lock.short_digest}" for fit in fits}
        if after != before:
            ordered = sorted(after, key=lambda line: line.split(",")[::-1])
            write_atomically(_path(workspace), "\n".join([_HEADER, *ordered, ""]))


def already_run(workspace: Workspace, lock: Lock) -> list[FitId]:
    """The lock's fits that the ledger or any record holds."""
    known = {row[0] for row in _entries(workspace)}
    for study in workspace.studies():
        for other in versions.load_all(workspace, study):
            if record.exists(workspace, other):
                known.update(identities(other).values())
    return [fit for fit, identity in identities(lock).items() if identity in known]
