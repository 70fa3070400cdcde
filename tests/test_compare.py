"""The tutorials on comparing methods, run as a reader would run them."""

import numpy as np
import pytest
from scipy import stats
from support import Project, follow, words


def test_the_tutorial_goes_from_a_pilot_to_a_tuned_and_judged_comparison(tmp_path):
    pytest.importorskip("sklearn")
    follow("compare.md", tmp_path)
    project = Project(tmp_path / "digits")
    lock, rows, judged = project.lock("solvers"), project.rows("solvers"), project.judged("solvers")
    assert len(project.read("registrations/solvers.yaml").splitlines()) <= 25
    (pilot,) = lock.pilots
    assert set(pilot.seeds).isdisjoint([*lock.seeds, *lock.tune.seeds])

    scores = {}
    for solver in ("adam", "sgd"):
        own = [row for row in rows if row["solver"] == solver]
        tried, confirmed = own[:9], own[9:]
        best = max(tried, key=lambda row: float(row["val_acc"] or 0))
        assert best not in (tried[0], tried[-1])
        assert [(int(row["seed"]), row["lr"]) for row in confirmed] == [(seed, best["lr"]) for seed in range(10)]
        scores[solver] = np.array([float(row["test_acc"]) for row in confirmed])
    low, high = stats.ttest_rel(scores["adam"], scores["sgd"]).confidence_interval()
    estimate = judged["claims"]["Better"]["estimate"]
    assert (estimate["low"], estimate["high"]) == pytest.approx((low, high), abs=1e-8)
    assert words(judged)["Better"] == ("hit" if low > 0 else "miss" if high < 0 else "inconclusive")


def test_the_page_on_external_results_records_its_table(project):
    follow("external.md", project.root)
    estimate = project.judged("augment")["claims"]["H1"]["estimate"]
    low, high = stats.ttest_1samp([0.010, 0.009, 0.011], 0).confidence_interval()
    assert (estimate["low"], estimate["high"]) == pytest.approx((low, high))
