import pytest

from switchback.judge import tuning
from switchback.lifecycle.recorded import JudgedStudy
from switchback.model.errors import SwitchbackError
from switchback.model.outcome import Outcome, Status

STUDY = """\
title: Tuned
seen: Nothing.
experiment: {external: By hand., metric: score, goal: %s}
cells: {method: [new, old], lr: [1, 2, 3]}
tune: {over: lr, seeds: [100, 101]}
seeds: [0, 1, 2]
anchor: {method: old}
claims:
  Gain: {says: New is higher., cells: method == 'new', estimate: mean(delta), above: 0}
"""
DIVERGED = Outcome(Status.DIVERGED)


def chosen_rate(lock, scores):
    """`scores` are each rate's on the two tuning seeds."""
    given = {fit: scores[lock.cells[fit.cell].settings["lr"] - 1][fit.seed - 100] for fit in lock.tuning_fits}
    outcomes = {fit: x if isinstance(x, Outcome) else Outcome(Status.OK, {"score": x}) for fit, x in given.items()}
    (rate,) = {lock.cells[choice.cell].settings["lr"] for choice in tuning.plan_of(lock, outcomes).choices}
    return rate


@pytest.mark.parametrize(
    ("scores", "lowest", "highest"),
    [
        ([(5, 5), (0, 11), (4, 4)], 3, 2),  # by the mean, not by the best seed
        ([(0.1, 0.2), (0.3, 0), (0.15, 0.15)], 1, 1),  # an exact tie, which floats would break
        ([(DIVERGED, -99), (1, 1), (99, Outcome(Status.FAILED))], 2, 2),
        ([(DIVERGED, 1), (2, DIVERGED), (DIVERGED, DIVERGED)], 1, 1),
        ([(float("-inf"), 1), (2, 2), (float("nan"), 3)], 2, 2),
    ],
)
def test_the_best_mean_is_chosen_and_a_void_fit_loses(project, scores, lowest, highest):
    locks = [project.freeze(goal, STUDY % goal) for goal in ("min", "max")]
    assert [chosen_rate(lock, scores) for lock in locks] == [lowest, highest]


def test_no_choice_is_made_on_part_of_the_fits(project):
    lock = project.freeze("tuned", STUDY % "max")
    with pytest.raises(SwitchbackError, match="no result for 1 fit"):
        tuning.plan_of(lock, dict.fromkeys(lock.tuning_fits[1:], Outcome(Status.OK, {"score": 1})))


def test_each_method_is_judged_at_its_own_rate_on_the_studys_seeds_alone(project):
    project.freeze("tuned", STUDY % "max")
    peaks, ran = {"new": 3, "old": 1}, set()

    def score(settings, seed):
        method, rate = settings["method"], settings["lr"]
        ran.add((method, rate, seed))
        return 10 - abs(rate - peaks[method]) + (method == "new") * (-50 if seed >= 100 else 5 + seed)

    study = project.record("tuned", score)
    assert {fit for fit in ran if fit[2] < 100} == {(*winner, seed) for winner in peaks.items() for seed in range(3)}
    assert [list(choice.means.values()) for choice in study.verdicts.choices] == [[-42, -41, -40], [10, 9, 8]]
    claim, why = study.claims["Gain"], study.explain("Gain")
    assert (claim.verdict, claim.estimate.value, claim.estimate.n) == ("hit", 6, 3)
    first_seed = dict(zip(why.header, why.rows[1].fields, strict=True))
    assert [first_seed[key] for key in ("seed", "lr", "anchor", "Δ")] == ["0", "3", "method old, lr 1", "+5"]


def test_a_claim_that_selects_no_chosen_cell_is_unjudgeable(project):
    project.freeze("tuned", STUDY % "max")
    study = project.record("tuned", lambda settings, seed: settings["lr"])
    lock = study.lock.revised(selected={"Gain": ["0/c1", "1/c1"]})
    narrowed = JudgedStudy(project.workspace, lock, study.outcomes)
    assert (narrowed.claims["Gain"].verdict, narrowed.claims["Gain"].cells) == ("unjudgeable", [])
    assert narrowed.explain("Gain").rows == []
