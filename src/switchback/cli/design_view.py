"""What `check`, `freeze` and `amend` print."""

import re

from switchback.model import wording
from switchback.cli import layout
from switchback.judge.table import design_rows
from switchback.expressions.values import to_plain
from switchback.model.lock import Lock
from switchback.workflow import plan
from switchback.pipeline.store import Store
from switchback.storage.workspace import Workspace

MOST_LISTED = 100


def show(workspace: Workspace, lock: Lock, everything: bool) -> None:
    limit = None if everything else MOST_LISTED
    layout.paragraph(f"{lock.study}: {lock.title}")
    sets = f" on feature sets {', '.join(lock.feature_names)}" if lock.readout else ""
    layout.paragraph(
        f"{len(lock.fits):,} fits: {len(lock.cells):,} cells{sets}, with seeds {', '.join(map(str, lock.seeds))}"
    )
    print()
    _show_cells(lock, limit)
    for name, claim in lock.claims.items():
        print()
        layout.paragraph(f"{name}: {claim.says}")
        scope = "" if len(lock.seeds) == 1 else {"each": ", on each seed", "together": ", over all seeds"}[claim.seeds]
        if claim.gate:
            layout.paragraph(f"unjudgeable unless {claim.gate}", "  ")
        layout.paragraph(f"holds if {claim.holds}{scope}", "  ")
        if claim.alternative:
            layout.paragraph(f"its alternative holds if {claim.alternative.holds}", "  ")
        selected = lock.selected[name]
        more = " …" if limit and len(selected) > limit else ""
        layout.paragraph(f"selects {len(selected):,}: {' '.join(selected[:limit])}{more}", "  ")
    print()
    _show_divergence(lock)
    _show_cost(workspace, lock)
    _show_history(lock)


def _show_cells(lock: Lock, limit: int | None) -> None:
    shown = lock.cell_ids[:limit]
    designs = design_rows(lock.model_copy(update={"cells": {name: lock.cells[name] for name in shown}}))
    rows = []
    for name in shown:
        derived = [to_plain(designs[name].get(column)) for column in lock.columns.derived]
        numbers = [
            "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value) for value in derived
        ]
        cell = lock.cells[name]
        anchor = cell.anchor or ("–" if cell.listed else "(added as an anchor)")
        rows.append([name, lock.scoped_label(name), *numbers, anchor])
    layout.table(["cell", "settings", *lock.columns.derived, "anchor"], rows)
    if len(shown) < len(lock.cells):
        print(f"… and {len(lock.cells) - len(shown):,} more; --all lists them")


def _show_divergence(lock: Lock) -> None:
    """What a divergence counts as cannot be added afterwards without deviating."""
    if silent := [name for name, claim in lock.claims.items() if not re.search(r"\bstatus\b", claim.holds)]:
        layout.paragraph(
            f"A fit that diverges can leave {wording.some_of(silent, 12)} unjudgeable. If one might, say what that "
            "counts as: all(status == 'diverged' or delta > 0.03), or best(…, where=status == 'ok')."
        )


def _show_cost(workspace: Workspace, lock: Lock) -> None:
    if not lock.readout:
        print("Time, memory and disk are those of your function, which `check` does not run.")
        return
    jobs, cores = plan.jobs_of(Store(workspace, lock)), plan.available_cores()
    seconds = sum(job.most_core_seconds for job in jobs) / min(cores, plan.MOST_USEFUL_THREADS)
    features = {(job.seed, job.features): job.feature_bytes for job in jobs}.values()
    limit = workspace.config.cache_limit_gb * 1e9
    layout.paragraph(
        f"Estimate: up to {wording.duration(seconds)} of fitting on {cores} core(s) at one gradient a step, less if "
        f"fits stop early; {wording.size(max(job.memory_bytes for job in jobs))} of memory; "
        f"{wording.size(min(sum(features), max(limit, *features)))} of disk."
    )
    if max(features) > limit:
        print(f"One feature set alone is over the cache's limit of {wording.size(limit)}: raise cache_limit_gb.")


def _show_history(lock: Lock) -> None:
    if lock.already_run:
        layout.paragraph(
            f"This workspace had already run {len(lock.already_run):,} of its {len(lock.fits):,} fits: "
            f"{wording.some_of(lock.already_run, 12)}. Verdicts that rest on them are marked as seen."
        )


def announce_lock(workspace: Workspace, lock: Lock) -> None:
    from switchback.report.index import write_index

    write_index(workspace)
    print(f"Wrote {workspace.lock_path(lock.study, lock.version)}: {len(lock.fits):,} fits, digest {lock.digest}")
    _show_history(lock)
    if lock.amendment:
        for change in lock.amendment.changes[:MOST_LISTED]:
            layout.paragraph(change, "  ")
        if lock.amendment.deviating:
            layout.paragraph(f"Marked as deviating: {', '.join(lock.amendment.deviating)}")
    print(f"Commit it now, so that git shows it came first. Then: switchback run {lock.study}")
