"""What reports/ and the READMEs hold. test_browser.py covers how pages look, and test_exports.py the LaTeX."""

import csv
import json
import re
import shutil
from html.parser import HTMLParser
from urllib.parse import unquote

import pytest
import report_studies as studies
from markdown_it import MarkdownIt
from scipy import stats
from support import Project

from switchback.model.outcome import Outcome, Status
from switchback.report import comparison, publishing, tables
from switchback.storage import seals


class Page(HTMLParser):
    """The links and ids of a page, and the text within each id."""

    def __init__(self, path):
        super().__init__()
        self.links, self.texts, self._open = [], {"page": ""}, [("html", "page")]
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.links += [given[name] for name in ("href", "src", "srcset") if name in given]
        if "id" in given:
            assert given["id"] not in self.texts
            self.texts[given["id"]] = ""
        if tag in ("section", "article", "div"):
            self._open.append((tag, given.get("id")))
        self.handle_data(" " if tag in ("td", "dd", "dt", "p") else "")

    def handle_endtag(self, tag):
        if tag == self._open[-1][0]:
            self._open.pop()

    def handle_data(self, text):
        for name in (name for _, name in self._open if name):
            self.texts[name] += text


def write(project, *names):
    for name in names:
        publishing.write_audit(project.workspace, name)
    publishing.write_pages(project.workspace, *names)
    return {path.stem: Page(path) for path in project.workspace.reports.glob("*.html")}


def column(sheet, name):
    return [row[list(sheet.header).index(name)] for row in sheet.rows]


def test_the_shipped_report_stands_alone(paper, tmp_path):
    pages = write(paper, "traverse-seed0")
    moved = shutil.move(paper.workspace.reports, tmp_path / "sent")
    frozen = [path.name.removesuffix(".lock.json") for path in paper.root.glob("registrations/*.lock.json")]
    assert set(pages) == {"index", *frozen}
    for name, page in pages.items():
        assert str(paper.root) not in page.texts["page"]
        for link in (link for link in page.links if not link.startswith("data:")):
            file, _, place = map(unquote, link.partition("#"))
            assert ".." not in file
            assert (moved / (file or f"{name}.html")).is_file(), link
            assert not place or place in pages[file.removesuffix(".html") or name].texts, link
    for study in set(frozen) & set(paper.workspace.studies()):
        lock = paper.lock(study)
        read = set(
            re.findall(
                r"\w+",
                " ".join(
                    f"{c.cells} {c.rule} {c.gate} {c.alternative and c.alternative.holds}" for c in lock.claims.values()
                ),
            )
        )
        columns = {*lock.columns.derived, *(lock.columns.outcomes if (moved / study / "cells.csv").exists() else [])}
        headings = re.findall(r"<th[^>]*>(\w+)</th>", (moved / f"{study}.html").read_text())
        assert read & columns <= set(headings), study
    first = pages["traverse-seed0"]
    for number in ("−0.0034", "0.0066"):
        assert number in first.texts["claim-R1"]
    for text in (first.texts["claim-R1"], pages["traverse-seed1"].texts["claim-R1"], pages["index"].texts["findings"]):
        assert "contested" in text
    assert {"traverse-seed1.html", "traverse-seed0-standard.html", "traverse-seed0/cells.csv"} <= set(first.links)
    for name in ("results/traverse-seed0/cells.csv", "registrations/traverse-seed0.lock.json"):
        assert (moved / "traverse-seed0" / name.rpartition("/")[2]).read_text() == paper.read(name)


def test_a_replication_shows_on_the_page_of_the_study_that_it_repeats(project):
    studies.sizes(project, "first", holds="all(delta < 0.5)", promote="H1")
    assert "held once" in write(project, "first")["first"].texts["claim-H1"]
    project.register(
        "again", {"title": "Again", "seen": "It.", "extends": "first", "replicates": "first", "seeds": [7]}
    )
    project.freeze("again")
    assert "again.html" in write(project, "again")["first"].links
    assert not publishing.is_published(project.workspace, project.lock("again"))
    project.record("again", lambda settings, seed: {"error": settings["size"], "steps": 1})
    assert "not replicated" in write(project, "again")["first"].texts["claim-H1"]
    assert publishing.is_published(project.workspace, project.lock("again"))
    updated = project.read("reports/first.html")
    write(project, "first")
    assert project.read("reports/first.html") == updated


def test_committed_files_are_the_same_in_any_folder_while_pages_show_what_git_knows(project, tmp_path):
    studies.register(project, "s", {"size": [1]}, {"H1": {"says": "Small.", "holds": "all(error < 2)"}})
    project.freeze("s")
    project.commit()
    project.record("s", lambda settings, seed: 1.5)
    project.commit()
    zipped = Project(shutil.copytree(project.root, tmp_path / "zipped", ignore=shutil.ignore_patterns(".git")))
    evidence = [write(each, "s")["s"].texts["evidence"].lower() for each in (project, zipped)]
    assert ["lock committed first" in text for text in evidence] == [True, False]
    for name in ("results/README.md", "results/s/README.md", "results/s/audit.json"):
        assert project.read(name) == zipped.read(name)


def test_the_summary_gives_scipys_intervals_at_the_chosen_settings(project):
    study = studies.tuned(project)
    summaries = comparison.summaries(study)
    sheet = tables.summary(study, summaries)
    assert dict(zip(column(sheet, "optimizer"), column(sheet, "lr"), strict=True)) == {"muon": "0.01", "adamw": "0.001"}
    low, high = stats.ttest_1samp(studies.GAINS, 0).confidence_interval()
    assert sheet.rows[column(sheet, "optimizer").index("muon")][-1] == f"+0.0150 [{low:+.4f}, {high:+.4f}]"
    assert column(tables.per_seed(study, summaries), "seed 1")[0] == "+0.0240"
    tuning = tables.tuning(study)
    assert [
        lr for lr, mean in zip(*map(column, [tuning] * 2, ["lr", "mean val/acc"]), strict=True) if mean == "void"
    ] == ["0.1"] * 2
    pages = write(project, "tuned")
    for text in (
        pages["tuned"].texts["verdicts"],
        pages["index"].texts["findings"],
        project.read("results/tuned/README.md"),
    ):
        assert f"{low:+.4f} to {high:+.4f}" in text


def test_no_mean_leaves_out_a_void_seed(project):
    studies.register(project, "s", {"size": [1, 2]}, {"H": {"says": "S.", "holds": "all(error < 9)"}}, seeds=[0, 1, 2])
    project.freeze("s")
    study = project.record("s", lambda s, seed: Outcome(Status.DIVERGED) if s["size"] == seed == 2 else seed + 0.5)
    sheet = tables.summary(study, comparison.summaries(study))
    assert (column(sheet, "mean error [95% interval]"), column(sheet, "void")) == (
        ["1.5000 [−0.9841, 3.9841]", "–"],
        ["", "1 of 3 seeds"],
    )


def test_a_long_explanation_keeps_its_misses_in_view_and_is_whole_in_a_file(project):
    study = studies.sizes(project, count=400, holds="all(delta < 39.85)")
    shown = tables.evidence(study.explain("H1"), 12)
    assert [
        size for size, met in zip(column(shown, "size"), column(shown, "rule"), strict=True) if met == "not met"
    ] == ["399", "400"]
    assert "sizes/claim-H1.csv" in write(project, "sizes")["sizes"].links
    rows = list(csv.DictReader(project.read("reports/sizes/claim-H1.csv").splitlines()))
    assert [row["size"] for row in rows] == [str(size) for size in range(1, 401)]
    assert float(rows[6]["Δ"]) == 0.7


@pytest.mark.parametrize("damage", ["{", "{}", "another lock"])
def test_an_audit_that_is_not_this_records_vouches_for_nothing(project, damage):
    studies.sizes(project)
    assert "audit" in write(project, "sizes")["sizes"].texts
    audit = json.loads(project.read("results/sizes/audit.json")) | {"digest": "0" * 64}
    project.write("results/sizes/audit.json", json.dumps(audit) if damage == "another lock" else damage)
    publishing.write_pages(project.workspace, "sizes")
    assert "audit" not in Page(project.root / "reports/sizes.html").texts


def test_a_damaged_study_loses_its_page_and_stops_no_other(project):
    studies.sizes(project, "broken")
    studies.sizes(project, "index")
    write(project, "broken")
    project.edit("results/broken/cells.csv", "1.1", "0.1")
    project.register("draft", "title: [")
    pages = write(project, "index")
    assert set(pages) == {"index", "index.study"}
    assert "broken is damaged" in pages["index"].texts["page"]
    assert str(project.root) not in project.read("results/README.md") + project.read("reports/index.html")


def test_a_corrected_verdict_is_shown_beside_the_recorded_one(released):
    page = write(released, "scores")["scores.amendment-1"]
    for text in (page.texts["verdicts"], released.read("results/scores/amendment-1/README.md")):
        assert "recorded as miss" in text
    assert page.texts["claim-Tie"].split()[0] == "hit"


def test_a_second_record_and_a_false_seal_are_marked(project):
    studies.sizes(project)
    shutil.rmtree(project.root / "results/sizes")
    project.record("sizes", lambda settings, seed: {"error": 1, "steps": 1})
    seals.timestamp_path(project.workspace, project.lock("sizes")).write_bytes(b"no timestamp")
    write(project, "sizes")
    marks = dict(re.findall(r'<li class="(\w+)"><b>(?:<button[^>]*>)?(\w+)', project.read("reports/sizes.html")))
    assert (marks["bad"], marks["open"], marks["good"]) == ("Seal", "Second", "Audit")


def test_users_text_stays_text_in_markdown(project):
    studies.awkward(project)
    write(project, "awk_wärd")
    parser = MarkdownIt("commonmark", {"html": True}).enable("table")
    for page, count in {
        "results/awk_wärd/README.md": 4,
        "reports/awk_wärd.registration.md": 6,
        "results/README.md": 1,
    }.items():
        inline = [token.children for token in parser.parse(project.read(page)) if token.type == "inline"]
        texts = ["".join(child.content for child in children if child.type == "text") for children in inline]
        assert sum(studies.AWKWARD in text for text in texts) >= count
        assert not any(child.type == "html_inline" for children in inline for child in children)
