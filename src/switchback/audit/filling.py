"""The audit's stand-in for unknowns: a record's table with a definite number in place of each void value."""

import random
from fractions import Fraction

from switchback.audit import design
from switchback.audit.arithmetic import BROKEN, Amount, lift
from switchback.audit.evidence import Evidence
from switchback.audit.language import Fit


def filled_table(evidence: Evidence, filling: int) -> dict[str, Fit]:
    """The recorded fits, with a number made up for each void value: extremes first, then ones near real values."""
    chance, cells, table = random.Random(filling), design.derive(evidence), {}
    outcomes = evidence.lock["columns"]["outcomes"]
    sound = [row for row in map(evidence.row, evidence.fits) if row["status"] == "ok"]
    for name, (seed, features, cell) in evidence.fits.items():
        row = evidence.row(name)
        values = cells[cell] | {"seed": seed, "features": features, "cell": cell, "status": row["status"]}
        fit = table[name] = Fit(name, {column: lift(value) for column, value in values.items()})
        if row["status"] == "failed":
            fit.void.add("status")
            fit.values["status"] = chance.choice(["ok", "diverged"])
        for column in outcomes:
            if row["status"] == "ok" and row[column]:
                fit.values[column] = Amount(Fraction(row[column]), moves=True)
                continue
            nearby = evidence.row(evidence.anchor(name) or "") if filling % 2 else chance.choice(sound or [{}])
            offset = [-(10**6), 10**6, 0, 0][filling] if filling < 4 else chance.gauss() * 10 ** chance.randint(-4, 2)
            fit.values[column] = Amount(Fraction(nearby.get(column) or 0) + Fraction(offset), moves=True)
            fit.void.add(column)
    for name, fit in table.items():
        anchor = fit.links["anchor"] = table.get(evidence.anchor(name) or "")
        for column, metric in (("delta", evidence.metric), ("test_delta", evidence.test_metric)):
            fit.values[column] = BROKEN
            if anchor and metric:
                fit.values[column] = Amount(fit.values[metric].value - anchor.values[metric].value, moves=True)
                fit.void |= {column} if metric in fit.void | anchor.void else set()
    return table
