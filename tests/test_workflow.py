"""Through Snakemake itself."""

import json
import re
import shutil
import sys

import pytest
from support import SMALL, words

from switchback.workflow import machine, progress, runner

SCORES = """
import os

def run(settings, seed):
    with open(os.environ["CALLS"], "a") as calls:
        print(settings["method"], settings["lr"], seed, file=calls)
    if settings["lr"] == float(os.environ.get("FAIL_AT", 0)):
        raise RuntimeError("no memory")
    best = {"old": 1, "new": 3}[settings["method"]]
    return {"loss": abs(settings["lr"] - best) - best + seed / 100, "t": os.getpid()}
"""
TUNED = """\
title: Tuned
seen: Nothing.
experiment: {function: scores.py:run, metric: loss}
cells: {method: [old, new], lr: [1, 2, 3]}
tune: {over: lr, seeds: [9]}
seeds: [0, 1]
anchor: {method: old}
claims:
  H1: {says: It wins., cells: method == 'new', holds: all(delta < -1.5)}
  H2: {says: The baseline works., cells: method == 'old', holds: all(loss < 0)}
"""


@pytest.fixture
def calls(lab, tmp_path, monkeypatch):
    """Freezes `tuned`. Calling this gives the fits run since it was last called."""
    path = tmp_path / "calls"
    monkeypatch.setenv("CALLS", str(path))
    lab.write("scores.py", SCORES)
    lab.freeze("tuned", TUNED)

    def taken():
        lines = path.read_text().splitlines() if path.exists() else []
        path.write_text("")
        return sorted(lines)

    return taken


def job_counts(said):
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", said, re.MULTILINE)}


def test_run_follows_the_whole_graph_and_then_has_nothing_to_do(lab, recorded_bytes):
    lab.freeze("small", SMALL)
    reader = "title: t\nseen: s\nextends: small\nseeds: [6]\nreferences: {old: small}\n"
    lab.freeze("010", reader + "features: {preset: tanh, units: 20}\nkeep: H2\npromote: null")
    lab.write("config/config.yaml", "cells_per_job: 3")  # so two jobs share each set of features
    planned = job_counts(lab.cli("run", "010", "--", "--dry-run").out)
    assert planned.items() >= dict.fromkeys(("cells", "verdicts", "record", "audit", "draw", "pages"), 2).items()
    assert (planned["features"], planned["fit"]) == (3, 6)
    assert not (lab.root / "results" / "small").exists()
    assert not list(lab.root.glob("results/ledger*"))
    lab.cli("run", "010", "--cores", "2")  # which first runs the study that it reads
    assert words(lab.load("010")) == {"H2": "miss"}
    assert lab.record_bytes("small") == recorded_bytes
    assert list(lab.root.glob("results/010/figures/*.svg"))
    assert not list(lab.root.glob(".switchback/runs/*"))
    shutil.rmtree(lab.root / "cache")
    assert "Already recorded" in lab.cli("run", "010").out
    assert not (lab.root / "cache").exists()


def test_the_graph_of_a_paper_study_runs_from_features_to_pages(paper):
    done = paper.snakemake("--rulegraph", "--config", "studies=traverse-seed0-standard")
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', done.stdout))
    edges = {f"{names[a]} {names[b]}" for a, b in re.findall(r"(\d+) -> (\d+)", done.stdout)}
    assert edges == {
        "features fit", "fit cells", "cells verdicts", "cells record", "verdicts record", "record audit",
        "record draw", "audit pages", "draw pages", "pages all",
    }  # fmt: skip


def test_tuning_resumes_after_a_failure_and_fits_only_the_winners_again(lab, calls, monkeypatch):
    monkeypatch.setenv("FAIL_AT", "2")
    said = lab.cli("run", "tuned", status=1).err
    assert "RuntimeError: no memory" in said
    assert (len(calls()), (lab.root / "results/tuned").exists()) == (6, False)
    monkeypatch.delenv("FAIL_AT")
    assert "reusing 4" in lab.cli("run", "tuned").err
    assert calls() == ["new 2 9", "new 3 0", "new 3 1", "old 1 0", "old 1 1", "old 2 9"]
    assert [row["stage"] for row in lab.rows("tuned")] == ["tuning"] * 6 + ["judged"] * 4
    assert words(lab.load("tuned")) == {"H1": "hit", "H2": "hit"}


def test_reproducing_a_claim_refits_only_what_it_reads_and_says_so(lab, calls):
    lab.fit("tuned")
    calls()
    said = lab.cli("reproduce", "tuned", "--claim", "H2").out
    assert calls() == ["old 1 0", "old 1 1"]
    assert "refitted 2 of 10 fits" in said
    assert "differ: t." in said  # which no claim reads, though `delta` has that letter
    assert "no claim 'H3'" in lab.cli("reproduce", "tuned", "--claim", "H3", status=2).err


def test_a_reproduction_reuses_only_an_interrupted_one_and_counts_that(lab, calls):
    lab.fit("tuned")
    calls()
    assert lab.reproduce("tuned").differences == 0
    assert len(calls()) == 10
    lab.run_jobs(lab.task("tuned", is_reproduction=True, claim="H2"))
    assert len(calls()) == 2
    assert "2 of these fits were run not now" in lab.cli("reproduce", "tuned").out
    assert len(calls()) == 8


def test_plain_snakemake_fits_only_what_has_no_record_and_destroys_none(recorded):
    recorded.write("config/config.yaml", "studies: [small, 2026_01]")
    recorded.register("2026_01", SMALL.replace("[5]", "[6]"))
    refused = recorded.snakemake()
    assert "2026_01 is not frozen" in refused.stderr
    assert "Traceback" not in refused.stderr
    recorded.freeze("2026_01")
    shutil.rmtree(recorded.root / "cache")
    done = recorded.snakemake()
    assert done.returncode == 0, done.stderr
    assert set(re.findall(r"work/(\w+)/\w+/fits", done.stderr)) == {"2026_01"}
    before = {name: recorded.record_bytes(name) for name in ("small", "2026_01")}
    assert "Nothing to be done" in recorded.snakemake().stderr
    for option in ("--forceall", "--delete-all-output"):
        done = recorded.snakemake(option)
        assert (done.returncode, "rule fit:" in done.stderr) == (0, False)
    assert before == {name: recorded.record_bytes(name) for name in before}


@pytest.mark.slow
def test_snakemakes_own_report_and_summary_show_a_study(recorded):
    recorded.write("config/config.yaml", "studies: [small]")
    assert recorded.snakemake().returncode == 0
    assert recorded.snakemake("--report", "report.html").returncode == 0
    assert "cells.svg" in recorded.read("report.html")
    assert re.search(r"audit.json\t.*\taudit\t.*\tok\tno update", recorded.snakemake("--summary").stdout)
    assert "identical to the record" in recorded.snakemake("reproduce").stdout
    shutil.rmtree(recorded.root / "results/small/figures")
    assert recorded.snakemake("figures").returncode == 0
    assert (recorded.root / "results/small/figures/cells.svg").exists()


def test_a_difference_is_named_with_its_cause_even_under_retries(recorded):
    recorded.edit("results/small/traces.csv", "5,tanh,c1,1,4", "5,tanh,c1,1,3")
    recorded.rehash("small")
    origin = json.loads(recorded.read("results/small/provenance.json"))
    recorded.edit("results/small/provenance.json", origin["fits"]["5/tanh/c1"]["reservoir_sha256"], "other")
    before, kept = recorded.record_bytes("small"), set(recorded.root.glob("cache/large/*"))
    said = recorded.cli("reproduce", "small", "--", "--retries", "2", status=1).err
    assert "traces.csv:2: val_bpc was 3." in said
    assert "the reservoir's weights differ" in said
    assert recorded.record_bytes("small") == before
    assert set(recorded.root.glob("cache/large/*")) <= kept  # its own features are gone again


def test_only_a_profile_that_names_an_executor_is_a_cluster(lab, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/an environment/bin/python")
    local = lab.write("local/config.yaml", "printshellcmds: true").parent
    arguments = runner._arguments(lab.root, None, ["--profile", str(local)])
    assert arguments[arguments.index("--cores") + 1] == str(machine.cores())
    lab.write("local/config.yaml", "cores: 1")
    assert "--cores" not in runner._arguments(lab.root, None, ["--profile", str(local)])
    lab.freeze("small", SMALL)
    lab.write("local/config.yaml", "executor: cluster-generic")
    assert "does not quote the space" in lab.cli("run", "small", "--", "--profile", local, status=2).err


@pytest.mark.skipif(" " in sys.executable, reason="Snakemake does not quote the interpreter in cluster jobs")
def test_a_cluster_gets_as_many_jobs_as_it_takes_and_gives_the_same_record(lab, other_lab, calls):
    study = TUNED.replace("tune: {over: lr, seeds: [9]}\n", "").replace("[0, 1]", "[0]")
    other_lab.write("scores.py", SCORES)
    other_lab.fit("plain", study)
    lab.freeze("plain", study)
    submit = lab.write("submit.sh", '#!/bin/sh\necho submitted >> submissions\nsh "$1" >/dev/null 2>&1 &\necho $!\n')
    submit.chmod(0o755)
    options = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", "./submit.sh", "--jobs", "3"]
    lab.run("run", "plain", "--", *options, "--seconds-between-status-checks", "1")
    assert lab.read("submissions").count("submitted") >= 3
    assert lab.load("plain").cells.drop(columns="t").equals(other_lab.load("plain").cells.drop(columns="t"))


def test_a_wrong_corpus_is_refused_before_anything_starts(paper):
    said = paper.cli("run", "traverse-seed0-standard", "--corpus", paper.write("text8", "too short"), status=2).err
    assert "9 of 100,000,000" in said
    assert "did you mean 'traverse-seed0'" in paper.cli("run", "travers-seed0", status=2).err


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/job", {"pod/cpu.max": "50000 100000", "pod/job/cpu.max": "max 100000", "pod/memory.max": "2000000"}),
        (
            "3:cpu,cpuacct:/job\n2:memory:/job",
            {
                "cpu,cpuacct/job/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "2000000",
            },
        ),
    ],
)
def test_a_containers_and_an_allocations_limits_count(lab, monkeypatch, membership, files):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(machine, "CGROUPS", lab.root / "groups")
    monkeypatch.setattr(machine, "MEMBERSHIP", lab.write("membership", membership))
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "3")
    assert (machine.cores(), machine.memory()) == (4, 12 * 2**20)
    for name, content in files.items():
        lab.write(f"groups/{name}", content)
    assert (machine.cores(), machine.memory()) == (1, 2_000_000)


@pytest.mark.parametrize(
    ("done", "idle", "shown"),
    [(0, 50, ""), (2, 0, "about 40 s left"), (2, 30, "about 10 s left"), (2, 60, "no progress for 60 s")],
)
def test_the_time_left_comes_from_finished_work_and_ends_with_a_hang(done, idle, shown):
    assert progress.time_left(total=10, done=done, taken=10, idle=idle) == shown
