"""A recorded study, judged again and loaded once for whoever reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from switchback.judge import corrections, explanation, table, tuning, verdicts
from switchback.judge.table import Table
from switchback.model.errors import InputError, SwitchbackError, suggest
from switchback.model.explanation import Explanation
from switchback.model.lock import Lock
from switchback.model.outcome import Outcomes
from switchback.model.plan import Plan
from switchback.model.provenance import Provenance
from switchback.model.verdicts import ClaimVerdict, Verdicts
from switchback.storage import locks, records
from switchback.storage.records import Record
from switchback.storage.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

_SHARED = ("outcomes", "table", "verdicts", "_explanations")
_loaded: dict[str, "RecordedStudy"] = {}


def table_of(workspace: Workspace, lock: Lock, outcomes: Outcomes) -> Table:
    """Join outcomes with the records that the lock's claims read. One without a record is all unknown."""
    references = {}
    for alias, other in locks.referenced(workspace, lock).items():
        known = records.read(workspace, other).outcomes if records.exists(workspace, other) else None
        references[alias] = table.build(tuning.plan_of(other, known) if known else Plan(other), known)
    return table.build(tuning.plan_of(lock, outcomes), outcomes, references)


@dataclass
class JudgedStudy:
    """A lock's claims on some outcomes."""

    workspace: Workspace
    lock: Lock
    outcomes: Outcomes
    notes: Sequence[str] = ()  # on how it was read

    @cached_property
    def table(self) -> Table:
        return table_of(self.workspace, self.lock, self.outcomes)

    @property
    def plan(self) -> Plan:
        return self.table.plan

    @cached_property
    def verdicts(self) -> Verdicts:
        return verdicts.judge(self.table)

    @property
    def claims(self) -> dict[str, ClaimVerdict]:
        return self.verdicts.claims

    @property
    def promoted(self) -> bool | None:
        return self.verdicts.promoted

    def explain(self, claim: str) -> Explanation:
        """The fits or groups that decide a claim, and a sentence that says why."""
        if claim not in self.lock.claims:
            raise InputError(f"{self.lock.study} has no claim '{claim}'{suggest(claim, self.lock.claims)}")
        if claim not in self._explanations:
            self._explanations[claim] = explanation.explain(self.table, claim, self.claims[claim])
        return self._explanations[claim]

    @cached_property
    def _explanations(self) -> dict[str, Explanation]:
        return {}

    def __repr__(self) -> str:
        found = ", ".join(f"{name} {claim.verdict}" for name, claim in self.claims.items())
        return f"<{self.lock.study}: {found}>"


class RecordedStudy(JudgedStudy):
    def __init__(self, workspace: Workspace, lock: Lock, record: Record | None = None) -> None:
        self.record = record or records.read(workspace, lock)
        read = [other for other in locks.referenced(workspace, lock).values() if records.exists(workspace, other)]
        texts = [each.files for each in (self.record, *(records.read(workspace, other) for other in read))]
        # A command loads a record for its figures, its pages and its own output. The same files are judged once.
        earlier = _loaded.get("last")
        if earlier and (earlier.lock, earlier._texts) == (lock, texts):
            vars(self).update({name: vars(earlier)[name] for name in _SHARED if name in vars(earlier)})
        super().__init__(workspace, lock, vars(self).get("outcomes") or self.record.outcomes)
        self._texts: list[dict[str, str]] = texts
        _loaded["last"] = self

    @property
    def provenance(self) -> Provenance:
        return self.record.provenance

    @cached_property
    def verdicts(self) -> Verdicts:
        """Today's judge on the recorded cells, which must agree with the record but for known corrections."""
        try:
            derived = verdicts.judge(self.table)
        except (ValueError, LookupError, TypeError, AttributeError) as error:  # edited, then given a matching digest
            path = self.workspace.path_of(self.lock)
            raise SwitchbackError(f"{path}: it cannot be judged: {error!r}; restore it from version control") from None
        if checked := corrections.reconcile(self.table, derived, self.record.verdicts, self.provenance.judge):
            return checked
        path = self.record.folder / records.VERDICTS
        raise SwitchbackError(f"{path}: these are not the verdicts that the lock gives on {records.CELLS}")

    @cached_property
    def cells(self) -> "pd.DataFrame":
        """A row for each fit, with settings as they were typed."""
        return self._frame(records.CELLS)

    @cached_property
    def traces(self) -> "pd.DataFrame":
        """A row for each entry of each trace, with its cell's settings."""
        return self._frame(records.TRACES)

    def _frame(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        settings, rows = self.lock.columns.settings, []
        for fit, fields in self.record.rows(name):
            row = dict(zip(self.lock.columns.ids, fit.ids, strict=True))
            row |= {setting: self.table.value(fit, setting) for setting in settings}
            kept = fields.keys() - (row if name == records.CELLS else self.lock.columns.ids)  # a trace's `lr` may vary
            rows.append(row | {column: records.field_value(text) for column, text in fields.items() if column in kept})
        return pd.DataFrame(rows, columns=None if rows else [*self.lock.columns.ids, *settings, "epoch"])
