"""The committed studies: they verify, and everything derived from them is up to date."""

import math
import re

import pytest
from support import REPOSITORY, Project

from switchback.model import wording
from switchback.workflow import tasks

HERE = Project(REPOSITORY)


def table_rows(page, first):
    """The rows of the page's tables whose first field matches."""
    rows = [[field.strip(" *`") for field in line.strip("|").split("|")] for line in HERE.read(page).splitlines()]
    return [row for row in rows if len(row) > 1 and re.fullmatch(first, row[0])]


def test_audits_figures_and_pages_regenerate_to_the_committed_bytes(paper):
    committed = {path: path.read_bytes() for path in paper.root.glob("results/**/*") if path.is_file()}
    for pattern in ("results/**/README.md", "results/*/audit.json", "results/*/figures/*"):
        for path in paper.root.glob(pattern):
            path.unlink()
    paper.cli("report")
    assert {path for path in paper.root.glob("results/**/*") if path.is_file()} == committed.keys()
    assert [path.name for path, content in committed.items() if path.read_bytes() != content] == []
    paper.cli("audit")


def test_the_paper_pages_verdicts_are_the_records():
    judged = [HERE.judged(f"traverse-seed{seed}")["claims"] for seed in (0, 1)]
    rows = table_rows("docs/paper.md", r"(S|Q|R|RQ|G)\d")
    assert {row[0] for row in rows} == judged[0].keys() | judged[1].keys()
    for row in rows:
        expected = ["{verdict} {count[met]}/{count[of]}".format(**c[row[0]]) if row[0] in c else "" for c in judged]
        assert [row[3], row[5]] == expected


def test_the_paper_pages_deltas_are_the_records():
    rows = table_rows("docs/paper.md", "tanh|addressed")
    assert len(rows) == 4
    for features, settings, _, first, _, second in rows:
        for seed, shown in enumerate((first, second)):
            cells = [row for row in HERE.rows(f"traverse-seed{seed}") if row["features"] == features]
            cell = next(row for row in cells if f"{row['stride']}, {row['grade']}, {row['leg']}" == settings)
            assert shown == wording.signed(float(cell["delta"]))


def test_the_findings_page_gives_every_claim_of_its_studies_with_its_verdict():
    page = HERE.read("docs/findings.md")
    studies = [HERE.load(study) for study in set(re.findall(r"\.\./results/([\w-]+)/", page))]
    assert len(studies) == 14  # the shipped ones beyond the paper's two; a clone's own need not be on the page
    recorded = {name: claim.verdict for study in studies for name, claim in study.claims.items()}
    cited = re.findall(r"((?:[A-Z]\d,?\s(?:and\s)?)+)(hit|miss|inconclusive|unjudgeable)", page)
    assert {(name, word) for names, word in cited for name in re.findall(r"[A-Z]\d", names)} == set(recorded.items())


def test_angle_landscapes_reproduces(paper):
    found = paper.reproduce("angle-landscapes")
    assert (found.differences, found.fits) == (0, len(paper.rows("angle-landscapes")))


@pytest.mark.slow
def test_a_fit_of_the_small_network_reproduces_from_its_snapshot(paper):
    paper.write("plugins/mnist1d_mlp.py", "raise SystemExit  # code moves on")
    task = paper.task("tuned-mlp", is_reproduction=True, claim="U1")
    fit = next(fit for fit in task.judged_fits() if "adamw" in task.lock.label(fit.cell))
    task.judged_fits = lambda: [fit]
    found = paper.run_jobs(task).outcomes()[fit].values
    assert found["test_acc"] == pytest.approx(task.recorded.outcomes[fit].values["test_acc"], abs=0.03)  # by processor


def test_the_first_epoch_of_a_recorded_cell_reproduces_on_real_text8(paper, text8):
    cell = "{optimizer: traverse, stride: 0.4, grade: 0.25, leg: 16}"
    paper.write("config/config.yaml", f"corpus: {text8}")
    paper.fit(
        "first",
        f"title: t\nseen: s\nfeatures: tanh\nseeds: [0]\nprotocol: {{max_epochs: 1}}\ncells: {cell}\n"
        "claims: {H: {says: s, holds: the(val_bpc) < 4}}",
    )
    recorded = next(row for row in paper.rows("traverse-seed0", "traces.csv") if row["cell"] == "c7")
    assert paper.rows("first")[0]["val_bpc"] == recorded["val_bpc"]


@pytest.mark.parametrize("seed", [0, 1])
def test_the_standard_studies_differ_from_the_recorded_ones_in_their_corpus_alone(seed):
    ours, standard = (HERE.lock(f"traverse-seed{seed}{suffix}") for suffix in ("", "-standard"))
    assert (standard.claims, standard.cells, standard.promote) == (ours.claims, ours.cells, ours.promote)
    assert standard.experiment.revised(corpus=ours.experiment.corpus) == ours.experiment
    assert (standard.experiment.corpus.valid_start, standard.experiment.corpus.test_start) == (90_000_000, 95_000_000)
    assert [other.study for other in standard.references.values()] == ["traverse-seed0-standard"] * seed
    assert ours.experiment.protocol.tripwire == 2 * math.log2(27)
    assert tasks.unrecorded(HERE.workspace, standard)[-1] == standard
