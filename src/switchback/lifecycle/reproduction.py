"""Comparing fits made afresh with their record."""

import ast
from collections.abc import Iterator
from itertools import zip_longest

from switchback.expressions import syntax
from switchback.lifecycle import provenance, recording
from switchback.lifecycle.recorded import JudgedStudy, RecordedStudy
from switchback.model.lock import Lock
from switchback.model.outcome import Fit, Outcomes
from switchback.model.provenance import Provenance
from switchback.model.values import Strict
from switchback.model.wording import some_of
from switchback.storage import records
from switchback.storage.records import Record

DIFFERENCES_SHOWN = 8


class Reproduction(Strict):
    study: str
    claim: str | None  # if only what this claim reads was refitted
    fits: int
    reused: int  # of those, fitted by an earlier reproduction that was interrupted
    values: int
    differences: int
    text: str


def compare(study: RecordedStudy, refitted: Outcomes, claim: str | None, reused: int) -> Reproduction:
    workspace, lock, old = study.workspace, study.lock, study.record
    files = recording.tables(workspace, lock, {**study.outcomes, **refitted})
    new = Record(lock, old.folder, files)
    same, differences, unread, registered = 0, [], set(), _registered(lock)
    for place, column, before, now in _pairs(old, new, set(refitted) if claim else None):
        if before == now:
            same += bool(before)
        elif place.startswith(records.BLOCKS) or column in registered:
            differences.append(f"{place}: {column} was {before or 'empty'}, is now {now or 'empty'}")
        else:
            unread.add(column)  # such as a time, or the path of a checkpoint
    values = same + len(differences)
    if differences:
        fresh = JudgedStudy(workspace, lock, new.outcomes)
        lines = [
            f"not reproduced: {len(differences):,} of {values:,} values differ from the record",
            *differences[:DIFFERENCES_SHOWN],
            *_changed_verdicts(study, fresh, [claim] if claim else list(lock.claims)),
            *(f"possible cause: {cause}" for cause in _causes(lock, old.provenance, refitted)),
        ]
    else:
        which = "registered values" if unread else "values"
        word = f"{claim} reproduced" if claim else "reproduced"
        lines = [f"{word}. All {values:,} {which} of {len(refitted):,} fits are identical to the record."]
    if unread:
        lines.append(
            f"Results that are not registered, and that no claim reads, differ: {some_of(sorted(unread), 12)}."
        )
    if claim:
        chosen = ", and tuning's choice was taken from the record" if lock.tune else ""
        lines.append(f"This check was partial: it refitted {len(refitted):,} of {len(study.outcomes):,} fits{chosen}.")
    if reused:
        lines.append(f"{reused:,} of these fits were run not now, but by an earlier reproduction that did not finish.")
    return Reproduction(
        study=lock.study,
        claim=claim,
        fits=len(refitted),
        reused=reused,
        values=values,
        differences=len(differences),
        text=f"{lock.study}: " + "\n  ".join(lines),
    )


def _pairs(old: Record, new: Record, only: set[Fit] | None) -> Iterator[tuple[str, str, str, str]]:
    """Each field's place and column, and its text in both records. Rows are matched within their fit."""
    skipped = {*old.lock.columns.ids, "split"}
    for name in (records.CELLS, records.TRACES, records.BLOCKS):
        rows: dict[Fit, tuple[list, list]] = {}
        for side, record in enumerate((old, new)):
            for line, (fit, row) in enumerate(record.rows(name), 2):
                if only is None or fit in only:
                    rows.setdefault(fit, ([], []))[side].append((line, row))
        for fit, sides in rows.items():
            for (line, before), (_, now) in zip_longest(*sides, fillvalue=(0, {})):
                place = f"{name}:{line}" if line else f"{name}, a further row of {fit}"
                for column in (column for column in before | now if column not in skipped):
                    yield place, column, before.get(column, ""), now.get(column, "")


def _registered(lock: Lock) -> set[str]:
    """The study's results, and every name in its claims, which may be that of a column of the traces."""
    names = {"status", "epoch", "step", "anchor", *lock.columns.outcomes, *lock.columns.differences}
    for claim in lock.claims.values():
        for text in filter(None, (claim.rule, claim.gate, claim.alternative and claim.alternative.holds)):
            names |= {node.id for node in ast.walk(syntax.parse(text)) if isinstance(node, ast.Name)}
    return names


def _changed_verdicts(old: JudgedStudy, new: JudgedStudy, names: list[str]) -> list[str]:
    pairs = [(name, old.claims[name].verdict, new.claims[name].verdict) for name in names]
    changed = [f"{name} was '{before}', is now '{now}'" for name, before, now in pairs if before != now]
    return changed or ["every verdict is the same"]


def _causes(lock: Lock, old: Provenance, refitted: Outcomes) -> list[str]:
    """The earliest stage whose hash differs, and what differs in the environment."""
    stages = [
        cause
        for key, cause in lock.experiment.stage_hashes.items()
        if any(new.provenance.get(key) != old.fits.get(str(fit), {}).get(key) for fit, new in refitted.items())
    ]
    environments = (old.environments[0], provenance.environment_of(next(iter(refitted.values()))))
    before, now = (each.model_dump(exclude={"packages"}) | each.packages for each in environments)
    return stages[:1] + [
        f"{key} was {before[key]}, is now {now[key]}" for key in now if before.get(key, now[key]) != now[key]
    ]
