"""`judge --table`: the paper's own numbers, and tables as spreadsheets save them."""

import pytest
from support import SMALL, words

HEADER = "features,optimizer,stride,grade,leg,val_bpc"
GRID = [(0.004, 0.25, 16), (0.01, 0.1, 16), (0.04, 0.25, 16), (0.1, 0.1, 4), (0.1, 0.1, 16),
        (0.1, 0.1, 64), (0.4, 0.25, 16), (1, 0.1, 16), (0.01, 1, 16)]  # fmt: skip


def paper_table(seed):
    """The published values, with the rest filled in within the paper's stated bounds."""
    anchors = {"tanh": (3.11, 2.863, 2.7786), "addressed": (3.1749, (3.1671, 3.1668)[seed], (3.2441, 3.2437)[seed])}
    large = {
        "tanh": [(0.0881, -0.0011, 0.003), (0.0897, 0.001, 0.008)][seed],
        "addressed": [(0.0808, -0.0185, -0.0220), (0.0756, -0.0102, -0.0251)][seed],
    }
    lines = [HEADER]
    for features, scores in anchors.items():
        by_rate = dict(zip((0.001, 0.01, 0.1), scores, strict=True))
        lines += [f"{features},straight,{rate},1,,{score}" for rate, score in by_rate.items()]
        deltas = (0.0004, 0.0026, 0.002, 0.001, 0.011, *large[features], 0)
        for (stride, grade, leg), delta in zip(GRID, deltas, strict=True):
            lines.append(f"{features},traverse,{stride},{grade},{leg},{by_rate[round(stride * grade, 6)] + delta:.4f}")
    return "\n".join(lines)


def test_the_papers_seed_0_values_give_its_verdicts(shipped):
    judged = shipped.judged("traverse-seed0", "--table", shipped.write("paper.csv", paper_table(0)))
    found = {name: (c["verdict"], c["count"]["met"], c["count"]["of"]) for name, c in judged["claims"].items()}
    assert found == {
        "S1": ("hit", 8, 8), "S2": ("miss", 2, 6), "S3": ("miss", 1, 2), "S4": ("miss", 0, 3), "S5": ("hit", 10, 10),
        "Q1": ("hit", 2, 2), "Q2": ("unjudgeable", 2, 8), "R1": ("hit", 2, 2), "R2": ("hit", 2, 2), "R3": ("hit", 8, 8),
        "R4": ("hit", 1, 1), "G1": ("hit", 2, 2),
    }  # fmt: skip
    assert judged["claims"]["S2"]["alternative"] == "miss"
    assert judged["claims"]["S3"]["margin"] == pytest.approx(0.03 - 0.1736)


def test_the_papers_seed_1_values_promote_by_a_thin_margin(shipped):
    before = shipped.record_bytes("traverse-seed1")
    judged = shipped.judged("traverse-seed1", "--table", shipped.write("paper.csv", paper_table(1)))
    assert set(words(judged).values()) == {"hit"}
    assert judged["promoted"] is True
    assert [(name, c["margin"]) for name, c in judged["claims"].items() if c["thin"]] == [("R1", 0.0002)]
    assert shipped.record_bytes("traverse-seed1") == before


def test_a_void_anchor_leaves_its_claims_and_the_promotion_open(shipped):
    table = shipped.write("paper.csv", paper_table(1).replace(",3.2437", ",nan"))
    judged = shipped.judged("traverse-seed1", "--table", table)
    assert (words(judged)["R1"], words(judged)["R2"], judged["promoted"]) == ("unjudgeable", "hit", None)
    assert judged["claims"]["R1"]["void"] == ["1/addressed/a3"]


TABLE = f"""{HEADER}
tanh,traverse,0.1,0.1,2,3.25
tanh,traverse,0.1,0.1,16,1.5
tanh,traverse,0.01,1,2,3
tanh,straight,0.01,1,,3
addressed,traverse,0.1,0.1,2,3.125
addressed,traverse,0.1,0.1,16,1.75
addressed,traverse,0.01,1,2,3
addressed,straight,0.01,,,3
"""


def judge_draft(lab, table, study=SMALL):
    lab.register("draft", study)
    return lab.judged("draft", "--table", lab.write("table.csv", table))


@pytest.mark.parametrize(
    "save",
    [
        lambda t: t,
        lambda t: "\ufeff" + t.replace("\n", "\r\n"),
        lambda t: "sep=;\n" + t.replace(",", ";").replace(".", ","),
        lambda t: t.replace(",", "\t"),
        lambda t: t.replace(",", " , "),
        lambda t: t.replace(HEADER, "My numbers,,,,,\n,,,,,\nFeatures,Optimizer,STRIDE,Grade,Leg,Val BPC"),
        lambda t: t.replace("\n", ",note\n,,,,,,\n\n"),
        lambda t: (
            t.replace("0.01", "1.00E-02").replace(",16,", ",16.0,").replace("tanh", "Tanh").replace("3.25", '"3,25"')
        ),
    ],
)
def test_tables_as_spreadsheets_save_them(lab, save):
    claims = judge_draft(lab, save(TABLE))["claims"]
    assert [(claim["verdict"], claim["margin"]) for claim in claims.values()] == [("hit", 0.25), ("hit", 0.25)]
    assert not (lab.root / "results").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("tanh,traverse,0.1,0.1,16,1.5\n", "", "no row for 5/tanh/c2 (traverse stride=0.1 grade=0.1 leg=16)"),
        ("16,1.5", "2,1.5", "table.csv:3: repeats 5/tanh/c1"),
        ("16,1.5", "17,1.5", "table.csv:3: traverse stride=0.1 grade=0.1 leg=17 is not a cell"),
        ("straight,0.01,1,", "straight,0.01,0.5,", "is not a cell"),
        ("1.5", "1,5", "table.csv:3: 7 fields under a header of 6"),
        ("1.5", '"1,500"', "decimal comma or a thousands separator"),
        ("1.5", "", "table.csv:3: val_bpc is empty"),
        ("1.5", "#DIV/0!", "table.csv:3: val_bpc: '#DIV/0!' is not a number"),
        ("tanh", "tahn", "did you mean 'tanh'"),
        ("val_bpc", "bpc", "no header row with a 'val_bpc' column"),
        (",leg,", ",legs,", "no column 'leg'"),
        ("val_bpc", "val_bpc,val_bpc", "repeated"),
    ],
)
def test_faulty_tables_are_refused_with_the_cause(lab, old, new, cause):
    lab.register("draft", SMALL)
    said = lab.cli("judge", "draft", "--table", lab.write("table.csv", TABLE.replace(old, new, 1)), status=2).err
    assert cause in said
    assert ("no row for" in said) == ("no row for" in cause)


def test_claims_are_judged_on_each_seed_or_on_all_together(lab):
    rows = TABLE.splitlines()[1:]
    table = "\n".join(
        [f"seed,{HEADER}", *(f"5,{row}" for row in rows), *(f"6,{row.replace('3.25', '4')}" for row in rows)]
    )
    study = SMALL.replace("[5]", "[5, 6]")
    each = judge_draft(lab, table, study)["claims"]["H1"]
    assert (each["verdict"], [seed["verdict"] for seed in each["per_seed"].values()]) == ("miss", ["hit", "miss"])
    together = judge_draft(lab, table, study.replace("tie.\n", "tie.\n    seeds: together\n"))["claims"]["H1"]
    assert (together["verdict"], together["count"]) == ("hit", {"met": 3, "unknown": 0, "of": 4})


def test_the_cells_behind_a_verdict_can_be_shown(lab):
    lab.register("draft", SMALL)
    shown = " ".join(lab.cli("judge", "draft", "--cells", "--table", lab.write("table.csv", TABLE)).out.split())
    assert "H2: all(delta < -1) fit val_bpc Δ settings 5/tanh/c2 1.5 −1.5000 traverse stride=0.1" in shown


def test_a_record_is_itself_a_table(recorded):
    assert recorded.judged("small", "--table", "results/small/cells.csv") == recorded.judged("small")
