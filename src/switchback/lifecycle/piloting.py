"""Before the freeze: pilots on seeds of their own, and the seeds that each estimate will need."""

import itertools
from contextlib import suppress

from switchback.judge import power
from switchback.judge.power import Power
from switchback.lifecycle import freezing
from switchback.lifecycle.recorded import RecordedStudy
from switchback.model.errors import InputError, suggest
from switchback.model.lock import Lock
from switchback.registration import drafting
from switchback.storage import ledger, locks, records
from switchback.storage.workspace import Workspace

FIRST_SEED = 10**9  # far from any that a person would choose for a study


def pilot_lock(workspace: Workspace, study: str, count: int | None) -> Lock:
    """A lock for the draft as it stands, on seeds that no pilot has used; or its unfinished pilot's."""

    def draft(first: int) -> Lock:
        return drafting.draft(workspace, study, pilot_seeds=itertools.count(first), pilot_count=count).lock

    def design(lock: Lock) -> object:
        return lock.written, lock.snapshot, lock.pins, lock.seeds

    kept = locks.pilots(workspace)
    used = [seed for lock in kept for seed in (*lock.seeds, *(lock.tune.seeds if lock.tune else ()))]
    used += [seed for pilot in ledger.pilots(workspace) for seed in pilot.seeds]
    last = next((lock for lock in reversed(kept) if lock.study == study), None)
    if last and not records.exists(workspace, last) and design(draft(last.seeds[0])) == design(last):
        return last
    fresh = draft(max([FIRST_SEED - 1, *used]) + 1)
    if not fresh.experiment.is_run_here:
        raise InputError(
            f"{study} is run elsewhere, so pilot it there, and give `switchback power` the spread with --sd"
        )
    return locks.write(workspace, freezing.with_history(workspace, fresh))


def latest_pilot(workspace: Workspace, study: str) -> RecordedStudy | None:
    finished = [lock for lock in locks.pilots(workspace, study) if records.exists(workspace, lock)]
    return RecordedStudy(workspace, finished[-1]) if finished else None


def assess(
    lock: Lock, source: RecordedStudy | float, claim: str | None, effect: float | None, chance: float
) -> dict[str, Power]:
    """For each estimate, or the one named. The spread from seed to seed is stated, or measured on a record."""
    names = [name for name, each in lock.claims.items() if each.estimate]
    if not names:
        raise InputError(f"{lock.study} has no claim with an `estimate`, and only those have a power")
    if claim is not None and claim not in names:
        raise InputError(f"{lock.study} has no estimate '{claim}'{suggest(claim, names)}")
    found = {}
    for name in [claim] if claim else names:
        try:
            sd, seeds = power.spread(source.table, lock, name) if isinstance(source, RecordedStudy) else (source, None)
        except InputError as error:
            raise InputError(f"{error}. State it with --sd, or ask about another estimate with --claim") from None
        found[name] = power.assess(lock, name, sd, effect, chance, measured_on=seeds)
    return found


def known_power(workspace: Workspace, lock: Lock) -> dict[str, Power]:
    """What the registered seeds can detect, for each estimate whose spread the latest pilot gives."""
    found: dict[str, Power] = {}
    if any(claim.estimate for claim in lock.claims.values()) and (pilot := latest_pilot(workspace, lock.study)):
        for name in lock.claims:
            with suppress(InputError):
                found |= assess(lock, pilot, name, None, power.DEFAULT_POWER)
    return found
