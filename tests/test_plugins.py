"""Users' optimizers and experiments."""

import pytest
from support import SMALL, words

from switchback.model.errors import InputError, SwitchbackError
from switchback.pipeline import collection

SIGN = """\
import numpy as np
from switchback.optimizer import Optimizer
import sign_constants

open("LOADED", "w").close()


class Sign(Optimizer):
    size_of_step: float
    mode: str = "plain"
    derived = {"eta_eff": "size_of_step * 10"}
    records = ["zeros"]

    def step(self, weights, gradient):
        if self.mode == "broken":
            raise RuntimeError("on purpose")
        self.note(zeros=np.mean(gradient == 0))
        return weights - self.size_of_step * sign_constants.SCALE * np.sign(gradient)
"""
WITH_SIGN = (
    SMALL[: SMALL.index("cells:")]
    + """\
optimizers: {sign: plugins/sign.py}
cells: {optimizer: sign, size_of_step: 0.001, mode: [plain]}
anchor: {optimizer: straight, stride: eta_eff}
claims:
  H: {says: x, holds: all(delta < 1 and zeros < 0.5)}
"""
)

FUNCTION = """\
import math, os

def run(settings, seed):
    if settings["method"] == "raises" and not os.path.exists("MENDED"):
        raise MemoryError("on purpose")
    if settings["method"] == "crashes" and not os.path.exists("MENDED"):
        os._exit(3)
    error = math.nan if settings["method"] == "=diverges" else settings["size"] + seed + len(settings["method"])
    return {"error": error, "extra": 7, "trace": [error + 1, error]}
"""
WITH_FUNCTION = """\
title: t
seen: s
experiment: {function: "own.py:run", metric: error, files: data.csv}
seeds: [1, 2]
cells: {method: [mine, raises, crashes, =diverges], size: 0.1}
anchor: {method: base}
claims:
  Mine: {says: x, cells: method == 'mine', holds: all(delta == 0 and error > 1)}
  Raises: {says: x, cells: "method in ('raises', 'crashes')", holds: all(status == 'ok')}
  Diverges: {says: x, cells: method == '=diverges', holds: all(status == 'ok')}
"""


@pytest.fixture
def own(lab, monkeypatch):
    monkeypatch.chdir(lab.root)
    lab.write("plugins/sign.py", SIGN)
    lab.write("plugins/sign_constants.py", "SCALE = 1\n")
    lab.write("own.py", FUNCTION)
    lab.write("data.csv", "1")
    return lab


def test_only_fitting_runs_an_optimizers_code_and_its_columns_serve_claims(own):
    own.register("s", WITH_SIGN)
    for command in ("check", "freeze"):
        own.cli(command, "s")
    assert not (own.root / "LOADED").exists()
    assert words(own.record("s")) == {"H": "hit"}
    row, anchor = own.rows("s")[:2]
    assert (row["eta_eff"], row["mode"], anchor["stride"], anchor["zeros"]) == ("0.01", "plain", "0.01", "")
    (own.root / "LOADED").unlink()
    from switchback.experiments import user_code as plugins

    plugins._run_file.cache_clear()
    for command in ("check", "judge", "verify", "audit", "report"):
        own.cli(command, "s")
    assert not (own.root / "LOADED").exists()


@pytest.mark.parametrize(
    ("study", "file"),
    [
        (WITH_SIGN, "plugins/sign.py"),
        (WITH_SIGN, "plugins/sign_constants.py"),
        (WITH_FUNCTION, "own.py"),
        (WITH_FUNCTION, "data.csv"),
    ],
    ids=["optimizer", "its import", "function", "data"],
)
def test_code_and_data_are_pinned_with_what_they_import(own, study, file):
    own.freeze("s", study)
    own.write(file, own.read(file).replace("\n", "\r\n"))
    own.cli("verify")
    own.write(file, own.read(file) + "\nSCALE = 2\n")
    assert f"changed since it was frozen: {file}" in own.cli("run", "s", status=2).err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("class Sign(Optimizer)", "class Sign", "no class that derives from Optimizer"),
        ("mode: str", "mode: list", "sign.py:10: the setting 'mode' must be"),
        ("mode: str", "seed: str", "'seed' is already in use"),
        ('["zeros"]', "list('z')", "sign.py:12: `records` must be a literal"),
        ("size_of_step * 10", "size_of_stp * 10", "did you mean 'size_of_step'"),
        ("def step(self,", "def step(self,,", "sign.py:14: invalid syntax"),
    ],
)
def test_a_faulty_declaration_is_named(own, old, new, cause):
    own.edit("plugins/sign.py", old, new)
    assert cause in own.refusal(WITH_SIGN)


def test_an_optimizer_that_raises_costs_no_other_cell(own):
    own.freeze("s", WITH_SIGN.replace("[plain]", "[plain, broken]"))
    with pytest.raises(SwitchbackError, match=r"(?s)2 of 6 fits raised.*on purpose \(sign.py:16\)"):
        own.record("s")
    collection.record_study(own.fit("s"), with_failures=True)
    assert [row["status"] for row in own.rows("s")] == ["ok", "failed", "ok"] * 2
    assert words(own.judged("s")) == {"H": "unjudgeable"}


def test_a_file_that_cannot_be_loaded_stops_the_run_with_its_cause(own):
    own.edit("own.py", "import math", "import not_installed, math")
    own.freeze("s", WITH_FUNCTION)
    with pytest.raises(InputError, match=r"not_installed' \(own.py:1\)"):
        own.fit("s")


def test_exceptions_in_an_experiment_are_retried_and_never_a_miss(own):
    own.freeze("s", WITH_FUNCTION.replace("[1, 2]", "[1]"))
    own.write("config/config.yaml", "cache: cache")
    said = own.cli("run", "s", status=1).err
    assert "MemoryError: on purpose (own.py:5)" in said
    assert "ended with status 3" in said
    assert not (own.root / "results" / "s").exists()
    own.cli("run", "s", "--record-failures")
    assert words(own.judged("s")) == {"Mine": "hit", "Raises": "unjudgeable", "Diverges": "miss"}
    own.cli("audit", "s")


def test_an_experiment_is_recorded_like_any_other(own):
    own.freeze("s", WITH_FUNCTION)
    own.fit("s")
    own.write("MENDED", "")
    assert words(own.record("s"))["Raises"] == "hit"
    rows = own.rows("s")
    assert [row["delta"] for row in rows[:5]] == ["0", "2.0", "3.0", "", ""]
    assert (rows[0]["extra"], rows[3]["method"], rows[3]["status"]) == ("7", "'=diverges", "diverged")
    assert [row["error"] for row in own.rows("s", "traces.csv")[:2]] == ["6.1", "5.1"]
    assert own.judged("s", "--table", "results/s/cells.csv") == own.judged("s")


def test_an_experiment_may_count_its_features(lab):
    lab.write("own.py", "def run(s, seed):\n    return {'e': 1, 'features': 7, 'trace': [{'e': 1, 'features': 8}]}\n")
    head = "title: t\nseen: s\nexperiment: {function: 'own.py:run', metric: e}\nseeds: 0\ncells: {size: 1}\n"
    lab.record("s", head + "claims: {H: {says: s, holds: the(e) > 0}}")
    assert [lab.rows("s", name)[0]["features"] for name in ("cells.csv", "traces.csv")] == ["7", "8"]
    lab.cli("audit", "s")
    lab.cli("report", "s")
