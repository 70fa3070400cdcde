"""A recorded study, loaded once for its figures and pages."""

import io
import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from switchback.judging.evaluation import Scope
from switchback.judging.table import Table
from switchback.judging.values import Number, to_plain
from switchback.lock import FitId, Lock, describe
from switchback.records import record
from switchback.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class RecordedStudy:
    workspace: Workspace
    lock: Lock

    @cached_property
    def files(self) -> dict[str, str]:
        return record.read_files(self.workspace, self.lock)

    @cached_property
    def judged(self) -> dict[str, Any]:
        return record.checked_verdicts(self.workspace, self.lock)

    @cached_property
    def table(self) -> Table:
        return record.recorded_table(self.workspace, self.lock)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return dict(json.loads(self.files[record.PROVENANCE]))

    @cached_property
    def audit(self) -> dict[str, Any]:
        from switchback.audit import auditing

        return auditing.audit(self.workspace, self.lock.study, self.lock.version)

    @cached_property
    def intervals(self) -> dict[str, list[float]]:
        from switchback.audit import evidence, uncertainty

        entries = uncertainty.differences(evidence.Evidence(self.workspace.root, self.lock.study, self.lock.version))
        return {entry["fit"]: entry["delta_interval"] for entry in entries if "delta_interval" in entry}

    @cached_property
    def traces(self) -> dict[FitId, "pd.DataFrame"]:
        """Each fit's trace, with its cumulative share of wall time where that was recorded."""
        import pandas as pd

        names = {"features": str, "cell": str}
        frame = pd.read_csv(io.StringIO(self.files[record.TRACES]), converters=names)
        if not self.lock.readout:
            frame["features"] = ""
        traces = {FitId(int(key[0]), *key[1:]): part for key, part in frame.groupby(list(FitId._fields), sort=False)}
        for fit, trace in traces.items():
            if seconds := self.provenance["fits"][str(fit)].get("epoch_seconds"):
                trace["seconds"] = pd.Series(seconds, trace.index).cumsum()
        return traces

    def value(self, fit: FitId, expression: str) -> Any:
        """An expression's value on one fit, as a plain number, text or truth; None if it has none."""
        return to_plain(Scope([]).evaluate(expression, self.table[fit]))

    def is_void(self, fit: FitId, expression: str) -> bool:
        """Whether the expression would have a value, had this fit and its anchor not diverged or failed."""
        value = Scope([]).evaluate(expression, self.table[fit])
        return isinstance(value, Number) and not value.known

    @cached_property
    def labels(self) -> dict[str, str]:
        """Cells in words, without the settings on which all the cells of an optimizer agree."""
        values: dict[tuple[Any, str], set[Any]] = {}
        families = {name: cell.settings.get("optimizer") for name, cell in self.lock.cells.items()}
        for name, cell in self.lock.cells.items():
            for setting in self.lock.columns.settings:
                values.setdefault((families[name], setting), set()).add(cell.settings.get(setting))
        labels = {}
        for name, cell in self.lock.cells.items():
            varying = [s for s in self.lock.columns.settings if s == "optimizer" or len(values[families[name], s]) > 1]
            shown = describe({setting: cell.settings.get(setting) for setting in varying})
            labels[name] = self.lock.label(name) if len(varying) <= ("optimizer" in varying) else shown
        return labels
