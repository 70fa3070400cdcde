"""The committed studies: they verify, and everything derived from them is up to date."""

import math
import re

import pytest
from support import REPOSITORY, Lab

from switchback.model import wording
from switchback.workflow import jobs
from switchback.workflow import plan
from switchback.pipeline import collection
from switchback.workflow.progress import Reporter
from switchback.pipeline.store import Store
from switchback.storage.workspace import Workspace

HERE = Lab(REPOSITORY)


def table_rows(page, first):
    """The rows of the page's tables whose first field matches."""
    rows = [[field.strip(" *`") for field in line.strip("|").split("|")] for line in HERE.read(page).splitlines()]
    return [row for row in rows if len(row) > 1 and re.fullmatch(first, row[0])]


def test_every_lock_and_record_verifies_and_no_lock_came_with_its_results():
    assert "committed together" not in HERE.cli("verify").out


def test_audits_figures_and_pages_regenerate_to_the_committed_bytes(shipped):
    committed = {path: path.read_bytes() for path in shipped.root.glob("results/**/*") if path.is_file()}
    for pattern in ("results/**/README.md", "results/*/audit.json", "results/*/figures/*"):
        for path in shipped.root.glob(pattern):
            path.unlink()
    shipped.cli("report")
    assert {path for path in shipped.root.glob("results/**/*") if path.is_file()} == committed.keys()
    assert [path.name for path, content in committed.items() if path.read_bytes() != content] == []
    shipped.cli("audit")


def test_the_readmes_verdicts_are_the_records():
    judged = [HERE.judged(f"traverse-seed{seed}")["claims"] for seed in (0, 1)]
    rows = table_rows("README.md", r"(S|Q|R|RQ|G)\d")
    assert {row[0] for row in rows} == judged[0].keys() | judged[1].keys()
    for row in rows:
        expected = [f"{c[row[0]]['verdict']} {wording.count(c[row[0]])}" if row[0] in c else "" for c in judged]
        assert [row[3], row[5]] == expected


def test_the_readmes_deltas_are_the_records():
    rows = table_rows("README.md", "tanh|addressed")
    assert len(rows) == 4
    for features, settings, _, first, _, second in rows:
        for seed, shown in enumerate((first, second)):
            cells = [row for row in HERE.rows(f"traverse-seed{seed}") if row["features"] == features]
            cell = next(row for row in cells if f"{row['stride']}, {row['grade']}, {row['leg']}" == settings)
            assert shown == wording.signed(float(cell["delta"]))


@pytest.mark.parametrize(
    ("heading", "verdict"),
    [("What holds", "hit"), ("What missed", "miss"), ("What could not be judged", "unjudgeable")],
)
def test_the_findings_page_has_every_claim_of_its_studies_under_its_verdict(heading, verdict):
    page = HERE.read("docs/findings.md")
    section = page.split(f"## {heading}\n")[1].split("\n## ")[0]
    stated = re.findall(r"\b[A-Z]\d\b", " ".join(re.findall(r"\(.*?\)", section, re.DOTALL)))
    later = [HERE.judged(study)["claims"] for study in set(re.findall(r"\.\./results/([\w-]+)/", page))]
    assert len(later) == 8  # the shipped ones beyond the paper's two; a clone's own studies need not be on the page
    assert sorted(stated) == sorted(name for claims in later for name in claims if claims[name]["verdict"] == verdict)


def test_angle_landscapes_reproduces(shipped):
    store = Store(shipped.workspace, shipped.lock("angle-landscapes"), apart=True)
    for job in plan.jobs_of(store):
        jobs.fit(job, 1, Reporter(shipped.root / "job.fitted"))
    assert "identical to the record" in collection.compare_with_record(store)


def test_the_first_epoch_of_a_recorded_cell_reproduces_on_real_text8(shipped, text8):
    cell = "{optimizer: traverse, stride: 0.4, grade: 0.25, leg: 16}"
    shipped.write("config/config.yaml", f"corpus: {text8}")
    shipped.record(
        "first",
        f"title: t\nseen: s\nfeatures: tanh\nseeds: 0\nprotocol: {{max_epochs: 1}}\ncells: {cell}\n"
        "claims: {H: {says: s, holds: the(val_bpc) < 4}}",
    )
    recorded = next(row for row in shipped.rows("traverse-seed0", "traces.csv") if row["cell"] == "c7")
    assert shipped.rows("first")[0]["val_bpc"] == recorded["val_bpc"]


@pytest.mark.parametrize("seed", [0, 1])
def test_the_standard_studies_differ_from_the_recorded_ones_in_their_corpus_alone(seed):
    ours, standard = (HERE.lock(f"traverse-seed{seed}{suffix}") for suffix in ("", "-standard"))
    assert (standard.claims, standard.cells, standard.promote) == (ours.claims, ours.cells, ours.promote)
    assert standard.readout.model_copy(update={"corpus": ours.readout.corpus}) == ours.readout
    assert (standard.readout.corpus.valid_start, standard.readout.corpus.test_start) == (90_000_000, 95_000_000)
    assert [other.study for other in standard.references.values()] == ["traverse-seed0-standard"] * seed
    assert ours.readout.protocol.tripwire == 2 * math.log2(27)
    assert plan.unrecorded(Workspace(REPOSITORY), standard.study)[-1] == standard
