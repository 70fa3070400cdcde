"""What is printed before a study is run: by `check`, `pilot`, `power`, `freeze` and `amend`."""

import math
import re
import statistics
from collections import defaultdict
from typing import TYPE_CHECKING

from switchback.api import Checked
from switchback.cli import terminal
from switchback.cli.terminal import MOST_LISTED
from switchback.judge import table
from switchback.lifecycle import sealing
from switchback.lifecycle.recorded import RecordedStudy
from switchback.model import wording
from switchback.model.lock import Claim, Lock
from switchback.model.outcome import Fit
from switchback.model.plan import Plan
from switchback.model.values import value_text
from switchback.model.wording import plural, some_of
from switchback.storage.workspace import Workspace

if TYPE_CHECKING:
    from switchback.judge.power import Power

FITS_NAMED = 16


def show(checked: Checked, everything: bool) -> None:
    lock, limit = checked.lock, None if everything else MOST_LISTED
    plan = Plan(lock)
    terminal.paragraph(f"{lock.study}: {lock.title}")
    strata = "".join(f" on {name} {', '.join(values)}" for name, values in lock.experiment.strata().items())
    terminal.paragraph(
        f"{plural(len(plan.fits), 'fit')}: {plural(len(lock.cells), 'cell')}{strata}, with {_seeds(lock)}"
    )
    if lock.tune:
        terminal.paragraph(
            f"Tuning fits every cell on seeds {_listed(lock.tune.seeds)}, and in each of {len(lock.tune.groups):,} "
            f"groups chooses the {' and '.join(lock.tune.over)} with the best mean {lock.columns.metric}. "
            "Only those cells are fitted on the study's seeds."
        )
    if lock.anchor:
        better = "above" if lock.columns.goal == "max" else "below"
        terminal.paragraph(f"`delta` is a cell's {lock.columns.metric} minus its anchor's, so {better} 0 is better.")
    print()
    _show_cells(lock, limit)
    for name, claim in lock.claims.items():
        print()
        terminal.paragraph(f"{name}: {claim.says}")
        selected = lock.selected[name]
        chosen = ", of which tuning keeps those it chooses" if lock.tune else ""
        lines = [
            *_rule(lock, claim),
            f"selects {len(selected):,}{chosen}: {some_of(selected, FITS_NAMED if limit else len(selected))}",
        ]
        for line in lines + ([checked.power[name].sentence] if name in checked.power else []):
            terminal.paragraph(line, 2)
    print()
    _show_files(checked, limit)
    for line in [*checked.notes, *_divergence(lock), checked.cost, *_history(lock)]:
        terminal.paragraph(line)


def _listed(seeds: list[int]) -> str:
    is_range = len(seeds) > 3 and seeds == list(range(seeds[0], seeds[-1] + 1))
    return f"{seeds[0]} to {seeds[-1]}" if is_range else some_of(list(map(str, seeds)), MOST_LISTED)


def _seeds(lock: Lock) -> str:
    if lock.awaits_seeds:
        return f"{len(lock.seeds)} sealed seeds, for which 0, 1, … stand in here"
    return f"seed{'s' * (len(lock.seeds) > 1)} {_listed(lock.seeds)}"


def _rule(lock: Lock, claim: Claim) -> list[str]:
    if estimate := claim.estimate:
        bounds = [f"{side} {bound:g}" for side in ("above", "below") if (bound := getattr(estimate, side)) is not None]
        family = f" (shared with the family {estimate.family})" if estimate.family else ""
        interval = f"the {wording.percent(estimate.confidence)} interval{family} over seeds"
        rule = f"{interval} of {estimate.of} lies {' and '.join(bounds)}"
    else:
        scope = {"each": ", on each seed", "together": ", over all seeds"}[claim.seeds] if lock.seeds[1:] else ""
        rule = f"{claim.holds}{scope}"
    gate = [f"unjudgeable unless {claim.gate}"] if claim.gate else []
    rival = [f"its alternative holds if {claim.alternative.holds}"] if claim.alternative else []
    return [*gate, f"holds if {rule}", *rival]


def _show_cells(lock: Lock, limit: int | None) -> None:
    shown, rows = lock.cell_ids[:limit], []
    designs = table.design_rows(lock, set(shown))
    groups = {cell: group for group, cells in lock.tune.groups.items() for cell in cells} if lock.tune else {}
    for name in shown:
        cell = lock.cells[name]
        derived = map(table.plain_row(cell.settings, designs[name]).get, lock.columns.derived)
        texts = ["" if v is None else f"{v:.4g}" if isinstance(v, float) else value_text(v) for v in derived]
        anchor = cell.anchor or ("–" if cell.listed else "(added as an anchor)")
        rows.append([name, *([groups.get(name, "")] if groups else []), lock.scoped_label(name), *texts, anchor])
    terminal.table(["cell", *(["group"] if groups else []), "settings", *lock.columns.derived, "anchor"], rows)
    terminal.more(len(lock.cells), len(shown), "--all lists them")


def _show_files(checked: Checked, limit: int | None) -> None:
    lists = {
        "The snapshot, from which the fits run, holds": list(checked.lock.snapshot or ()),
        "Pinned by hash, and left where they are": list(checked.lock.pins),
        "Left out": [f"{path} ({why})" for path, why in checked.left_out.items()],
    }
    for heading, names in lists.items():
        if names:
            terminal.paragraph(f"{heading}: {', '.join(names[:limit])}")
            terminal.more(len(names), limit or len(names), "--all lists them", 2)


def _divergence(lock: Lock) -> list[str]:
    """What a divergence counts as cannot be added afterwards without deviating."""
    silent = {name: claim for name, claim in lock.claims.items() if not re.search(r"\bstatus\b", claim.rule)}
    examples = dict.fromkeys(
        "mean(0.1 if status == 'diverged' else delta)" if claim.estimate else "all(status == 'diverged' or delta > 0.1)"
        for claim in silent.values()
    )
    advice = (
        f"A fit that diverges{' after tuning' * bool(lock.tune)} can leave {some_of([*silent], 12)} unjudgeable. "
        f"If one might, say what that counts as, as in {' or '.join(examples)}."
    )
    return [advice] if silent else []


def _history(lock: Lock) -> list[str]:
    lines = [
        f"It discloses a pilot of {pilot.study}: {plural(pilot.fits, 'fit')} on {plural(len(pilot.seeds), 'seed')}."
        for pilot in lock.pilots
    ]
    if lock.already_run:
        lines.append(
            f"This workspace had already run {len(lock.already_run):,} of its fits: "
            f"{some_of(lock.already_run, 12)}. Verdicts that rest on them are marked as seen."
        )
    return lines


def announce_lock(workspace: Workspace, lock: Lock) -> None:
    seal = sealing.check(workspace, lock)
    print(f"Wrote {workspace.path_of(lock)}: {plural(len(Plan(lock).fits), 'fit')}, digest {lock.digest}")
    for line in [*_history(lock), *([seal.sentence] if seal else [])]:
        terminal.paragraph(line)
    if lock.amendment:
        for change in lock.amendment.changes[:MOST_LISTED]:
            terminal.paragraph(change, 2)
        if lock.amendment.deviating:
            terminal.paragraph(f"Marked as deviating: {', '.join(lock.amendment.deviating)}")
    following = f"run {lock.study}" if lock.experiment.is_run_here else f"record {lock.study} --table CSV"
    following = f"seal {lock.study}" if lock.awaits_seeds and not lock.experiment.is_run_here else following
    kept = " with snapshots/" if lock.snapshot else ""
    print(f"Commit it now{kept}, so that git shows it came first. Then: switchback {following}")


def show_pilot(pilot: RecordedStudy) -> None:
    lock, metric = pilot.lock, pilot.lock.columns.metric
    groups: dict[tuple[bool, tuple[str, ...], str], list[Fit]] = defaultdict(list)
    for fit in pilot.plan.fits:
        groups[fit.seed in lock.seeds, fit.stratum, fit.cell].append(fit)
    rows = []
    for (is_judged, stratum, cell), fits in groups.items():
        void = sum(map(pilot.table.is_void, fits))
        stage = ["chosen" if is_judged else "tuning"] if lock.tune else []
        scores = [
            text for column in (metric, "delta") for text in _spread([pilot.table.value(f, column) for f in fits])
        ]
        rows.append(
            [*stage, f"{len(fits)}" + f" ({void} void)" * bool(void), *scores, " ".join([*stratum, lock.label(cell)])]
        )
    header = [*(["stage"] if lock.tune else []), "seeds", f"mean {metric}", "sd", "mean Δ", "sd", "settings"]
    terminal.table(header, rows[-MOST_LISTED:])
    terminal.more(len(rows), MOST_LISTED, "cells.csv has them all")
    print(f"\nThe pilot is in {pilot.record.folder}. It gives no verdict, and later locks will disclose it.")


def _spread(values: list[float | None]) -> list[str]:
    known = [value for value in values if value is not None and math.isfinite(value)]
    mean, sd = statistics.fmean(known) if known else None, statistics.stdev(known) if known[1:] else None
    return [wording.number(mean), wording.number(sd)]


def show_power(found: dict[str, "Power"]) -> None:
    for name, power in found.items():
        terminal.paragraph(f"{name}: {power.sentence}")
