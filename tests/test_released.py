"""A workspace that format 1 wrote still opens, whole. tests/released/README.md says what it holds."""

import pytest
from support import REPOSITORY, words

import switchback

ORIGINAL = REPOSITORY / "tests" / "released" / "format-1"
DERIVED = ("README.md", "audit.json", "rescoring.json")


def test_it_verifies_judges_audits_and_reports_with_its_files_unchanged(released):
    released.commit()
    assert [result.problems for result in switchback.verify(workspace=released.root)] == [[], [], []]
    released.cli("audit")
    released.cli("report")
    assert {path.name for path in released.root.glob("reports/*.html")} >= {
        "index.html", "scores.html", "scores.amendment-1.html", "sign.html", "waiting.html",
    }  # fmt: skip
    for path in ORIGINAL.rglob("*.*"):
        if path.name not in DERIVED and "figures" not in path.parts and "__pycache__" not in path.parts:
            assert (released.root / path.relative_to(ORIGINAL)).read_bytes() == path.read_bytes(), path


def test_a_corrected_verdict_is_shown_with_the_recorded_one_and_damage_is_still_damage(released):
    tie = released.load("scores").claims["Tie"]
    assert (tie.verdict, tie.correction.recorded) == ("hit", "miss")
    assert "recorded as miss" in released.cli("judge", "scores").out
    released.edit("results/sign/verdicts.json", '"verdict": "hit"', '"verdict": "miss"')
    released.rehash("sign")
    with pytest.raises(switchback.SwitchbackError, match="not the verdicts that the lock gives"):
        switchback.load("sign", released.root)


def test_a_frozen_study_runs_to_what_format_1_would_have_recorded(released):
    released.cli("run", "waiting")
    assert released.read("results/waiting/cells.csv") == released.read("waiting-cells.csv")
    assert words(released.load("waiting")).keys() == released.lock("waiting").claims.keys()
    released.cli("verify")


@pytest.mark.parametrize("study", ["scores", "sign"])
def test_its_records_reproduce(released, study):
    found = released.reproduce(study)
    assert (found.differences, found.fits) == (0, len(released.load(study).outcomes))


def test_its_ledger_still_marks_fits_as_seen(released):
    for path in ("results/sign", "registrations/sign.lock.json"):  # so that only the ledger knows
        (released.root / path).rename(released.root.parent / path.replace("/", "-"))
    (released.root / "registrations/sign.yaml").rename(released.root / "registrations/again.yaml")
    lock = released.freeze("again")
    assert lock.already_run == [str(fit) for fit in lock.possible_fits]


def test_a_newer_format_is_refused_with_advice(released):
    released.edit("registrations/sign.lock.json", '"format": 1', '"format": 3')
    assert "newer Switchback" in released.cli("judge", "sign", status=2).err
