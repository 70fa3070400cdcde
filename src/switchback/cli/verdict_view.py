"""Verdicts and the programme's state, for the terminal."""

from typing import Any

from switchback.model import wording
from switchback.cli import layout
from switchback.judge.table import Table
from switchback.expressions.values import to_plain
from switchback.model.lock import Lock
from switchback.lifecycle import programme
from switchback.lifecycle.findings import ConfirmedFinding, confirmed_findings
from switchback.lifecycle.programme import Standing
from switchback.storage.workspace import Workspace


def show(workspace: Workspace, lock: Lock, judged: dict[str, Any], *, with_attempts: bool = True) -> None:
    layout.paragraph(f"{lock.study} ({lock.short_digest}): {lock.title}")
    print()
    rows = [
        [
            name,
            claim["verdict"],
            wording.count(claim),
            wording.signed(claim["margin"]),
            claim["alternative"] or "–",
            "\n".join([" ".join(claim["says"].split()), *(f"[{note}]" for note in wording.remarks(name, judged))]),
        ]
        for name, claim in judged["claims"].items()
    ]
    layout.table(["claim", "verdict", "count", "margin", "alternative", "prediction"], rows)
    print()
    for line in wording.withdrawn(judged):
        layout.paragraph(line)
    if lock.amendment:
        when = "after" if lock.amendment.after_results else "before"
        layout.paragraph(f"Amendment {lock.version}, made {when} results: {lock.amendment.reason}")
    layout.paragraph(f"Seen before freezing: {lock.seen}")
    if lock.promote:
        layout.paragraph(f"Promotion: {wording.promotion(lock.promote, judged)}")
    if judged["promoted"] and with_attempts:
        for finding in confirmed_findings(programme.standings(workspace)):
            if finding.rule == lock.promote and any(attempt.study == lock.study for attempt in finding.attempts):
                _show_attempts(finding)


def show_cells(lock: Lock, table: Table) -> None:
    fits, metric = {str(fit): fit for fit in table}, lock.columns.metric
    for name, claim in lock.claims.items():
        layout.paragraph(f"{name}: {claim.holds}")
        rows = []
        for fit in map(fits.__getitem__, lock.selected[name]):
            score, delta = (to_plain(table[fit][column]) for column in (metric, "delta"))
            shown = "void" if score is None else f"{score:.6g}"
            rows.append(
                [f"  {fit}", shown, wording.signed(delta if isinstance(delta, float) else None), lock.label(fit.cell)]
            )
        layout.table(["  fit", metric, "Δ", "settings"], rows)
        print()


def _show_attempts(finding: ConfirmedFinding) -> None:
    rows = [
        [f"  {attempt.study}", attempt.summary, ", ".join(f"{name} {word}" for name, word in attempt.claims.items())]
        for attempt in finding.attempts
    ]
    layout.table(["  every attempt", "rule", "claims"], rows)
    print(f"  {finding.track_record}")


def show_programme(standings: list[Standing]) -> None:
    if not standings:
        print("No studies yet. Start one with `switchback new NAME`.")
        return
    layout.table(programme.COLUMNS, [standing.row() for standing in standings])
    print("\nConfirmed findings" + ("" if (findings := confirmed_findings(standings)) else ": none"))
    for finding in findings:
        how = ", by a deviating amendment" if finding.deviating else ""
        print(f"\n{finding.study} promoted {finding.rule}{how}")
        for name, says in finding.says.items():
            layout.paragraph(f"{name}: {says}", "  ")
        _show_attempts(finding)
