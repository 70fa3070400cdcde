"""Where, when and with what a record was made. None of it bears on a verdict."""

import platform
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

from switchback.judge.corrections import REVISION
from switchback.model.lock import FORMAT, Lock
from switchback.model.outcome import Outcome, Outcomes
from switchback.model.provenance import Environment, Provenance
from switchback.model.values import text_digest
from switchback.storage import git, ledger
from switchback.storage.workspace import OWN_FOLDERS, Workspace

_PACKAGES = ("switchback", "numpy", "numba", "llvmlite", "snakemake")
_OF_ENVIRONMENT = ("environment", "packages", "source_sha256")


@cache
def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.*)$", info.read_text() if info.exists() else "", re.MULTILINE)
    return named[1] if named else platform.processor() or platform.machine()


@cache
def environment() -> Environment:
    return Environment(
        python=platform.python_version(),
        packages={name: version(name) for name in _PACKAGES},
        system=f"{platform.system()} {platform.machine()}",
        processor=processor(),
    )


def environment_of(outcome: Outcome) -> Environment:
    """That of the job which ran a fit, with what the fit itself imported."""
    given = outcome.provenance
    job = Environment.model_validate(given.get("environment") or environment())
    return job.revised(
        packages=job.packages | given.get("packages", {}), source_sha256=given.get("source_sha256", job.source_sha256)
    )


def describe(workspace: Workspace, lock: Lock, outcomes: Outcomes, files: dict[str, str]) -> Provenance:
    """`files` has the text of the record's other files."""
    environments: list[Environment] = []
    fits = {}
    for fit, outcome in outcomes.items():
        own = fits[str(fit)] = {key: value for key, value in outcome.provenance.items() if key not in _OF_ENVIRONMENT}
        if lock.experiment.is_run_here:  # fits may have run on different nodes, or come from the cache
            if (used := environment_of(outcome)) not in environments:
                environments.append(used)
            own["environment"] = environments.index(used)
    history = git.history(workspace.root)
    is_committed = history.holds(workspace.root, workspace.path_of(lock))
    return Provenance(
        format=FORMAT,
        judge=REVISION,
        study=lock.study,
        digest=lock.digest,
        files={name: text_digest(text) for name, text in files.items()},
        recorded_at=datetime.now(UTC).isoformat(timespec="seconds"),
        commit=history.repository.head if history.repository else None,
        uncommitted_changes=_has_changes(workspace, history.repository),
        lock_committed=None
        if lock.is_pilot
        else is_committed and not ledger.was_started_before_commit(workspace, lock),
        earlier_records=ledger.other_records(workspace, history, lock, copies=True),
        seconds=round(sum(fit.get("seconds", 0.0) for fit in fits.values()), 1),
        environments=environments,
        fits=fits,
    )


def _has_changes(workspace: Workspace, repository: git.Repository | None) -> bool | None:
    """What a run writes does not count."""
    written = [name for name in OWN_FOLDERS if name not in ("registrations", "snapshots")]
    with suppress(ValueError):
        written.append(str(workspace.site.cache.resolve().relative_to(workspace.root.resolve())))
    with suppress(git.GitError):
        return repository.has_changes(written) if repository else None
    return None
