"""The LaTeX exports, compiled by pdflatex and read back from the PDF."""

import os
import re
import shutil
import subprocess
import unicodedata

import pytest
import report_studies as studies
from scipy import stats

from switchback.report import markup, publishing


def compiled(folder, body, preamble=""):
    """The text of the PDF, and TeX's log."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")) and not os.environ.get("CI"):
        pytest.skip("needs pdflatex and pdftotext on PATH")
    start = f"\\documentclass{{article}}\\usepackage{{lmodern,booktabs,longtable}}{preamble}\\begin{{document}}\n"
    (folder / "paper.tex").write_text(f"{start}{body}\n\\end{{document}}\n")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ValueError(done.stdout[-1500:])
    text = subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, capture_output=True, text=True).stdout
    return text, (folder / "paper.log").read_text(errors="replace")


def exported(project, *names):
    for name in names:
        publishing.write_audit(project.workspace, name)
    publishing.write_pages(project.workspace, *names)
    files = sorted(project.workspace.reports.glob("*.tex"))
    return "".join(f"\\input{{{path.name}}}\\clearpage\n" for path in files)


def assert_fits_the_page(log):
    assert [float(points) for points in re.findall(r"Overfull \\[hv]box \(([\d.]+)pt", log) if float(points) > 5] == []
    assert "Missing character" not in log


def test_macros_and_tables_give_the_numbers_of_a_tuned_comparison(project):
    studies.tuned(project)
    studies.sizes(project, holds="all(-2 < delta < 0.25)")
    low, high = stats.ttest_1samp(studies.GAINS, 0).confidence_interval()
    expected = {
        ("tuned", "H1/estimate"): "+0.0150",
        ("tuned", "H1/low"): f"{low:+.4f}",
        ("tuned", "H1/high"): f"{high:+.4f}",
        ("tuned", "H1/above"): "0.002",
        ("tuned", "H2/verdict"): "inconclusive",
        ("tuned", "g1/lr"): "0.01",
        ("tuned", "g2/val/acc"): "0.9020",
        ("tuned", "g1/test_delta/low"): f"{low:+.4f}",
        ("sizes", "H1/constant1"): "−2",
        ("sizes", "H1/constant2"): "0.25",
        ("sizes", "H1/margin"): "−0.0500",
        ("sizes", "H1/value"): "0.3000",
        ("sizes", "c2/delta"): "+0.2000",
    }
    uses = "".join(f"\\par is:\\studyresult{{{study}}}{{{key}}}:" for study, key in expected)
    text, log = compiled(project.workspace.reports, exported(project, "tuned", "sizes") + uses)
    assert re.findall(r"is:(.*):", text) == list(expected.values())
    assert re.search(rf"muon +0\.01 .*\+0\.0150\n.*{re.escape(f'[{low:+.4f}, {high:+.4f}]')}", text)
    assert re.search(r"c3 +3 +1\.3000 +150 +a1 +\+0\.3000", text)
    assert_fits_the_page(log)
    with pytest.raises(ValueError, match="No result H9/low in tuned"):
        compiled(project.workspace.reports, "\\input{tuned.numbers.tex}\\studyresult{tuned}{H9/low}")


def test_users_text_is_typeset_as_it_reads(project):
    studies.awkward(project)
    body = exported(project, "awk_wärd") + "\\par\\tiny " + markup.latex(studies.AWKWARD)
    text, log = compiled(
        project.workspace.reports, body + " \\studyresult{awk_wärd}{H_1/verdict}", "\\usepackage[T1]{fontenc}"
    )
    last = unicodedata.normalize("NFC", "".join(text.split("\f")[-2].split())).replace("∆", "Δ")
    assert last.startswith("".join(studies.AWKWARD[: studies.AWKWARD.index("²")].split()))
    assert "[U+6F22][U+1F642]hit" in last
    assert_fits_the_page(log)


@pytest.mark.parametrize("encoding", ["OT1", "T1"])
def test_no_character_stops_tex(tmp_path, encoding):
    characters = map(chr, [*range(0x530), *range(0x1E00, 0x2300), 0xFB01, 0xFF05, 0xFF3C, 0x1D6FC])
    body = "\n\\par ".join(markup.latex(f"a{character}b") for character in characters)
    _, log = compiled(tmp_path, body, f"\\usepackage[{encoding}]{{fontenc}}")
    assert "Missing character" not in log


def test_every_shipped_export_fits_a_page(paper):
    text, log = compiled(paper.workspace.reports, exported(paper, "traverse-replication"))
    assert text.count("Hypothesis") >= len(list(paper.root.glob("registrations/*.lock.json")))
    assert_fits_the_page(log)
