"""Amending a frozen study: a new lock, chained to the old, that says what changed and what had been seen."""

from typing import Any

from switchback.model.errors import InputError
from switchback.judge.verdicts import promoting_claims
from switchback.model.lock import Amendment, EarlierVerdicts, Lock
from switchback.storage import ledger
from switchback.storage import records as record
from switchback.lifecycle import freezing
from switchback.storage import locks as versions
from switchback.registration import drafting
from switchback.storage.workspace import Workspace

_PROSE = {"title", "question", "seen", "replicates"}
_COMPARED = _PROSE | {"experiment", "seeds", "anchor", "derived", "claims", "promote", "references", "pins", "columns"}


def amend(workspace: Workspace, study: str, reason: str) -> Lock:
    if not reason.strip() or not reason.replace("\n", " ").isprintable():
        raise InputError("an amendment needs a reason, in plain text")
    old = versions.latest(workspace, study)
    standing = versions.load_all(workspace, study)
    freezing.refuse_if_used(workspace, study, old.version + 1, standing)
    new = freezing.with_history(workspace, drafting.draft(workspace, study))
    changes = _changes("", _outline(old), _outline(new))
    if not changes and new.written == old.written:
        raise InputError(f"{study} has not changed since it was frozen; edit its registration first")
    # A run that was interrupted, or never recorded, has still put numbers in front of its author.
    after_results = bool(new.already_run) or any(ledger.already_run(workspace, lock) for lock in standing)
    deviating = set(old.amendment.deviating if old.amendment else [])
    if after_results:
        deviating |= _affected(old, new, list(changes))
    amendment = Amendment(
        number=old.version + 1,
        previous=old.digest,
        reason=reason.strip(),
        changes=[f"{place}: {change}" for place, change in changes.items()],
        after_results=after_results,
        deviating=sorted(deviating),
        earlier=[earlier_verdicts(workspace, lock) for lock in standing if record.exists(workspace, lock)],
    )
    return freezing.write_lock(workspace, new.model_copy(update={"amendment": amendment}))


def earlier_verdicts(workspace: Workspace, lock: Lock) -> EarlierVerdicts:
    judged = record.checked_verdicts(workspace, lock)
    claims = {name: claim["verdict"] for name, claim in judged["claims"].items()}
    return EarlierVerdicts(amendment=lock.version, digest=lock.digest, claims=claims, promoted=judged["promoted"])


def _outline(lock: Lock) -> dict[str, Any]:
    outline = lock.model_dump(include=_COMPARED)
    if lock.readout:
        outline["experiment"]["features"] = {
            features["name"]: features for features in outline["experiment"]["features"]
        }
    anchors = {name: f"anchor {lock.label(cell.anchor)}" for name, cell in lock.cells.items() if cell.anchor}
    return outline | {"cells": {lock.scoped_label(name): anchors.get(name, "no anchor") for name in lock.cells}}


def _changes(place: str, old: Any, new: Any) -> dict[str, str]:
    if old == new:
        return {}
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {place: f"{'none' if old is None else old} → {'none' if new is None else new}"}
    changes: dict[str, str] = {}
    for key in old | new:
        inner = f"{place}.{key}" if place else key
        if key in old and key in new:
            changes |= _changes(inner, old[key], new[key])
        else:
            changes[inner] = "added" if key in new else "removed"
    return changes


def _affected(old: Lock, new: Lock, places: list[str]) -> set[str]:
    """A change to a claim affects that claim; a change to what is run affects them all."""
    names = old.claims.keys() | new.claims.keys()
    sections = {place.split(".")[0] for place in places} - _PROSE
    if sections - {"claims", "promote"}:
        affected = set(names)
    else:
        affected = {name for name in names if old.claims.get(name) != new.claims.get(name)}
    if "promote" in sections or affected & promoting_claims(new):
        affected.add("promote")
    return affected
