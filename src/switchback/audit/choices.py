"""Tuning's recorded choices against those derived again, and what a reader should know of settings and seeds."""

import itertools
import math
from typing import Any

from switchback.audit.design import Design
from switchback.audit.evidence import Evidence, Notes
from switchback.model.lock import Tuning
from switchback.model.outcome import Fit, Stratum
from switchback.model.values import describe, settings_key, value_text


def check_tuning(design: Design, notes: Notes) -> None:
    lock, recorded = design.lock, {(c.stratum, c.group): c for c in design.evidence.record.verdicts.choices}
    if not (tune := lock.tune):
        return
    fixed = {name: _untuned(design, tune, name) for name, cell in lock.cells.items() if cell.listed}
    groups = {frozenset(settings_key(fixed[cell]) for cell in cells) for cells in tune.groups.values()}
    is_sound = len(groups) == len(tune.groups) and all(len(kinds) == 1 for kinds in groups)
    is_sound &= sorted(itertools.chain(*tune.groups.values())) == sorted(fixed)
    notes.check("tuning", is_sound, f"the lock's groups are not the cells that differ only in {', '.join(tune.over)}")
    notes.check("tuning", recorded.keys() == design.chosen.keys(), "verdicts.json has not one choice for each group")
    budgets: dict[Stratum, dict[int, str]] = {}
    for (stratum, group), cell in design.chosen.items():
        name, means = " ".join([*stratum, describe(fixed[cell])]).strip() or group, design.means[stratum, group]
        if choice := recorded.get((stratum, group)):
            notes.check("tuning", choice.cell == cell, f"{name}: {choice.cell} was chosen; the scores give {cell}")
            agrees = choice.means.keys() == means.keys() and all(_close(choice.means[c], means[c]) for c in means)
            notes.check("tuning", agrees, f"{name}: the recorded means are not those of the tuning seeds")
        budgets.setdefault(stratum, {}).setdefault(len(means), name)
        if means[cell] is None:
            notes.disclose("no sound setting", f"{name}: every cell had a void fit, so the first was taken")
        else:
            _disclose_edges(design, tune, name, cell, list(means), notes)
    for sizes in (sizes for sizes in budgets.values() if len(sizes) > 1):
        shown = " and ".join(f"{size} for {sizes[size]}" for size in (min(sizes), max(sizes)))
        notes.disclose("unequal tuning budgets", f"the number of cells tried was {shown}")
    if both := sorted(set(tune.seeds) & set(lock.seeds)):
        notes.disclose("tuning seeds also judged", f"the winners were both chosen and judged on {_seeds(both)}")


def _untuned(design: Design, tune: Tuning, cell: str) -> dict[str, Any]:
    return {name: value for name, value in design.lock.cells[cell].settings.items() if name not in tune.over}


def _close(recorded: float | None, derived: Any) -> bool:
    return recorded is derived or (recorded is not None and derived is not None and math.isclose(recorded, derived))


def _disclose_edges(design: Design, tune: Tuning, name: str, winner: str, cells: list[str], notes: Notes) -> None:
    for setting in tune.over:
        numbers = {c: value for c in cells if type(value := design.cells[c].get(setting)) in (int, float)}
        tried: set[Any] = set(numbers.values())
        if len(tried) > 1 and (own := numbers.get(winner)) in (min(tried), max(tried)):
            end = "lowest" if own == min(tried) else "highest"
            notes.disclose(
                "winner at the edge",
                f"{name}: the chosen {setting}, {value_text(own)}, is the {end} of the {len(tried)} values tried",
            )


def disclose_seeds(evidence: Evidence, notes: Notes) -> None:
    """Deciding on seeds after seeing some of them raises the rate of false hits above the stated one."""
    first = evidence.versions[0]
    for before, after in itertools.pairwise(evidence.versions):
        added, dropped = set(after.seeds) - set(before.seeds), set(before.seeds) - set(after.seeds)
        for word, seeds in (("added", added), ("dropped", dropped)):
            if seeds and after.amendment and after.amendment.after_results:
                notes.disclose(
                    f"seeds {word} after a look", f"amendment {after.version} {word} {_seeds(sorted(seeds))}"
                )
    seen = {Fit.named(fit).seed for fit in first.already_run} & set(first.seeds)
    if seen and (fresh := sorted(set(first.seeds) - seen)):
        text = f"fits on {_seeds(sorted(seen))} had been run before the freeze, which added {_seeds(fresh)}"
        notes.disclose("seeds added after a look", text)


def _seeds(seeds: list[int]) -> str:
    more = f" and {len(seeds) - 10} more" if seeds[10:] else ""
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds[:10]))}{more}"
