"""The terms that pages use, each explained for a reader who has only the page."""

import re
import tomllib
from pathlib import Path

from switchback.lifecycle.findings import Standing
from switchback.model.experiment import Goal
from switchback.model.lock import Lock

TEMPLATES = Path(__file__).with_name("templates")
_FORMS = tomllib.loads((TEMPLATES / "terms.toml").read_text("utf-8"))
_TERMS = [forms.partition("|")[0] for forms in _FORMS]
_ANY_TERM = "|".join(f"({forms})" for forms in _FORMS)
# With the punctuation around it, from which a line would otherwise be able to break.
_PATTERN = re.compile(rf"(?<![\w/=-])[(|]*(?:{_ANY_TERM})(?![\w/=-])(?:'s)?[)|.,:;]*", re.IGNORECASE)
_STANDINGS = {str(word): word.meaning for word in Standing}  # common words, so only a whole text is taken for one
_MEANINGS = dict(zip(_TERMS, _FORMS.values(), strict=True)) | _STANDINGS


def direction(lock: Lock) -> str:
    """Which way is better, for the metric and for Δ."""
    better, sign = ("Higher", "positive") if lock.columns.goal == Goal.MAX else ("Lower", "negative")
    metric, label = lock.columns.metric, lock.experiment.labels.get(lock.columns.metric)
    text = f"The score is {metric}{f', {label}' if label else ''}. {better} is better."
    delta = f" Δ is a fit's score minus its anchor's, so a {sign} Δ means that the fit did better than its anchor."
    return text + (delta if any(cell.anchor for cell in lock.cells.values()) else "")


class Glossary:
    """The terms that one page has used so far, numbered in that order."""

    def __init__(self, lock: Lock | None = None) -> None:
        self._lock = lock
        self._columns = (
            {*lock.columns.settings, *lock.columns.derived, *lock.columns.outcomes} if lock else set()
        )  # these are the user's words
        self._numbers: dict[str, int] = {}

    def split(self, text: str) -> list[tuple[str, int | None]]:
        """The text in pieces, each with the number of the term that it is, if it is one."""
        if (uncounted := text.lstrip("0123456789 ")) in _STANDINGS:
            return [(text, self._number(uncounted))]
        pieces: list[tuple[str, int | None]] = []
        start = 0
        for match in _PATTERN.finditer(text):
            if match[match.lastindex or 1] in self._columns:
                continue
            number = self._number(_TERMS[(match.lastindex or 1) - 1])
            if all(number != earlier for _, earlier in pieces):
                pieces += [(text[start : match.start()], None), (match[0], number)]
                start = match.end()
        return [*pieces, (text[start:], None)]

    def _number(self, term: str) -> int:
        return self._numbers.setdefault(term, len(self._numbers))

    def entries(self) -> list[tuple[int, str, str]]:
        own = {"Δ": direction(self._lock)} if self._lock else {}
        return [(n, term, own.get(term, _MEANINGS[term])) for term, n in sorted(self._numbers.items())]
