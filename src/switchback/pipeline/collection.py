"""Gathering a study's finished fits, to record them or to compare them with its record."""

from switchback.errors import SwitchbackError
from switchback.experiment.outcome import Outcome
from switchback.lock import FitId
from switchback.pipeline.store import Store
from switchback.records import comparison, composition, ledger, record


def gather(store: Store) -> dict[FitId, Outcome]:
    outcomes = {}
    for fit in store.lock.fits:
        if (outcome := store.outcome(fit)) is None:
            raise SwitchbackError(
                f"{store.lock.study}: fit {fit} is missing from the cache; run the same command again"
            )
        outcomes[fit] = outcome
    return outcomes


def record_study(store: Store, *, with_failures: bool) -> None:
    workspace, lock = store.workspace, store.lock
    if record.exists(workspace, lock):
        return
    outcomes = gather(store)
    ledger.enter(workspace, lock, lock.fits)  # some may have come from a shared cache
    failed = [fit for fit, outcome in outcomes.items() if outcome.status == "failed"]
    if failed and not with_failures:
        # A record is final, and an exception may be passing (a missing package, no memory).
        causes = [f"  {fit} ({lock.label(fit.cell)}): {outcomes[fit].provenance['error']}" for fit in failed[:10]]
        raise SwitchbackError(
            "\n".join([f"{lock.study}: {len(failed)} of {len(outcomes)} fits raised an exception:", *causes])
            + "\nThe other fits are kept. Run again to retry these, amend the study to fix its code, or pass "
            "--record-failures to record them as failed, which claims treat as unknown."
        )
    record.write(workspace, lock, composition.compose(workspace, lock, outcomes))


def compare_with_record(store: Store) -> str:
    """Say that the refitted study is identical to its record, or raise with where it differs."""
    workspace, lock = store.workspace, store.lock
    fresh = composition.compose(workspace, lock, gather(store))
    try:
        return comparison.compare(lock, record.read_files(workspace, lock), fresh)
    finally:
        store.clear()
