"""HTML pages and Markdown, filled in from a lock and its record."""

import base64
import json
import re
from functools import cache
from typing import Any

import jinja2

from switchback.model import wording
from switchback.model.lock import Lock
from switchback.lifecycle import programme
from switchback.lifecycle.findings import ConfirmedFinding, confirmed_findings
from switchback.lifecycle.programme import Standing
from switchback.storage import locks as versions
from switchback.report import markup, tables
from switchback.report.sheet import Sheet
from switchback.lifecycle.recorded import RecordedStudy
from switchback.storage.workspace import Workspace

_FINDINGS = re.compile(r'<section id="findings">.*?</section>\n', re.DOTALL)


class Verbatim(str):
    """Markdown that is finished, and must not be escaped again."""


@cache
def _template(name: str) -> jinja2.Template:
    """Whatever a template prints is escaped for its language, so that forgetting to is not possible."""
    is_html = name.endswith(".html")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("switchback.reporting"),
        autoescape=is_html,
        finalize=None if is_html else lambda value: value if isinstance(value, Verbatim) else markup.markdown(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"tables": tables, "wording": wording, "attempts": _attempts}
    environment.filters |= {
        "code": lambda text: Verbatim(markup.markdown_code(text)),
        "table": lambda sheet: Verbatim(sheet.markdown()),
        "verbatim": Verbatim,
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    return environment.get_template(name)


def _attempts(finding: ConfirmedFinding) -> Sheet:
    rows = [[a.study, ", ".join(map(str, a.seeds)), a.summary, *a.claims.values()] for a in finding.attempts]
    return Sheet(["every attempt", "seeds", "rule", *finding.says], rows)


def _about(workspace: Workspace, lock: Lock) -> dict[str, Any]:
    chain = versions.load_all(workspace, lock.study)
    return {"lock": lock, "amendments": [each.amendment for each in chain if each.amendment]}


def study_page(name: str, study: RecordedStudy, figures: dict[str, Any], findings: list[ConfirmedFinding]) -> str:
    """`name` is study.html or study.md."""
    lock = study.lock
    path = study.workspace.record_folder(lock) / "rescoring.json"
    disclosures: dict[str, list[str]] = {}
    for disclosure in study.audit["disclosures"]:
        disclosures.setdefault(disclosure["kind"], []).append(disclosure["text"])
    rescoring = json.loads(path.read_text("utf-8")) if path.exists() else None
    return _template(name).render(
        **_about(study.workspace, lock),
        study=study,
        figures=figures,
        disclosures=disclosures,
        rescoring=rescoring,
        failures=study.audit["failures"] + (rescoring["failures"] if rescoring else []),
        findings=_attempted_by(lock.study, findings),
    )


def with_current_findings(page: str, study: str, findings: list[ConfirmedFinding]) -> str:
    """A study's HTML page with its attempts listed afresh, which needs no figure redrawn."""
    section = _template("findings.html").render(findings=_attempted_by(study, findings))
    return _FINDINGS.sub(lambda _: section, page)


def _attempted_by(study: str, findings: list[ConfirmedFinding]) -> list[ConfirmedFinding]:
    return [finding for finding in findings if any(attempt.study == study for attempt in finding.attempts)]


def registration_markdown(workspace: Workspace, lock: Lock) -> str:
    return _template("registration.md").render(_about(workspace, lock))


def index_page(name: str, standings: list[Standing], links: dict[str, str]) -> str:
    """`name` is index.html or index.md; `links` maps studies to their pages."""
    findings = confirmed_findings(standings)
    return _template(name).render(columns=programme.COLUMNS, standings=standings, links=links, findings=findings)
