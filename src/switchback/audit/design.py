"""The design again, from raw settings: the grid, derived quantities and anchor pairs."""

import itertools
import math
from typing import Any

from switchback.audit.arithmetic import Amount, Ruling, lift
from switchback.audit.evidence import Evidence, Findings
from switchback.audit.language import Fit, Reader, tree


def _plain(value: Any) -> Any:
    if isinstance(value, Amount):
        return float(value.value)
    return value.holds if isinstance(value, Ruling) else value


def _evaluate(text: str, values: dict[str, Any]) -> Any:
    return _plain(Reader().value(tree(text), [], Fit("", {name: lift(value) for name, value in values.items()})))


def derive(evidence: Evidence) -> dict[str, dict[str, Any]]:
    """Each cell's settings and derived quantities, as plain values."""
    cells = {}
    for name, cell in evidence.lock["cells"].items():
        values = dict(cell["settings"])
        own = evidence.experiment["optimizers"][values["optimizer"]]["derived"] if evidence.is_readout else {}
        for formulas in (own, evidence.lock["derived"]):
            values |= {column: _evaluate(text, values) for column, text in formulas.items()}
        cells[name] = values
    return cells


def check_design(evidence: Evidence, cells: dict[str, dict[str, Any]], findings: Findings) -> None:
    _check_grid(evidence, findings)
    anchors = _pair(evidence, cells)
    for name, values in cells.items():
        locked = evidence.lock["cells"][name]["anchor"]
        allowed = anchors.get(name, [])
        paired = locked in allowed if locked else len(allowed) != 1
        findings.check("anchor", paired, f"{name}: the lock pairs it with {locked}; the rule gives {allowed or 'none'}")
        for column, expected in _from_the_paper(values).items():
            agrees = math.isclose(values[column], expected, rel_tol=1e-9, abs_tol=1e-12)
            findings.check("derived", agrees, f"{name}: the lock's {column} is {values[column]}, not {expected}")
    columns = evidence.lock["columns"]
    for fit in (fit for fit in evidence.fits if fit in evidence.rows):
        row, cell = evidence.row(fit), evidence.fits[fit][2]
        locked = evidence.lock["cells"][cell]["anchor"] or ""
        findings.check("anchor", row["anchor"] == locked, f"{fit}: its anchor is '{row['anchor']}', not '{locked}'")
        for column in (*columns["settings"], *columns["derived"]):
            value = cells[cell].get(column)
            kind = "setting" if column in columns["settings"] else "derived"
            findings.check(kind, _reads_as(row[column], value), f"{fit}: {column} is {row[column]}, not {value}")


def _reads_as(text: str, value: Any) -> bool:
    if isinstance(value, bool) or value is None:
        return text == {True: "true", False: "false", None: ""}[value]
    return value in (text, text[1:]) if isinstance(value, str) else bool(text) and float(text) == value


def _from_the_paper(values: dict[str, Any]) -> dict[str, float]:
    """The whitepaper's §2, in case the formulas in the lock are themselves wrong."""
    if values.get("optimizer") not in ("straight", "traverse") or "aspect" not in values:
        return {}
    stride, grade, leg = values["stride"], values["grade"], values.get("leg", 0)
    amplitude = stride * leg * math.sqrt((1 - grade) * (1 + grade))
    return {"eta_eff": stride * grade, "amplitude": amplitude, "aspect": amplitude / (stride * grade)}


def _check_grid(evidence: Evidence, findings: Findings) -> None:
    listed = [cell for cell in evidence.lock["cells"].values() if cell["listed"]]
    everywhere = {features for _, features, _ in evidence.fits.values()}
    total, projections = 0, dict[tuple[str, ...], set[Any]]()
    for grid in evidence.lock["grid"]:
        paired, free = (
            grid.get("paired") or {},
            {key: values for key, values in grid.items() if key not in ("paired", "features")},
        )
        names = (*paired, *free)
        if names not in projections:
            projections[names] = {
                (features, *(cell["settings"].get(name) for name in names))
                for cell in listed
                for features in cell.get("features") or everywhere
            }
        for together in list(zip(*paired.values(), strict=True)) or [()]:
            for apart in itertools.product(*free.values()):
                total += 1
                point = (*together, *apart)
                wanted = {(features, *point) for features in grid.get("features") or everywhere}
                present = wanted <= projections[names] or None in point  # a null takes the optimizer's default
                findings.check(
                    "completeness", present, f"the lock lacks the cell {dict(zip(names, point, strict=True))}"
                )
    findings.check("completeness", total == len(listed), f"the grid has {total} cells; the lock lists {len(listed)}")


def _pair(evidence: Evidence, cells: dict[str, dict[str, Any]]) -> dict[str, list[str]]:
    """The cells that could be each listed cell's anchor: they meet the rule, and agree on all else they share."""
    rule, locked = evidence.lock["anchor"] or {}, evidence.lock["cells"]
    meeting: dict[Any, list[str]] = {}
    for name, values in cells.items():
        meeting.setdefault(tuple(values.get(key) for key in rule), []).append(name)
    pairs = {}
    for name in (name for name in cells if rule and locked[name]["listed"]):
        wanted = {key: _evaluate(text, cells[name]) for key, text in rule.items()}
        candidates = [] if None in wanted.values() else meeting.get(tuple(wanted.values()), [])
        target = locked[name]["settings"] | wanted
        if all(key in locked[other]["settings"] for other in candidates for key in rule):
            candidates = [other for other in candidates if _agrees(locked[other]["settings"], target, evidence)]
            candidates = [other for other in candidates if locked[other]["settings"] == target] or candidates
        pairs[name] = [] if name in candidates else candidates
    return pairs


def _agrees(settings: dict[str, Any], target: dict[str, Any], evidence: Evidence) -> bool:
    stopping = target.keys() & {"max_epochs", "patience", "max_gradients"} if evidence.is_readout else set()
    return all(settings.get(key) == target[key] for key in (settings.keys() & target.keys()) | stopping)
