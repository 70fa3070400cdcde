"""The manual, against the product."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import REPOSITORY, Project

import switchback
from switchback.cli import app
from switchback.experiments.command import CommandKeys
from switchback.experiments.readout.settings import FeatureSet, Protocol
from switchback.expressions.aggregates import AGGREGATES
from switchback.expressions.values import FUNCTIONS
from switchback.model.lock import Lock
from switchback.model.verdicts import Verdict
from switchback.registration import schema
from switchback.report.figures.requests import Request
from switchback.storage.workspace import Config

PAGES = [
    "README.md",
    "CHANGELOG.md",
    "config/README.md",
    *sorted(f"docs/{p.name}" for p in REPOSITORY.glob("docs/*.md")),
]


def keys(*models):
    return [name for model in models for name in model.model_fields]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("docs/registration.md", keys(schema.Registration, schema.Grid, schema.TuningKeys, Protocol, FeatureSet)),
        ("docs/claims.md", [*AGGREGATES, *FUNCTIONS, *keys(schema.ClaimKeys)]),
        ("docs/own-code.md", keys(CommandKeys)),
        ("docs/figures.md", keys(Request)),
        ("docs/formats.md", keys(Lock)),
        ("docs/python.md", switchback.__all__),
        ("config/README.md", keys(Config)),
        ("docs/running.md", [command.callback.__name__ for command in app.registered_commands]),
        ("docs/architecture.md", [path.name for path in REPOSITORY.glob("src/switchback/[!_.]*")]),
    ],
)
def test_the_reference_covers_every_name(page, names):
    text = (REPOSITORY / page).read_text()
    assert names
    assert [name for name in names if not re.search(rf"`{name}[`( /:]", text)] == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\((docs/[\w-]+.md)", (REPOSITORY / "README.md").read_text()))
    assert linked == {page for page in PAGES if page.startswith("docs/")}


def test_the_readmes_registration_gets_the_verdict_that_it_shows(project):
    page = (REPOSITORY / "README.md").read_text()
    switchback.new("momentum", project.root)
    found = project.fit("momentum", page.split("```yaml\n")[1].split("```")[0])
    assert found.claims["H1"].verdict == Verdict.HIT
    assert found.explain("H1").sentence in " ".join(page.split())


def test_a_kind_of_experiment_can_be_added_as_the_architecture_page_says(tmp_path):
    for name in ("src", "workflow", "config"):
        shutil.copytree(REPOSITORY / name, tmp_path / name)
    package, project = Project(tmp_path / "src/switchback"), Project(tmp_path / "project")
    package.write(
        "experiments/distance.py",
        (REPOSITORY / "docs/architecture.md").read_text().split("```python\n")[1].split("```")[0],
    )
    package.edit("experiments/__init__.py", '"external"', '"external", "distance"')
    study = {"title": "t", "seen": "s", "experiment": {"distance": 3, "metric": "gap"}, "cells": {"x": [1, 2, 7]}}
    study |= {
        "tune": {"over": "x", "seeds": [9]},
        "seeds": [0],
        "claims": {"H": {"says": "s", "holds": "the(gap) == 1"}},
    }
    project.register("s", study)
    code = "import switchback as s; s.freeze('s'); print(s.run('s').claims['H'].verdict, s.audit('s').passed)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "src")}
    assert subprocess.check_output([sys.executable, "-c", code], cwd=project.root, env=environment) == b"hit True\n"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = REPOSITORY / page
    for file, section in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
