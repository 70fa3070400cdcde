"""Writing a study's lock, once, with all that the workspace knows of earlier looks at its fits."""

from contextlib import suppress

from switchback.lifecycle import sealing
from switchback.model.errors import InputError, SwitchbackError
from switchback.model.lock import Lock
from switchback.model.outcome import Fit
from switchback.registration import drafting
from switchback.storage import git, ledger, locks, records, seals
from switchback.storage.workspace import Workspace


def freeze(workspace: Workspace, study: str, *, seal: bool = False) -> Lock:
    if locks.load_all(workspace, study):
        raise InputError(
            f"{study} is already frozen, and a lock is never overwritten. To change it, edit the registration "
            f"and run `switchback amend {study} --reason TEXT`"
        )
    refuse_if_used(workspace, study, [])
    return sealing.write_lock(workspace, with_history(workspace, drafting.draft(workspace, study).lock), seal=seal)


def refuse_if_used(workspace: Workspace, study: str, standing: list[Lock]) -> None:
    """Deleting the lock that followed these must not be a way to freeze it again."""
    path, folder = workspace.lock_path(study, len(standing)), workspace.version_folder(study, len(standing))
    history = git.history(workspace.root)
    if history.is_refused:
        raise SwitchbackError(f"cannot tell whether {study} was frozen before, because {history.obstacle}")
    others = ledger.started(workspace).get(study, set()) - {lock.short_digest for lock in standing}
    commits = [version.commit[:10] for version in history.versions(workspace.root, path)]
    traces = {
        f"{folder} exists": folder.exists(),
        "the ledger shows that it was run": others,
        f"it is in git's history, at commit {', '.join(commits)}": commits,
    }
    if trace := next((trace for trace, found in traces.items() if found), None):
        raise InputError(
            f"{path} is missing, but {trace}. Restore the lock and amend it, or register a study under a new name"
        )


def with_history(workspace: Workspace, draft: Lock, standing: list[Lock] | None = None) -> Lock:
    """The draft, naming its fits that have been run and the pilots before it. `standing` are the locks it amends."""
    drawn = seals.with_drawn_seeds(workspace, [*standing, draft])[-1] if standing else draft
    known = fits_seen(workspace)
    references = {
        alias: draft.references[alias].revised(recorded=bool(already_run(other, known)))
        for alias, other in locks.referenced(workspace, draft).items()
    }
    return draft.revised(
        already_run=[str(fit) for fit in already_run(drawn, known)],
        pilots=ledger.pilots(workspace, draft),
        references=references,
    )


def already_run(lock: Lock, known: set[str]) -> list[Fit]:
    fits = lock.tuning_fits if lock.awaits_seeds else lock.possible_fits
    return [fit for fit, identity in ledger.identities(lock, fits).items() if identity in known] if known else []


def fits_seen(workspace: Workspace) -> set[str]:
    """The identities in the ledger, and those of any record that it lacks, in the workspace or in git's history."""
    known, started, history = ledger.fits_started(workspace), ledger.started(workspace), git.history(workspace.root)
    frozen = ledger.removed_locks(workspace, history)
    for study in workspace.studies():
        with suppress(SwitchbackError):  # damage to another study is for `verify` to report
            frozen += locks.load_all(workspace, study)
    for lock in frozen:
        found = list(ledger.committed_records(workspace, history, lock))
        with suppress(SwitchbackError):
            if records.exists(workspace, lock) and lock.short_digest not in started.get(lock.study, ()):
                found.append(records.read(workspace, lock))
        for record in found:
            with suppress(SwitchbackError, KeyError):
                known.update(ledger.identities(lock, [fit for fit, _ in record.rows(records.CELLS)]).values())
    return known
