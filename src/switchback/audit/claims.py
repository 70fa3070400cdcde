"""Each claim's selection and verdict again, the promotion, and the same claims on the test split."""

import ast
import math
from fractions import Fraction
from typing import Any

from switchback.audit.arithmetic import BROKEN, Ruling, at_least
from switchback.audit.evidence import Evidence, Findings, fit_name
from switchback.audit.filling import filled_table
from switchback.audit.language import Fit, Reader, tree

FILLINGS = 40
_WORDS = {True: "hit", False: "miss", None: "unjudgeable"}
_UNDECIDED = Ruling(None, 0)


class Rejudging:
    def __init__(self, evidence: Evidence, findings: Findings) -> None:
        self.evidence, self.findings = evidence, findings
        self._references = {alias: evidence.referenced(alias) for alias in evidence.lock["references"]}
        self._tables: dict[int, dict[str, Fit]] = {}

    def table(self, filling: int) -> dict[str, Fit]:
        if filling not in self._tables:
            self._tables[filling] = table = filled_table(self.evidence, filling)
            for alias, other in self._references.items():
                others, seeds = filled_table(other, filling), other.lock["seeds"]
                twins = {_identity(cell["settings"]): name for name, cell in other.lock["cells"].items()}
                for name, (seed, features, _) in self.evidence.fits.items():
                    twin = twins.get(_identity(self.evidence.settings(name)), "")
                    table[name].links[alias] = others.get(fit_name(seed if seeds[1:] else seeds[0], features, twin))
        return self._tables[filling]

    def check(self) -> dict[str, dict[str, str]]:
        """Returns each claim's verdict as recorded and on the test split."""
        lock, recorded = self.evidence.lock, self.evidence.verdicts
        same = lock["claims"].keys() == recorded["claims"].keys()
        self.findings.check("verdict", same, "verdicts.json does not hold exactly the lock's claims")
        summary, rulings = {}, {}
        for name in (name for name in lock["claims"] if name in recorded["claims"]):
            claim, verdict = lock["claims"][name], recorded["claims"][name]
            groups = self._groups(name, claim)
            rulings[name] = self._check_claim(name, claim, claim["holds"], groups, verdict["verdict"], verdict)
            if claim["alternative"]:
                rival = claim["alternative"]["holds"]
                self._check_claim(f"{name}'s alternative", claim, rival, groups, verdict["alternative"])
            for seed, own in verdict.get("per_seed", {}).items():
                self._check_claim(
                    f"{name} on seed {seed}", claim, claim["holds"], {seed: groups[seed]}, own["verdict"], own
                )
            self._disclose_opposite_matches(name, claim, groups)
            summary[name] = {"verdict": verdict["verdict"]} | self._on_test(name, claim, groups, verdict["verdict"])
        promoted = Reader().ruling(tree(lock["promote"]), [], Fit("", rulings)).holds if lock["promote"] else None
        self.findings.check(
            "promotion",
            recorded["promoted"] is promoted,
            f"promoted is {recorded['promoted']}; the rule gives {promoted}",
        )
        return summary

    def _groups(self, name: str, claim: dict[str, Any]) -> dict[str, list[str]]:
        evidence, table = self.evidence, self.table(0)
        texts = [claim["holds"], claim["gate"], claim["alternative"] and claim["alternative"]["holds"]]
        words = {node.id for text in texts if text for node in ast.walk(tree(text)) if isinstance(node, ast.Name)}
        listed_only = not claim["cells"] or bool(words & {"delta", "test_delta", "anchor"})
        groups: dict[str, list[str]] = {}
        for fit, (seed, _, cell) in evidence.fits.items():
            eligible = evidence.lock["cells"][cell]["listed"] or not listed_only
            if eligible and Reader().ruling(tree(claim["cells"] or "true"), [], table[fit]).holds:
                groups.setdefault(str(seed) if claim["seeds"] == "each" else "", []).append(fit)
        chosen = {fit for group in groups.values() for fit in group}
        for place, listed in (
            ("the lock", evidence.lock["selected"][name]),
            ("verdicts.json", evidence.verdicts["claims"][name]["cells"]),
        ):
            odd = ", ".join(sorted(chosen ^ set(listed)))
            self.findings.check("selection", not odd, f"{name}: {place} and the claim's `cells` disagree on {odd}")
        return groups

    def _rule(self, gate: str | None, text: str, groups: dict[str, list[str]], reader: Reader, filling: int) -> Ruling:
        rulings = []
        for group in groups.values():
            fits = [self.table(filling)[name] for name in group]
            is_open = not gate or reader.ruling(tree(gate), fits).holds
            rulings.append(reader.ruling(tree(text), fits) if is_open else _UNDECIDED)
        return at_least(len(rulings), rulings) if rulings else _UNDECIDED

    def _possible(
        self, claim: dict[str, Any], text: str, groups: dict[str, list[str]], renamed: dict[str, str]
    ) -> list[Ruling]:
        """One ruling if nothing void was read; otherwise one for each filling."""
        reader = Reader(renamed)
        first = self._rule(claim["gate"], text, groups, reader, 0)
        fillings = range(1, FILLINGS) if reader.read_void else []
        return [first, *(self._rule(claim["gate"], text, groups, Reader(renamed), filling) for filling in fillings)]

    def _check_claim(
        self, name: str, claim: dict[str, Any], text: str, groups: dict[str, list[str]], word: str, recorded: Any = None
    ) -> Ruling:
        rulings = self._possible(claim, text, groups, {})
        found = _verdict(rulings)
        if len(rulings) > 1 and word == "unjudgeable" != found:
            self.findings.disclose("cautious verdict", f"{name} is unjudgeable, but a {found} for every value tried")
            found = word
        self.findings.check("verdict", word == found, f"{name}: recorded as {word}; derived again, it is {found}")
        if recorded and len(rulings) == 1:
            slack = rulings[0].slack if rulings[0].holds is not None and -1e300 < rulings[0].slack < 1e300 else None
            margin = None if slack is None else float(slack)
            agrees = recorded["margin"] == margin or (
                None not in (margin, recorded["margin"])
                and math.isclose(margin or 0, recorded["margin"], abs_tol=1e-30)
            )
            self.findings.check(
                "margin", agrees, f"{name}: its margin is {recorded['margin']}; `{text}` gives {margin}"
            )
            thin = slack is not None and max(slack, -slack) < Fraction(repr(claim["thin"]))
            self.findings.check("margin", recorded["thin"] == thin, f"{name}: thin is {recorded['thin']}, not {thin}")
        if recorded and recorded["thin"] and "per_seed" not in recorded:
            self.findings.disclose("thin margin", f"{name} is a {word} by {abs(recorded['margin']):.2g}")
        return Ruling({"hit": True, "miss": False}.get(found), 0)

    def _disclose_opposite_matches(self, name: str, claim: dict[str, Any], groups: dict[str, list[str]]) -> None:
        reader = Reader()
        self._rule(None, claim["holds"], groups, reader, 0)
        for match in reader.matches:
            known = (fit for fit in match if "delta" not in fit.void and fit.values["delta"] != BROKEN)
            deltas = sorted((float(fit.values["delta"].value), fit.name) for fit in known)
            if deltas and deltas[0][0] < -claim["thin"] and deltas[-1][0] > claim["thin"]:
                ends = " and ".join(f"{fit} (Δ = {delta:+.4f})" for delta, fit in (deltas[0], deltas[-1]))
                self.findings.disclose("match of opposite signs", f"{name} counts {ends} as alike")

    def _on_test(self, name: str, claim: dict[str, Any], groups: dict[str, list[str]], word: str) -> dict[str, str]:
        if not self.evidence.test_metric:
            return {}
        renamed = {self.evidence.metric: self.evidence.test_metric, "delta": "test_delta"}
        found = _verdict(self._possible(claim, claim["holds"], groups, renamed))
        if found != word:
            self.findings.disclose("differs on the test split", f"{name} is {word} on validation and {found} on test")
        return {"on_test": found}


def _identity(settings: dict[str, Any]) -> frozenset[Any]:
    return frozenset((key, repr(value)) for key, value in settings.items() if value is not None)


def _verdict(rulings: list[Ruling]) -> str:
    outcomes = {ruling.holds for ruling in rulings}
    return _WORDS[outcomes.pop() if len(outcomes) == 1 else None]
