"""From a registration's text to its lock: values, grids, anchors, tuning, claims, inheritance and templates."""

import json
import math
import sys

import jsonschema
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import REPOSITORY, SMALL, Project

from switchback.model.errors import InputError
from switchback.model.values import value_key
from switchback.registration import drafting, edits, templates
from switchback.storage import locks

ELSEWHERE = "title: t\nseen: s\nexperiment: {external: A cluster., metric: loss, test_metric: test}\n"
ANY_CLAIM = "{H: {says: s, holds: all(loss < 1)}}"
TUNED = f"""{ELSEWHERE}\
cells: {{method: [a, b], lr: [0.1, 0.2, 0.4]}}
tune: {{over: lr, seeds: [100, 101]}}
seeds: [0, 1, 2]
anchor: {{method: b}}
claims:
  H:
    says: A wins.
    cells: method == 'a'
    estimate: mean(test_delta)
    below: 0
"""


def drafted(lab, text, **options):
    lab.register("draft", text)
    return drafting.draft(lab.workspace, "draft", **options)


def refusal(lab, text):
    lab.write("registrations/draft.yaml", text)
    with pytest.raises(InputError) as raised:
        drafting.draft(lab.workspace, "draft")
    return str(raised.value)


def study(cells, anchor="null", claims=ANY_CLAIM, seeds="[0]"):
    return f"{ELSEWHERE}seeds: {seeds}\ncells: {cells}\nanchor: {anchor}\nclaims: {claims}\n"


def frozen_settings(lab, text):
    """Each cell's settings as a fit gets them, from the lock's file."""
    lock = locks.parse(drafted(lab, text).lock.with_digest().model_dump_json(), lab.root)
    return {name: cell.settings for name, cell in lock.cells.items()}


def values_of(lab, typed):
    return [cell["x"] for cell in frozen_settings(lab, study(f"\n  x: {typed}")).values()]


def digest(lab, text):
    return drafted(lab, text).lock.with_digest().digest


def labels(lock):
    return {
        lock.label(name): cell.anchor and lock.label(cell.anchor) for name, cell in lock.cells.items() if cell.listed
    }


def with_design(cells, anchor="{optimizer: straight, stride: eta_eff}", holds="all(delta < 1)", selection="grade < 1"):
    head = SMALL[: SMALL.index("cells:")]
    return f"{head}cells: {cells}\nanchor: {anchor}\nclaims: {{H: {{says: x, cells: {selection}, holds: {holds}}}}}"


@pytest.mark.parametrize(
    "retype",
    [
        *(
            lambda t, n=number: t.replace("stride: 0.01", f"stride: {n}")
            for number in ("1e-2", ".01", "0.010", "1.0E-2", "+0.01")
        ),
        lambda t: t.replace("<= 0.5", "<=5e-1").replace(">= 2", ">=  2.0"),
        lambda t: t.replace("[2, 16]", "[2,2**4]").replace("[5]", "{from: 05, count: 1}").replace("1000", "1_000"),
        lambda t: "\ufeff" + t.replace("\n", "\r\n"),
        lambda t: t.replace(" ", "\xa0"),
        lambda t: "---\n# é\n" + t.replace("\n", "  # note\n\n"),
        lambda t: yaml.safe_dump(yaml.safe_load(t), sort_keys=True),
        lambda t: t.replace("- {optimizer: traverse, stride: 0.1", "- &a {optimizer: traverse, stride: 0.1").replace(
            "{optimizer: traverse, stride: 0.01", "{<<: *a, stride: 0.01"
        ),
        lambda t: t.replace("seen: Nothing.", "seen: >\n  Nothing."),
    ],
)
def test_ways_of_typing_one_study_give_one_digest(lab, retype):
    assert retype(SMALL) != SMALL
    assert digest(lab, retype(SMALL)) == digest(lab, SMALL) != digest(lab, SMALL.replace("<= 0.5", "<= 0.51"))


@pytest.mark.parametrize("name", ["2026_01", "010", "1e5", "no", "étude-ü"])
def test_study_names_stay_text(lab, name):
    lab.write(f"registrations/{name}.yml", SMALL.replace("A small study", "695e0514"))
    lab.cli("freeze", f"registrations/{name}.yml")
    lab.cli("new", "again", "--from", name)
    lab.cli("freeze", "again")
    assert (lab.lock(name).title, lab.lock("again").replicates) == ("695e0514", name)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("seeds: [5]", "seeds: [5]\nseeds: [6]", 7, "duplicate key 'seeds' (first on line 6)"),
        ("seeds:", "seedz:", 6, "did you mean 'seeds'"),
        ("    holds: all", "    hold: all", 20, "did you mean 'holds'"),
        ("max_epochs", "max_epoch", 4, "did you mean 'max_epochs'"),
        ("    cells: leg == 16", "\tcells: leg == 16", 19, "a tab"),
        ("stride: 0.1,", "stride: 0,1,", 8, "'0,1' has a comma"),
        ("stride: 0.1,", "stride: [0,1, 0,2],", 8, "'0,2' has a comma"),
        ("promote: H1", "thin: 0,01", 21, "'0,01' has a comma"),
        ("says: Short legs tie.", "says: Short: tie", 13, "in quotes"),
        ("stride: 0.1,", "strid: 0.1,", 8, "did you mean 'stride'"),
        ("stride: 0.1,", "", 8, "needs `stride`"),
        ("stride: 0.1,", "stride:0.1,", 8, "a space after a colon"),
        ("stride: 0.1,", "stride: fast,", 8, "'fast' is not a number"),
        ("stride: 0.1,", "stride: 1e999,", 8, "out of range"),
        ("[2, 16]", "[2.5, 16]", 8, "not a whole number"),
        ("grade: 0.1", "grade: 1.1", 8, "breaks the optimizer's rule"),
        ("optimizer: traverse", "optimizer: travers", 8, "did you mean 'traverse'"),
        ("[2, 16]", "[2, 16, 2.0]", 8, "duplicate cell"),
        ("preset: tanh", "preset: tahn", 5, "did you mean 'tanh'"),
        ("train_chars: 6000", "train_chars: 600000", 4, "at most"),
        ("text.txt", "../text.txt", 3, "inside the workspace"),
        ("[5]", "[5, 5]", 6, "repeated"),
        ("stride: eta_eff", "stride: eta", 10, "unknown name 'eta'"),
        ("leg == 16", "leg == 17", 19, "selects no cell"),
        ("leg == 16", "features == 'tahn'", 19, "did you mean 'tanh'"),
        ("leg == 16", "features == tanh", 19, "goes in quotes"),
        ("leg == 16", "delta > 0", 19, "not known until the fits have run"),
        (">= 2", ">= 3", 15, "can never hit on the 2 cell(s)"),
        (">= 2", ">= 0", 15, "can never miss"),
        ("all(delta < -1)", "all(val_bpc < 0)", 20, "can never hit"),
        ("all(delta < -1)", "all(0.1 < delta < -0.1)", 20, "band reversed"),
        ("all(delta < -1)", "the(delta) < 0", 20, "exactly one cell, but finds 2"),
        ("anchor: {optimizer: straight, stride: eta_eff}", "", 14, "registers no `anchor`"),
        ("promote: H1", "promote: H3", 21, "unknown name 'H3'"),
        ("promote: H1", "promote: H1 or not H1", 21, "whether the claims hit or miss"),
        ("promote: H1", "extends: draft", 21, "cannot extend itself"),
        ("seen: Nothing.\n", "", 1, "seen: this key is required"),
    ],
)
def test_a_mistake_is_named_with_its_line(lab, old, new, line, cause):
    assert old in SMALL
    errors = refusal(lab, SMALL.replace(old, new, 1)).splitlines()
    assert any(f"draft.yaml:{line}: " in error and cause in error for error in errors), errors


def test_all_mistakes_are_reported_at_once(lab):
    text = (
        SMALL.replace("seen:", "colour: red\nseen:")
        .replace("grade: 1,", "grade: 2,")
        .replace("abs(delta)", "abs(detla)")
    )
    errors = lab.refusal(text.replace("all(delta < -1)", "all(delta <")).splitlines()
    assert [int(error.split("draft.yaml:")[1].split(":")[0]) for error in errors] == [2, 10, 16, 21]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * 4_000_001, "larger than the limit"),
        ("a: " + "[" * 50 + "]" * 50, "nested deeper"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)), "counting aliases"),
        ("a: &a [*a]", "refers to no finished"),
        (
            with_design(f"{{optimizer: traverse, stride: &n {list(range(1, 1001))}, grade: *n, leg: *n}}"),
            "more than the limit",
        ),
        (SMALL.replace("Nothing", "Néant").encode("cp1252"), "draft.yaml:2: not UTF-8"),
        (SMALL.replace("Nothing.", r'"\e[2J"'), "control character"),
        ("", "expected keys"),
        ("a: 1\n---\nb: 2", "draft.yaml:3: a second YAML document"),
        ("a: " + "[" * 100_000, "nest"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [[[*a{i}]]]\n" for i in range(400)), "nested deeper"),
        (study("{x: {log: [1, 2], points: 10**9}}"), "less than or equal to 200000"),
        (study("{x: {log: [1, 2], points: 1000}}", seeds="{count: 1000}"), "1,000,000 fits are more than the limit"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_limits(lab, text, cause):
    assert cause in refusal(lab, text)


def test_lists_multiply_and_paired_values_do_not(lab):
    cells = "{optimizer: traverse, paired: {stride: [0.1, 0.04], grade: [0.1, 0.25]}, leg: [2, 4]}"
    lock = lab.freeze("s", with_design(cells).replace("[5]", "[5, 6]"))
    assert labels(lock) == {
        f"traverse stride={stride} grade={grade} leg={leg}": "straight stride=0.01"  # 0.1 × 0.1 is 0.01 in decimal
        for stride, grade in ((0.1, 0.1), (0.04, 0.25))
        for leg in (2, 4)
    }
    assert len(lock.possible_fits) == 5 * 2 * 2
    assert "one length" in refusal(lab, with_design(cells.replace("0.1, 0.04", "0.1")))


@pytest.mark.parametrize(
    ("anchor", "expected"),
    [
        ("{leg: leg / 2}", "traverse stride=0.2 grade=0.5 leg=4 max_epochs=3"),
        ("{optimizer: straight, stride: 2 * eta_eff}", "straight stride=0.2 max_epochs=3"),
        ("{optimizer: straight, eta_eff: eta_eff}", "straight stride=0.1"),
    ],
)
def test_anchors_match_on_any_expression(lab, anchor, expected):
    cells = (
        "[{optimizer: traverse, stride: 0.2, grade: 0.5, leg: 8, max_epochs: 3}, {optimizer: straight, stride: 0.1}]"
    )
    assert next(iter(labels(lab.freeze("s", with_design(cells, anchor))).values())) == expected
    lab.fit("s")
    lab.cli("audit", "s", "--no-weights")


def test_a_cell_whose_delta_is_used_needs_a_single_anchor(lab):
    cells = "[{optimizer: traverse, stride: 1, grade: 0.5, leg: 8}, {optimizer: sgd, lr: [1, 2]}]"
    assert "2 listed cells (c2, c3) match" in refusal(lab, with_design(cells, "{optimizer: sgd}"))
    assert "c2 (sgd lr=1) has no single anchor" in refusal(lab, with_design(cells, selection="seed == 5"))
    lab.freeze("sweep", with_design(cells, "null", "min(val_bpc) < 4", "seed == 5"))


def test_check_shows_cells_anchors_selections_and_cost(lab):
    lab.register("small", SMALL.replace("    holds: all(", "    gate: all(epochs > 1)\n    holds: all("))
    shown = " ".join(lab.cli("check", "small").out.split())
    for expected in (
        "c2 traverse stride=0.1 grade=0.1 leg=16 0.01 1.592 159.2 a1",
        "selects 2: 5/tanh/c2, 5/addressed/c2",
        "unjudgeable unless all(epochs > 1) holds if all(delta < -1)",
        "its alternative holds if all(delta > 0.5)",
        "of memory",
    ):
        assert expected in shown


def test_check_names_the_claims_that_do_not_say_what_a_divergence_counts_as(lab):
    cells = {"traverse,0.1,0.1,2": 3, "traverse,0.01,1,2": 3, "straight,0.01,1,": 3, "traverse,0.1,0.1,16": "nan"}
    rows = [f"{features},{cell},{bpc}" for features in ("tanh", "addressed") for cell, bpc in cells.items()]
    table = lab.write("table.csv", "\n".join(["features,optimizer,stride,grade,leg,val_bpc", *rows]))
    for holds, named, verdict in (
        ("all(delta > 0.03)", "H1, H2", "unjudgeable"),
        ("all(status == 'diverged' or delta > 0.03)", "H1", "hit"),
    ):
        lab.register("small", SMALL.replace("all(delta < -1)", holds))
        assert f"can leave {named} unjudgeable" in lab.cli("check", "small").out
        assert lab.judged("small", "--table", table)["claims"]["H2"]["verdict"] == verdict


def test_the_schema_accepts_the_shipped_registrations_and_a_new_draft_but_no_unknown_key(lab):
    lab.cli("new", "idea")
    lab.cli("check", "idea")
    schema = json.loads(lab.read("registrations/registration.schema.json"))
    assert schema == json.loads((REPOSITORY / "registrations" / "registration.schema.json").read_text())
    paths = [path for path in (REPOSITORY / "registrations").glob("*.yaml") if ".figures" not in path.name]
    paths += [templates.write_draft(lab.workspace, name, template=name) for name in templates.names()]
    validator = jsonschema.Draft202012Validator(schema)
    for path in paths:
        validator.validate(yaml.safe_load(path.read_text().replace("1e-", "1.0e-")))
    assert validator.is_valid(yaml.safe_load(TUNED.replace("[0, 1, 2]", "{sealed: 3}")))
    for wrong in (SMALL.replace("says", "sais"), TUNED.replace("over", "under"), TUNED.replace("external", "outer")):
        assert not validator.is_valid(yaml.safe_load(wrong))
    assert "already exists" in lab.cli("new", "idea", status=2).err
    assert "cannot name a study" in lab.cli("new", "../idea", status=2).err


def test_cells_can_be_kept_to_some_feature_sets_and_their_anchors_follow(lab):
    shared = "optimizer: traverse, grade: 0.5, leg: 8"
    cells = f"[{{{shared}, stride: 1, features: addressed}}, {{{shared}, stride: 0.1}}]"
    lab.fit("s", with_design(cells))
    assert [f"{row['features']}/{row['cell']}" for row in lab.rows("s")] == [
        "tanh/c2", "tanh/a2", "addressed/c1", "addressed/c2", "addressed/a1", "addressed/a2",
    ]  # fmt: skip
    lab.cli("audit", "s", "--no-weights")
    table = lab.write("table.csv", lab.read("results/s/cells.csv").replace("addressed,c1", "tanh,c1"))
    assert "on addressed only" in lab.cli("judge", "s", "--table", table, status=2).err
    assert "did you mean 'addressed'" in refusal(lab, with_design(cells.replace("addressed", "adressed")))


@pytest.mark.parametrize("command", ["check", "freeze"])
def test_thin_is_inherited_and_replaced_alike_from_a_draft_and_a_lock(lab, command):
    lab.register("small", SMALL + "thin: 0.25\n")
    lab.cli(command, "small")
    child = "title: t\nseen: s\nextends: small\nclaims: {H3: {says: s, holds: all(delta < 1)}}\n"
    for name, text, thin in (("kept", child, 0.25), ("replaced", child + "thin: 0.5", 0.5)):
        assert [claim.thin for claim in lab.freeze(name, text).claims.values()] == [thin] * 3


def test_a_replication_asks_its_own_question(lab):
    lab.freeze("small", SMALL + "question: This is the seed-5 grid.\n")
    lab.cli("new", "again", "--from", "small")
    lab.cli("freeze", "again")
    assert lab.lock("again").question == "Do the claims of small hold on fresh seeds?"


def test_a_study_can_take_a_design_and_none_of_its_claims(lab):
    design = lab.freeze("small", SMALL).cells
    child = "title: t\nseen: s\nextends: small\nkeep: []\npromote: null\n"
    assert "claims: this key is required" in refusal(lab, child)
    lock = lab.freeze("other", child + "claims: {N: {says: s, holds: all(delta < 1)}}")
    assert (lock.cells, list(lock.claims)) == (design, ["N"])


def test_what_is_inherited_is_named_as_such_and_can_be_dropped(lab):
    lab.freeze("small", SMALL + "derived: {half: leg / 2}\n")
    child = "title: t\nseen: s\nextends: small\nkeep: []\npromote: null\nanchor: null\n"
    child += "cells: {optimizer: sgd, lr: 1}\nclaims: {N: {says: s, holds: all(val_bpc < 4)}}\n"
    assert "draft.yaml:3: derived.half (from small): unknown name 'leg'" in refusal(lab, child)
    assert "draft.yaml:9: derived.halve: needs a value" in refusal(lab, child + "derived: {half: null, halve: }")
    assert lab.freeze("other", child + "derived: {half: null}").derived == {}


# Values


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("[0.5, 1.0, 1, 1e3, 1_000, -.5, +2, !!float 3]", [0.5, 1.0, 1, 1000.0, 1000, -0.5, 2, 3.0]),
        ("[true, False, 'no', \"off\", none, '1', !!str 2, y]", [True, False, "no", "off", "none", "1", "2", "y"]),
        ("[None, 'None']", [None, "None"]),
        ("[10**-2.5, 2**10, 3*10**-4, 2^-1, -2**2, 2 * 0.5]", [10**-2.5, 1024, 0.0003, 0.5, -4, 1.0]),
        ("[inf, -.inf, 'inf']", [math.inf, -math.inf, "inf"]),
        ("[9007199254740991, 1e22, '9007199254740993']", [2**53 - 1, 1e22, "9007199254740993"]),
        ("[[64, 64], [1.0], []]", [[64, 64], [1.0], []]),
        ("{type: cosine, floor: 0.0, steps: [1, ~]}", [{"type": "cosine", "floor": 0.0, "steps": [1, None]}]),
        ("[{log: true}]", [{"log": True}]),
        ("[3x3, 2024-01-01, a/b, 1-2, e5]", ["3x3", "2024-01-01", "a/b", "1-2", "e5"]),
        ("{linear: [0, 4], points: 3}", [0, 2, 4]),
        ("{linear: [0, 1], points: 3}", [0.0, 0.5, 1.0]),
        ("{linear: [-1.0, 2], points: 4}", [-1.0, 0.0, 1.0, 2.0]),
        ("{log: [1e-4, 1], points: 5}", [0.0001, 0.001, 0.01, 0.1, 1.0]),
        ("{log: [16, 256], points: 5}", [16, 32, 64, 128, 256]),
        ("{log: [1, 100], points: 5, whole: true}", [1, 3, 10, 32, 100]),
    ],
)
def test_values_arrive_as_typed(lab, typed, expected):
    assert value_key(values_of(lab, typed)) == value_key(expected)


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("[no, off]", "write false; for the text, write 'no' in quotes"),
        ("{flag: Yes}", "write true"),
        ("9007199254740993", "2**53 or more"),
        ("2**64", "2**53 or more"),
        ("9**9**9", "write the number"),
        ("10**400", "out of range"),
        ("1/3", "decimal point"),
        ("1 - 1e-3", "write the number"),
        ("010", "leading zero"),
        ("nan", "write null"),
        ("(0.9, 0.99)", "[[0.9, 0.99]]"),
        ("[(0.9, 0.99)]", "[[0.9, 0.99]]"),
        ("1e-3, 1e-2", "square brackets"),
        ("np.logspace(-4, -1, 7)", "{log: "),
        ("[]", "[[]]"),
        ("[{$float: '1'}]", "reserved"),
        ("{log: [-4, -1], points: 4}", "not exponents"),
        ("{log: [1, 10], point: 4}", "did you mean 'points'"),
        ("{log: [1, 10]}", "one of `points` and `random`"),
        ("{log: [1, 10], points: 3, seed: 1}", "go with `random`"),
        ("{linear: [1, inf], points: 3}", "two different numbers"),
    ],
)
def test_a_value_that_could_be_misread_is_refused_with_what_to_write(lab, typed, advice):
    said = refusal(lab, study(f"\n  x: {typed}"))
    assert "draft.yaml:6: cells.x" in said
    assert advice in said


VALUES = st.recursive(
    st.one_of(
        st.booleans(),
        st.integers(1 - 2**53, 2**53 - 1),
        st.floats(min_value=-1e300, max_value=1e300),
        st.text("ab1.-e '`,:é", max_size=4),
    ),
    lambda parts: st.lists(parts | st.none(), max_size=2) | st.dictionaries(st.sampled_from("kl"), parts, max_size=2),
    max_leaves=4,
)


@settings(max_examples=60)
@given(VALUES)
def test_any_json_value_reaches_a_cell_and_its_anchor_unchanged(tmp_path_factory, value):
    lab, typed = Project(tmp_path_factory.mktemp("lab")), json.dumps(value, ensure_ascii=False)
    cells = f"[{{x: [{typed}], y: 1}}, {{x: other, y: 2}}]"
    found = frozen_settings(lab, study(cells, f"{{x: {typed}}}"))
    assert value_key([found["c1"]["x"], found["a1"]["x"]]) == value_key([value, value])


@pytest.mark.parametrize(
    ("cells", "anchor", "expected"),
    [
        ("8", "1", 1),
        ("8", "1.0", 1.0),
        ("0.5", "1", 1),
        ("8", "x / 2", 4),
        ("8", "x * 0.5", 4),
        ("8.0", "x / 2", 4.0),
        ("1", "x / 2", 0.5),
        ("0.5", "y", 3),
        ("0.5", "null", None),
        ("0.5", "inf", math.inf),
        ("0.5", "10**-2.5", 10**-2.5),
        ("0.5", "\"'sqrt'\"", "sqrt"),
        ("0.5", "'sqrt'", "sqrt"),
        ("0.5", "'5'", "5"),
        ("[8, sqrt]", "y * 2", 6),
        ("relu", "gelu-2", "gelu-2"),
        ("null", "batch", "batch"),
        ("[[8, 8]]", "[8]", [8]),
        ("true", "false", False),
    ],
)
def test_anchors_arrive_as_typed_also_in_a_study_that_extends_the_lock(lab, cells, anchor, expected):
    lab.freeze("parent", study(f"{{x: {cells}, y: 3}}", f"{{x: {anchor}}}"))
    child = frozen_settings(lab, "title: t\nseen: s\nextends: parent\n")
    assert value_key(lab.lock("parent").cells["a1"].settings["x"]) == value_key(child["a1"]["x"]) == value_key(expected)


def test_a_computed_anchor_finds_the_listed_cell_but_a_typed_one_is_its_own_cell(lab):
    computed = drafted(lab, study("{x: [0.5, 1]}", "{x: 2 * x}"))
    assert (computed.lock.cells["c1"].anchor, computed.notes) == ("c2", [])
    typed = drafted(lab, study("{x: [0.5, 1.0]}", "{x: 1}"))
    assert [cell.anchor for cell in typed.lock.cells.values()] == ["a1", "a1", None]
    assert "c2 (x=1.0) and a1 (x=1)" in typed.notes[0]
    lab.freeze("draft")
    lab.record("draft", lambda cell, seed: {"loss": cell["x"], "test": 0})
    lab.cli("audit", "draft")


def test_odd_names_and_values_can_select_cells(lab):
    cells = "{optim.lr: [0.1, inf], lambda: [null, 1], hidden: [[8, 8], [4]], features: f}"
    selection = "`optim.lr` == inf and `lambda` == null and hidden == [8, 8]"
    claims = f'{{H: {{says: s, cells: "{selection}", holds: "all(delta < 0 and `val/loss` < 1)"}}}}'
    text = study(cells, '{optim.lr: 0.1, lambda: "`optim.lr`"}', claims).replace("metric: loss", "metric: val/loss")
    lock = drafted(lab, text).lock
    (cell,) = (lock.cells[name.partition("/")[2]] for name in lock.selected["H"])
    assert cell.settings == {"optim.lr": math.inf, "lambda": None, "hidden": [8, 8], "features": "f"}
    assert lock.cells[cell.anchor].settings == cell.settings | {"optim.lr": 0.1, "lambda": math.inf}


def test_a_log_spaced_range_is_numpys_and_is_written_out(lab):
    lock = drafted(lab, study("{x: {log: [1e-5, 100], points: 36}}")).lock
    assert lock.grid[0]["x"] == pytest.approx(list(np.logspace(-5, 2, 36)), rel=1e-11)


def test_random_values_are_uniform_independent_and_fixed_by_their_seed(lab):
    def drawn(count, seed):
        draws = f"random: {count}, seed: {seed}"
        ranges = f"x: {{log: [0.01, 1], {draws}}}, y: {{linear: [0, 1], {draws}}}, z: {{choice: [a, b], {draws}}}"
        return drafted(lab, study(f"{{paired: {{{ranges}}}}}")).lock.grid[0]["paired"]

    many = drawn(400, 1)
    assert stats.kstest(np.log10(many["x"]), stats.uniform(-2, 2).cdf).pvalue > 0.01
    assert stats.kstest(many["y"], stats.uniform.cdf).pvalue > 0.01
    assert stats.binomtest(many["z"].count("a"), 400).pvalue > 0.01
    assert abs(stats.spearmanr(many["x"], many["y"]).statistic) < 0.15
    assert drawn(5, 1) == {name: values[:5] for name, values in many.items()} != drawn(5, 2)


def test_seeds_are_a_list_a_range_or_sealed(lab):
    assert drafted(lab, study("{x: 1}", seeds="{from: 7, count: 3}")).lock.seeds == [7, 8, 9]
    assert "{from: 0, count: 5} for 5 seeds, or [5]" in refusal(lab, study("{x: 1}", seeds="5"))
    assert "{from: 0, count: 10}" in refusal(lab, study("{x: 1}", seeds="{from: 0, to: 5}"))
    assert "less than 4294967296" in refusal(lab, study("{x: 1}", seeds="{from: 4294967295, count: 2}"))
    sealed = study("{x: 1}", seeds="{sealed: 3}")
    first = locks.write(lab.workspace, drafted(lab, sealed).lock)
    assert first.awaits_seeds
    lab.write("config/config.yaml", "beacon_delay: 100000")
    assert drafted(lab, sealed.replace("< 1", "< 2")).lock.sealed_seeds == first.sealed_seeds
    lab.register("child", "title: t\nseen: s\nextends: draft\n")
    assert drafting.draft(lab.workspace, "child").lock.sealed_seeds.round > first.sealed_seeds.round
    assert "not known yet" in refusal(lab, sealed.replace("holds:", "cells: seed == 0, holds:"))


def test_an_edit_from_an_int_to_a_float_is_a_change(lab):
    lock = lab.freeze("s", study("{x: 1}"))
    assert edits.changes_since(lab.workspace, lock) == []
    lab.edit("registrations/s.yaml", "x: 1", "x: 1.0")
    assert edits.changes_since(lab.workspace, lock) == ["registrations/s.yaml"]


# What was released


@pytest.mark.parametrize("fixture", ["paper", "released"])
def test_released_registrations_are_unchanged_and_draft_to_their_locks(request, fixture):
    workspace = request.getfixturevalue(fixture).workspace
    compared = {"seeds", "grid", "anchor", "cells", "claims", "selected", "columns", "written", "values"}
    frozen = [name for name in workspace.studies() if locks.load_all(workspace, name)]
    assert len(frozen) >= 3
    for name in frozen:
        lock, again = edits.unchanged_lock(workspace, name), drafting.draft(workspace, name).lock
        assert again.model_dump(include=compared) == lock.model_dump(include=compared)


def test_a_released_study_keeps_its_values_when_amended_or_extended(released):
    expected = value_key({"amp": "no", "group": "a", "n": 1, "scale": 1})
    released.edit("registrations/scores.yaml", "all(delta >= 1)", "all(delta >= 0.5)")
    released.cli("amend", "scores", "--reason", "A looser gap.")
    amended = edits.unchanged_lock(released.workspace, "scores")
    assert (amended.seeds, value_key(amended.cells["c1"].settings)) == ([5], expected)
    child = "title: t\nseen: s\nextends: scores\n"
    assert value_key(frozen_settings(released, child)["c1"]) == expected
    assert "write false" in refusal(released, child + "cells: {group: a, amp: no}")


# Tuning, estimates and pilots


def test_cells_are_grouped_and_anchored_to_the_tuned_baseline(lab):
    found = drafted(lab, TUNED)
    lock = found.lock
    groups = {name: {lock.cells[cell].settings["method"] for cell in cells} for name, cells in lock.tune.groups.items()}
    assert (groups, found.notes) == ({"g1": {"a"}, "g2": {"b"}}, [])
    assert {(cell.settings["method"], cell.anchor) for cell in lock.cells.values()} == {("a", "g2"), ("b", None)}
    assert (len(lock.tuning_fits), len(lock.selected["H"])) == (6 * 2, 3 * 3)
    assert lock.claims["H"].estimate.model_dump() == {
        "of": "mean(test_delta)", "above": None, "below": 0, "confidence": 0.95, "family": None,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("cells", "anchor", "expected"),
    [
        ("[{method: a, lr: [1, 2], beta: 0.9}, {method: b, lr: [3, 4, 5]}]", "{method: b}", ["g2", "g2"]),
        ("[{method: a, lr: [1, 2]}, {method: b}]", "{method: b}", ["g2", "g2"]),
        ("[{method: a, lr: [1, 2]}, {method: b, lr: [1, 2]}]", "{method: b, lr: lr}", ["c3", "c4"]),
        ("{method: a, lr: [1, 2]}", "{method: b, lr: 0.5}", ["a1", "a1"]),
        (
            "[{method: a, lr: [1, 2]}, {method: b, lr: [1, 2]}]\nderived: {old: method == 'b'}",
            "{old: true}",
            ["g2"] * 2,
        ),
    ],
)
def test_an_anchor_is_tuned_unless_its_rule_gives_the_tuned_setting(lab, cells, anchor, expected):
    text = TUNED.replace("{method: [a, b], lr: [0.1, 0.2, 0.4]}", cells).replace("{method: b}\n", f"{anchor}\n")
    lock = lab.freeze("s", text)
    assert [lock.cells[name].anchor for name in ("c1", "c2")] == expected
    lab.record("s", lambda cell, seed: dict.fromkeys(("loss", "test"), seed % 3 - cell.get("lr", 0)))
    lab.cli("audit", "s")


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("over: lr", "over: rl", 5, "no cell has the setting 'rl'"),
        ("[0.1, 0.2, 0.4]", "0.1", 5, "nothing to choose"),
        ("[100, 101]", "2", 5, "{from: 0, count: 2}"),
        ("[a, b]", "a", 7, "for tuning to choose from"),
        ("0.4]}\ntune: {over: lr", "0.4], wd: [0, 1]}\ntune: {over: [method, wd]", 7, "only some of the tuned"),
        ("method == 'a'", "method == 'a' and lr < 0.3", 11, "selects by a tuned setting"),
        ("method == 'a'", "lr > 0", 11, "itself the anchor"),
        ("[0, 1, 2]", "[0]", 12, "two seeds or more"),
        ("    below: 0\n", "", 9, "needs `above`, `below` or both"),
        ("below: 0", "below: 0\n    above: 0.1", 9, "nothing is both"),
        ("below: 0", "below: 0\n    confidence: 95", 9, "as in 0.95"),
        ("below: 0", "below: 0\n    holds: all(delta < 0)", 9, "either `holds`, or `estimate`"),
        ("estimate: mean(test_delta)", "holds: all(delta < 0)", 9, "goes with `estimate`"),
        ("mean(test_delta)", "test_delta", 12, "differs from cell to cell"),
        ("mean(test_delta)", "all(delta < 0)", 12, "where a number is needed"),
        ("mean(test_delta)", "count()", 12, "the same whatever the results"),
        ("mean(test_delta)", "the(reach(loss < 1))", 12, "no learning curves"),
        ("metric: loss", "metric: lr", 4, "both a setting and a result"),
        ("external:", "function: f.py:f, external:", 3, "exactly one of"),
        ("lr: [", "seed: [1, 2], lr: [", 4, "list seeds under `seeds`"),
    ],
)
def test_a_mistake_in_a_tuned_comparison_is_named_with_its_line(lab, old, new, line, cause):
    assert old in TUNED
    errors = refusal(lab, TUNED.replace(old, new, 1)).splitlines()
    assert any(f"draft.yaml:{line}: " in error and cause in error for error in errors), errors


def test_each_feature_set_can_have_its_own_range_and_defaults_do_not_leak_into_the_baseline(lab):
    cells = """
  - {optimizer: angle, h: [0.1, 0.2], features: tanh}
  - {optimizer: angle, h: [0.3, 0.4], features: addressed}
  - {optimizer: momentum, lr: [1, 2], features: tanh}
  - {optimizer: momentum, lr: [3, 4], features: addressed}
tune: {over: [h, lr], seeds: [9]}"""
    text = with_design(cells, "{optimizer: angle}", selection="optimizer == 'momentum' and features == 'tanh'")
    found = drafted(lab, text)
    assert [cell.anchor for cell in found.lock.cells.values()] == [None] * 4 + ["g1"] * 4
    assert (found.lock.selected["H"], found.notes) == (["5/tanh/c5", "5/tanh/c6"], [])
    assert "for tuning to choose from" in refusal(lab, text.replace("momentum, lr", "momentum, beta: 0.5, lr"))


def test_a_claim_can_predict_what_tuning_will_choose(lab):
    lock = drafted(lab, TUNED + "  Rate: {says: s, cells: method == 'a', holds: the(lr) == 0.4}").lock
    assert lock.selected["Rate"] == lock.selected["H"]


def test_unequal_budgets_and_shared_seeds_are_noted_before_the_freeze(lab):
    text = TUNED.replace("{method: [a, b], lr: [0.1, 0.2, 0.4]}", "[{method: a, lr: [1, 2]}, {method: b, lr: 1}]")
    budgets, seeds = drafted(lab, text.replace("101", "2")).notes
    assert ("from 1 to 2" in budgets, seeds.startswith("1 of the tuning seeds")) == (True, True)


def test_a_family_has_one_confidence(lab):
    text = TUNED + "    family: F\n  G: {says: s, estimate: mean(test), above: 0, family: F, confidence: 0.9}"
    assert "claims.G.confidence: the rest of its family has 0.95" in refusal(lab, text)


def test_a_pilot_has_seeds_of_its_own_and_needs_no_claims(lab):
    def pilot(text):
        return drafted(lab, text, pilot_seeds=range(50, 99), pilot_count=2).lock

    bare = pilot(TUNED[: TUNED.index("claims:")].replace("seeds: [0, 1, 2]\n", ""))
    assert (bare.is_pilot, bare.seeds, bare.tune.seeds, bare.claims) == (True, [50, 51], [52, 53], {})
    more = """\
  Most: {says: s, seeds: together, holds: "count(all(loss < 1), per=seed) >= 3"}
  First: {says: s, cells: seed == 0, holds: all(loss < 1)}
promote: First
"""
    assert list(pilot(TUNED + more).claims) == ["H", "Most"]


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_replication_keeps_the_design_and_co_authors_get_different_seeds(lab, other_lab, is_frozen):
    found = []
    for each in (lab, other_lab):
        each.register("first", TUNED + "    confidence: 0.9\n    family: F\n")
        original = each.freeze("first") if is_frozen else drafting.draft(each.workspace, "first").lock
        templates.write_draft(each.workspace, "again", "first")
        again = drafting.draft(each.workspace, "again").lock
        assert (again.cells, again.claims, again.tune.groups) == (original.cells, original.claims, original.tune.groups)
        assert (again.replicates, len(again.seeds), len(again.tune.seeds)) == ("first", 3, 2)
        found += [*again.seeds, *again.tune.seeds]
    assert len({*found, 0, 1, 2, 100, 101}) == 15


def test_a_study_can_extend_one_of_another_kind(lab):
    lab.freeze("small", SMALL)
    lock = drafted(lab, ELSEWHERE + "extends: small\nanchor: {optimizer: straight}\nkeep: H2\npromote: H2").lock
    assert (lock.experiment.kind, lock.columns.strata, lock.selected["H2"]) == ("external", [], ["5/c2"])


@pytest.mark.parametrize("template", ["function", "command", "tuned"])
def test_a_template_reaches_its_verdicts_as_it_is(project, template):
    project.cli("new", "my-idea", "--template", template)
    project.edit("registrations/my-idea.yaml", "count: 10" if template == "tuned" else "count: 5", "count: 3")
    project.freeze("my-idea")
    assert project.fit("my-idea").verdicts.promoted is True


def test_a_template_replaces_no_script(project):
    project.write("train_idea.py", "mine")
    project.cli("new", "idea")
    assert project.read("train_idea.py") == "mine"
    assert "did you mean 'tuned'" in project.cli("new", "other", "--template", "tune", status=2).err


@pytest.mark.parametrize("tune", ["", "tune: {over: lr, seeds: [9]}\n"])
def test_the_work_of_drafting_grows_in_step_with_the_cells(lab, tune):
    def calls(size):
        axes = f"task: {{linear: [1, {size}], points: {size}}}, lr: [1, 2]"
        cells = f"[{{method: a, beta: 0.9, {axes}}}, {{method: b, {axes}}}]"
        claims = "{H: {says: s, cells: method == 'a', holds: 'all(all(delta < 0), per=task)'}}"
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            drafted(lab, study(cells, "{method: b}", claims) + tune)
        finally:
            sys.setprofile(None)
        return len(events)

    calls(2)
    assert calls(200) < 4.2 * calls(50)
