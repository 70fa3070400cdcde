import math

import numpy as np
import pytest
from scipy import special, stats

from switchback.judge import estimates, power, verdicts
from switchback.model.errors import InputError
from switchback.model.lock import Estimate
from switchback.model.outcome import Outcome, Status

SLEEP = [-1.2, -2.4, -1.3, -1.3, 0, -1, -1.8, -0.8, -4.6, -1.4]  # the paired differences in R's `sleep`


def frozen(project, claims, seeds=10, name="arms", **keys):
    """Arm `new` against arm `old`. Each claim estimates the mean Δ unless it says otherwise."""
    usual = {"says": "It holds.", "cells": "arm == 'new'", "estimate": "mean(delta)"}
    study = {"title": "Arms", "seen": "Nothing.", "experiment": {"external": "By hand.", "metric": "loss"}}
    study |= {"cells": {"arm": ["new", "old"]}, "anchor": {"arm": "old"}, "seeds": list(range(seeds))}
    return project.freeze(name, study | {"claims": {key: usual | own for key, own in claims.items()}} | keys)


def judged(project, deltas, claims, **keys):
    frozen(project, claims, len(deltas), **keys)
    return project.record("arms", lambda settings, seed: deltas[seed] if settings["arm"] == "new" else 0)


def test_the_published_intervals_of_the_sleep_data(project):
    claims = judged(project, SLEEP, {"R": {"below": 0}, "TOSTER": {"below": 0, "confidence": 0.9}}).claims
    for name, published in {"R": (-2.4598858, -0.7001142), "TOSTER": (-2.2930053, -0.8669947)}.items():
        found = claims[name].estimate
        assert (found.value, found.n) == (-1.58, 10)
        assert (found.low, found.high) == pytest.approx(published, abs=5e-8)
    assert project.load("arms").record.verdicts.claims["R"].estimate.model_dump().keys() == {
        "value",
        "low",
        "high",
        "n",
    }


def test_each_kind_of_region_has_three_verdicts(project):
    expected = {  # the interval is −2.45989 to −0.70011
        "hit": [{"below": -0.7}, {"above": -2.46}, {"above": -2.5, "below": -0.5}],
        "inconclusive": [{"below": -0.71}, {"above": -2.45}, {"above": -1, "below": 1}, {"above": -2, "below": -1}],
        "miss": [{"below": -2.46}, {"above": -0.7}, {"above": -0.5, "below": 0.5}, {"above": -9, "below": -3}],
    }
    claims = {f"{word}{index}": region for word, regions in expected.items() for index, region in enumerate(regions)}
    found = judged(project, SLEEP, claims).claims
    assert {name: claim.verdict for name, claim in found.items()} == {name: name[:-1] for name in claims}
    margins = [found[name].margin for name in ("hit2", "miss2", "inconclusive2")]
    assert margins == [pytest.approx(0.0401142), pytest.approx(-0.2001142), None]


def test_an_interval_that_is_a_point_on_its_bound_misses(project):
    claims = judged(project, [0.1, 0.1, 0.1], {"On": {"above": 0.1}, "Past": {"above": 0.09}}).claims
    assert (claims["On"].verdict, claims["On"].margin, claims["Past"].verdict) == ("miss", 0, "hit")


@pytest.mark.parametrize(("rule", "promoted"), [("Open", None), ("not Open", None), ("Open or Sure", True)])
def test_an_inconclusive_estimate_never_promotes(project, rule, promoted):
    assert judged(project, SLEEP, {"Open": {"below": -1}, "Sure": {"below": 0}}, promote=rule).promoted is promoted


def test_a_family_shares_its_error_rate(project):
    members = {name: {"below": 0, "confidence": 0.9, "family": "f"} for name in "AB"}
    claims = judged(project, SLEEP, members | {"Alone": {"below": 0, "confidence": 0.9}}).claims
    assert [claims[name].estimate.high for name in ("A", "B", "Alone")] == pytest.approx(
        [-0.7001142] * 2 + [-0.8669947]
    )


@pytest.mark.parametrize("status", [Status.DIVERGED, Status.FAILED])
def test_a_void_seed_is_not_dropped(project, status):
    study = judged(project, [*SLEEP[:9], Outcome(status)], {"H": {"below": 0}})
    claim = study.claims["H"]
    assert (claim.verdict, claim.estimate, claim.void, claim.count.unknown) == ("unjudgeable", None, ["9/c1"], 1)
    assert verdicts.per_seed_values(study.table, "H") == dict(enumerate([*SLEEP[:9], None]))
    assert f"{status} on seed 9" in study.explain("H").sentence


def test_a_gate_comes_before_an_estimate_and_an_alternative_beside_it(project):
    rival = {"says": "No seed loses.", "holds": "all(delta <= 0)"}
    claims = {"Shut": {"below": 0, "gate": "all(delta > -4)"}, "Open": {"below": 0, "gate": "all(delta > -5)"}}
    found = judged(project, SLEEP, {name: claim | {"alternative": rival} for name, claim in claims.items()}).claims
    assert (found["Shut"].verdict, found["Shut"].alternative, found["Shut"].estimate) == (*["unjudgeable"] * 2, None)
    assert (found["Open"].verdict, found["Open"].alternative) == ("hit", "hit")


def test_never_is_later_than_any_step_but_has_no_mean(project):
    plain, capped = "reach(loss < 1)", "reach(loss < 1, never=6)"
    claims = {
        "Plain": {"estimate": f"mean({plain} - anchor.{plain})", "below": 0},
        "Capped": {"estimate": f"mean({capped} - anchor.{capped})", "below": 0},
        "Sooner": {"estimate": None, "holds": f"all({plain} < anchor.{plain})"},
    }
    project.write("train.py", "def run(settings, seed):\n    return {}\n")
    frozen(project, claims, seeds=3, experiment={"function": "train.py:run", "metric": "loss"})
    arrivals = {"new": [1, 2, 1], "old": [4, math.inf, 4]}

    def run(settings, seed):
        trace = [{"loss": 0 if epoch >= arrivals[settings["arm"]][seed] else 2} for epoch in range(1, 6)]
        return Outcome(Status.OK, trace[-1], trace)

    study = project.record("arms", run)
    assert [claim.verdict for claim in study.claims.values()] == ["unjudgeable", "hit", "hit"]
    assert verdicts.per_seed_values(study.table, "Plain") == {0: -3, 1: -math.inf, 2: -3}
    assert study.claims["Capped"].estimate.value == -10 / 3
    assert "never" in study.explain("Sooner").rows[1].fields


def test_quantiles_match_closed_forms_even_if_scipy_is_rough(monkeypatch):
    exact = special.stdtrit
    monkeypatch.setattr(special, "stdtrit", lambda df, tail: exact(df, tail) * (1 + 1e-7))
    for level in (0.8, 0.95, 0.9999):
        closed = {2: math.tan(math.pi * level / 2), 3: level * math.sqrt(2 / (1 - level**2))}
        for seeds, quantile in closed.items():
            assert estimates.t_quantile.__wrapped__(level, seeds) == float(f"{quantile:.9g}")


def share_of_hits(mean, seeds, region, trials, sd=1.0):
    """Of simulated studies, by the judge's own arithmetic."""
    estimate = Estimate(**{"of": "", "above": None, "below": None, "confidence": 0.95, "family": None} | region)
    samples = np.random.default_rng(seeds).normal(mean, sd, (trials, seeds)).round(3).tolist()
    spans = (estimates.span(list(map(estimates.real, sample)), estimate.confidence) for sample in samples)
    return sum(estimates.lies_in_region(span, estimate).value is True for span in spans) / trials


def within_chance(share, trials):
    return pytest.approx(share, abs=3.5 * math.sqrt(share * (1 - share) / trials))


@pytest.mark.parametrize("trials", [4000, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("seeds", "region", "rate"),
    [(3, {"above": 0}, 0.025), (10, {"below": 0}, 0.025), (5, {"above": 0, "below": 9, "confidence": 0.9}, 0.05)],
)
def test_a_claim_that_is_just_false_hits_at_the_stated_rate(seeds, region, rate, trials):
    assert share_of_hits(0, seeds, region, trials) == within_chance(rate, trials)


@pytest.mark.parametrize(("seeds", "spreads"), [(3, 3.26), (5, 1.68), (10, 1.0)])
def test_what_a_few_seeds_detect(project, seeds, spreads):
    lock = frozen(project, {"Up": {"above": 1}, "Down": {"below": -1}}, seeds)
    assert power.assess(lock, "Up", sd=2).detectable == (pytest.approx(1 + 2 * spreads, abs=0.01), math.inf)
    assert power.assess(lock, "Down", sd=2).detectable == (-math.inf, pytest.approx(-1 - 2 * spreads, abs=0.01))


@pytest.mark.parametrize("seeds", [2, 4, 30])
def test_power_for_one_bound_is_the_noncentral_t(project, seeds):
    lock = frozen(project, {name: {"above": 0, "family": "f"} for name in "AB"}, seeds)
    for effect in (0, 0.3, 1, 4):
        expected = stats.nct.sf(stats.t.ppf(1 - 0.025 / 2, seeds - 1), seeds - 1, effect * math.sqrt(seeds))
        assert power.assess(lock, "A", 1, effect).chance == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("region", "effect"), [({"above": 0.5}, 2), ({"above": -1.5, "below": 2}, 0)])
def test_the_seeds_needed_give_that_power_in_simulation_and_one_fewer_does_not(project, region, effect):
    needed = power.assess(frozen(project, {"H": region}), "H", sd=1, effect=effect).needed
    for seeds in (needed - 1, needed):
        chance = power.assess(frozen(project, {"H": region}, seeds, f"on{seeds}"), "H", 1, effect).chance
        assert (chance >= 0.8) == (seeds == needed)
        assert share_of_hits(effect, seeds, region, 2500) == within_chance(chance, 2500)


def test_what_cannot_be_detected_is_said_so(project):
    lock = frozen(project, {"Narrow": {"above": -0.1, "below": 0.1}, "Up": {"above": 1}})
    narrow = power.assess(lock, "Narrow", sd=1)
    assert (narrow.effect, narrow.detectable) == (0, None)
    assert narrow.needed == pytest.approx((stats.norm.ppf(0.975) + stats.norm.ppf(0.9)) ** 2 / 0.1**2, abs=3)
    assert power.assess(lock, "Up", sd=1, effect=0.9).needed is None
    for wrong in ({"sd": 0}, {"sd": math.nan}, {"power": 80}, {"effect": math.inf}, {"claim": "Down"}):
        with pytest.raises(InputError):
            power.assess(lock, **{"claim": "Up", "sd": 1} | wrong)


@pytest.mark.parametrize("seeds", [3, 10])
def test_the_cautious_spread_covers_the_true_one_in_four_pilots_of_five(project, seeds):
    limit = power.assess(frozen(project, {"H": {"above": 0}}), "H", sd=1, effect=1, measured_on=seeds).cautious.sd
    measured = np.random.default_rng(0).normal(size=(20_000, seeds)).std(axis=1, ddof=1)
    assert np.mean(measured * limit >= 1) == within_chance(0.8, 20_000)


def test_the_spread_of_a_record_can_be_taken_for_another_claim(project):
    study = judged(project, SLEEP, {"H": {"below": 0}})
    claim = study.lock.claims["H"]
    assert power.spread(study.table, study.lock, "H") == (pytest.approx(1.229995, abs=1e-6), 10)
    doubled = study.lock.revised(claims={"H": claim.revised(estimate=claim.estimate.revised(of="2 * mean(loss)"))})
    assert power.spread(study.table, doubled, "H")[0] == pytest.approx(2 * 1.229995, abs=1e-5)


def test_a_spread_comes_from_the_drafts_own_cells_and_not_all_that_its_condition_admits(paper):
    wide = paper.load("traverse-replication").cells.query("stride >= 0.4")
    expected = wide.groupby("seed")["delta"].mean().std()
    draft = paper.lock("traverse-gain")
    assert power.spread(paper.load("traverse-replication").table, draft, "N1") == (pytest.approx(expected), 4)
    with pytest.raises(InputError, match="no single cell like traverse stride=1"):
        power.spread(paper.load("dither-gain").table, draft, "N1")
