"""The tables of a report as plain text, for HTML, Markdown and LaTeX alike."""

from collections.abc import Iterable, Sequence
from typing import Any

from switchback.expressions import evaluation, syntax
from switchback.judge.table import Table
from switchback.judge.verdicts import per_seed_values
from switchback.lifecycle.findings import seed_list
from switchback.lifecycle.recorded import RecordedStudy
from switchback.model import wording
from switchback.model.audit import Audit
from switchback.model.explanation import Evidence, Explanation
from switchback.model.lock import Lock
from switchback.model.outcome import Status
from switchback.model.values import describe, value_key, value_text
from switchback.model.verdicts import Verdict
from switchback.report.comparison import CONFIDENCE, Summary
from switchback.report.sheet import BLANK, Sheet, Toned

DELTAS = {"delta": "Δ", "test_delta": "Δ on test"}
INTERVAL = f"{CONFIDENCE:.0%} interval"
_FEW_OUTCOMES = 5  # are all shown, whether or not claims read them
_FEW_SEEDS = 10
_MOST_SETTINGS = 5  # with a column each


def toned(verdict: Verdict) -> Toned:
    return Toned(verdict, {Verdict.HIT: "good", Verdict.MISS: "bad"}.get(verdict, "open"))


def alternative(verdict: Verdict) -> Toned:
    """A rival prediction that misses is no failure, so it has words of its own."""
    return Toned({Verdict.HIT: "supported", Verdict.MISS: "rejected"}.get(verdict, "not decided"), "plain")


def _numbers(values: Iterable[float | None]) -> list[str]:
    return list(map(wording.number, values))


def setting(value: Any) -> str:
    """As registered, but for the last digits of a spaced or derived value."""
    is_long = isinstance(value, float) and len(repr(value)) > 10
    return BLANK if value is None else f"{value:.6g}" if is_long else value_text(value)


def _sheet(keys: list[tuple[str, list[str]]], others: list[tuple[str, list[str]]]) -> Sheet:
    """From named columns, of which those with nothing in them are left out."""
    header, columns = zip(*keys, *others, strict=True)
    return Sheet(header, list(zip(*columns, strict=True)), len(keys)).without_blank_columns()


def _places(lock: Lock, places: Sequence[tuple[Sequence[str], str]]) -> list[tuple[str, list[str]]]:
    """The columns that name strata and cells: those settings in which the study's cells differ."""
    found = [
        (name, [stratum[n] for stratum, _ in places]) for n, name in enumerate(lock.columns.strata) if lock.strata[1:]
    ]
    found.append(("cell", [cell for _, cell in places]))
    if (names := _varying(lock))[_MOST_SETTINGS:]:
        return [*found, ("settings", [_label(lock, cell, names) for _, cell in places])]
    return found + [(name, [setting(lock.cells[cell].settings.get(name)) for _, cell in places]) for name in names]


def _label(lock: Lock, cell: str, names: list[str]) -> str:
    settings = lock.cells[cell].settings
    return describe({name: setting(settings[name]) for name in names if settings.get(name) is not None})


def _varying(lock: Lock) -> list[str]:
    """The settings in which cells differ. Names, such as a method's, come first, and what is tuned comes last."""
    values = {name: [cell.settings.get(name) for cell in lock.cells.values()] for name in lock.columns.settings}
    names = [name for name, given in values.items() if any(value_key(v) != value_key(given[0]) for v in given)]
    tuned = lock.tune.over if lock.tune else []
    return sorted(names, key=lambda name: (name in tuned, not isinstance(values[name][0], str)))


def shared_settings(lock: Lock) -> str:
    varying, first = _varying(lock), lock.cells[lock.cell_ids[0]].settings
    return describe({name: value for name, value in first.items() if name not in varying})


def verdicts(study: RecordedStudy, audit: Audit | None) -> Sheet:
    claims, audited = study.claims, audit.claims if audit else {}
    on_test = (audited[name].on_test if name in audited else None for name in claims)
    return _sheet(
        [("claim", list(claims))],
        [
            ("verdict", [toned(claim.verdict) for claim in claims.values()]),
            ("prediction", [claim.says for claim in claims.values()]),
            ("result", [wording.result(claim) for claim in claims.values()]),
            ("on test", [verdict or BLANK for verdict in on_test]),
            ("alternative", [alternative(c.alternative) if c.alternative else BLANK for c in claims.values()]),
            ("notes", ["; ".join(wording.remarks(name, study.verdicts)) for name in claims]),
        ],
    )


def evidence(explanation: Explanation, most: int | None = None) -> Sheet:
    """A cut keeps the deciding row first, then those that missed, then the fits behind each, all or none."""
    rows, behind = explanation.rows, dict[int, list[int]]()
    for place, row in enumerate(rows):
        if row.is_detail and behind:
            behind[next(reversed(behind))].append(place)
        else:
            behind[place] = []
    places = sorted(behind, key=lambda n: (not rows[n].decides, rows[n].met is not False, bool(rows[n].met)))[:most]
    for place in places.copy():
        places += behind[place] if not most or len(places) + len(behind[place]) <= most else []
    kept = [rows[place] for place in sorted(places)]
    is_choice = len(behind) > 1
    sheet = Sheet(["rule", *explanation.header], [[_met(row, is_choice and row.decides), *row.fields] for row in kept])
    shared = throughout(explanation) if most else {}
    return sheet.only([n for n, name in enumerate(sheet.header) if not n or name not in shared]).without_blank_columns()


def throughout(explanation: Explanation) -> dict[str, str]:
    """The columns with one value in several rows, which a page states once. The value tested and its limit stay."""
    found = {}
    for place, name in enumerate(explanation.header[:-2]):
        fields = [row.fields[place] for row in explanation.rows if row.fields[place]]
        if len(fields) > max(1, len(explanation.rows) / 2) and len(set(fields)) == 1 and fields[0] != BLANK:
            found[name] = fields[0]
    return found


def _met(row: Evidence, decides: bool) -> str:
    if row.is_detail:
        return Toned("↳", "detail")
    if row.met is None:
        return Toned("undecided", "open") if row.fields[-1] else BLANK  # the last field is what was needed
    return Toned("met" if row.met else "not met", ("good" if row.met else "bad") + " decides" * decides)


def fits(study: RecordedStudy, audit: Audit | None) -> Sheet:
    """Every fit, with its scores and every other result that a claim reads."""
    lock, columns, rows, value = study.lock, study.lock.columns, study.plan.fits, study.table.value
    texts = (text for c in lock.claims.values() for text in (c.rule, c.gate, c.alternative and c.alternative.holds))
    parts = {syntax.spelled(node) for text in texts if text for node in evaluation.readings_in(syntax.parse(text))}
    read = [name for name in columns.outcomes if {syntax.quoted(name), f"anchor.{syntax.quoted(name)}"} & parts]
    shown = [*columns.differences.values(), *(read if columns.outcomes[_FEW_OUTCOMES:] else columns.outcomes)]
    intervals = {entry.fit: entry.delta_interval for entry in audit.differences} if audit else {}
    judged, statuses, anchors = set(study.plan.judged), [study.outcomes[fit].status for fit in rows], study.plan.anchors
    keys = [
        ("seed", [str(fit.seed) if lock.tune or lock.seeds[1:] else "" for fit in rows]),
        *_places(lock, [fit[1:] for fit in rows]),
    ]
    sheet = _sheet(
        keys,
        [
            ("stage", [("judged" if fit in judged else "tuning") if lock.tune else "" for fit in rows]),
            ("void", ["" if status == Status.OK else Toned(status, "bad") for status in statuses]),
            *((name, _numbers(value(fit, name) for fit in rows)) for name in dict.fromkeys(shown)),
            ("anchor", [anchors[fit].cell if fit in anchors else BLANK for fit in rows]),
            ("Δ", [wording.signed(value(fit, "delta")) for fit in rows]),
            (INTERVAL, [wording.interval(intervals.get(str(fit))) for fit in rows]),
            ("Δ on test", [wording.signed(value(fit, "test_delta")) if columns.test_metric else "" for fit in rows]),
        ],
    )
    return Sheet(sheet.header, sheet.rows, sheet.header.index("cell") + 1)


def summary(study: RecordedStudy, summaries: list[Summary]) -> Sheet:
    """Each method at its chosen settings, with means and intervals over seeds."""
    lock, count = study.lock, len(study.lock.seeds)
    known = [sum(value is not None for value in each.values[lock.columns.metric]) for each in summaries]
    others: list[tuple[str, list[str]]] = [
        ("void", [Toned(f"{count - n} of {count} seeds", "bad") if n < count else "" for n in known])
    ]
    for name in [*lock.columns.differences.values(), *lock.columns.differences]:
        show = wording.signed if name in DELTAS else wording.number
        means = ((show(each.mean(name)), each.interval(name)) for each in summaries)
        texts = [f"{mean} [{show(ends.low)}, {show(ends.high)}]" if ends else mean for mean, ends in means]
        label = DELTAS.get(name, name)
        others.append((f"mean {label} [{INTERVAL}]" if count > 1 else label, texts))
    keys = _places(lock, [(each.stratum, each.cell) for each in summaries])
    return _sheet([key for key in keys if key[0] != "cell"] if _varying(lock) else keys, others)


def per_seed(study: RecordedStudy, summaries: list[Summary]) -> Sheet:
    """The values behind each estimate and each mean. Seeds are the columns, unless they are many."""
    lock, series = study.lock, []
    for name in (name for name, claim in lock.claims.items() if claim.estimate):
        values = per_seed_values(study.table, name)
        series.append((f"{name} estimate", [wording.signed(values.get(seed)) for seed in lock.seeds]))
    varying = _varying(lock)
    for each in summaries:
        label = " ".join([*each.stratum, _label(lock, each.cell, varying) or each.cell])
        for name in lock.columns.differences.values():
            texts = ["void" if text == BLANK else text for text in _numbers(each.values[name])]
            series.append((f"{label}: {name}", texts))
    if len(lock.seeds) > max(len(series), _FEW_SEEDS):
        return _sheet([("seed", list(map(str, lock.seeds)))], series)
    return Sheet(["value", *(f"seed {seed}" for seed in lock.seeds)], [[label, *texts] for label, texts in series])


def tuning(study: RecordedStudy) -> Sheet:
    tried = [(choice, cell, mean) for choice in study.verdicts.choices for cell, mean in choice.means.items()]
    means = [Toned("void", "plain") if text == BLANK else text for text in _numbers(mean for *_, mean in tried)]
    return _sheet(
        _places(study.lock, [(choice.stratum, cell) for choice, cell, _ in tried]),
        [
            (f"mean {study.lock.columns.metric}", means),
            ("choice", [Toned("chosen", "good") if cell == choice.cell else "" for choice, cell, _ in tried]),
        ],
    )


def across_seeds(lock: Lock, audit: Audit) -> Sheet:
    entries = audit.across_seeds
    places = [([getattr(entry, name) for name in lock.columns.strata], entry.cell) for entry in entries]
    return _sheet(
        _places(lock, places),
        [
            ("seeds", [str(entry.seeds) for entry in entries]),
            ("mean Δ", [wording.signed(entry.mean) for entry in entries]),
            ("standard deviation", [wording.signed(entry.sd).lstrip("+") for entry in entries]),
            ("range", [wording.interval((entry.min, entry.max)) for entry in entries]),
        ],
    )


def design(table: Table) -> Sheet:
    """Every cell, with its derived columns."""
    lock, fit_of = table.lock, {fit.cell: fit for fit in table.plan.fits}
    cells = {name: lock.cells[name] for name in lock.cell_ids}
    others = [
        (column, [setting(table.value(fit_of[name], column) if name in fit_of else None) for name in cells])
        for column in lock.columns.derived
    ]
    partial = (c.strata if len(c.strata) < len(lock.strata) else [] for c in cells.values())
    others.append(("only on", [", ".join(map("/".join, strata)) for strata in partial]))
    others.append(("anchor", [cell.anchor or BLANK for cell in cells.values()]))
    groups = {cell: group for group, members in lock.tune.groups.items() for cell in members} if lock.tune else {}
    others.append(("tuning group", [groups.get(name, "") for name in cells]))
    return _sheet(_places(lock, [([""] * len(lock.columns.strata), name) for name in cells]), others)


def seeds(lock: Lock) -> str:
    if lock.sealed_seeds:
        drawn = "to be drawn" if lock.awaits_seeds else "drawn"
        return f"{len(lock.seeds)} sealed seeds, {drawn} from round {lock.sealed_seeds.round} of a beacon"
    return seed_list(lock.seeds)


def protocol(lock: Lock) -> Sheet:
    rows = [
        ("judged on", seeds(lock)),
        *((name[:1].lower() + name[1:], text) for name, text in lock.experiment.describe()),
    ]
    rows += [("in every cell", shared)] if (shared := shared_settings(lock)) else []
    rows += [("tuning", tuning_rule(lock))] if lock.tune else []
    rows += [("anchor", ", ".join(f"{name} = {text}" for name, text in lock.anchor.items()))] if lock.anchor else []
    rows += [(f"column {name}", text) for name, text in lock.derived.items()]
    rows += [(f"reads {alias}", f"{other.study}, digest {other.digest}") for alias, other in lock.references.items()]
    rows += [(f"file {file}", f"SHA-256 {digest}") for file, digest in lock.pins.items()]
    return Sheet(["part", "as frozen"], rows)


def tuning_rule(lock: Lock) -> str:
    assert lock.tune
    return (
        f"Among cells that differ only in {' and '.join(lock.tune.over)}, the one with the best mean "
        f"{lock.columns.metric} on {seed_list(lock.tune.seeds)} is chosen. A cell with a void fit loses."
    )


def provenance(study: RecordedStudy) -> Sheet:
    origin = study.provenance
    commit = (origin.commit or "none") + (", with uncommitted changes" if origin.uncommitted_changes else "")
    rows = [("lock digest", study.lock.digest), ("recorded", origin.recorded_at), ("commit", commit)]
    if study.lock.experiment.is_run_here:
        rows.append(("time in fits", wording.duration(origin.seconds)))
        for environment in origin.environments:
            packages = (f"{name} {version}" for name, version in environment.packages.items())
            rows.append(("machine", f"{environment.processor}, {environment.system}"))
            rows.append(("software", ", ".join([f"Python {environment.python}", *packages])))
            rows += [("numerical source", environment.source_sha256)] if environment.source_sha256 else []
    return Sheet(["item", "value"], list(dict.fromkeys(rows)))
