"""Turning a registration into the lock that freezing it would write, or into all of its problems."""

from collections.abc import Iterable
from typing import Any

from switchback.document import Document
from switchback.errors import suggest
from switchback.files import digest_of
from switchback.judging import checking
from switchback.judging.syntax import ExpressionError
from switchback.judging.table import vocabulary_of
from switchback.lock import (
    READOUT_OUTCOMES,
    Cell,
    Claim,
    Columns,
    Declaration,
    Lock,
    ReadoutExperiment,
    Reference,
)
from switchback.registration import anchors, apparatus, grid, inheritance, reading, versions
from switchback.registration.claims import ClaimChecker, check_promotion
from switchback.registration.declarations import RESERVED
from switchback.registration.schema import Registration
from switchback.settings import STOPPING
from switchback.workspace import Workspace

_DESIGN_KEYS = (
    "features",
    "optimizers",
    "experiment",
    "seeds",
    "cells",
    "derived",
    "anchor",
    "references",
    "extends",
)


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

    cells, rule, no_anchor = _design(keys, readout, len(seeds), document)
    used = dict.fromkeys(str(cell.settings.get("optimizer")) for cell in cells.values())
    if readout:
        experiment = readout.model_copy(update={"optimizers": {name: readout.optimizers[name] for name in used}})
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
        columns=_columns(keys, cells.values(), experiment.optimizers if readout else None, document),  # type: ignore[union-attr]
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


def _design(
    keys: dict[str, Any], readout: ReadoutExperiment | None, seeds: int, document: Document
) -> tuple[dict[str, Cell], dict[str, str], dict[str, str]]:
    """The cells with their anchors, the anchor rule, and why any cell has no anchor."""
    optimizers, names = (readout.optimizers, [each.name for each in readout.features]) if readout else (None, [])
    grids = keys.get("cells") or []
    for index, entry in enumerate(grids):
        if not (entry.keys() - {"features", "paired"} or entry.get("paired") or document.problems):
            document.report(("cells", index), "has no settings")
        for name in sorted(set(entry.get("features") or []) - set(names)):
            document.report(
                ("cells", index, "features"), f"the study has no feature set '{name}'{suggest(name, names)}"
            )
    listed = grid.expand(grids, grid.Design(optimizers, {}), seeds * max(len(names), 1), document)
    if not listed:
        if not document.problems:
            document.report(("cells",), "lists no cell")
        document.raise_problems()
    design = grid.Design(optimizers, keys.get("derived", {}))
    if design.derived:
        listed = _with_derived(listed, design, document)
    problems = len(document.problems)
    rule = anchors.as_expressions(keys.get("anchor") or {}, [cell.row for cell in listed], design, document)
    is_sound = len(document.problems) == problems
    pairing = anchors.Pairing(listed, rule if is_sound else {}, design)
    cells = pairing.cells(names)
    if rule and is_sound and not any(cell.anchor for cell in cells.values()):
        document.report(("anchor",), f"it gives no cell an anchor; for c1, {pairing.reasons['c1']}")
    return cells, rule, pairing.reasons


def _with_derived(listed: list[grid.Listed], design: grid.Design, document: Document) -> list[grid.Listed]:
    rows, problems = [cell.row for cell in listed], len(document.problems)
    vocabulary = vocabulary_of(rows, sorted({name for row in rows for name in row}))
    for name, text in design.derived.items():
        try:
            checking.check(text, vocabulary, "any", per_cell=True)
        except ExpressionError as error:
            document.report(("derived", name), "; ".join(error.args))
    if len(document.problems) == problems:
        try:
            return [cell._replace(row=design.row(cell.settings)) for cell in listed]
        except grid.CellError as error:
            document.report(("derived",), error.args[1])
    document.raise_problems()
    return listed


def _columns(
    keys: dict[str, Any], cells: Iterable[Cell], optimizers: dict[str, Declaration] | None, document: Document
) -> Columns:
    present = sorted({name for cell in cells for name in cell.settings})
    if optimizers is None:
        choice = keys["experiment"]
        metric, test_metric = choice["metric"], choice.get("test_metric")
        settings, own_derived = present, []
        outcomes = [name for name in (metric, test_metric, *choice.get("metrics", [])) if name]
    else:
        metric, test_metric = "val_bpc", "test_bpc"
        declared = [setting.name for optimizer in optimizers.values() for setting in optimizer.settings]
        settings = ["optimizer", *declared, *(name for name in STOPPING if name in present)]
        own_derived = [name for optimizer in optimizers.values() for name in optimizer.derived]
        outcomes = [
            *READOUT_OUTCOMES,
            *(name for optimizer in optimizers.values() for name in optimizer.records),
        ]
    for name in keys.get("derived", {}).keys() & {*RESERVED, *settings, *own_derived, *outcomes}:
        document.report(("derived", name), "a column already has this name")
    for name in set(outcomes) & {*RESERVED, *settings, *own_derived, "epoch", "trace"}:
        document.report(("experiment" if optimizers is None else "optimizers",), f"the name '{name}' is already in use")
    derived = [name for name in (*own_derived, *sorted(keys.get("derived", {}))) if name not in settings]
    settings, derived, outcomes = (list(dict.fromkeys(names)) for names in (settings, derived, outcomes))
    return Columns(settings=settings, derived=derived, outcomes=outcomes, metric=metric, test_metric=test_metric)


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
        elif frozen := versions.load_all(workspace, name):
            found[alias] = frozen[-1]
        else:
            document.report(("references", alias), f"freeze {name} first, so that its digest can be pinned")
    return found
