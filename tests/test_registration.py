import json

import jsonschema
import pytest
import yaml
from support import REPOSITORY, SMALL

from switchback.registration import drafting


def digest(lab, text):
    lab.register("s", text)
    return drafting.sealed(drafting.draft(lab.workspace, "s")).digest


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
        lambda t: t.replace("[2, 16]", "[2,16.0]").replace("[5]", "05").replace("1000", "1_000"),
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
    assert (lab.lock(name).title, lab.lock("again").replicates, lab.lock("again").seeds) == ("695e0514", name, [0])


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
    errors = lab.refusal(SMALL.replace(old, new, 1)).splitlines()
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
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_limits(lab, text, cause):
    assert cause in lab.refusal(text)


def test_lists_multiply_and_paired_values_do_not(lab):
    cells = "{optimizer: traverse, paired: {stride: [0.1, 0.04], grade: [0.1, 0.25]}, leg: [2, 4]}"
    lock = lab.freeze("s", with_design(cells).replace("[5]", "[5, 6]"))
    assert labels(lock) == {
        f"traverse stride={stride} grade={grade} leg={leg}": "straight stride=0.01"  # 0.1 × 0.1 is 0.01 in decimal
        for stride, grade in ((0.1, 0.1), (0.04, 0.25))
        for leg in (2, 4)
    }
    assert len(lock.fits) == 5 * 2 * 2
    assert "one length" in lab.refusal(with_design(cells.replace("0.1, 0.04", "0.1")))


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
    lab.record("s")
    lab.cli("audit", "s", "--no-weights")


def test_a_cell_whose_delta_is_used_needs_a_single_anchor(lab):
    cells = "[{optimizer: traverse, stride: 1, grade: 0.5, leg: 8}, {optimizer: sgd, lr: [1, 2]}]"
    assert "2 listed cells (c2, c3) match" in lab.refusal(with_design(cells, "{optimizer: sgd}"))
    assert "c2 (sgd lr=1) has no single anchor" in lab.refusal(with_design(cells, selection="seed == 5"))
    lab.freeze("sweep", with_design(cells, "null", "min(val_bpc) < 4", "seed == 5"))


def test_check_shows_cells_anchors_selections_and_cost(lab):
    lab.register("small", SMALL.replace("    holds: all(", "    gate: all(epochs > 1)\n    holds: all("))
    shown = " ".join(lab.cli("check", "small").out.split())
    for expected in (
        "c2 traverse stride=0.1 grade=0.1 leg=16 0.01 1.592 159.2 a1",
        "selects 2: 5/tanh/c2 5/addressed/c2",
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
    for path in [*paths, lab.root / "registrations" / "idea.yaml"]:
        jsonschema.validate(yaml.safe_load(path.read_text().replace("1e-", "1.0e-")), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(SMALL.replace("says", "sais")), schema)
    assert "already exists" in lab.cli("new", "idea", status=2).err
    assert "cannot name a study" in lab.cli("new", "../idea", status=2).err


def test_cells_can_be_kept_to_some_feature_sets_and_their_anchors_follow(lab):
    shared = "optimizer: traverse, grade: 0.5, leg: 8"
    cells = f"[{{{shared}, stride: 1, features: addressed}}, {{{shared}, stride: 0.1}}]"
    lab.record("s", with_design(cells))
    assert [f"{row['features']}/{row['cell']}" for row in lab.rows("s")] == [
        "tanh/c2", "tanh/a2", "addressed/c1", "addressed/c2", "addressed/a1", "addressed/a2",
    ]  # fmt: skip
    lab.cli("audit", "s", "--no-weights")
    lab.cli("figures", "s")
    table = lab.write("table.csv", lab.read("results/s/cells.csv").replace("addressed,c1", "tanh,c1"))
    assert "on addressed only" in lab.cli("judge", "s", "--table", table, status=2).err
    assert "did you mean 'addressed'" in lab.refusal(with_design(cells.replace("addressed", "adressed")))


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
    assert "claims: this key is required" in lab.refusal(child)
    lock = lab.freeze("other", child + "claims: {N: {says: s, holds: all(delta < 1)}}")
    assert (lock.cells, list(lock.claims)) == (design, ["N"])


def test_what_is_inherited_is_named_as_such_and_can_be_dropped(lab):
    lab.freeze("small", SMALL + "derived: {half: leg / 2}\n")
    child = "title: t\nseen: s\nextends: small\nkeep: []\npromote: null\nanchor: null\n"
    child += "cells: {optimizer: sgd, lr: 1}\nclaims: {N: {says: s, holds: all(val_bpc < 4)}}\n"
    assert "draft.yaml:3: derived.half (from small): unknown name 'leg'" in lab.refusal(child)
    assert "draft.yaml:9: derived.halve: needs a value" in lab.refusal(child + "derived: {half: null, halve: }")
    assert lab.freeze("other", child + "derived: {half: null}").derived == {}
