"""What goes into a paper: LaTeX tables, a macro for each number, and the design table of a Registered Report."""

import ast
import re
from collections.abc import Iterator

from switchback.expressions import syntax
from switchback.lifecycle.recorded import RecordedStudy
from switchback.model import wording
from switchback.model.audit import Audit
from switchback.model.explanation import Explanation
from switchback.model.lock import Claim, Lock
from switchback.model.values import loosened, value_text
from switchback.report import markup, tables
from switchback.report.comparison import Summary
from switchback.report.publishing import stem
from switchback.report.sheet import BLANK, Sheet

MOST_CELLS = 2_500  # with macros; TeX has room for only so many names
_NOT_IN_KEYS = re.compile(r"[^\w/.-]")
_MACRO = r"""% \studyresult{STUDY}{KEY} gives one number of a study. A key that is not here stops TeX with an error.
\providecommand{\studyresult}[2]{\ifcsname result:\detokenize{#1:#2}\endcsname
  \csname result:\detokenize{#1:#2}\endcsname
  \else\errmessage{No result \detokenize{#2} in \detokenize{#1}}\fi}
\providecommand{\defineresult}[3]{\expandafter\gdef\csname result:\detokenize{#1:#2}\endcsname{#3}}
"""


def latex_files(
    lock: Lock,
    study: RecordedStudy | None,
    summaries: list[Summary],
    explanations: dict[str, Explanation],
    audit: Audit | None,
) -> dict[str, str]:
    """By the ending of their names. A study with no record has only its design and its frozen numbers."""
    files = {}
    if study:
        sheets = {
            "summary": tables.summary(study, summaries),
            "cells": tables.fits(study, audit),
            "across-seeds": tables.across_seeds(lock, audit) if audit else Sheet([], []),
        }
        files = {name: sheet.latex(splits=True) for name, sheet in sheets.items() if sheet.rows}
        files["verdicts"] = tables.verdicts(study, audit).latex()
    files["design"] = registered_report(lock).latex()
    numbers = dict(_frozen_numbers(lock)) | (dict(_results(study, summaries)) if study else {})
    numbers |= {f"{claim}/value": wording.number(why.value) for claim, why in explanations.items()}
    name = stem(lock)
    files["numbers"] = _MACRO + "".join(
        f"\\defineresult{{{name}}}{{{_NOT_IN_KEYS.sub('-', key)}}}{{{markup.latex(text)}}}\n"
        for key, text in numbers.items()
        if text != BLANK
    )
    return {f"{ending}.tex": text for ending, text in files.items()}


def _exact(value: object) -> str:
    return re.sub(r"^-(?=\d)", "−", value_text(loosened(value)))


def _frozen_numbers(lock: Lock) -> Iterator[tuple[str, str]]:
    yield from {"digest": lock.short_digest, "seeds": str(len(lock.seeds)), "cells": str(len(lock.cells))}.items()
    for name, claim in lock.claims.items():
        for place, literal in enumerate(_literals(claim.rule), 1):
            yield f"{name}/constant{place}", _exact(literal)
        for key in ("above", "below", "confidence") if claim.estimate else ():
            if (value := getattr(claim.estimate, key)) is not None:
                yield f"{name}/{key}", _exact(value)


def _literals(expression: str) -> list[float]:
    """The numbers that it holds, from left to right."""
    nodes = list(ast.walk(syntax.parse(expression)))
    negated = [node.operand for node in nodes if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)]
    numbers = [node for node in nodes if isinstance(node, ast.Constant) and type(node.value) in (int, float)]
    numbers.sort(key=lambda node: (node.lineno, node.col_offset))
    return [ast.literal_eval(node) * (-1 if node in negated else 1) for node in numbers]


def _results(study: RecordedStudy, summaries: list[Summary]) -> Iterator[tuple[str, str]]:
    lock = study.lock
    yield "fits", str(len(study.plan.fits))
    for name, claim in study.claims.items():
        found = {"verdict": claim.verdict, "margin": wording.signed(claim.margin), **claim.count.model_dump()}
        if interval := claim.estimate:
            ends = {"estimate": interval.value, "low": interval.low, "high": interval.high}
            found |= {key: wording.signed(value) for key, value in ends.items()} | {"n": interval.n}
        yield from ((f"{name}/{key}", str(text)) for key, text in found.items())
    groups = {(choice.stratum, choice.cell): choice.group for choice in study.verdicts.choices}
    for each in summaries[:MOST_CELLS]:
        place = "/".join([*each.stratum, groups.get((each.stratum, each.cell), each.cell)])
        yield from (
            (f"{place}/{name}", _exact(tables.setting(value))) for name, value in lock.cells[each.cell].settings.items()
        )
        for column in each.values:
            show = wording.signed if column in tables.DELTAS else wording.number
            yield f"{place}/{column}", show(each.mean(column))
            if interval := each.interval(column):
                yield from ((f"{place}/{column}/{end}", show(getattr(interval, end))) for end in ("low", "high"))


def registered_report(lock: Lock) -> Sheet:
    header = ["Question", "Hypothesis", "Sampling plan", "Analysis plan", "Interpretation of each outcome"]
    rows = [
        [
            "The same." if place else lock.title,
            f"{name}. {claim.says}",
            sampling(lock, name),
            _analysis(lock, name),
            " ".join(meanings(lock, name)),
        ]
        for place, (name, claim) in enumerate(lock.claims.items())
    ]
    return Sheet(header, rows)


def sampling(lock: Lock, name: str) -> str:
    claim = lock.claims[name]
    cells = f"The cells where {claim.cells}" if claim.cells else "All listed cells"
    return f"{cells}, on {tables.seeds(lock)}." + (f" {tables.tuning_rule(lock)}" if lock.tune else "")


def region(claim: Claim) -> str:
    assert claim.estimate
    ends = {"above": claim.estimate.above, "below": claim.estimate.below}
    return " and ".join(f"{side} {_exact(end)}" for side, end in ends.items() if end is not None)


def method(lock: Lock, name: str) -> str:
    """How a claim's rule is applied to the seeds."""
    claim = lock.claims[name]
    if not (estimate := claim.estimate):
        how = (
            "Each seed is judged by itself, and all must hit."
            if claim.seeds == "each"
            else "All seeds are judged together."
        )
        return how if lock.seeds[1:] else ""
    family = [other for other, c in lock.claims.items() if c.estimate and c.estimate.family == estimate.family]
    shared = f", widened by Bonferroni's rule for {', '.join(family)}" if estimate.family and family[1:] else ""
    level = wording.percent(estimate.confidence)
    return f"Its mean over seeds has a two-sided {level} t interval{shared}, which must lie {region(claim)}."


def _analysis(lock: Lock, name: str) -> str:
    claim = lock.claims[name]
    rule = f"Each seed gives {claim.rule}." if claim.estimate else f"The rule is {claim.rule}."
    return " ".join(filter(None, [claim.gate and f"The gate is {claim.gate}.", rule, method(lock, name)]))


def meanings(lock: Lock, name: str) -> list[str]:
    """What each outcome would mean."""
    claim = lock.claims[name]
    if claim.estimate:
        found = [
            f"Hit, if the whole interval lies {region(claim)}: the hypothesis is supported.",
            "Miss, if none of it does: the hypothesis is refuted.",
            "Inconclusive, if a part does: the data do not decide.",
        ]
    else:
        found = [
            "Hit, if the rule is met: the hypothesis is supported.",
            "Miss, if it is not: the hypothesis is refuted.",
        ]
    cause = "the gate is not met or " if claim.gate else ""
    found.append(f"Unjudgeable, if {cause}the answer depends on a void fit: nothing is concluded.")
    if rival := claim.alternative:
        found.append(f"If {rival.holds}, the alternative is supported: {rival.says}")
    return found
