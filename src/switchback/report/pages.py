"""What the index and a study's page show, gathered for the templates."""

import base64
import hashlib
import re
from collections import Counter, defaultdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import jinja2

from switchback.judge import table
from switchback.lifecycle import findings, programme, verification
from switchback.lifecycle.findings import Attempt, Finding, Standing
from switchback.lifecycle.recorded import RecordedStudy
from switchback.lifecycle.verification import MarkKind, Order
from switchback.model import wording
from switchback.model.audit import Audit, Note, Rescoring
from switchback.model.explanation import Explanation
from switchback.model.lock import Lock
from switchback.model.plan import Plan
from switchback.model.verdicts import Verdict
from switchback.report import comparison, exports, glossary, markup, publishing, tables
from switchback.report.figures import captions
from switchback.report.sheet import Sheet, Toned
from switchback.storage import records, seals
from switchback.storage.workspace import Workspace

LIMITS = {"SHORT": 12, "PRINTED": 60, "MOST_EVIDENCE": 300, "MOST_ROWS": 2_500, "MOST_COLUMNS": 40}  # of a table
_MOST_EMBEDDED = 250_000  # bytes of a figure
_STANDING_TONES = {
    Standing.CONFIRMED: "good",
    Standing.CONTESTED: "open",
    Standing.NOT_REPLICATED: "bad",
    Standing.MISSED: "bad",
    Standing.HELD_ONCE: "good",
}
_ORDER_TONES = {Order.LOCK_FIRST: "good", Order.TOGETHER: "open", Order.RUN_FIRST: "bad"}
_PARTICIPLES = {"extends": "extended", "replicates": "repeated", "reads": "read"}
_Checked = TypeVar("_Checked", Audit, Rescoring)


class Verbatim(str):
    """Markdown that is finished, and must not be escaped again."""


@cache
def _environment(*, is_html: bool) -> jinja2.Environment:
    """Whatever a template prints is escaped for its language, so that forgetting to is not possible."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("switchback.report"),
        autoescape=is_html,
        finalize=None if is_html else lambda value: value if isinstance(value, Verbatim) else markup.markdown(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    script = (glossary.TEMPLATES / "tables.js").read_text("utf-8")
    environment.globals |= LIMITS | {
        "tables": tables,
        "wording": wording,
        "exports": exports,
        "publishing": publishing,
        "direction": glossary.direction,
        "Sheet": Sheet,
        "Toned": Toned,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    environment.filters |= {
        "code": lambda text: Verbatim(markup.markdown_code(text)),
        "table": lambda sheet: Verbatim(sheet.markdown()),
        "url": lambda path: Verbatim(quote(path)),
        "verbatim": Verbatim,
        "css": lambda text: re.sub(r"[^\w %]", lambda match: f"\\{ord(match[0]):06x} ", text),
        "thousands": "{:,}".format,
        "verdict": tables.toned,
        "standing": _toned,
    }
    return environment


def _render(template: str, lock: Lock | None, **context: Any) -> str:
    environment = _environment(is_html=template.endswith(".html"))
    return environment.get_template(template).render(context, lock=lock, glossary=glossary.Glossary(lock))


def _checked(kind: type[_Checked], path: Path, lock: Lock) -> _Checked | None:
    """An audit's file, unless it is missing, unreadable or of another lock."""
    try:
        found = kind.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None
    return found if found.digest == lock.digest else None


def _audits(study: RecordedStudy) -> tuple[Audit | None, Rescoring | None]:
    folder, lock = study.record.folder, study.lock
    return _checked(Audit, folder / publishing.AUDIT, lock), _checked(Rescoring, folder / publishing.RESCORING, lock)


def _failures(audit: Audit | None, rescoring: Rescoring | None) -> list[Note]:
    return audit.all_failures(rescoring) if audit else []


def _times_tested(finding: Finding) -> int:
    return sum(attempt.verdict is not None for attempt in finding.attempts)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _toned(standing: Standing) -> Toned:
    return Toned(standing, _STANDING_TONES.get(standing, "plain"))


def tally(study: RecordedStudy) -> list[Toned]:
    counts = Counter(claim.verdict for claim in study.claims.values())
    plurals = {Verdict.HIT: "hits", Verdict.MISS: "misses"}
    return [
        Toned(f"{counts[word]} {word if counts[word] == 1 else plurals.get(word, word)}", tables.toned(word).tone)
        for word in Verdict
        if counts[word]
    ]


class Index:
    """Every study and finding of a workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.statuses = {status.study: status for status in programme.statuses(workspace)}
        self.findings = findings.findings(workspace, list(self.statuses.values()))
        self.faults: dict[str, str] = {}  # study → why its page could not be written
        sound = (status for status in self.statuses.values() if status.state != programme.State.DAMAGED)
        self.links = {status.study: publishing.page_name(status.lock) for status in sound if status.lock}

    def related(self, study: str) -> set[str]:
        """The studies whose pages name this one."""
        found = {other for other, status in self.statuses.items() if any(each.study == study for each in status.later)}
        for other in self.statuses:
            shown = (attempt for each in self.findings.of(other).values() for attempt in each.attempts + each.related)
            found |= {other for attempt in shown if attempt.study == study}
        return found

    @property
    def totals(self) -> list[Toned]:
        counts = Counter(finding.standing for finding in self.findings)
        return [Toned(f"{counts[word]} {word}", _toned(word).tone) for word in Standing if counts[word]]

    @cached_property
    def retested(self) -> list[Finding]:
        """The findings with several verdicts, which a reader should see first."""
        several = (each for each in self.findings if _times_tested(each) > 1)
        return sorted(several, key=lambda finding: not finding.promoted_by)

    @property
    def others(self) -> dict[str, dict[str, list[Finding]]]:
        """Heading → study → the other findings that it first registered."""
        found: dict[str, dict[str, list[Finding]]] = {"Tested once": {}, "Not yet tested": {}}
        for finding in (finding for finding in self.findings if _times_tested(finding) < 2):
            found["Tested once" if _times_tested(finding) else "Not yet tested"].setdefault(finding.study, []).append(
                finding
            )
        return found

    @property
    def alerts(self) -> list[str]:
        found = [f"{study} has no page: {self.local(fault)}" for study, fault in self.faults.items()]
        for study, status in self.statuses.items():
            if status.state in (programme.State.DAMAGED, programme.State.DELETED):
                found.append(f"{study} is {status.state}: {self.local('; '.join(status.notes))}")
            elif status.recorded and (failures := _failures(*_audits(status.recorded))):
                found.append(f"The audit of {study} found {wording.plural(len(failures), 'failure')}.")
        return found

    def estimates(self, finding: Finding) -> list[str]:
        """Of each study's latest attempt at a finding."""
        attempts = [each for each in finding.attempts if not each.is_removed]
        judged = ((each, self.statuses[each.study].recorded) for each in attempts)
        claims = [
            (each, study.claims[each.claim]) for each, study in judged if study and study.lock.version == each.version
        ]
        return [
            f"{each.study if claims[1:] else 'Estimate'}: {wording.estimate(claim)}."
            for each, claim in claims
            if claim.estimate
        ]

    def title(self, study: str) -> str:
        lock = self.statuses[study].lock if study in self.statuses else None
        return lock.title if lock else "A study that is gone"

    def local(self, text: str) -> str:
        """A message without the workspace's own path, which says nothing to a reader elsewhere."""
        return text.replace(f"{self.workspace.root}/", "") if self.workspace.root.name else text

    def place(self, attempt: Attempt) -> str | None:
        """The link to an attempt's claim, on the page of its own version."""
        if attempt.is_removed or attempt.study not in self.links:
            return None
        return f"{quote(publishing.page_name(attempt))}#claim-{quote(attempt.claim)}"

    def render(self, template: str) -> str:
        return _render(template, None, index=self, links=self.links, tally=tally, columns=programme.COLUMNS)


class StudyPage:
    """One version of a study, with or without a record."""

    def __init__(self, index: Index, lock: Lock, versions: list[Lock]) -> None:
        workspace, status = index.workspace, index.statuses[lock.study]
        self.index, self.lock, self.versions, self.stem = index, lock, versions, publishing.stem(lock)
        self.folder, self.is_latest = workspace.record_folder(lock), lock is versions[-1]
        self.study: RecordedStudy | None = None
        if records.exists(workspace, lock):
            self.study = status.recorded if self.is_latest and status.recorded else RecordedStudy(workspace, lock)
        self.audit, self.rescoring = _audits(self.study) if self.study else (None, None)
        self.failures = _failures(self.audit, self.rescoring)
        self.figures = captions.read(self.folder) if self.study else []
        self.summaries = comparison.summaries(self.study) if self.study else []
        self.findings: dict[str, Finding] = index.findings.of(lock.study) if self.is_latest else {}
        self.evidence = verification.evidence(workspace, lock)

    @property
    def alerts(self) -> list[str]:
        """What a reader must know before reading any verdict."""
        found = (
            [f"The audit found {wording.plural(len(self.failures), 'failure')}, listed below."] if self.failures else []
        )
        found += [f"Verification failed: {self.index.local(problem)}" for problem in self.evidence.problems]
        if self.lock.amendment and (names := self.lock.amendment.deviating):
            found.append(f"This study was amended after results were known. Deviating: {', '.join(names)}.")
        if self.study:
            found += [f"{line}." for line in wording.withdrawn(self.study.verdicts)]
            corrected = ((name, claim) for name, claim in self.study.claims.items() if claim.correction)
            found += [f"{name} is now judged {claim.verdict}; {wording.correction(claim)}" for name, claim in corrected]
        return found

    @property
    def checks(self) -> list[tuple[str, Toned]]:
        """The evidence that the predictions came first, and that the record is sound."""
        evidence, seal = self.evidence, self.evidence.seal
        found = [("order", evidence.order_sentence, _ORDER_TONES.get(evidence.order, "plain"))]
        if seal:
            found.append(("seal", seal.sentence, "good" if seal.is_valid else "bad" if seal.problem else "open"))
        else:
            found.append(("seal", "No outside authority has timestamped the lock.", "plain"))
        found += [
            (str(mark.kind), mark.sentence, "plain" if mark.kind == MarkKind.PILOT else "open")
            for mark in evidence.marks
        ]
        if self.audit:
            found.append(("audit", self.audit.summary(self.rescoring), "bad" if self.failures else "good"))
        elif self.study:
            found.append(("audit", "This record has no audit yet; `switchback report` makes one.", "open"))
        return [(_capital(name), Toned(_capital(text).rstrip(".") + ".", tone)) for name, text, tone in found]

    @property
    def audit_summary(self) -> str:
        assert self.audit
        rescored = [Rescoring.sentence(self.rescoring)] if self.audit.can_rescore else []
        return " ".join([self.audit.summary(self.rescoring), *rescored])

    @property
    def relations(self) -> dict[str, list[str]]:
        """The studies that this one builds on, and those that build on it."""
        lock, found = self.lock, defaultdict(list)
        earlier = [("extends", lock.extends), ("replicates", lock.replicates)]
        for verb, study in [*earlier, *(("reads", other.study) for other in lock.references.values())]:
            if study:
                found[f"This study {verb}"].append(study)
        for later in self.index.statuses[lock.study].later:
            found[f"This study is {_PARTICIPLES[later.verb]} by"].append(later.study)
        return found

    def marks(self, name: str) -> list[str]:
        """What stands under a claim in the list of verdicts."""
        found = []
        if self.study:
            claim = self.study.claims[name]
            result = wording.result(claim)
            found = [
                f"Met in {result}" if result[0].isdigit() and not claim.estimate else result,
                *wording.remarks(name, self.study.verdicts),
            ]
            on_test = self.audit.claims[name].on_test if self.audit and name in self.audit.claims else None
            found += [f"{on_test} on test scores"] if on_test not in (None, claim.verdict) else []
        return found

    def seeds_by_verdict(self, name: str) -> dict[Verdict, list[int]]:
        assert self.study
        found = defaultdict(list)
        for seed, ruling in (self.study.claims[name].per_seed or {}).items():
            found[ruling.verdict].append(int(seed))
        return found

    @cached_property
    def design(self) -> Sheet:
        return tables.design(self.study.table if self.study else table.build(Plan(self.lock), None))

    @cached_property
    def per_seed(self) -> Sheet | None:
        return tables.per_seed(self.study, self.summaries) if self.study and self.lock.seeds[1:] else None

    @cached_property
    def fits(self) -> Sheet:
        assert self.study
        return tables.fits(self.study, self.audit)

    @cached_property
    def explanations(self) -> dict[str, Explanation]:
        return {name: self.study.explain(name) for name in self.lock.claims} if self.study else {}

    @cached_property
    def copies(self) -> dict[str, Path]:
        """The workspace's files that the page links to, by their names in its own folder."""
        workspace = self.index.workspace
        paths = [workspace.path_of(self.lock), *seals.files_of(workspace, self.lock)]
        paths += [self.folder / name for name in self.study.record.files] if self.study else []
        audits = {publishing.AUDIT: self.audit, publishing.RESCORING: self.rescoring}
        paths += [self.folder / name for name, audit in audits.items() if audit]
        drawn = {f"figures/{path.name}": path for path in self.folder.glob("figures/*")}
        wanted = (f"figures/{f.name}.{ending}" for f in self.figures for ending in ("pdf", "svg", "narrow.svg"))
        return {path.name: path for path in paths} | {name: drawn[name] for name in wanted if name in drawn}

    @cached_property
    def exports(self) -> dict[str, str]:
        """The files made for it, by their paths in reports/."""
        files = exports.latex_files(self.lock, self.study, self.summaries, self.explanations, self.audit)
        files["registration.md"] = self.render("registration.md")
        named = {f"{self.stem}.{ending}": text for ending, text in files.items()}
        named |= {f"{self.stem}/per-seed.csv": self.per_seed.csv()} if self.per_seed else {}
        for name, explanation in self.explanations.items():
            if len(explanation.rows) > LIMITS["MOST_EVIDENCE"]:
                named[self.evidence_file(name)] = tables.evidence(explanation).csv()
        return named

    def evidence_file(self, claim: str) -> str:
        return f"{self.stem}/claim-{claim}.csv"

    def image(self, name: str) -> str:
        """A figure is part of the page, so that the page can be sent alone, unless it is large."""
        path = self.copies.get(f"figures/{name}")
        if path and path.stat().st_size <= _MOST_EMBEDDED:
            return "data:image/svg+xml;base64," + base64.b64encode(path.read_bytes()).decode()
        return quote(f"{self.stem}/figures/{name}")

    def render(self, template: str) -> str:
        shared = {name: getattr(self, name) for name in ("lock", "study", "audit", "index")}
        return _render(template, page=self, links=self.index.links, tally=tally, **shared)
