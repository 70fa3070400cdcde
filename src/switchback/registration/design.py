"""A study's design: its cells with their anchors, and the columns of its table."""

from collections.abc import Iterable
from typing import Any

from switchback.storage.yaml_files import Document
from switchback.model.errors import suggest
from switchback.expressions import checking
from switchback.expressions.syntax import ExpressionError
from switchback.judge.table import vocabulary_of
from switchback.model.lock import READOUT_OUTCOMES, Cell, Columns, Declaration, ReadoutExperiment
from switchback.registration import anchors, grid
from switchback.experiments.readout.declarations import RESERVED
from switchback.experiments.readout.settings import STOPPING


def paired_cells(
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
    vocabulary = vocabulary_of(rows)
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


def columns(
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
        outcomes = [*READOUT_OUTCOMES, *(name for optimizer in optimizers.values() for name in optimizer.records)]
    for name in keys.get("derived", {}).keys() & {*RESERVED, *settings, *own_derived, *outcomes}:
        document.report(("derived", name), "a column already has this name")
    for name in set(outcomes) & {*RESERVED, *settings, *own_derived, "epoch", "trace"}:
        document.report(("experiment" if optimizers is None else "optimizers",), f"the name '{name}' is already in use")
    derived = [name for name in (*own_derived, *sorted(keys.get("derived", {}))) if name not in settings]
    settings, derived, outcomes = (list(dict.fromkeys(names)) for names in (settings, derived, outcomes))
    return Columns(settings=settings, derived=derived, outcomes=outcomes, metric=metric, test_metric=test_metric)
