"""`extends`: taking the keys that a registration does not give from another study."""

from typing import Any

from switchback.storage.yaml_files import Document, Location
from switchback.model.errors import InputError, suggest
from switchback.model.lock import FunctionExperiment, Lock
from switchback.storage import locks as versions
from switchback.registration import reading
from switchback.registration.reading import Written
from switchback.storage.workspace import Workspace

_MERGED_BY_NAME = ("claims", "references", "derived", "optimizers")
_NEVER_INHERITED = ("title", "seen", "extends", "keep", "replicates")


def inherit(workspace: Workspace, written: Written, lineage: tuple[str, ...]) -> dict[str, Any]:
    own, document = written.keys, written.document
    parent = own.get("extends")
    if parent is None:
        if "keep" in own:
            document.report(("keep",), "needs `extends`")
        return _merged({}, own, document)
    if parent in lineage or parent not in workspace.studies():
        cause = "a study cannot extend itself" if parent in lineage else f"no study '{parent}'"
        document.report(("extends",), cause + suggest(parent, set(workspace.studies()) - set(lineage)))
        document.raise_problems()
    base = {k: v for k, v in _keys_of(workspace, parent, lineage).items() if k not in _NEVER_INHERITED}
    claims = base.get("claims", {})
    if own.get("keep") is not None:
        for name in (name for name in own["keep"] if name not in claims):
            document.report(("keep",), f"{parent} has no claim '{name}'{suggest(name, claims)}")
        base["claims"] = {name: claims[name] for name in own["keep"] if name in claims}
    _point_at_extends(base, own, document)
    return _merged(base, own, document)


def _merged(base: dict[str, Any], own: dict[str, Any], document: Document) -> dict[str, Any]:
    keys = base | own
    for key in _MERGED_BY_NAME:
        entries = base.get(key, {}) | own.get(key, {})
        for name, entry in entries.items():
            if entry is None and name not in base.get(key, {}):
                document.report((key, name), "needs a value")
        keys[key] = {name: entry for name, entry in entries.items() if entry is not None}
    if own.get("protocol") and "preset" not in own["protocol"]:
        keys["protocol"] = (base.get("protocol") or {}) | own["protocol"]
    return keys


def _point_at_extends(base: dict[str, Any], own: dict[str, Any], document: Document) -> None:
    """So that a problem in something inherited is reported on that line, with its source."""
    inherited: list[Location] = [(key,) for key in base.keys() - own.keys() if base[key]]
    inherited += [(key, name) for key in _MERGED_BY_NAME for name in base.get(key, {}).keys() - own.get(key, {})]
    for location in inherited:
        document.lines.setdefault(location, document.lines.get(("extends",), 1))
        document.origins[location] = own["extends"]


def _keys_of(workspace: Workspace, study: str, lineage: tuple[str, ...]) -> dict[str, Any]:
    if frozen := versions.latest_if_frozen(workspace, study):
        return _with_shared_thin(as_registration(frozen))
    if len(lineage) > 20:
        raise InputError(f"{workspace.registration_path(study)}: more than 20 drafts extend one another")
    written = reading.read(workspace.registration_path(study))
    keys = inherit(workspace, written, (*lineage, study))
    written.document.raise_problems()
    return keys


def _with_shared_thin(keys: dict[str, Any]) -> dict[str, Any]:
    """A lock keeps `thin` with each claim. Where they all agree, it is the study's."""
    thins = {claim["thin"] for claim in keys["claims"].values()}
    if len(thins) != 1:
        return keys
    claims = {name: claim | {"thin": None} for name, claim in keys["claims"].items()}
    return keys | {"thin": thins.pop(), "claims": claims}


def as_registration(lock: Lock) -> dict[str, Any]:
    """The keys that would register this lock's design again, with no preset left to look up."""
    keys = lock.model_dump(include={"title", "question", "seen", "seeds", "anchor", "derived", "claims", "promote"})
    keys |= {"cells": lock.grid, "references": {alias: other.study for alias, other in lock.references.items()}}
    experiment, columns = lock.experiment, lock.columns
    if isinstance(experiment, FunctionExperiment):
        function = f"{experiment.file}:{experiment.function}"
        metrics = {"metric": columns.metric, "test_metric": columns.test_metric, "metrics": columns.outcomes}
        return keys | {"experiment": {"function": function, "files": experiment.files, **metrics}}
    corpus = experiment.corpus
    return keys | {
        "corpus": {"file": corpus.file} if corpus.file else {"frozen": corpus},
        "protocol": experiment.protocol.model_dump(),
        "features": [features.model_dump() for features in experiment.features],
        "optimizers": {name: f"{d.file}:{d.class_name}" for name, d in experiment.optimizers.items() if d.file},
    }
