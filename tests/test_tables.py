"""Tables of results: the paper's own numbers, and tables as spreadsheets save them and trackers export them."""

import math

import pandas as pd
import pytest
from support import SMALL, words

from switchback.judge.results_table import read_table
from switchback.model.errors import InputError
from switchback.registration import drafting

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


def test_the_papers_seed_0_values_give_its_verdicts(paper):
    judged = paper.judged("traverse-seed0", "--table", paper.write("paper.csv", paper_table(0)))
    found = {name: (c["verdict"], c["count"]["met"], c["count"]["of"]) for name, c in judged["claims"].items()}
    assert found == {
        "S1": ("hit", 8, 8), "S2": ("miss", 2, 6), "S3": ("miss", 1, 2), "S4": ("miss", 0, 3), "S5": ("hit", 10, 10),
        "Q1": ("hit", 2, 2), "Q2": ("unjudgeable", 2, 8), "R1": ("hit", 2, 2), "R2": ("hit", 2, 2), "R3": ("hit", 8, 8),
        "R4": ("hit", 1, 1), "G1": ("hit", 2, 2),
    }  # fmt: skip
    assert judged["claims"]["S2"]["alternative"] == "miss"
    assert judged["claims"]["S3"]["margin"] == pytest.approx(0.03 - 0.1736)


def test_the_papers_seed_1_values_promote_by_a_thin_margin(paper):
    before = paper.record_bytes("traverse-seed1")
    judged = paper.judged("traverse-seed1", "--table", paper.write("paper.csv", paper_table(1)))
    assert set(words(judged).values()) == {"hit"}
    assert judged["promoted"] is True
    assert [(name, c["margin"]) for name, c in judged["claims"].items() if c["thin"]] == [("R1", 0.0002)]
    assert paper.record_bytes("traverse-seed1") == before


def test_a_void_anchor_leaves_its_claims_and_the_promotion_open(paper):
    table = paper.write("paper.csv", paper_table(1).replace(",3.2437", ",nan"))
    judged = paper.judged("traverse-seed1", "--table", table)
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
        ("val_bpc", "bpc", "--column val_bpc=HEADER. Found: features, optimizer, stride, grade, leg, bpc"),
        (",leg,", ",legs,", "no column 'leg'"),
        ("val_bpc", "val_bpc,val_bpc", "repeated"),
    ],
)
def test_faulty_tables_are_refused_with_the_cause(lab, old, new, cause):
    lab.register("draft", SMALL)
    said = lab.cli("judge", "draft", "--table", lab.write("table.csv", TABLE.replace(old, new, 1)), status=2).err
    assert cause in said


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
    assert all(number in shown.partition("H2: all(delta < -1)")[2] for number in ("−1.5000", "−1.2500"))


def test_a_record_is_itself_a_table(recorded):
    assert recorded.judged("small", "--table", "results/small/cells.csv") == recorded.judged("small")


# Results made elsewhere

ELSEWHERE = """\
title: Run elsewhere
seen: Nothing.
experiment: {external: A cluster., metric: val/acc, goal: max}
seeds: [0, 1]
cells: {method: [old, new], optim.lr: 0.1}
anchor: {method: old}
claims: {H: {says: It gains., cells: method == 'new', holds: all(delta > 0)}}
"""
SCORES = {"0/c1": 0.5, "0/c2": 0.75, "1/c1": 0.25, "1/c2": 0.625}
RUNS = [(int(fit[0]), "old" if fit[-1] == "1" else "new", score) for fit, score in SCORES.items()]
EXPORTS = {
    "W&B's page": (
        '"Name","State","Notes","User","Tags","Created","Runtime","Sweep","method","optim.lr","seed","val/acc"',
        '"run-{0}","finished","-","","","2025-01-01T10:00:00.000Z","61","","{1}","0.1","{0}","{2}"',
    ),
    "W&B's script": (
        ",summary,config,name",
        """7,"{{'val/acc': {2}, 'g': nan}}","{{'seed': {0}, 'method': '{1}', 'optim': {{'lr': 0.1}}, 'b': (1,)}}",r""",
    ),
    "MLflow's page": (
        "Start Time,Duration,Run ID,Name,Source Type,Source Name,User,Status,method,optim.lr,seed,optim.lr,val/acc",
        "2025-01-01 10:00:00,1.5min,9f,run,LOCAL,train.py,user,FINISHED,{1},0.1,{0},0.003,{2}",
    ),
    "MLflow's search_runs": (
        "run_id,status,metrics.optim.lr,metrics.val/acc,params.method,params.optim.lr,params.seed,tags.mlflow.user",
        "9f,FINISHED,0.003,{2},{1},0.1,{0},user",
    ),
}


def table_of(header, row, runs=RUNS):
    return "\n".join([header, *(row.format(*run) for run in runs)]) + "\n"


def read(lab, table, study=ELSEWHERE, **columns):
    lab.register("s", study)
    return read_table(lab.write("runs.csv", table), drafting.draft(lab.workspace, "s").lock, columns)


def scores(table):
    return {str(fit): outcome.values.get("val/acc", outcome.status) for fit, outcome in table.outcomes.items()}


@pytest.mark.parametrize("tracker", EXPORTS)
def test_exports_are_read_as_saved(lab, tracker):
    table = read(lab, table_of(*EXPORTS[tracker]))
    assert (scores(table), table.notes) == (SCORES, [])


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.filterwarnings("ignore")
def test_what_optuna_saves_is_read(lab, is_named):
    optuna = pytest.importorskip("optuna")

    def objective(trial):
        trial.set_user_attr("optim.lr", 0.1)
        seed, method = trial.suggest_int("seed", 0, 1), trial.suggest_categorical("method", ["old", "new"])
        if (seed, method) == (1, "new"):
            trial.report(0.9, step=1)
            raise optuna.TrialPruned
        return math.nan if (seed, method) == (1, "old") else next(s for *run, s in RUNS if run == [seed, method])

    study = optuna.create_study(sampler=optuna.samplers.GridSampler({"seed": [0, 1], "method": ["old", "new"]}))
    if is_named:
        study.set_metric_names(["val/acc"])
    study.optimize(objective)
    assert scores(read(lab, study.trials_dataframe().to_csv())) == SCORES | {"1/c1": "failed", "1/c2": "failed"}


def test_a_crashed_run_makes_no_miss_and_its_rerun_replaces_it(lab):
    header, row = EXPORTS["W&B's page"]
    crashed = table_of(header, row, RUNS[:3]) + row.replace("finished", "crashed").format(1, "new", 0.01) + "\n"
    assert words(judge_draft(lab, crashed, ELSEWHERE)) == {"H": "unjudgeable"}
    again = read(lab, crashed + row.format(*RUNS[3]))
    assert scores(again) == SCORES
    assert again.notes[0].endswith("line 5.")
    with pytest.raises(InputError, match=r"runs\.csv:5: this run is still running"):
        read(lab, crashed.replace("crashed", "running"))
    with pytest.raises(InputError, match=r"runs\.csv:7: repeats 1/c2"):
        read(lab, crashed + row.format(1, "new", 0.1) + "\n" + row.format(1, "new", 0.2))
    with pytest.raises(InputError, match="status: 'lost'"):
        read(lab, crashed.replace("crashed", "lost"))


def test_a_finished_run_without_a_finite_metric_is_void(lab):
    runs = [*RUNS[:2], (1, "old", "NaN"), (1, "new", "")]
    assert scores(read(lab, table_of(*EXPORTS["W&B's page"], runs))) == SCORES | {"1/c1": "diverged", "1/c2": "failed"}


def test_other_runs_are_left_out_and_named(lab):
    table = read(lab, table_of("seed,method,val/acc", "{0},{1},{2}", [(0, "third", 1), (7, "old", 1), *RUNS]))
    assert scores(table) == SCORES
    absent, seed, cell = table.notes
    assert ("optim.lr" in absent, seed[-2], cell[-2]) == (True, "3", "2")


def test_headers_can_be_mapped(lab):
    table = table_of("trial;algo;best accuracy;status", "{0};{1};{2};draft")
    mapped = {"seed": "trial", "method": "algo", "val/acc": "Best accuracy", "status": ""}
    assert scores(read(lab, table, **mapped)) == SCORES
    with pytest.raises(InputError, match=r"no column 'seed'.* Found: trial, algo, best accuracy, status"):
        read(lab, table)
    with pytest.raises(InputError, match="no column 'trail'"):
        read(lab, table, **mapped | {"seed": "trail"})
    with pytest.raises(InputError, match="did you mean 'method'"):
        read(lab, table, methd="algo")


def test_a_result_that_a_claim_reads_must_have_a_column(lab):
    study = ELSEWHERE.replace("goal:", "test_metric: test/acc, goal:")
    assert scores(read(lab, table_of(*EXPORTS["W&B's page"]), study)) == SCORES
    with pytest.raises(InputError, match="no column 'test/acc'"):
        read(lab, table_of(*EXPORTS["W&B's page"]), study.replace("all(delta", "all(test_delta"))


@pytest.mark.parametrize(
    ("cells", "columns"),
    [
        ("{x: [[64, 64], [8]]}", {"x": ["(64, 64)", "(8,)"]}),
        ("{x: [[a, 0.5], [null, true]]}", {"x": ['["a",0.5]', "[None, True]"]}),
        ("{x: [{k: a, n: 1}, {k: b, n: 1}]}", {"x.k": ["a", "b"], "x.n": [1.0, 1.0]}),
        ("{x: [{k: a, n: 1}, {k: b, n: 1}]}", {"params.x": ["{'k': 'a', 'n': 1}", '{"n":1,"k":"b"}']}),
        ("{x: [1, 1.0]}", {"x": ["1", "1.0"]}),
        ("{x: [null, inf]}", {"x": ["None", "Infinity"]}),
        ("{x: ['', a]}", {"x": ["", "a"]}),
        ("[{x: null}, {y: 1}]", {"x": [None, None], "y": [None, 1]}),
        ("{x: ['none', 'no']}", {"x": ["none", "no"]}),
        ("{x: [10**-2.5, 0.1]}", {"x": ["3.16E-03", "0.10000000149011612"]}),
        ("[{x: a, beta: 0.9}, {x: b}]", {"x": ["a", "b"], "beta": [0.9, 0.9]}),
        ("[{x: a, beta: 0.9}, {x: a}]", {"x": ["a", "a"], "beta": [0.9, None]}),
    ],
)
def test_settings_are_matched_as_trackers_print_them(lab, cells, columns):
    study = ELSEWHERE[: ELSEWHERE.index("seeds")] + f"seeds: [0]\ncells: {cells}\n"
    study += "claims: {H: {says: s, holds: 'all(`val/acc` > 0)'}}"
    table = pd.DataFrame(columns | {"val/acc": [1, 2]})[::-1].to_csv()
    assert scores(read(lab, table, study)) == {"0/c1": 1, "0/c2": 2}


def test_a_nearby_setting_is_not_taken_for_a_registered_one(lab):
    with pytest.raises(InputError, match=r"runs\.csv:2: method=old optim.lr=0.10001 is not a cell"):
        read(lab, table_of("seed,method,val/acc,optim.lr", "{0},{1},{2},0.10001"))


def test_an_external_study_is_tuned_recorded_and_checked_from_its_table(project):
    study = ELSEWHERE.replace("0.1}", "[0.1, 0.2]}\ntune: {over: optim.lr, seeds: [9]}")
    project.freeze("s", study)
    project.commit()
    tuning = "seed,method,rate,val/acc\n9,old,0.1,0.5\n9,old,0.2,nan\n9,new,0.1,0.5\n9,new,0.2,0.6\n"
    record = ("record", "s", "--table", project.write("runs.csv", tuning), "--column", "optim.lr=rate")
    said = " ".join(project.cli(*record, status=2).err.split())
    assert "0/c4 (method=new optim.lr=0.2), which tuning chose" in said
    assert "0/c3" not in said
    whole = tuning + "".join(f"{seed},{method},{0.1 + 0.1 * (method == 'new')},{x}\n" for seed, method, x in RUNS)
    project.write("runs.csv", whole + "0,new,0.1,0.99\n")
    project.cli(*record)
    assert project.read("results/s/source.csv") == project.read("runs.csv")
    assert [row["delta"] for row in project.rows("s") if row["delta"]] == ["0.25", "0.375"]
    assert words(project.judged("s")) == {"H": "hit"}
    project.commit()
    project.cli("verify", "s")
    project.cli("audit", "s")
