"""What figures draw, read back from matplotlib's artists."""

import csv
import itertools
import math
import os
import random
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy import stats
from support import REPOSITORY, Project

from switchback.model.errors import InputError
from switchback.model.outcome import Outcome, Status
from switchback.report.figures import captions, drawing, rendering
from switchback.report.figures.chart import Axis, Chart, Panel, Series, Threshold, nth_look
from switchback.report.figures.rendering import NARROW, WIDE, Layout

HOSTILE = "=1+1 <script>document.title='run'</script> $x_1$ a|b _c_ 50% [d](e) \\g &amp;"
SHIPPED = sorted(path.parent.name for path in REPOSITORY.glob("results/*/cells.csv"))
SLEEP = [-1.2, -2.4, -1.3, -1.3, 0, -1, -1.8, -0.8, -4.6, -1.4]  # R's `sleep` differences
DIVERGED = Status.DIVERGED


def record(project, score, cells, seeds=(0,), claims=None, experiment=None, **more):
    project.write("own.py", "def run(settings, seed):\n    return 0\n")
    keys = {
        "title": "A study",
        "seen": "Nothing.",
        "experiment": {"function": "own.py:run", "metric": "val/loss"} | (experiment or {}),
        "cells": cells,
        "seeds": list(seeds),
        "claims": {name: {"says": "So."} | claim for name, claim in (claims or {}).items()}
        or {"H": {"says": "So.", "holds": "all(status == 'ok')"}},
    }
    project.freeze("s", keys | more)
    return project.record("s", score)


def request(project, **figure):
    keys = ", ".join(f"{key}: {value}" for key, value in figure.items())
    project.write("registrations/s.figures.yaml", f"figures:\n  own: {{caption: Own., {keys}}}\n")


def lay_out(chart, width=WIDE):
    with rendering.own_settings(), np.errstate(all="ignore"):
        return Layout(chart, width).figure


def drawn(study, name, width=WIDE):
    return lay_out(drawing.charts(study)[name], width)


def points(axes, label):
    found = np.concatenate(
        [line.get_xydata() for line in axes.lines if line.get_label() == label] or [np.empty((0, 2))]
    )
    return found[~np.isnan(found).any(axis=1)]


def texts(figure):
    return [text.get_text() for text in figure.texts]


def spots(figure, wanted):
    """Where each text with this content is anchored, in points."""
    return [t.get_transform().transform(t.get_position()) for t in figure.texts if t.get_text() == wanted]


def overlaps(figure):
    """Texts that leave the figure, and pairs that overlap, as matplotlib measures them."""
    with rendering.own_settings():
        renderer = FigureCanvasAgg(figure).get_renderer()
        boxes = [(text.get_text(), text.get_window_extent(renderer).padded(-0.7)) for text in figure.texts]
    assert boxes
    outside = [text for text, box in boxes if not (figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max))]
    return outside + [(a, b) for (a, one), (b, two) in itertools.combinations(boxes, 2) if one.overlaps(two)]


def assert_legible(study):
    for name, chart in drawing.charts(study).items():
        for width in {NARROW, WIDE if rendering.needs_a_page(chart) else NARROW}:
            assert overlaps(lay_out(chart, width)) == [], (name, width)


@pytest.fixture(scope="module")
def shipped():
    return Project(REPOSITORY).load


# Comparisons


def test_an_estimate_is_drawn_with_its_published_interval_and_its_region(project):
    claim = {"cells": "drug == 'b'", "estimate": "mean(delta)", "below": -0.5}
    study = record(
        project,
        lambda s, seed: 10 + seed + SLEEP[seed] * (s["drug"] == "b"),
        {"drug": ["a", "b"]},
        range(10),
        {"H1": claim},
        anchor={"drug": "a"},
    )
    for name in ("estimates", "cells"):
        (axes,) = drawn(study, name).axes
        assert points(axes, "interval")[:, 0] == pytest.approx([-2.4598858, -0.7001142])
        assert points(axes, "one seed")[:, 0] == pytest.approx(SLEEP)
        assert points(axes, "H1").tolist() == [[-0.5, 0]]
    (axes,) = drawn(study, "estimates").axes
    (region,) = axes.collections
    assert region.get_paths()[0].get_extents().intervalx == pytest.approx([axes.get_xlim()[0], -0.5])
    assert {"H1 hit", "negative is better"} <= set(texts(axes.figure))


def accuracy(settings, seed):
    best = {"adam": -3, "sgd": -1}[settings["optimizer"]]
    if settings["optimizer"] == "adam" and settings["lr"] == 1:
        return Outcome(DIVERGED)
    return 0.9 - (math.log10(settings["lr"]) - best) ** 2 / 50 + best / 100 + seed % 7 / 1000


def test_a_tuned_study_shows_its_curves_its_choices_and_their_means(project):
    rates = [0.0001, 0.001, 0.01, 0.1, 1]
    study = record(
        project,
        accuracy,
        {"optimizer": ["adam", "sgd"], "lr": rates},
        range(5),
        experiment={"metric": "val/acc", "goal": "max"},
        tune={"over": "lr", "seeds": [70, 72]},
        anchor={"optimizer": "sgd"},
    )
    (axes,) = drawn(study, "tuning").axes
    expected = [(lr, accuracy({"optimizer": "adam", "lr": lr}, 1)) for lr in rates[:-1]]
    assert points(axes, "adam") == pytest.approx(np.array(expected))
    assert points(axes, "chosen") == pytest.approx(np.array([(0.001, 0.871), (0.1, 0.891)]))
    assert points(axes, "void")[:, 0].tolist() == [1]
    assert points(axes, "void")[0, 1] < min(y for _, y in expected)  # on the worse edge
    assert np.ptp(np.diff(axes.transData.transform([(lr, 0.9) for lr in rates])[:, 0])) < 1e-6  # logarithmic
    (axes,) = drawn(study, "comparison").axes
    assert points(axes, "mean and 95% interval") == pytest.approx(np.array([(0.892, 0), (0.872, 1)]))
    expected = stats.t.interval(0.95, 4, 0.892, stats.sem(np.arange(5) / 1000))
    assert points(axes, "interval")[:2, 0] == pytest.approx(expected)
    assert {"sgd lr=0.1 (anchor)", "adam lr=0.001", "higher is better"} <= set(texts(axes.figure))
    assert_legible(study)


def test_each_method_is_tuned_along_its_own_setting_whatever_its_values(project):
    cells = [{"model": "tree", "depth": [2, 8, math.inf, None]}, {"model": "net", "hidden": [[64], [64, 64]]}]
    scores = {"2": 4, "8": 2, "inf": 3, "None": 5, "[64]": 7, "[64, 64]": 6}
    study = record(
        project,
        lambda s, _: scores[str(s.get("hidden", s.get("depth")))],
        cells,
        tune={"over": ["depth", "hidden"], "seeds": [9]},
    )
    figure = drawn(study, "tuning")
    depth, hidden = figure.axes
    for axes, label, names in (
        (depth, "model=tree", ["2", "8", "∞", "null"]),
        (hidden, "model=net", ["[64]", "[64, 64]"]),
    ):
        line = points(axes, label)
        assert line[:, 1].tolist() == [scores[name.replace("∞", "inf").replace("null", "None")] for name in names]
        for name, (x, _) in zip(names, axes.transData.transform(line), strict=True):
            assert any(abs(spot[0] - x) < 0.1 for spot in spots(figure, name))
    assert not len(points(depth, "model=net"))


def test_the_deepobs_baselines_give_the_published_difference(project, shared_data):
    with (shared_data / "deepobs.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["problem"] == "cifar10_3c3d"]
    scores = {(r["optimizer"], round(math.log10(float(r["lr"])), 1), int(r["seed"])): r["test_accuracy"] for r in rows}
    study = record(
        project,
        lambda s, seed: float(scores[s["optimizer"], round(math.log10(s["lr"]), 1), seed]),
        {"optimizer": ["GradientDescentOptimizer", "AdamOptimizer"], "lr": {"log": [1e-5, 100], "points": 36}},
        range(43, 52),
        experiment={"metric": "accuracy", "goal": "max"},
        tune={"over": "lr", "seeds": [42]},
        anchor={"optimizer": "GradientDescentOptimizer"},
    )
    assert points(drawn(study, "cells").axes[0], "interval")[:, 0] == pytest.approx([-0.00073, 0.02134], abs=5e-6)


def test_a_void_seed_leaves_a_cross_and_no_mean(project):
    study = record(project, lambda s, seed: Outcome(DIVERGED) if s["n"] + seed == 6 else seed, {"n": [1, 2]}, range(5))
    (axes,) = drawn(study, "cells").axes
    assert points(axes, "mean and 95% interval").tolist() == [[2, 0]]
    assert points(axes, "void")[:, 1].tolist() == [1]
    assert len(points(axes, "one seed")) == 9


@pytest.mark.parametrize("seeds", [3, 6])
def test_a_mean_curve_has_a_band_and_ends_where_a_seed_stops(project, seeds):
    def curve(seed):
        return [10 / step + seed**2 / 10 for step in range(1, 5 if seed == 0 else 7)]

    def score(_, seed):
        return Outcome(Status.OK, {"val/loss": 1}, [{"val/loss": value} for value in curve(seed)])

    (axes,) = drawn(record(project, score, {"n": [1]}, range(seeds)), "traces").axes
    shared = np.array([curve(seed)[:4] for seed in range(seeds)])
    assert points(axes, "n=1") == pytest.approx(np.column_stack([[1, 2, 3, 4], shared.mean(axis=0)]))
    outline, third = axes.collections[0].get_paths()[0].vertices, shared[:, 2]
    expected = (min(third), max(third)) if seeds == 3 else stats.t.interval(0.95, 5, third.mean(), stats.sem(third))
    assert sorted(set(outline[outline[:, 0] == 3, 1])) == pytest.approx(expected)
    ends = axes.lines[-1].get_xydata()
    assert ends[ends[:, 0] == 6, 1] == pytest.approx([curve(seed)[5] for seed in range(1, seeds)])


def test_a_large_grid_is_ranked_and_names_each_methods_best(project):
    def score(settings, _):
        return abs(settings["a"] - 7) + abs(settings["b"] - 3) / 100 + 100 * (settings["optimizer"] == "poor")

    grid = {"optimizer": ["good", "poor"], "a": list(range(40)), "b": list(range(25))}
    study = record(project, score, grid)
    ranked = points(drawn(study, "cells").axes[0], "")
    scores = sorted(score(dict(zip(grid, each, strict=True)), 0) for each in itertools.product(*grid.values()))
    assert ranked[:, 1] == pytest.approx([scores[round(rank) - 1] for rank in ranked[:, 0]])
    assert 20 < len(ranked) < 400
    assert {"a=7", "good b=3", "poor b=3"} <= set(texts(drawn(study, "comparison")))
    assert points(drawn(study, "sweep").axes[0], "poor").tolist() == [[a, 100 + abs(a - 7)] for a in range(40)]
    assert_legible(study)


# Claims and axes


def test_thresholds_are_named_ticked_and_dark_only_where_their_claim_reads(project):
    claims = {
        "Tie": {"cells": "n == 1", "holds": "all(abs(delta) <= 0.013)"},
        "Far": {"cells": "n > 0", "holds": "0.27 < mean(delta, where=n == 3) and any(n > 1, where=delta > 0.5)"},
    }
    study = record(project, lambda s, _: s["n"] ** 3 / 20, {"n": [1, 2, 3]}, claims=claims, anchor={"n": 0})
    (axes,) = (figure := drawn(study, "cells", NARROW)).axes
    assert sorted(points(axes, "Tie").tolist()) == [[-0.013, 0], [0.013, 0]]
    assert points(axes, "Far").tolist() == [[0.27, 2]]
    assert sum(line.get_marker() == "|" for line in axes.lines) == 3  # 0.5 only selects
    for tick, name, value in (("−0.013", "Tie", -0.013), ("0.013", "Tie", 0.013), ("0.27", "Far", 0.27)):
        x = axes.transData.transform((value, 0))[0]
        assert spots(figure, tick)[0][0] == pytest.approx(x, abs=0.1)
        assert min(abs(spot[0] - x) for spot in spots(figure, name)) < 15


def test_a_cells_interval_is_the_audits(shipped):
    from switchback.audit import uncertainty

    study = shipped("traverse-seed0")
    expected = [ends for fit, ends in uncertainty.intervals(study.record).items() if fit.stratum == ("addressed",)]
    assert len(expected) == 9
    assert points(drawn(study, "cells").axes[1], "interval")[:, 0] == pytest.approx(np.ravel(expected))


def test_no_two_curves_in_a_panel_look_alike(shipped):
    named = []
    for axes in drawn(shipped("angle-readout"), "traces").axes:
        lines = [line for line in axes.lines if "=" in line.get_label()]
        assert len({line.get_color() for line in lines}) == len(lines)
        named += [line for line in lines if "(anchor)" not in line.get_label()]
    assert len(named) == 2 * 19


def test_a_curve_that_misses_its_panel_says_so(shipped):
    (axes,) = (figure := drawn(shipped("dither-gain"), "traces")).axes
    assert points(axes, "redrawn")[:, 1].min() > axes.get_ylim()[1]
    assert [text for text in texts(figure) if "panel" in text] == ["redrawn (above the panel)"]
    assert len(points(axes, "beyond the axis"))


def test_values_over_thirty_decades_leave_a_readable_axis(shipped):
    study = shipped("angle-landscapes")
    (axes,) = drawn(study, "cells").axes
    deltas = [study.table.value(fit, "delta") for fit in study.plan.anchors]
    high = axes.get_xlim()[1]
    assert max(deltas) > 1e20 and high < 1e4
    assert len(points(axes, "beyond the axis")) == sum(delta > high for delta in deltas)
    inside = np.concatenate([points(axes, f"seed {seed}")[:, 0] for seed in study.lock.seeds])
    assert sorted(inside) == sorted(delta for delta in deltas if delta <= high)


@pytest.mark.parametrize("seed", range(40))
def test_any_numbers_give_true_ticks_apart_and_lose_no_point(seed):
    draw = random.Random(seed)

    def numbers(count):
        centre, spread = draw.choice([0, 0, 1, 3.2e7, -5e-9]), 10.0 ** draw.choice([-12, -3, 0, 9])
        tails = draw.choice([0, 0, 3, 40])
        usual = [centre + spread * draw.gauss(0, 1) * 10 ** draw.uniform(0, tails) for _ in range(count)]
        return [*(map(abs, usual) if draw.random() < 0.5 else usual), draw.choice([usual[0], 0, math.inf, -1e308])]

    values = numbers(draw.choice([1, 3, 20]))
    axis = Axis("Δ of a rather long name (with units)", -1, draw.choice(["any", "log"]), draw.random() < 0.5)
    rows = [f"row {index} " * draw.choice([1, 9]) for index in range(len(values))] if seed % 2 else []
    marks = [
        Threshold(v, [f"H{i}"], [0]) for i, v in enumerate(set(values[: draw.choice([0, 3, 12])])) if abs(v) < 1e99
    ]
    series = Series("all", nth_look(0), range(len(values)), values)
    figure = lay_out(Chart("", [Panel("", Axis(), axis, [series], rows, marks)]), NARROW)
    (axes,) = figure.axes
    assert overlaps(figure) == []
    assert len(points(axes, "all")) + len(points(axes, "beyond the axis")) == len(values)
    along, ticks = 0 if rows else 1, 0
    for text in figure.texts:
        x, y = text.get_transform().transform(text.get_position())
        is_beside = axes.bbox.y0 - 16 < y < axes.bbox.y0 if rows else text.get_ha() == "right"
        if is_beside and text.get_text()[0] in "−0123456789":
            value, ticks = float(text.get_text().replace("−", "-")), ticks + 1
            assert axes.transData.transform((value, value))[along] == pytest.approx(x if rows else y + 3.2, abs=0.6)
    assert ticks


# Requests


@pytest.mark.parametrize(("goal", "best"), [("min", 1), ("max", 3)])
def test_best_of_follows_the_goal(project, goal, best):
    cells = {"hidden": [[8], [8, 8], None], "n": [1, 2, 3]}
    study = record(project, lambda s, _: s["n"] + len(s["hidden"] or []) / 4, cells, experiment={"goal": goal})
    request(project, x="n", y="val/loss", best_of="hidden", colour="hidden")
    (axes,) = drawn(study, "own").axes
    for name, extra in (("[8]", 0.25), ("[8, 8]", 0.5), ("null", 0)):
        assert points(axes, f"hidden = {name}").tolist() == [[best, best + extra]]
    assert f"{'lower' if goal == 'min' else 'higher'} is better" in texts(axes.figure)


def test_a_scatter_shows_void_fits_and_those_that_a_log_axis_cannot_hold(project):
    study = record(project, lambda s, _: Outcome(DIVERGED) if s["n"] == 30 else s["n"] + 1, {"n": [0, 1, 2, 30]})
    request(project, x="n", y="'`val/loss`'", log="x")
    (axes,) = drawn(study, "own").axes
    assert points(axes, "").tolist() == [[1, 2], [2, 3]]
    assert points(axes, "void")[:, 0].tolist() == [30]
    ((x, y),) = points(axes, "beyond the axis")
    assert axes.get_xlim()[0] < x < 1 and y == 1


@pytest.mark.parametrize("colour", ["n", "cell"])
def test_twenty_requested_traces_can_be_told_apart(project, colour):
    def score(settings, _):
        return Outcome(Status.OK, {"val/loss": 1}, [{"val/loss": settings["n"] * step} for step in (1, 2)])

    study = record(project, score, {"n": list(range(1, 21))})
    request(project, kind="traces", colour=colour)
    figure = drawn(study, "own")
    assert all(len({line.get_color() for line in axes.lines}) == len(axes.lines) for axes in figure.axes)
    lines = [line for axes in figure.axes for line in axes.lines]
    assert sorted(y for line in lines for x, y in line.get_xydata() if x == 1) == list(range(1, 21))
    assert {line.get_label() for line in lines} <= set(texts(figure))


def test_equal_values_lie_on_the_line_of_equality(shipped):
    axes = drawn(shipped("reservoir-robustness"), "validation-test").axes[0]
    on_line = axes.transData.transform([(value, value) for value in (-0.01, 0, 0.003, 0.1)])
    start, end = axes.transData.transform(points(axes, "equal"))
    assert np.interp(on_line[:, 0], *np.transpose([start, end])) == pytest.approx(on_line[:, 1])


def test_a_replication_takes_over_figures_and_sets_its_cells_against_the_originals(shipped):
    ours, theirs = shipped("traverse-seed1"), shipped("traverse-seed0")
    ((x, y),) = points(drawn(ours, "seeds").axes[0], "leg-built (leg 64)")
    for study, value in ((theirs, x), (ours, y)):
        assert study.cells.query("leg == 64 and features == 'tanh'")["delta"].tolist() == pytest.approx([value])
    assert "step" in drawing.charts(ours) and "step" not in drawing.charts(shipped("traverse-replication"))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"x": "sise"}, "x: unknown name 'sise'; did you mean 'size'"),
        ({"x": "size +"}, "x: cannot read"),
        ({"kind": "traces"}, "x: the traces have no 'epoch'"),
        ({"x": "size", "limits": [1, 1]}, "limits: expected two different numbers"),
        ({"x": "size", "log": "y", "limits": [0, 1]}, "limits: both must be above 0"),
        ({"kind": "versus", "study": "t"}, "study: no study 't'"),
    ],
)
def test_a_wrong_request_is_refused_with_its_line(project, keys, cause):
    study = record(project, lambda s, _: s["size"], {"size": [1, 2]})
    request(project, **keys)
    with pytest.raises(InputError) as error:
        drawing.redraw(study)
    assert f"s.figures.yaml:2: figures.own.{cause}" in str(error.value)


# Text and files


@pytest.mark.parametrize(
    "name", [name if name == "traverse-seed0" else pytest.param(name, marks=pytest.mark.slow) for name in SHIPPED]
)
def test_no_labels_overlap_in_a_shipped_study(shipped, name):
    assert_legible(shipped(name))


def test_users_text_stays_text_and_fits(project):
    def score(settings, _):
        return Outcome(Status.OK, {"val/loss": settings["size"]}, [{"val/loss": 9}, {"val/loss": settings["size"]}])

    study = record(project, score, {"name": [HOSTILE, "plain"], "size": [1, 2]}, anchor={"size": 0})
    assert_legible(study)
    listed = drawing.redraw(study)
    assert listed == captions.read(study.record.folder)
    for caption in listed:
        root = ET.parse(study.record.folder / "figures" / f"{caption.name}{'.narrow' * caption.narrow}.svg").getroot()
        assert root.get("width") == "288pt" and not root.findall(".//{*}script")
        assert all("font-size: 9px" in node.get("style") for node in root.iterfind(".//{*}text"))
    root = ET.parse(study.record.folder / "figures" / "cells.svg")
    assert HOSTILE in " ".join(node.text for node in root.iterfind(".//{*}text"))


def test_a_glyph_that_the_font_lacks_is_spelled_out_and_named(project):
    study = record(project, lambda s, _: s["size"], {"size": [1, 2]})
    request(project, x="size", y="val/loss", x_label='"Ж 漢"')
    own, *others = drawing.redraw(study)
    folder = study.record.folder / "figures"
    assert "漢" in own.caption and "Ж" not in own.caption and not any("font" in each.caption for each in others)
    assert "Ж 漢" in [node.text for node in ET.parse(folder / "own.svg").iterfind(".//{*}text")]
    assert b"LastResort" not in (folder / "own.pdf").read_bytes()
    if shutil.which("pdftotext"):
        assert "Ж [U+6F22]" in subprocess.check_output(["pdftotext", folder / "own.pdf", "-"], text=True)


def test_drawing_leaves_matplotlibs_state_alone(project):
    from matplotlib.font_manager import fontManager

    study = record(project, lambda s, _: s["size"], {"size": [1, 2]})
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "svg.fonttype": "path"}):
        before = dict(dict.items(matplotlib.rcParams)), list(fontManager.ttflist)
        drawing.redraw(study)
        assert (dict(dict.items(matplotlib.rcParams)), fontManager.ttflist) == before


REDRAW = """
import os, sys
from pathlib import Path
from switchback.lifecycle.recorded import RecordedStudy
from switchback.report.figures import drawing
from switchback.storage import locks, workspace
place = workspace.Workspace(Path.cwd())
drawing.redraw(RecordedStudy(place, locks.latest(place, "s")))
import matplotlib
print(os.environ["MPLBACKEND"], matplotlib.get_backend(auto_select=False), "matplotlib.pyplot" in sys.modules)
"""


@pytest.mark.parametrize(
    ("backend", "kept"), [("not-installed", None), pytest.param("module://own", "module://own", marks=pytest.mark.slow)]
)
def test_bytes_depend_on_the_record_alone(project, tmp_path_factory, backend, kept):
    def score(settings, seed):
        return Outcome(Status.OK, {"val/loss": settings["n"] + seed / 7}, [{"val/loss": 9}, {"val/loss": seed}])

    claims = {name: {"cells": "n > 0", "estimate": "mean(delta)", "above": 0.5} for name in "ABC"}
    study = record(project, score, {"name": ["Ж", "漢", "c"], "n": [1, 2]}, range(3), claims, anchor={"n": 0})
    request(project, kind="traverse-step")
    other = tmp_path_factory.mktemp("elsewhere")
    shutil.copytree(project.root, other / "copy")
    shutil.copytree(matplotlib.__path__[0], other / "matplotlib", copy_function=os.symlink)
    (other / "matplotlibrc").write_text("font.size: 30\nlines.solid_capstyle: round\nsavefig.bbox: tight\n")
    drawing.redraw(study)
    places = {"PYTHONPATH": other, "TMPDIR": other, "MATPLOTLIBRC": other, "MPLBACKEND": backend}
    places |= {"PYTHONHASHSEED": "77", "LC_ALL": "C", "SOURCE_DATE_EPOCH": "86400", "MPL_IGNORE_SYSTEM_FONTS": "1"}
    command = [sys.executable, "-c", REDRAW]
    done = subprocess.run(command, cwd=other / "copy", env=os.environ | places, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{backend} {kept} False\n", "")
    ours, theirs = (
        {path.name: path.read_bytes() for path in root.glob("results/s/figures/*")}
        for root in (project.root, other / "copy")
    )
    assert len(ours) > 12 and ours.keys() == theirs.keys()
    assert [name for name in ours if ours[name] != theirs[name]] == []
