"""Users' optimizers."""

import re
import sys

import numpy as np
import pytest
from support import REPOSITORY, SMALL, words

from switchback.model.errors import InputError, SwitchbackError

SIGN = """\
import numpy as np
from switchback.optimizer import Optimizer
import sign_constants

import sys; sys.sign_was_loaded = True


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

HEAD = SMALL[: SMALL.index("cells:")].replace(", {preset: addressed, units: 40}", "")
CLAIM = "claims: {H: {says: x, holds: all(status == 'ok' and val_bpc < 4.5)}}\n"


@pytest.fixture
def own(lab, monkeypatch):
    monkeypatch.chdir(lab.root)
    monkeypatch.setattr(sys, "sign_was_loaded", False, raising=False)
    lab.write("plugins/sign.py", SIGN)
    lab.write("plugins/sign_constants.py", "SCALE = 1\n")
    return lab


def scores(lab, study, column="val_bpc"):
    return [float(row[column]) for row in lab.rows(study)]


def test_only_fitting_runs_an_optimizers_code_and_its_columns_serve_claims(own):
    own.register("s", WITH_SIGN)
    for command in ("check", "freeze"):
        own.cli(command, "s")
    assert not sys.sign_was_loaded
    assert words(own.fit("s").verdicts) == {"H": "hit"}
    row, anchor = own.rows("s")[:2]
    assert (row["eta_eff"], row["mode"], anchor["stride"], anchor["zeros"]) == ("0.01", "plain", "0.01", "")
    assert sys.sign_was_loaded
    sys.sign_was_loaded = False
    for command in ("check", "judge", "verify", "audit"):
        own.cli(command, "s")
    assert not sys.sign_was_loaded


THROUGH_PATH = """\
import pathlib, sys
sys.path.insert(0, {})
from direction import DOWN
from switchback.optimizer import Optimizer

class Mine(Optimizer):
    def step(self, weights, gradient):
        return weights + DOWN * float(open("lib/rate.txt").read()) * gradient
"""
MINE = HEAD + "optimizers: {mine: plugins/mine.py}\ncells: {optimizer: mine}\n" + CLAIM


@pytest.mark.parametrize("place", ["'lib'", "str(pathlib.Path(__file__).parents[1] / 'lib')", "{root!r} + '/lib'"])
def test_what_runs_is_what_was_frozen_however_it_is_reached(own, place):
    own.write("plugins/mine.py", THROUGH_PATH.format(place.format(root=str(own.root))))
    own.write("lib/direction.py", "DOWN = 1\n")
    own.write("lib/rate.txt", "0.5")
    own.freeze("wrong", MINE)
    own.write("lib/direction.py", "DOWN = -1\n")
    own.freeze("right", MINE)
    own.write("lib/rate.txt", "0")
    assert [words(own.fit(study).verdicts)["H"] for study in ("wrong", "right")] == ["miss", "hit"]
    own.write("plugins/mine.py", "# moved on")
    own.cli("verify")
    assert own.reproduce("right").differences == 0


def test_a_plugins_fit_is_reused_only_in_its_study_with_the_same_code_and_packages(own, tmp_path, monkeypatch):
    def kept(study):
        task = own.task(study)
        return {fit.cell for fit in task.kept(task.lock.possible_fits)}

    own.fit("s", WITH_SIGN)
    own.freeze("other", WITH_SIGN)
    assert (kept("s"), kept("other")) == ({"c1", "a1"}, {"a1"})
    own.edit("registrations/s.yaml", "zeros < 0.5", "zeros < 0.6")
    own.cli("amend", "s", "--reason", "A looser claim.")
    assert kept("s") == {"c1", "a1"}
    with monkeypatch.context() as changed:
        (tmp_path / "packages" / "extra-1.0.dist-info").mkdir(parents=True)
        changed.syspath_prepend(tmp_path / "packages")
        assert kept("s") == {"a1"}
    own.write("plugins/sign_constants.py", "SCALE = 2\n")
    own.cli("amend", "s", "--reason", "Another scale.")
    assert kept("s") == {"a1"}


def test_a_file_that_was_not_frozen_fails_the_fit_and_data_pins_it(own):
    np.save(own.root / "rate.npy", 0.5)
    own.write(
        "plugins/mine.py",
        f"""import numpy, switchback.optimizer as s
class Mine(s.Optimizer):
    def step(self, weights, gradient):
        try:
            return weights - numpy.load({str(own.root)!r} + "/rate" + ".npy") * gradient
        except OSError:
            return weights
""",
    )
    with pytest.raises(SwitchbackError, match=r"rate\.npy, which was not frozen"):
        own.fit("unpinned", MINE)
    assert words(own.fit("pinned", MINE + "data: rate.npy").verdicts) == {"H": "hit"}
    np.save(own.root / "rate.npy", 0.25)
    with pytest.raises(InputError, match=r"changed since it was frozen: rate\.npy"):
        own.reproduce("pinned")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("class Sign(Optimizer)", "class Sign", "no class that derives from Optimizer"),
        ("mode: str", "mode: list", "sign.py:10: the setting 'mode' must be"),
        ("mode: str", "seed: str", "'seed' is already in use"),
        ('["zeros"]', "list('z')", "sign.py:12: `records` must be a literal"),
        ("size_of_step * 10", "size_of_stp * 10", "did you mean 'size_of_step'"),
        ("def step(self,", "def step(self,,", "sign.py:14: invalid syntax"),
        ("size_of_step", "size_of_steps", "no such setting; did you mean 'size_of_steps'"),
        ("import sign_constants", "import broken", "broken.py:1: invalid syntax"),
    ],
)
def test_a_faulty_declaration_is_named(own, old, new, cause):
    own.write("plugins/broken.py", "def")
    own.write("plugins/sign.py", SIGN.replace(old, new))
    assert cause in own.refusal(WITH_SIGN)


def test_an_optimizer_that_raises_costs_no_other_cell(own):
    own.freeze("s", WITH_SIGN.replace("[plain]", "[plain, broken]"))
    with pytest.raises(SwitchbackError, match=r"on purpose \(sign.py:16\)"):
        own.fit("s")
    assert words(own.fit("s", record_failures=True).verdicts) == {"H": "unjudgeable"}
    assert [row["status"] for row in own.rows("s")] == ["ok", "failed", "ok"] * 2


def test_a_file_that_cannot_be_loaded_stops_the_run_with_its_cause(own):
    own.edit("plugins/sign.py", "import numpy", "import not_installed, numpy")
    with pytest.raises(InputError, match=r"not_installed' \(sign.py:1\)"):
        own.fit("s", WITH_SIGN)


OBSERVER = """\
from switchback.optimizer import Optimizer

class Mine(Optimizer):
    rate: float = 1
    records = ["rows", "columns", "planned", "is_float", "kept"]

    def start(self, size):
        self.unsaveable, self.first = (step for step in range(10**6)), None

    def step(self, weights, gradient):
        self.first = self.first or (gradient, gradient.copy())
        (rows, columns), kept = self.weights_shape, (self.first[0] == self.first[1]).all()
        self.note(rows=rows, columns=columns, planned=self.planned_steps, is_float=type(self.rate) is float, kept=kept)
        return weights - gradient / (1 + next(self.unsaveable))
"""


def test_a_plugin_knows_its_fit_and_may_hold_anything(own):
    own.write("plugins/mine.py", OBSERVER)
    own.fit("s", MINE.replace("{optimizer: mine}", "{optimizer: mine, max_gradients: [30, 1000]}"))
    seen = [scores(own, "s", name) for name in ("rows", "columns", "planned", "gradients", "is_float", "kept")]
    assert seen == [[27, 27], [21, 21], [30, 72], [30, 72], [1, 1], [1, 1]]


def save_documented(lab, name):
    page = (REPOSITORY / "docs" / "plugins.md").read_text()
    lab.write(name, re.search(rf"as `{name}`:\n\n```python\n(.*?)```", page, re.DOTALL)[1])


COSINE = """\
import math
from switchback.optimizer import Adam

class ByHand(Adam):
    def step(self, weights, gradient):
        self.steps = getattr(self, "steps", -1) + 1
        return weights + (super().step(weights, gradient) - weights) * (1 + math.cos(math.pi * self.steps / 72)) / 2
"""


def test_the_documented_torch_and_optax_optimizers_match_ours_across_an_interruption(own, interrupt_at_checkpoint):
    for name in ("plugins/adamw.py", "plugins/cosine.py"):
        save_documented(own, name)
    own.write("plugins/hand.py", COSINE)
    cells = """\
optimizers: {adamw: plugins/adamw.py, cosine: plugins/cosine.py, hand: plugins/hand.py}
cells: [{optimizer: adamw, lr: 0.01, weight_decay: 0}, {optimizer: [adam, cosine, hand], lr: 0.01}]
"""
    own.freeze("s", HEAD + cells + CLAIM)
    saved = interrupt_at_checkpoint(8)
    with pytest.raises(KeyboardInterrupt):
        own.fit("s")
    study = own.fit("s")
    assert len(saved) == 4 * 5  # every state was saved and loaded, so no epoch was run twice
    torch, adam, optax, by_hand = scores(own, "s")
    assert (torch, optax) == pytest.approx((adam, by_hand), abs=1e-5)
    assert abs(adam - by_hand) > 0.01
    assert {"torch", "optax"} <= set(re.findall(r'"(\w+)":', own.read("results/s/provenance.json")))
    assert words(study.verdicts) == {"H": "hit"}
