"""Turning a registration into the lock that freezing it would write, or into all of its problems."""

from typing import Any

from switchback.storage.yaml_files import Document
from switchback.model.errors import suggest
from switchback.storage.files import digest_of
from switchback.model.lock import Claim, Lock, ReadoutExperiment, Reference
from switchback.experiments.readout import experiment as apparatus
from switchback.storage import locks as versions
from switchback.registration import design, inheritance, reading
from switchback.registration.claims import ClaimChecker, check_promotion
from switchback.registration.schema import Registration
from switchback.storage.workspace import Workspace

_DESIGN_KEYS = ("features", "optimizers", "experiment", "seeds", "cells", "derived", "anchor", "references", "extends")


def draft(workspace: Workspace, study: str) -> Lock:
    written = reading.read(workspace.registration_path(study))
    document = written.document
    if not (written.is_whole("extends") and written.is_whole("experiment")):
        document.raise_problems()
    keys = inheritance.inherit(workspace, written, (study,))
    for key in ("seeds", "cells", "claims", *([] if keys.get("experiment") else ["features"])):
        if not keys.get(key) and written.is_whole(key):
            document.report((key,), "this key is required")
    resolve = apparatus.resolve_function if keys.get("experiment") else apparatus.resolve_readout
    experiment = resolve(workspace, keys, document)
    readout = experiment if isinstance(experiment, ReadoutExperiment) else None
    seeds = keys.get("seeds") or [0]
    if len(set(seeds)) < len(seeds):
        document.report(("seeds",), "a seed is repeated")
    earlier_problems = len(document.problems)

    cells, rule, no_anchor = design.paired_cells(keys, readout, len(seeds), document)
    optimizers = None
    if readout:
        used = (str(cell.settings["optimizer"]) for cell in cells.values())
        optimizers = {name: readout.optimizers[name] for name in used}
        experiment = readout.model_copy(update={"optimizers": optimizers})
    references = _references(workspace, study, keys, document)
    thin = keys.get("thin", Registration.model_fields["thin"].default)
    prose: dict[str, Any] = {key: keys.get(key) for key in ("title", "question", "seen", "replicates", "promote")}
    lock = Lock.model_construct(
        study=study,
        **prose,
        experiment=experiment,
        seeds=sorted(set(seeds)),
        grid=keys.get("cells") or [],
        anchor=rule or None,
        derived=keys.get("derived", {}),
        claims={name: _claim(claim, thin) for name, claim in keys.get("claims", {}).items()},
        references={alias: Reference(study=other.study, digest=other.digest) for alias, other in references.items()},
        pins={},
        columns=design.columns(keys, cells.values(), optimizers, document),
        cells=cells,
        selected={},
        written=written.digest,
    )
    if not lock.fits:
        document.raise_problems()
    whole = len(document.problems) == earlier_problems and all(map(written.is_whole, _DESIGN_KEYS))
    whole &= not readout or len(readout.features) == len(keys["features"])
    checker = ClaimChecker(lock, references, no_anchor, document, whole)
    selected = {name: checker.select(name, claim) for name, claim in lock.claims.items()}
    if lock.promote and written.is_whole("claims"):
        check_promotion(lock.promote, list(lock.claims), document)
    document.raise_problems()
    return lock.model_copy(update={"selected": selected, "pins": apparatus.pin_files(workspace, experiment)})


def sealed(lock: Lock) -> Lock:
    return lock.model_copy(update={"digest": digest_of(lock.model_dump(exclude={"digest"}))})


def _claim(keys: dict[str, Any], thin: float) -> Claim:
    defaults = {"cells": None, "gate": None, "alternative": None, "seeds": "each", "thin": thin}
    return Claim.model_validate(defaults | {key: value for key, value in keys.items() if value is not None})


def _references(workspace: Workspace, study: str, keys: dict[str, Any], document: Document) -> dict[str, Lock]:
    others = [name for name in workspace.studies() if name != study]
    if (original := keys.get("replicates")) and original not in others:
        document.report(("replicates",), f"no other study '{original}'{suggest(original, others)}")
    found = {}
    for alias, name in keys.get("references", {}).items():
        if alias == "anchor":
            document.report(("references", alias), "this name is reserved; choose another")
        elif name not in others:
            document.report(("references", alias), f"no other study '{name}'{suggest(name, others)}")
        elif frozen := versions.latest_if_frozen(workspace, name):
            found[alias] = frozen
        else:
            document.report(("references", alias), f"freeze {name} first, so that its digest can be pinned")
    return found
