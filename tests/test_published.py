"""Other people's published results, registered and judged here."""

import csv
import math
import shutil
from collections import defaultdict

import pytest
from support import words

DEEPOBS = """\
title: Do Adam and momentum beat tuned gradient descent?
seen: The published results.
experiment: {{{kind}, metric: {metric}, goal: {goal}}}
cells:
  problem: {problem}
  optimizer: [GradientDescentOptimizer, MomentumOptimizer, AdamOptimizer]
  lr: {{log: [1e-5, 100], points: 36}}
tune: {{over: lr, seeds: [42]}}
seeds: {{from: 43, count: 9}}
anchor: {{optimizer: GradientDescentOptimizer}}
claims:
  H: {{says: It is better., cells: optimizer == '{optimizer}', estimate: the(delta), {side}: 0}}
"""
LOOKUP = """\
import csv, math

def run(settings, seed):
    for row in csv.DictReader(open("deepobs.csv")):
        given = (row["problem"], row["optimizer"], int(row["seed"]))
        if given == (settings["problem"], settings["optimizer"], seed) and math.isclose(float(row["lr"]), settings["lr"], rel_tol=1e-6):
            return {name: float(row[name] or "nan") for name in ("test_loss", "test_accuracy")}
    raise LookupError("the authors did not run this")
"""  # noqa: E501
# The metric, then the paired mean and 95% interval that SciPy gives, and the verdict that follows.
PROBLEMS = {
    "cifar10_3c3d": ("AdamOptimizer", "test_accuracy", (0.01031, -0.00073, 0.02134), "inconclusive"),
    "fmnist_2c2d": ("MomentumOptimizer", "test_accuracy", (-0.00167, -0.00321, -0.00013), "miss"),
    "fmnist_vae": ("AdamOptimizer", "test_loss", (-0.71082, -0.92796, -0.49368), "hit"),
}


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def freeze_deepobs(project, problem, kind):
    optimizer, metric, *_ = PROBLEMS[problem]
    goal, side = ("min", "below") if metric == "test_loss" else ("max", "above")
    given = {"kind": kind, "problem": problem, "optimizer": optimizer, "metric": metric, "goal": goal, "side": side}
    project.register("s", DEEPOBS.format(**given))
    project.cli("freeze", "s")


def assert_as_published(project, problem, table):
    def runs(rows):
        return sorted((row["optimizer"], int(row["seed"]), f"{float(row['lr']):.6g}") for row in rows)

    # The authors ran only the rate that they picked on seeds 43 to 51.
    assert runs(project.rows("s")) == runs(row for row in rows_of(table) if row["problem"] == problem)
    claim, (*_, interval, verdict) = project.judged("s")["claims"]["H"], PROBLEMS[problem]
    assert [claim["estimate"][key] for key in ("value", "low", "high")] == pytest.approx(interval, abs=5e-6)
    assert (claim["estimate"]["n"], claim["verdict"]) == (9, verdict)
    project.cli("audit", "s")


@pytest.mark.parametrize(
    "problem", ["fmnist_vae", *(pytest.param(p, marks=pytest.mark.slow) for p in list(PROBLEMS)[:2])]
)
def test_tuning_runs_what_the_authors_of_deepobs_ran(project, shared_data, problem):
    shutil.copy(shared_data / "deepobs.csv", project.root)
    project.write("lookup.py", LOOKUP)
    freeze_deepobs(project, problem, "function: 'lookup.py:run', data: deepobs.csv")
    project.run("run", "s")
    assert_as_published(project, problem, shared_data / "deepobs.csv")


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_table_of_deepobs_gives_its_choices_and_intervals(project, shared_data, problem):
    freeze_deepobs(project, problem, "external: The DeepOBS baselines.")
    project.cli("record", "s", "--table", shared_data / "deepobs.csv")
    assert_as_published(project, problem, shared_data / "deepobs.csv")


def test_the_rule_of_the_nanogpt_track_gives_its_means_and_fails_its_first_three_results(project, shared_data):
    table, published = shared_data / "nanogpt-optimizers.csv", defaultdict(list)
    for row in rows_of(table):
        published[int(row["result"])].append(row)
    claims = {}
    for result, rows in published.items():
        mean = rows[0]["published_mean"]
        rounding = 0.5 * 10 ** -len(mean.partition(".")[2])
        claims[f"Accepted{result}"] = "(3.28 - mean(val_loss)) * sqrt(count()) >= 0.004", result
        claims[f"Mean{result}"] = f"abs(mean(val_loss) - {mean}) <= {rounding:.8f}", result
        assert len(rows) == int(rows[0]["published_n"])
    project.register(
        "track",
        {
            "title": "Which results does the track accept?",
            "seen": "The published results.",
            "experiment": {"external": "The optimization track of modded-nanogpt.", "metric": "val_loss"},
            "seeds": [0],  # results have unequal numbers of runs, which share no seeds
            "cells": [{"result": n, "run": [int(row["run"]) for row in rows]} for n, rows in published.items()],
            "claims": {
                name: {"says": name, "cells": f"result == {n}", "holds": rule} for name, (rule, n) in claims.items()
            },
        },
    )
    project.cli("freeze", "track")
    project.cli("record", "track", "--table", table)
    judged = project.judged("track")
    assert (len(published), len(project.rows("track"))) == (37, 387)
    assert {name: word for name, word in words(judged).items() if word != "hit"} == {
        f"Accepted{result}": "miss" for result in (1, 2, 3)
    }
    for result, rows in published.items():
        slack = (3.28 - math.fsum(float(row["val_loss"]) for row in rows) / len(rows)) * math.sqrt(len(rows)) - 0.004
        assert judged["claims"][f"Accepted{result}"]["margin"] == pytest.approx(slack, abs=1e-9)
