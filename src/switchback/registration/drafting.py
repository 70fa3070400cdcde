"""Turning a registration into the lock that freezing it would write, or into all of its problems."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from switchback.model.document import Document
from switchback.model.errors import suggest
from switchback.model.experiment import RESERVED, Columns, Experiment
from switchback.model.lock import Cell, Claim, Estimate, Lock, Reference, SealedSeeds
from switchback.model.values import loosened, settings_key
from switchback.registration import anchors, grid, inheritance, reading
from switchback.registration.claims import ClaimChecker
from switchback.registration.reading import Keys
from switchback.registration.schema import DEFAULT_CONFIDENCE, DEFAULT_THIN
from switchback.storage import locks, seals
from switchback.storage.workspace import Workspace

PILOT_COUNT = 3
_DESIGN_KEYS = ("seeds", "cells", "tune", "derived", "anchor", "references", "extends")


@dataclass(frozen=True)
class Draft:
    lock: Lock  # without its digest
    notes: list[str]  # what its author should know before the freeze
    left_out: dict[str, str]  # file → why the snapshot does not hold it


def draft(
    workspace: Workspace, study: str, *, pilot_seeds: Iterable[int] | None = None, pilot_count: int | None = None
) -> Draft:
    """A pilot needs no claims, and takes `pilot_count` of the `pilot_seeds`, then as many as it tunes on."""
    versions, is_pilot = locks.load_all(workspace, study), pilot_seeds is not None
    written = reading.read(workspace.registration_path(study), versions[-1] if versions else None)
    document = written.document
    if not written.is_whole("extends"):
        document.raise_problems()
    kind, keys = inheritance.inherit(workspace, written, (study,))
    if pilot_seeds is not None:
        keys = _as_pilot(keys, iter(pilot_seeds), pilot_count or PILOT_COUNT)
    for key in ("seeds", "cells", *(() if is_pilot else ("claims",))):
        if not keys.get(key) and written.is_whole(key):
            document.report((key,), "this key is required")
    experiment = _experiment(workspace, kind, keys, written)
    seeds, sealed_seeds = _seeds(workspace, keys.get("seeds") or [0], versions)
    earlier_problems = len(document.problems)

    design, tuning_keys = grid.Design(experiment, keys["derived"], written.is_loose), keys.get("tune")
    most_seeds = max(len(seeds), len(tuning_keys["seeds"]) if tuning_keys else 0)
    listed = grid.expand(keys.get("cells") or [], design, most_seeds, document)
    tune = tuning_keys and grid.tuning(tuning_keys["over"], tuning_keys["seeds"], listed, document)
    problems = len(document.problems)
    rule = anchors.as_expressions(keys.get("anchor") or {}, listed, design, document)
    rule = rule if len(document.problems) == problems else {}
    pairing = anchors.Pairing(listed, rule, design, tune)
    cells = pairing.cells(list(itertools.product(*experiment.strata().values())))
    if rule and not any(cell.anchor for cell in cells.values()):
        name = min(pairing.reasons, key=lambda name: pairing.reasons[name] == anchors.IS_ITSELF)
        document.report(("anchor",), f"it gives no cell an anchor; for {name}, {pairing.reasons[name]}")

    experiment = experiment.narrowed([cell.settings for cell in cells.values()])
    references = _references(workspace, study, keys, document)
    lock = Lock(
        study=study,
        title=keys.get("title", ""),
        seen=keys.get("seen", ""),
        **{key: keys.get(key) for key in ("question", "replicates", "extends", "promote")},
        experiment=experiment,
        seeds=seeds,
        sealed_seeds=sealed_seeds,
        tune=tune,
        grid=keys["cells"],
        anchor=rule or None,
        derived=design.derived,
        claims={name: _claim(claim, keys.get("thin", DEFAULT_THIN)) for name, claim in keys["claims"].items()},
        references={alias: Reference(study=other.study, digest=other.digest) for alias, other in references.items()},
        values="loose" if written.is_loose else "typed",
        columns=_columns(experiment, cells, design.derived, document),
        cells=cells,
        is_pilot=is_pilot,
        written=written.digest,
    )
    is_whole = len(document.problems) == earlier_problems and all(map(written.is_whole, _DESIGN_KEYS))
    checker = ClaimChecker(lock, references, pairing.reasons, document, is_whole)
    selected = checker.selections()
    if lock.promote and written.is_whole("claims"):
        checker.check_promotion(lock.promote)
    document.raise_problems()
    files = experiment.files(workspace.root)
    lock = lock.revised(selected=selected, snapshot=files.snapshot, pins=files.pins)
    experiment.check(lock, workspace.root, document)
    document.raise_problems()
    if is_pilot:
        lock = lock.revised(claims={name: lock.claims[name] for name in selected}, references={})
    return Draft(lock, list(_notes(lock)), files.left_out)


def _as_pilot(keys: Keys, unused: Iterator[int], count: int) -> Keys:
    seeds, tune = list(itertools.islice(unused, count)), keys.get("tune")
    tune = tune and tune | {"seeds": list(itertools.islice(unused, len(tune["seeds"])))}
    return keys | {"seeds": seeds, "tune": tune, "promote": None, "replicates": None}


def _experiment(workspace: Workspace, kind: str, keys: Keys, written: reading.Written) -> Experiment:
    of_kind, experiment = Experiment.of_kind(kind), None
    if all(map(written.is_whole, of_kind.Keys.model_fields)):
        experiment = of_kind.register(inheritance.keys_for(kind, keys), workspace.root, written.document)
    if experiment is None:
        written.document.raise_problems()
    assert experiment is not None
    return experiment


def _seeds(workspace: Workspace, given: Any, versions: list[Lock]) -> tuple[list[int], SealedSeeds | None]:
    if isinstance(given, list):
        return sorted(given), None
    count = given["sealed"]
    named = next((lock.sealed_seeds for lock in versions if lock.sealed_seeds), None)  # amending draws no new seeds
    return list(range(count)), named.revised(count=count) if named else seals.future_round(workspace, count)


def _claim(keys: Keys, thin: float) -> Claim:
    claim: Keys = dict.fromkeys(Claim.model_fields) | {"seeds": "each", "thin": thin}
    claim |= {key: keys[key] for key in claim if keys.get(key) is not None}
    if claim["estimate"]:
        region = {key: keys.get(key) for key in ("above", "below", "family")}
        claim["estimate"] = Estimate(
            of=keys["estimate"], confidence=keys.get("confidence") or DEFAULT_CONFIDENCE, **region
        )
    return Claim.model_validate(claim)


def _columns(experiment: Experiment, cells: dict[str, Cell], derived: dict[str, str], document: Document) -> Columns:
    columns = experiment.columns([cell.settings for cell in cells.values()])
    design = {*columns.strata, *columns.settings, *columns.derived}
    for name in derived.keys() & {*RESERVED, *design, *columns.outcomes}:
        document.report(("derived", name), "a column already has this name")
    for name in design.intersection(columns.outcomes):
        document.report(("cells",), f"'{name}' names both a setting and a result; rename one")
    added = sorted(derived.keys() - design)
    return columns.revised(derived=[*columns.derived, *added])


def _references(workspace: Workspace, study: str, keys: Keys, document: Document) -> dict[str, Lock]:
    others = [name for name in workspace.studies() if name != study]
    if (original := keys.get("replicates")) and original not in others:
        document.report(("replicates",), f"no other study '{original}'{suggest(original, others)}")
    found = {}
    for alias, name in keys["references"].items():
        if alias == "anchor":
            document.report(("references", alias), "this name is reserved; choose another")
        elif name not in others:
            document.report(("references", alias), f"no other study '{name}'{suggest(name, others)}")
        elif not (frozen := locks.latest_if_frozen(workspace, name)):
            document.report(("references", alias), f"freeze {name} first, so that its digest can be pinned")
        else:
            found[alias] = frozen
    return found


def _notes(lock: Lock) -> Iterator[str]:
    if lock.values == "loose":
        yield "This study was frozen when 1.0 was read as 1, and `no` and `None` as text. Its values stay so."
    alike = defaultdict(list)
    for name, cell in lock.cells.items():
        alike[settings_key(loosened(cell.settings))].append(name)
    if twins := next((names for names in alike.values() if len(names) > 1), None):
        first, second = (f"{name} ({lock.label(name)})" for name in twins[:2])
        yield (
            f"{first} and {second} are separate cells, because your code gets an int in one and a float in the other. "
            "A claim's `==` cannot tell them apart, but `cell` can."
        )
    if not lock.tune:
        return
    if len(sizes := {len(rivals) for _, rivals in grid.rivals_of(lock)}) > 1:
        yield f"The tuning budgets are unequal, from {min(sizes)} to {max(sizes)} cells a group. The audit will say so."
    if not lock.sealed_seeds and (shared := set(lock.tune.seeds).intersection(lock.seeds)):
        yield (
            f"{len(shared)} of the tuning seeds will also be judged, which flatters the cells chosen on them. "
            "The audit will say so."
        )
