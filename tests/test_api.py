"""The Python API."""

import math
import re
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from support import REPOSITORY

import switchback
from switchback.model.outcome import Outcome, Status

TYPED = """\
title: t
seen: s
experiment: {external: Elsewhere., metric: val/acc, goal: max}
cells: {share: [1, 0.5], hidden: [[8, 8]], name: "=1+1"}
seeds: [0]
claims: {H: {says: s, holds: "all(`val/acc` > 0.5)"}}
"""


def test_a_shipped_record_loads_as_frames_and_typed_verdicts():
    record = switchback.load("traverse-seed0", workspace=REPOSITORY)
    assert record.claims["R1"].verdict == "miss"
    wide = record.cells.query("features == 'addressed' and stride == 1")
    assert wide["delta"].round(4).tolist() == [-0.0034]
    trace = record.traces.query("features == 'addressed' and stride == 1")
    assert trace["val_bpc"].min() == wide["val_bpc"].item()


def test_frames_keep_settings_as_typed_and_everything_that_a_fit_returned(project):
    project.freeze("typed", TYPED)
    extras = {"note": "=cmd", "share": 7, "hidden": [8, 8], "steps": math.inf, "count": 2**53 + 1}
    trace = [{"val/acc": 0.1, "share": 0.25, "seed": 99, "epoch": 10}]
    record = project.record("typed", lambda *_: Outcome(Status.OK, {"val/acc": 0.75} | extras, trace))
    first = record.cells.iloc[0]
    assert (first["hidden"], first["name"], first["note"]) == ([8, 8], "=1+1", "=cmd")
    assert (first["result.share"], first["steps"], first["count"]) == (7, math.inf, 2**53 + 1)
    assert "result.hidden" not in record.cells  # an echo
    assert project.rows("typed")[0]["note"] == "'=cmd"  # for spreadsheets
    assert record.traces.iloc[0][["seed", "result.seed", "epoch", "share"]].tolist() == [0, 99, 10, 0.25]


def test_functions_raise_the_packages_errors(project):
    with pytest.raises(switchback.InputError, match="no study 'absent'"):
        switchback.check("absent", project.root)
    with pytest.raises(switchback.InputError, match="no such folder"):
        switchback.status(project.root / "absent")
    project.freeze("typed", TYPED)
    with pytest.raises(switchback.InputError, match="no record yet"):
        switchback.load("typed", project.root)
    with pytest.raises(switchback.InputError, match="run elsewhere"):
        switchback.run("typed", project.root)


def test_every_public_name_exists_and_importing_the_package_loads_nothing_else():
    from switchback.audit import auditing  # noqa: F401 - which must not put the subpackage in the function's place

    assert [name for name in switchback.__all__ if not callable(getattr(switchback, name))] == ["SNAKEFILE"]
    code = "import switchback, sys; print([name for name in sys.modules if name.startswith('switchback')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['switchback']\n"


def test_init_makes_an_empty_workspace_and_overwrites_nothing(lab):
    lab.write(".gitignore", "mine\n")
    switchback.init(lab.root)
    assert (switchback.status(lab.root).studies, lab.workspace.config.studies) == ([], [])
    assert lab.read(".gitignore") == "mine\n"
    switchback.init(lab.root / "paper", paper=True)
    assert switchback.load("traverse-seed1", lab.root / "paper").promoted
    with pytest.raises(switchback.InputError, match="not empty"):
        switchback.init(lab.root / "paper", paper=True)


def test_the_python_page_works_in_a_jupyter_kernel(tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", (REPOSITORY / "docs/python.md").read_text(), re.S | re.M)
    check = """
import os, matplotlib
assert "inline" in os.environ["MPLBACKEND"] and "inline" in matplotlib.get_backend()
assert record.claims["H1"].verdict == "hit" and len(record.cells) == 20
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in (*blocks, check)])
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": str(tmp_path)}}).execute()
    assert list(tmp_path.glob("*/results/*/figures/*.pdf"))
    assert list(tmp_path.glob("*/reports/index.html"))
