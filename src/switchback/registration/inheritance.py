"""`extends`: taking the keys that a registration does not give from another study."""

from switchback.experiments import DEFAULT_KIND
from switchback.model.document import Document, Location
from switchback.model.errors import InputError, suggest
from switchback.model.experiment import Experiment
from switchback.model.lock import Claim, Lock
from switchback.registration import reading
from switchback.registration.anchors import Frozen
from switchback.registration.reading import Keys, Written
from switchback.storage import locks
from switchback.storage.workspace import Workspace

MAX_DRAFTS = 20
_MERGED_BY_NAME = ("claims", "references", "derived")
_NEVER_INHERITED = ("title", "seen", "extends", "keep", "replicates")


def inherit(workspace: Workspace, written: Written, lineage: tuple[str, ...]) -> tuple[str, Keys]:
    """The kind of experiment, and the keys with those inherited."""
    own, document = written.keys, written.document
    parent = own.get("extends")
    if parent is None:
        if "keep" in own:
            document.report(("keep",), "needs `extends`")
        return written.kind or DEFAULT_KIND, _merged({}, own, document)
    if parent in lineage or parent not in workspace.studies():
        cause = "a study cannot extend itself" if parent in lineage else f"no study '{parent}'"
        document.report(("extends",), cause + suggest(parent, set(workspace.studies()) - set(lineage)))
        document.raise_problems()
    parent_kind, inherited = _keys_of(workspace, parent, lineage)
    kind = written.kind or parent_kind
    dropped = {*_NEVER_INHERITED, *(Experiment.of_kind(parent_kind).Keys.model_fields if kind != parent_kind else ())}
    base = {key: value for key, value in inherited.items() if key not in dropped}
    claims = base.get("claims", {})
    if own.get("keep") is not None:
        for name in (name for name in own["keep"] if name not in claims):
            document.report(("keep",), f"{parent} has no claim '{name}'{suggest(name, claims)}")
        base["claims"] = {name: claims[name] for name in own["keep"] if name in claims}
    _point_at_extends(base, own, document)
    experiment_keys = Experiment.of_kind(kind).inherit(keys_for(kind, base), keys_for(kind, own))
    return kind, _merged(base, own, document) | experiment_keys


def keys_for(kind: str, keys: Keys) -> Keys:
    return {key: keys[key] for key in Experiment.of_kind(kind).Keys.model_fields if key in keys}


def _merged(base: Keys, own: Keys, document: Document) -> Keys:
    keys = base | own
    for key in _MERGED_BY_NAME:
        entries = base.get(key, {}) | own.get(key, {})
        for name, entry in entries.items():
            if entry is None and name not in base.get(key, {}):
                document.report((key, name), "needs a value")
        keys[key] = {name: entry for name, entry in entries.items() if entry is not None}
    return keys


def _point_at_extends(base: Keys, own: Keys, document: Document) -> None:
    """So that a problem in something inherited is reported on that line, with its source."""
    inherited: list[Location] = [(key,) for key in base.keys() - own.keys() if base[key]]
    inherited += [(key, name) for key in _MERGED_BY_NAME for name in base.get(key, {}).keys() - own.get(key, {})]
    for location in inherited:
        document.lines.setdefault(location, document.lines.get(("extends",), 1))
        document.origins[location] = own["extends"]


def _keys_of(workspace: Workspace, study: str, lineage: tuple[str, ...]) -> tuple[str, Keys]:
    if frozen := locks.latest_if_frozen(workspace, study):
        return frozen.experiment.kind, _with_shared_thin(as_registration(frozen))
    if len(lineage) > MAX_DRAFTS:
        raise InputError(f"{workspace.registration_path(study)}: more than {MAX_DRAFTS} drafts extend one another")
    written = reading.read(workspace.registration_path(study))
    found = inherit(workspace, written, (*lineage, study))
    written.document.raise_problems()
    return found


def _with_shared_thin(keys: Keys) -> Keys:
    """A lock keeps `thin` with each claim. Where they all agree, it is the study's."""
    thins = {claim["thin"] for claim in keys["claims"].values()}
    if len(thins) != 1:
        return keys
    claims = {name: claim | {"thin": None} for name, claim in keys["claims"].items()}
    return keys | {"thin": thins.pop(), "claims": claims}


def as_registration(lock: Lock) -> Keys:
    """The keys that would register this lock's design again, with no preset or range left to work out."""
    return {
        **lock.model_dump(include={"title", "question", "seen", "derived", "promote"}),
        **lock.experiment.as_keys(),
        "seeds": {"sealed": lock.sealed_seeds.count} if lock.sealed_seeds else lock.seeds,
        "cells": lock.grid,
        "tune": lock.tune and lock.tune.model_dump(include={"over", "seeds"}),
        "anchor": lock.anchor and {name: Frozen(text) for name, text in lock.anchor.items()},
        "references": {alias: other.study for alias, other in lock.references.items()},
        "claims": {name: _claim_keys(claim) for name, claim in lock.claims.items()},
    }


def _claim_keys(claim: Claim) -> Keys:
    keys = claim.model_dump()
    return keys | (claim.estimate.model_dump(exclude={"of"}) | {"estimate": claim.rule} if claim.estimate else {})
