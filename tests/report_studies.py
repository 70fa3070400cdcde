"""Studies for the tests of pages and exports, whose results follow from formulas."""

import math

from switchback.lifecycle import amending
from switchback.model.outcome import Outcome, Status

AWKWARD = (
    "=1+1 <script>document.title='run'</script> {{ 7 }} $x_1$ a|b _c_ 50% [d](e) `f` \\g &amp; #1 ~^ -- \"q\" "
    "αβγ ΔΩ η≤ε² naïve Łódź Жук 漢 🙂"
)
SEEDS = [0, 1, 2, 3, 4]
GAINS = [0.012, 0.024, 0.013, 0.018, 0.008]  # of muon over adamw, on each seed


def register(project, study, cells, claims, experiment=None, **keys):
    project.write("own.py", "def run(settings, seed):\n    return 0\n")
    experiment = {"function": "own.py:run", "metric": "error"} | (experiment or {})
    given = {"title": f"About {study}", "seen": "Nothing.", "experiment": experiment, "seeds": [0], "cells": cells}
    project.register(study, given | {"claims": claims} | keys)


def sizes(project, study="sizes", count=3, holds="all(delta < 0.25)", **keys):
    """Δ is a tenth of the size, so by default the claim misses on sizes from 3 up."""
    cells = {"size": list(range(1, count + 1))}
    claim = {"says": "Size is cheap.", "holds": holds, "alternative": {"says": "Dear.", "holds": "all(delta > 9)"}}
    register(project, study, cells, {"H1": claim}, {"metrics": ["steps"]}, anchor={"size": 0}, **keys)
    project.freeze(study)
    return project.record(study, size_score)


def size_score(settings, seed):
    return {"error": 1 + settings["size"] / 10, "steps": 150.0}


def amended(project):
    sizes(project, "amended")
    project.edit("registrations/amended.yaml", "delta < 0.25", "delta < 0.5")
    amending.amend(project.workspace, "amended", "The limit was too tight.")
    return project.record("amended", size_score)


def forged(project):
    """A Δ that claims do not read as written is altered, so that only the audit can tell."""
    sizes(project, "forged")
    project.edit("results/forged/cells.csv", ",a1,0.1", ",a1,0.7")
    project.rehash("forged")


def tuned(project):
    """Muon is best at 0.01 and AdamW at 0.001; both diverge at 0.1."""

    def score(settings, seed):
        is_muon = settings["optimizer"] == "muon"
        if settings["lr"] == 0.1:
            return Outcome(Status.DIVERGED)
        off = abs(math.log10(settings["lr"]) - (-2 if is_muon else -3))
        accuracy = round(0.9 + seed % 5 / 1000 - off / 20 + is_muon * GAINS[seed % 5], 6)
        trace = [{"val/acc": accuracy * (1 - 0.5**epoch)} for epoch in range(1, 6)]
        return Outcome(Status.OK, {"val/acc": accuracy, "test/acc": accuracy - 0.01}, trace)

    muon = {"cells": "optimizer == 'muon'", "estimate": "mean(test_delta)"}
    register(
        project,
        "tuned",
        {"optimizer": ["muon", "adamw"], "lr": [0.0001, 0.001, 0.01, 0.1]},
        {
            "H1": {"says": "Muon gains on test.", "above": 0.002} | muon,
            "H2": {"says": "It gains over 1.5 points.", "above": 0.015} | muon,
        },
        {"metric": "val/acc", "test_metric": "test/acc", "goal": "max"},
        seeds=SEEDS,
        tune={"over": "lr", "seeds": [100, 101]},
        anchor={"optimizer": "adamw"},
    )
    project.freeze("tuned")
    return project.record("tuned", score)


def awkward(project):
    claim = {"says": AWKWARD, "holds": "all(delta < 0.5)", "alternative": {"says": AWKWARD, "holds": "all(delta > 2)"}}
    cells = {"name": [AWKWARD, "x" * 90], "λ'; <b>%": [1, 2]}
    texts = {"title": AWKWARD, "seen": AWKWARD, "question": AWKWARD}
    register(project, "awk_wärd", cells, {"H_1": claim}, anchor={"λ'; <b>%": 0}, seeds=[0, 1], **texts)
    project.freeze("awk_wärd")
    return project.record("awk_wärd", lambda settings, seed: settings["λ'; <b>%"] ** 2 / 9 + seed / 50)
