"""The manual, against the product."""

import re

import pytest
from support import REPOSITORY

from switchback.cli import app
from switchback.expressions.aggregates import AGGREGATES
from switchback.expressions.values import FUNCTIONS
from switchback.registration import schema
from switchback.report.figures.requests import Request
from switchback.experiments.readout.settings import FeatureSet, Protocol
from switchback.storage.workspace import Config

PAGES = ["README.md", "config/README.md", *(f"docs/{path.name}" for path in sorted(REPOSITORY.glob("docs/*.md")))]
MODELS = (schema.Registration, schema.ClaimText, schema.FunctionChoice, schema.Grid, Protocol, FeatureSet)


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("docs/registration.md", [*AGGREGATES, *FUNCTIONS, *(name for model in MODELS for name in model.model_fields)]),
        ("docs/figures.md", list(Request.model_fields)),
        ("config/README.md", list(Config.model_fields)),
        ("docs/running.md", [command.callback.__name__ for command in app.registered_commands]),
        ("docs/architecture.md", [path.name for path in REPOSITORY.glob("src/switchback/[!_.]*")]),
    ],
)
def test_the_reference_covers_every_name(page, names):
    text = (REPOSITORY / page).read_text()
    assert names
    assert [name for name in names if not re.search(rf"`{name}[`( /]", text)] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = REPOSITORY / page
    for file, section in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
