"""The terms that pages use, each explained for a reader who has only the page."""

import re
from typing import NamedTuple

from switchback.lifecycle.findings import Standing
from switchback.model.experiment import Goal
from switchback.model.lock import Lock


class Term(NamedTuple):
    name: str
    meaning: str
    spellings: str = ""  # a pattern for its other forms


_TERMS = [
    Term("alternative", "A rival prediction, frozen beside the claim. It is rejected when its own rule is not met, which is what the author expects."),
    Term("amendment", "A change to a frozen study. It makes a new lock, and every earlier lock and record is kept.", "amendments|amended"),
    Term("anchor", "The baseline that a fit is compared with. It is run on the same seed.", "anchors"),
    Term("audit", "A second program, which shares no code with the judge, derives the design and the verdicts again. A failure is an error in the record. A disclosure is a true remark that changes no verdict.", "disclosures?"),
    Term("cell", "One combination of settings. Cells that the registration lists are named c1, c2, …, and anchors that it does not list a1, a2, ….", "cells"),
    Term("claim", "A prediction, with the rule that decides it. Both were frozen in the lock.", "claims"),
    Term("deviating", "Changed by an amendment after results were known, so no longer a prediction.", "deviations?"),
    Term("estimate", "The mean over seeds of one number a seed, with its two-sided t interval. It hits if the whole interval lies in the claimed region, and misses if none of it does.", "estimates"),
    Term("fit", "One run of one cell on one seed.", "fits"),
    Term("frozen", "The design and the claims are fixed in a lock, and any later edit shows as an amendment.", "freeze"),
    Term("gate", "A precondition, frozen with the claim. If it is not met, the claim is unjudgeable."),
    Term("hit", "The claim's rule was met.", "hits"),
    Term("inconclusive", "The estimate's interval lies partly inside the claimed region and partly outside, so the data do not decide."),
    Term("lock", "The file that holds a frozen study. Its SHA-256 digest changes if anything in it does."),
    Term("margin", "How far the deciding value would have to move to change the verdict. It is positive for a hit and negative for a miss.", "margins"),
    Term("miss", "The claim's rule was not met. A miss is a result, and is kept like a hit.", "misses"),
    Term("pilot", "A trial run before the freeze, on seeds of its own. No verdict rests on it.", "pilots"),
    Term("promoted", "The claims that the study's promotion rule names all came out as that rule requires. The rule was frozen with them.", "promotion"),
    Term("record", "The files that hold a study's results. They are written once and never changed."),
    Term("seal", "A timestamp on the lock's digest from an outside authority, which shows that the lock existed by then.", "sealed"),
    Term("seed", "The number that fixes a run's randomness. Several seeds show how much a result varies by chance.", "seeds"),
    Term("seen", "Some of the results that the claim reads existed before it was frozen, so it was not a blind prediction."),
    Term("standing", "What all the attempts at one claim add up to, over every study that tested it."),
    Term("thin", "The margin is smaller than a limit frozen with the claim, so a slight change could turn the verdict."),
    Term("tuning", "Every candidate runs on separate tuning seeds, and the one with the best mean is chosen by a frozen rule. Only those chosen are judged.", "tuned"),
    Term("unjudgeable", "The rule could not be decided: its gate was not met, or the answer depends on a value that is missing."),
    Term("void", "A fit that diverged or failed, and so has no score. A claim is a hit or a miss only if it would be so whatever that score were.", "diverged"),
    Term("Δ", "A fit's score minus that of its anchor, the baseline run on the same seed."),
]  # fmt: skip
_STANDINGS = {
    str(word): Term(word, word.meaning) for word in Standing
}  # common words, so only a badge is taken for one
_PATTERN = re.compile(
    "|".join(f"(?<![\\w/=-])({'|'.join(filter(None, (term.name, term.spellings)))})(?![\\w/=-])" for term in _TERMS),
    re.IGNORECASE,
)


def metric_name(lock: Lock, column: str) -> str:
    return lock.experiment.labels.get(column, column)


def direction(lock: Lock) -> str:
    """Which way is better, for the metric and for Δ."""
    better, sign = ("Higher", "positive") if lock.columns.goal == Goal.MAX else ("Lower", "negative")
    text = f"The score is {metric_name(lock, lock.columns.metric)}. {better} is better."
    delta = f" Δ is a fit's score minus its anchor's, so a {sign} Δ means that the fit did better than its anchor."
    return text + (delta if any(cell.anchor for cell in lock.cells.values()) else "")


class Glossary:
    """The terms that one page has used so far, numbered in that order."""

    def __init__(self, lock: Lock | None = None) -> None:
        self._lock = lock
        self._numbers: dict[Term, int] = {}

    def split(self, text: str) -> list[tuple[str, int | None]]:
        """The text in pieces, each with the number of the term that it is, if it is one."""
        if text in _STANDINGS:
            return [(text, self._number(_STANDINGS[text]))]
        pieces: list[tuple[str, int | None]] = []
        start = 0
        for match in _PATTERN.finditer(text):
            number = self._number(_TERMS[(match.lastindex or 1) - 1])
            if all(number != earlier for _, earlier in pieces):
                pieces += [(text[start : match.start()], None), (match[0], number)]
                start = match.end()
        return [*pieces, (text[start:], None)]

    def _number(self, term: Term) -> int:
        return self._numbers.setdefault(term, len(self._numbers))

    def entries(self) -> list[tuple[int, str, str]]:
        own = {"Δ": direction(self._lock)} if self._lock else {}
        return [(n, term.name, own.get(term.name, term.meaning)) for term, n in sorted(self._numbers.items())]
