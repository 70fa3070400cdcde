"""The judge and the audit agree on random claims over random records, in every part of the language."""

import ast
import math
import random
from collections import Counter

import pytest
from support import Project

from switchback.audit import choices
from switchback.audit.design import Design
from switchback.audit.evidence import Evidence, Notes
from switchback.audit.rejudging import Rejudging
from switchback.expressions import aggregates, checking, syntax, values
from switchback.lifecycle import recording
from switchback.model.lock import Alternative, Claim, Estimate
from switchback.model.outcome import Outcome, Status
from switchback.model.plan import Plan
from switchback.storage import records

STUDY = """\
title: Random
seen: Nothing.
experiment: {external: Nowhere., metric: x, goal: GOAL, test_metric: y, metrics: [val/z]}
seeds: [1, 2, 3]
cells:
  - {g: [a, b], n: [1, 2, 3.0], hidden: [[64, 64]], on: true}
  - {g: c, n: 1, hidden: [{deep: 1.0}], rate: 0.5, on: false}
derived: {half: n / 3}
anchor: {g: b}
claims: {All: {says: Every cell., holds: all(x < 1)}}
"""
TUNED = "tune: {over: n, seeds: [8, 9]}\n"

# The first entry of each is an end to the recursion. Thirds and tenths put many values exactly on a threshold.
NUMBER = "0|1|2|3|-1|0.5|0.1|0.3|(1 / 3)|inf"
ARITHMETIC = (
    "(§ + §)|(§ - §)|(§ * §)|(§ / §)|(§ % §)|((§) ** 2)|((§) ** -1)|(abs(§) ** §)|(-§)|(+§)|"
    "abs(§)|sqrt(§)|sqrt(abs(§))|log(abs(§))|log10(abs(§))|exp(§)|(§ if ¶ else §)"
)
LOGIC = (
    "§ <order> §|§ <relation> §|§ <order> § <order> §|(¶ and ¶)|(¶ or ¶)|(not ¶)|§ in (§, §)|§ not in [§, §]|(¶) == (¶)"
)


def _rules(number, condition, numbers, conditions):
    arithmetic, logic = (text.replace("§", number).replace("¶", condition) for text in (ARITHMETIC, LOGIC))
    return {number: (numbers, arithmetic), condition: (conditions, logic)}


GRAMMAR = {
    "<order>": ("< | <= | > | >= ",),
    "<relation>": ("< | <= | > | >= | == | != ",),
    "<number>": (NUMBER,),
    "<where>": ("|||, where=<of a fit>|, where=status == 'ok'|, where=g != 'c'",),
    "<per>": ("g|n|(g, on)|hidden|rate|seed",),
    "<link>": ("||anchor.|old.",),
    "<by>": ("||, by=tokens|, by=epoch",),
    "<statistic>": ("mean|median|sum|min|max|sd",),
    **_rules(
        "<logged>",
        "<of an entry>",
        "loss|loss|acc|n|anchor.x|<number>",
        "loss <order> <number>|loss <order> at(loss, step=2)|acc <order> mean(x)|done|phase == 'end'",
    ),
    **_rules(
        "<each>",
        "<of a fit>",
        "x|x|y|y|`val/z`|n|half|rate|delta|test_delta|anchor.x|old.`val/z`|<number>|"
        "<link>reach(<of an entry><by>)|reach(<of an entry>, never=<number>)|<link>at(<logged>, step=<number><by>)",
        "<each> <relation> <number>|x <order> mean(x)|g == 'a'|g in ('a', 'c')|on|on == true|on != false|"
        "status == 'diverged'|rate == null|rate != null|hidden == [64.0, 64]|hidden != {'deep': 1}|cell == 'c2'",
    ),
    **_rules(
        "<overall>",
        "<claim>",
        "<statistic>(<each><where>)|<statistic>(<each><where>)|<statistic>(x<where>)|count(<of a fit><where>)|count()|"
        "slope(<each>, <each><where>)|slope(x, n)|the(<each>, where=cell == 'c1' and seed == 1)|the(x<where>)|"
        "best(<each>, by=<each><where>)|<statistic>(mean(<each>)<where>, per=<per>)|best(sum(x), by=max(y), per=<per>)|"
        "count(<claim>, per=<per>)",
        "<overall> <relation> <number>|<overall> <order> <number>|all(<of a fit><where>)|any(<of a fit><where>)|"
        "all(<claim><where>, per=<per>)|any(<claim>, per=<per>)",
    ),
}


def written(symbol, chance, depth=0):
    options = GRAMMAR[symbol]
    text = chance.choice(options[-1 if chance.random() < 0.35 - 0.1 * depth else 0].split("|"))
    for inner in GRAMMAR:
        while inner in text:
            text = text.replace(inner, written(inner, chance, depth + 1), 1)
    return text


def random_claim(chance):
    def condition():
        return syntax.canonical(written("<claim>", chance))

    estimate = None
    if chance.random() < 0.25:
        above, below = chance.choice([(0, None), (None, 1), (-3, 4), (0.5, 0.6), (-20, None)])
        of, confidence = syntax.canonical(written("<overall>", chance)), chance.choice([0.5, 0.9, 0.95])
        estimate = Estimate(of=of, above=above, below=below, confidence=confidence, family=chance.choice([None, "f"]))
    return Claim(
        says="",
        cells=None,
        holds=None if estimate else condition(),
        estimate=estimate,
        gate=condition() if chance.random() < 0.1 else None,
        alternative=Alternative(says="", holds=condition()) if chance.random() < 0.1 else None,
        seeds=chance.choice(["each", "together", "together"]),
        thin=0.2,
    )


def random_outcome(chance, void):
    """`void` is the chance of each kind of gap."""
    if chance.random() < void:
        return Outcome(chance.choice([Status.DIVERGED, Status.FAILED]), trace=[{"loss": 0}])

    def numbers(*names):
        usual, rare = [-1, 0, 0.1, 0.2, 0.5, 1, 1, 2, 3], [math.inf, math.inf, -math.inf, math.nan]
        return {name: chance.choice(rare if chance.random() < void else usual) for name in names}

    steps = chance.choice([[{}] * 3, [{"step": step} for step in (3, 0, 1, 2, 2)]])
    trace = [
        step | numbers("loss", *["acc"] * (index % 2)) | {"tokens": index / 2, "done": index > 1, "phase": "end"}
        for index, step in enumerate(steps)
    ]
    return Outcome(Status.OK, {"x": chance.choice([0, 0.1, 1, 1, 2]), **numbers("y", "val/z")}, trace)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab, chance = Project(tmp_path_factory.mktemp("agreement")), random.Random(0)
    lab.freeze("old", STUDY.replace("GOAL", "min").replace("[1, 2, 3]", "[7]"))
    lab.record("old", lambda settings, seed: random_outcome(chance, 0))
    for study, goal, tune in (("plain", "min", ""), ("lowest", "min", TUNED), ("highest", "max", TUNED)):
        text = STUDY.replace("GOAL", goal).replace("x < 1", "x < old.x")
        lab.freeze(study, f"{text}{tune}references: {{old: old}}\n")
    return lab


def judged_and_audited(lab, study, claims, outcome):
    """The record goes through the text of its files, but not through the disk."""
    evidence = Evidence(lab.workspace, study, 0)
    promote, selected = " or not ".join(list(claims)[:2]), dict.fromkeys(claims, evidence.lock.selected["All"])
    evidence.lock = lock = evidence.lock.revised(claims=claims, selected=selected, promote=promote)
    files = recording.tables(lab.workspace, lock, {fit: outcome() for fit in lock.possible_fits})
    files[records.VERDICTS] = recording.verdicts(lab.workspace, lock, files)
    evidence.record = records.Record(
        lock, lab.root, files | {records.PROVENANCE: lab.read("results/old/provenance.json")}
    )
    design, notes = Design(evidence), Notes()
    design.check(notes)
    choices.check_tuning(design, notes)
    Rejudging(design, notes).check()
    assert design.judged == Plan(lock, evidence.record.verdicts.choices).judged
    return evidence.record.verdicts.claims, notes


def parts_of(text):
    """The kinds of node, functions, options and literals in an expression."""
    for node in ast.walk(syntax.parse(text)):
        yield from (type(node), getattr(node, "id", None))
        if function := syntax.function_of(node):
            yield from ((function, option) for option in (None, *syntax.options_of(node)))


def agree(lab, seeds):
    """Returns how often each part of the language was in a claim that was decided, with a margin to compare."""
    decided = Counter()
    for seed in seeds:
        chance = random.Random(seed)
        claims, void = {f"H{number}": random_claim(chance) for number in range(25)}, chance.choice([0, 0, 0.08])
        study = chance.choice(["plain", "plain", "lowest", "highest"])
        found, notes = judged_and_audited(lab, study, claims, lambda: random_outcome(chance, void))  # noqa: B023
        for note in notes.failures:
            pytest.fail(f"seed {seed}, {study}: {note.text}\n{claims.get(note.text.replace(':', ' ').split()[0])!r}")
        for name, claim in claims.items():
            decided[bool(claim.estimate), found[name].verdict] += 1
            if found[name].margin is not None:
                decided.update(set(parts_of(claim.rule)))
    return decided


def test_they_agree_on_every_function_and_operator(lab):
    """What is to be covered is read from the judge's own tables, so a new function fails here until it is added."""
    decided = agree(lab, range(50))
    functions = [*aggregates.AGGREGATES, *values.FUNCTIONS, *syntax.TRACE_FUNCTIONS]
    options = [(function, option) for function, names in checking._OPTIONS.items() for option in names]
    verdicts = [(True, "inconclusive"), *((e, v) for e in (False, True) for v in ("hit", "miss", "unjudgeable"))]
    wanted = [*syntax._ALLOWED, *syntax.LITERALS, *((name, None) for name in functions), *options, *verdicts]
    assert [part for part in wanted if decided[part] < 3] == []


@pytest.mark.slow
def test_they_agree_at_length(lab):
    assert agree(lab, range(50, 550))[False, "hit"] > 1000


@pytest.mark.parametrize(
    ("name", "fault"),
    [("mean", "median"), ("sum", "mean"), ("min", "max"), ("sd", "mean"), ("all", "any"), ("best", "the")],
)
def test_a_wrong_formula_in_the_judge_is_caught(lab, monkeypatch, name, fault):
    wrong = aggregates.AGGREGATES[name]._replace(reduce=aggregates.AGGREGATES[fault].reduce)
    monkeypatch.setitem(aggregates.AGGREGATES, name, wrong)
    with pytest.raises(pytest.fail.Exception):
        agree(lab, range(60))
