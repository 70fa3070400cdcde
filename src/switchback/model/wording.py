"""How verdicts and quantities are put into words, wherever they are shown."""

import math
from collections.abc import Sequence

from switchback.model.verdicts import ClaimVerdict, Ruling, Verdict, Verdicts


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + ("…" if names[most:] else "")


def number(value: float | None, decimals: int | None = None) -> str:
    """A whole number as it is. Any other to some decimals, or with an exponent if it is very small or large."""
    if value is None:
        return "–"
    if abs(value) == math.inf:
        text = "∞" if value > 0 else "-∞"
    elif value == int(value) and (isinstance(value, int) or abs(value) < 1e15):
        text = str(int(value))
    elif 1e-4 <= abs(value) < 1e15:
        places = decimals or (1 if abs(value) >= 100 else 2 if abs(value) >= 10 else 4)
        text = f"{value:.{places}f}" if abs(value) >= 1e-3 or places > 4 else f"{value:.5f}".removesuffix("0")
    else:
        text = f"{value:.2e}".replace("0e", "e")
    return text.replace("-", "−")


def signed(value: float | None, decimals: int | None = None) -> str:
    return ("+" if value and value > 0 else "") + number(value, decimals)


def interval(ends: Sequence[float] | None) -> str:
    return " to ".join(map(signed, ends)) if ends else "–"


def percent(share: float) -> str:
    return f"{100 * share:.{4 if share < 0.9999 else 10}g}%"


def count(ruling: Ruling) -> str:
    return ruling.counted or f"{ruling.count.met} of {ruling.count.of}"


def margin(ruling: Ruling) -> str:
    return signed(ruling.margin)


def estimate(claim: ClaimVerdict) -> str:
    if not (found := claim.estimate):
        return ""
    level = f"{percent(found.confidence)} " if found.confidence else ""
    return f"{signed(found.value)}, {level}interval {interval([found.low, found.high])}, {plural(found.n, 'seed')}"


def result(claim: ClaimVerdict) -> str:
    """What stands beside a verdict: the estimate, or else the count and margin."""
    return estimate(claim) or count(claim) + (f"; margin {margin(claim)}" if claim.margin is not None else "")


def correction(claim: ClaimVerdict) -> str:
    if not (earlier := claim.correction):
        return ""
    changed = [f"recorded as {earlier.recorded}"] if earlier.recorded != claim.verdict else []
    changed += [f"its alternative was recorded as {earlier.alternative}"] if earlier.alternative else []
    return f"corrected: {' and '.join(changed)}, because {earlier.why}"


def remarks(name: str, verdicts: Verdicts) -> list[str]:
    """Everything that a reader should know beside one claim's verdict."""
    claim = verdicts.claims[name]
    notes = [
        correction(claim),
        claim.thin and "thin margin",
        claim.reason,
        claim.void and f"void: {some_of(claim.void)}",
        claim.seen and "seen: rests on fits run before the freeze",
        claim.deviating and "; ".join(["deviating", *_earlier(name, verdicts)]),
    ]
    return [note for note in notes if note and isinstance(note, str)]


def _version(amendment: int) -> str:
    return f"amendment {amendment}" if amendment else "originally"


def _earlier(name: str, verdicts: Verdicts) -> list[str]:
    versions = verdicts.amendment.earlier if verdicts.amendment else []
    return [f"{_version(each.amendment)} {each.claims.get(name, 'not registered')}" for each in versions]


def withdrawn(verdicts: Verdicts) -> list[str]:
    """Claims that an amendment dropped after results, with the verdicts that they had."""
    deviating = verdicts.amendment.deviating if verdicts.amendment else []
    names = [name for name in deviating if name != "promote" and name not in verdicts.claims]
    return ["; ".join([f"{name} was withdrawn after results", *_earlier(name, verdicts)]) for name in names]


def promotion(rule: str, verdicts: Verdicts) -> str:
    words = {True: "promoted", False: "not promoted", None: "undecided"}
    text = f"{words[verdicts.promoted]} (rule: {rule})"
    if verdicts.amendment and "promote" in verdicts.amendment.deviating:
        earlier = (f"; {_version(each.amendment)} {words[each.promoted]}" for each in verdicts.amendment.earlier)
        text += ", deviating" + "".join(earlier)
    return text


def totals(verdicts: Verdicts) -> dict[Verdict, int]:
    found = [claim.verdict for claim in verdicts.claims.values()]
    return {verdict: found.count(verdict) for verdict in Verdict}
