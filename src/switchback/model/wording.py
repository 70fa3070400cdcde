"""How verdicts and quantities are put into words, wherever they are shown."""

from typing import Any


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def signed(value: float | None) -> str:
    if value is None:
        return "–"
    text = f"{value:+.4f}" if 5e-5 <= abs(value) < 1e4 else f"{value:+.1e}"
    return text.replace("-", "−") if value else "0"


def interval(ends: list[float] | None) -> str:
    return " to ".join(map(signed, ends)) if ends else "–"


def spread(entry: dict[str, Any]) -> list[str]:
    """One Δ over several seeds: their number, and its mean, standard deviation and range."""
    ends = [entry["min"], entry["max"]]
    return [str(entry["seeds"]), signed(entry["mean"]), signed(entry["sd"]).lstrip("+"), interval(ends)]


def count(claim: dict[str, Any]) -> str:
    tally = claim["count"]
    return f"{tally['met']}/{tally['of']}" + (f", {tally['unknown']} unknown" if tally["unknown"] else "")


def hit_rate(per_seed: dict[str, Any]) -> str:
    return f"hit on {sum(seed['verdict'] == 'hit' for seed in per_seed.values())} of {len(per_seed)} seeds"


def some_of(names: list[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + ("…" if names[most:] else "")


def remarks(name: str, judged: dict[str, Any]) -> list[str]:
    """Everything that a reader should know beside one claim's verdict."""
    claim = judged["claims"][name]
    notes = ["thin margin"] if claim["thin"] else []
    if seeds := claim.get("per_seed"):
        notes.append(hit_rate(seeds))
    notes += [claim["reason"]] if claim["reason"] else []
    notes += [f"void: {some_of(claim['void'])}"] if claim["void"] else []
    notes += ["seen: rests on fits run before the freeze"] if claim["seen"] else []
    if claim["deviating"]:
        notes.append("deviating" + "".join(f"; {text}" for text in _earlier(name, judged)))
    return notes


def _version(number: int) -> str:
    return f"amendment {number}" if number else "originally"


def _earlier(name: str, judged: dict[str, Any]) -> list[str]:
    versions = judged["amendment"]["earlier"] if judged["amendment"] else []
    return [f"{_version(e['amendment'])} {e['claims'].get(name, 'not registered')}" for e in versions]


def withdrawn(judged: dict[str, Any]) -> list[str]:
    """Claims that an amendment dropped after results, with the verdicts that they had."""
    deviating = judged["amendment"]["deviating"] if judged["amendment"] else []
    names = [name for name in deviating if name != "promote" and name not in judged["claims"]]
    return ["; ".join([f"{name} was withdrawn after results", *_earlier(name, judged)]) for name in names]


def promotion(rule: str, judged: dict[str, Any]) -> str:
    words = {True: "promoted", False: "not promoted", None: "undecided"}
    text = f"{words[judged['promoted']]} (rule: {rule})"
    if judged["amendment"] and "promote" in judged["amendment"]["deviating"]:
        earlier = (f"; {_version(e['amendment'])} {words[e['promoted']]}" for e in judged["amendment"]["earlier"])
        text += ", deviating" + "".join(earlier)
    return text


def totals(judged: dict[str, Any]) -> dict[str, int]:
    found = [claim["verdict"] for claim in judged["claims"].values()]
    return {word: found.count(word) for word in ("hit", "miss", "unjudgeable")}


def audit_summary(audit: dict[str, Any], failures: list[Any]) -> str:
    """`failures` takes in those of the rescoring."""
    checks, disclosures = sum(audit["checks"].values()), len(audit["disclosures"])
    return f"Checks: {checks:,}. Failures: {len(failures)}. Disclosures: {disclosures}."


def rescoring(result: dict[str, Any] | None) -> str:
    if not result:
        return "The weights were not scored again, which needs the corpus and the cached weights."
    return (
        f"Scored again in plain float64, the weights of {result['fits']} fits differ from the record "
        f"by at most {result['largest_difference']:.1e} bits."
    )
