"""Amending a frozen study: a new lock, chained to the old, that says what changed and what had been seen."""

from collections.abc import Hashable
from functools import cache
from typing import Any

from switchback.judge.verdicts import promoting_claims
from switchback.lifecycle import findings, freezing, sealing
from switchback.model.errors import InputError
from switchback.model.lock import Lock
from switchback.model.values import settings_key, value_key, value_text
from switchback.model.verdicts import Amendment, EarlierVerdicts
from switchback.registration import drafting, edits
from switchback.storage import git, ledger, locks, records, seals
from switchback.storage.workspace import Workspace

_BEHIND_EVERY_CLAIM = {"experiment", "seeds", "tune", "files"}
_COMPARED = {"title", "question", "seen", "replicates", "extends", "anchor", "derived", "claims", "promote"}


def amend(workspace: Workspace, study: str, reason: str, *, seal: bool = False) -> Lock:
    if not reason.strip() or not reason.replace("\n", " ").isprintable():
        raise InputError("an amendment needs a reason, in plain text")
    old, standing = locks.latest(workspace, study), locks.load_all(workspace, study)
    freezing.refuse_if_used(workspace, study, standing)
    new, first = drafting.draft(workspace, study).lock, seals.first_to_name_round(standing)
    if new.sealed_seeds and first and first.sealed_seeds:
        new = new.revised(sealed_seeds=first.sealed_seeds.revised(count=new.sealed_seeds.count))
    new = freezing.with_history(workspace, new, standing)
    before, after = _outline(old), _outline(new)
    if old.snapshot is None:  # it froze only the files that it pinned, so nothing is known of the others
        after["files"] = {name: digest for name, digest in after["files"].items() if name in before["files"]}
    changes = _changes((), before, after)
    if not changes and not edits.changes_since(workspace, old):
        raise InputError(f"{study} has not changed since it was frozen; edit its registration first")
    # A run that was interrupted, or never recorded, has still put numbers in front of its author.
    known = freezing.fits_seen(workspace)
    after_results = bool(new.already_run) or any(freezing.already_run(lock, known) for lock in standing)
    deviating = set(old.amendment.deviating if old.amendment else [])
    if after_results:
        deviating |= _affected(old, new, {place[0] for place in changes})
    amendment = Amendment(
        number=old.version + 1,
        previous=old.digest,
        reason=reason.strip(),
        changes=[f"{'.'.join(place)}: {change}" for place, change in changes.items()],
        after_results=after_results,
        deviating=sorted(deviating),
        earlier=[found for lock in standing if (found := earlier_verdicts(workspace, lock, copies=True))],
    )
    return sealing.write_lock(workspace, new.revised(amendment=amendment), seal=seal)


def earlier_verdicts(workspace: Workspace, lock: Lock, *, copies: bool = False) -> EarlierVerdicts | None:
    """Those of the lock's record, as recorded; or of its first, if it has been deleted."""
    if records.exists(workspace, lock):
        found = [ledger.summary(records.read(workspace, lock))]
    elif not (found := ledger.other_records(workspace, git.history(workspace.root), lock, copies=copies)):
        return None
    first = found[0]
    return EarlierVerdicts(amendment=lock.version, digest=lock.digest, claims=first.claims, promoted=first.promoted)


def _outline(lock: Lock) -> dict[str, Any]:
    """What a reader would compare, under names that a reader knows."""
    groups = lock.tune.groups if lock.tune else {}

    def anchor(cell: str | None) -> str:
        if cell in groups:
            return f"anchor: the choice among {lock.label(groups[cell][0])} and its rivals"
        return f"anchor {lock.label(cell)}" if cell else "no anchor"

    return lock.model_dump(include=_COMPARED) | {
        "experiment": lock.experiment.model_dump(),
        "seeds": f"{lock.sealed_seeds.count} sealed" if lock.sealed_seeds else lock.seeds,
        "tune": lock.tune and lock.tune.model_dump(exclude={"groups"}),
        "references": {alias: f"{other.study} at {other.digest[:12]}" for alias, other in lock.references.items()},
        "files": {name: digest[:12] for name, digest in (lock.pins | (lock.snapshot or {})).items()},
        "cells": {lock.scoped_label(name): anchor(cell.anchor) for name, cell in lock.cells.items()},
    }


def _changes(place: tuple[str, ...], old: Any, new: Any) -> dict[tuple[str, ...], str]:
    if value_key(old) == value_key(new):
        return {}
    old, new = _by_name(old), _by_name(new)
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {place: " → ".join("none" if value is None else value_text(value) for value in (old, new))}
    changes: dict[tuple[str, ...], str] = {}
    for key in old | new:
        if key in old and key in new:
            changes |= _changes((*place, key), old[key], new[key])
        else:
            changes[*place, key] = "added" if key in new else "removed"
    return changes


def _by_name(value: Any) -> Any:
    """A list of named things is compared name by name."""
    is_named = isinstance(value, list) and value and all(isinstance(each, dict) and "name" in each for each in value)
    return {str(each["name"]): each for each in value} if is_named else value


def _affected(old: Lock, new: Lock, sections: set[str]) -> set[str]:
    """The claims whose words, rule or inputs are no longer the same, and the promotion rule if it rests on one."""
    before, after = _grounds(old), _grounds(new)
    everything = bool(sections & _BEHIND_EVERY_CLAIM)
    affected = {name for name in before | after if everything or before.get(name) != after.get(name)}
    return affected | {"promote"} if "promote" in sections or affected & promoting_claims(new) else affected


def _grounds(lock: Lock) -> dict[str, Hashable]:
    """For each claim, all that its verdict rests on besides what every claim does."""
    cell_key = cache(lambda cell: settings_key(lock.cells[cell].settings))
    families = [claim.estimate.family for claim in lock.claims.values() if claim.estimate and claim.estimate.family]
    grounds: dict[str, Hashable] = {}
    for name, claim in lock.claims.items():
        expressions = [claim.rule, claim.gate, claim.alternative.holds if claim.alternative else None]
        family_size = claim.estimate and families.count(claim.estimate.family or "")  # it widens the interval
        grounds[name] = claim, family_size, findings.inputs(lock, name, expressions, cell_key)
    return grounds
