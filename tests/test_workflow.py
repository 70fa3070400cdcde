"""Through Snakemake itself."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from support import SMALL


def test_run_fans_out_records_draws_and_then_has_nothing_to_do(lab, recorded_bytes):
    lab.freeze("small", SMALL)
    reader = "title: t\nseen: s\nextends: small\nseeds: 6\nreferences: {old: small}\n"
    lab.freeze("010", reader + "features: {preset: tanh, units: 20}\nkeep: H2\npromote: null")
    planned = lab.cli("run", "010", "--", "--dry-run", "--config", "cells_per_job=3").out
    assert re.search(r"^fit +6$", planned, re.MULTILINE)  # two jobs for each of three feature sets
    assert not (lab.root / "results" / "small").exists()
    shown = lab.cli("run", "010", "--cores", "2").out  # which first runs the study that it reads
    assert "Recorded in" in shown
    assert "H2     miss" in shown
    assert lab.record_bytes("small") == recorded_bytes
    assert (lab.root / "results/010/figures/cells.svg").exists()
    assert not list(lab.root.glob(".switchback/runs/*"))
    shutil.rmtree(lab.root / "cache")
    assert "Already recorded" in lab.cli("run", "010").out
    assert not (lab.root / "cache").exists()


def test_plain_snakemake_fits_only_what_has_no_record_and_destroys_none(recorded):
    recorded.write("config/config.yaml", "studies: [small, 2026_01]")
    recorded.register("2026_01", SMALL.replace("[5]", "[6]"))
    refused = recorded.snakemake()
    assert "2026_01 is not frozen" in refused.stderr
    assert "Traceback" not in refused.stderr
    recorded.cli("freeze", "2026_01")
    shutil.rmtree(recorded.root / "cache")
    done = recorded.snakemake()
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("localrule fit:") == 2
    before = {path: path.read_bytes() for path in recorded.root.glob("results/*/*") if path.is_file()}
    assert recorded.snakemake("--report", "report.html").returncode == 0
    assert "cells.svg" in recorded.read("report.html")
    for option in ("--forceall", "--delete-all-output"):
        done = recorded.snakemake(option)
        assert (done.returncode, "rule fit:" in done.stderr) == (0, False)
    assert before == {path: path.read_bytes() for path in before}


def test_reproduce_starts_from_nothing_and_names_a_difference(recorded):
    done = recorded.snakemake("reproduce", "--config", "studies=small")
    assert done.stderr.count("localrule fit:") == 2
    assert "8 fits are identical to the record" in done.stdout
    assert len(list(recorded.root.glob("cache/features/*.npy"))) == 2  # its own are gone again
    recorded.edit("results/small/traces.csv", ",1,12,4", ",1,12,3")
    recorded.rehash("small")
    origin = json.loads(recorded.read("results/small/provenance.json"))
    recorded.edit("results/small/provenance.json", origin["fits"]["5/tanh/c1"]["reservoir_sha256"], "other")
    before = recorded.record_bytes("small")
    said = recorded.cli("reproduce", "small", status=1).err
    assert "traces.csv:2: val_bpc was 3." in said
    assert "the reservoir's weights differ" in said
    assert recorded.record_bytes("small") == before


def test_cluster_jobs_from_a_path_with_a_space_are_refused_with_the_cause(lab, monkeypatch):
    lab.freeze("small", SMALL)
    monkeypatch.setattr(sys, "executable", "/an environment/bin/python")
    assert "does not quote the space" in lab.cli("run", "small", "--", "--executor", "slurm", status=2).err


@pytest.mark.skipif(" " in sys.executable, reason="Snakemake does not quote the interpreter in cluster jobs")
def test_a_cluster_executor_gives_the_same_record(lab, recorded_bytes):
    lab.freeze("small", SMALL)
    submit = lab.write("submit.sh", '#!/bin/sh\necho submitted >> submissions\nsh "$1" >/dev/null 2>&1 &\necho $!\n')
    submit.chmod(0o755)
    options = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", "./submit.sh", "--jobs", "2"]
    done = subprocess.run(
        lab.command("run", "small", "--", *options, "--seconds-between-status-checks", "1"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert lab.read("submissions").count("submitted") == 2
    assert lab.record_bytes("small") == recorded_bytes


def test_a_wrong_corpus_is_refused_before_anything_starts(shipped):
    said = shipped.cli("run", "traverse-seed0-standard", "--corpus", shipped.write("text8", "too short"), status=2).err
    assert "text8: too short for text8: 9 of 100,000,000" in said
    assert "did you mean 'traverse-seed0'" in shipped.cli("run", "travers-seed0", status=2).err
