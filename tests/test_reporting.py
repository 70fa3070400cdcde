import itertools
import os
import shutil
import subprocess
import xml.etree.ElementTree as ET

import matplotlib
import pytest
from markdown_it import MarkdownIt
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from support import REPOSITORY, SMALL

from switchback.report import markup, publishing
from switchback.report.figures import drawing, style
from switchback.storage.workspace import Workspace

HOSTILE = "=1+1 <script>document.title='run'</script> $x_1$ a|b _c_ 50% [d](e) `f` \\g &amp;"
STUDY = """\
title: {text}
seen: {text}
experiment: {{function: "own.py:run", metric: error}}
seeds: [0]
cells: {{name: [{text}, plain], size: {sizes}}}
anchor: {{size: 0}}
claims:
  H_1: {{says: {text}, holds: all(delta < 0.5), alternative: {{says: {text}, holds: all(delta > 2)}}}}
"""


def record_hostile(lab, cells):
    lab.write("own.py", "def run(s, seed):\n    return {'error': s['size'] ** 2 / 9, 'trace': [9, 5, s['size']]}\n")
    lab.record("s", STUDY.format(text="'" + HOSTILE.replace("'", "''") + "'", sizes=list(range(1, cells // 2 + 1))))


def overlaps(figure):
    """Pairs of texts that overlap, and texts that leave the figure."""
    canvas, boxes = FigureCanvasAgg(figure), {}
    canvas.draw()
    draw = Text.draw

    def note(text, renderer):
        if text.get_visible() and text.get_text().strip():
            boxes[id(text)] = text.get_text(), Text.get_window_extent(text, renderer).padded(-0.5)
        draw(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", note)
        figure.set_layout_engine(None)
        canvas.draw()
    assert boxes
    page = figure.bbox.padded(1)
    outside = [text for text, box in boxes.values() if not (page.contains(*box.min) and page.contains(*box.max))]
    return outside + [(a, b) for (a, one), (b, two) in itertools.combinations(boxes.values(), 2) if one.overlaps(two)]


def assert_no_labels_overlap(workspace, studies):
    for study in publishing.recorded(workspace, studies):
        for name, artist in drawing.artists(study).items():
            with style.applied():
                made = artist()
                assert not made or overlaps(made[0]) == [], f"{study.lock.study}: {name}"


@pytest.mark.parametrize("cells", [4, 200])
def test_no_labels_overlap_in_a_new_study(lab, cells):
    record_hostile(lab, cells)
    assert_no_labels_overlap(lab.workspace, ["s"])


def test_no_labels_overlap_in_the_shipped_studies():
    assert_no_labels_overlap(Workspace(REPOSITORY), Workspace(REPOSITORY).studies())


def test_users_text_stays_text_in_every_format(lab):
    record_hostile(lab, 4)
    lab.cli("report")
    parser = MarkdownIt("commonmark", {"html": True}).enable("table")
    for page in ("results/s/README.md", "reports/s.registration.md"):
        inline = [token.children for token in parser.parse(lab.read(page)) if token.type == "inline"]
        texts = ["".join(child.content for child in children if child.type == "text") for children in inline]
        assert sum(HOSTILE in text for text in texts) >= 3
        assert not any(child.type == "html_inline" for children in inline for child in children)
    assert r"\textless{}script\textgreater{}" in lab.read("reports/s.verdicts.tex")
    assert markup.latex(r"$x_1$ a|b 50% \g &") == r"\$x\_1\$ a\textbar{}b 50\% \textbackslash{}g \&"
    labels = [node.text for node in ET.parse(lab.root / "results/s/figures/cells.svg").iterfind(".//{*}text")]
    assert any("=1+1 <script>document.title='run'</script> $x_1$" in label for label in labels)
    assert lab.rows("s")[0]["name"] == "'" + HOSTILE


@pytest.mark.parametrize("width", [1280, 375])
def test_pages_in_a_browser(lab, width):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs Chromium on PATH")
    record_hostile(lab, 4)
    lab.record("small", SMALL)
    lab.cli("report")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": width, "height": 800})
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for study in ("s", "small"):
            page.goto((lab.root / "reports" / "index.html").as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.get_by_role("link", name=study, exact=True).click()
            page.wait_for_load_state()
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("document.images.length >= 3 && [...document.images].every(i => i.naturalWidth)")
            assert page.inner_text("h1") == {"s": HOSTILE, "small": "A small study"}[study]
            assert page.locator("script").count() == 0
        hit, miss = (
            page.locator(f"td.{word}").first.evaluate("e => getComputedStyle(e).font") for word in ("hit", "miss")
        )
        assert hit == miss
        assert all(url.endswith(".html") or url.startswith("data:") for url in requests)


def test_more_figures_from_a_few_lines_that_touch_no_lock(recorded):
    path = "registrations/small.figures.yaml"
    recorded.write(path, "figures:\n  legs:\n    caption: Legs.\n    x: lg\n    log: x\n    colour: grade\n")
    assert (
        "small.figures.yaml:4: figures.legs.x: unknown name 'lg'; did you mean 'leg'"
        in recorded.cli("figures", status=2).err
    )
    recorded.edit(path, "lg", "leg")
    assert recorded.snakemake("figures").returncode == 0
    assert "grade = 0.1" in recorded.read("results/small/figures/legs.svg")
    recorded.cli("verify")


def test_a_scatter_shows_where_fits_were_void(lab):
    lab.write("own.py", "def run(s, seed):\n    return {'error': s['size'] if s['size'] < 9 else float('nan')}\n")
    lab.record("s", STUDY.format(text="t", sizes=[1, 2, 30]))
    lab.write("registrations/s.figures.yaml", "figures: {sizes: {caption: Sizes., x: size, colour: name}}")
    with style.applied():
        figure, _ = drawing.artists(publishing.recorded(lab.workspace, ["s"])[0])["sizes"]()
        assert overlaps(figure) == []
    axes = figure.axes[0]
    assert [list(line.get_xdata()) for line in axes.lines if line.get_marker() == "x"] == [[30, 30]]
    assert axes.get_xlim()[1] > 30


def test_a_figures_bytes_do_not_depend_on_where_matplotlib_or_temporary_files_lie(lab, tmp_path):
    lab.write("own.py", "def run(s, seed):\n    return {'error': s['size']}\n")
    lab.record("s", STUDY.format(text="Latin", sizes=[1, 2]))
    lab.write(
        "registrations/s.figures.yaml",
        """figures:
        step: {caption: A diagram., kind: traverse-step}
        cyrillic: {caption: Outside the cut., x: size, x_label: Ж}
        chinese: {caption: Outside the whole font., x: size, x_label: 漢}""",
    )
    shutil.copytree(matplotlib.__path__[0], tmp_path / "m" / "matplotlib")
    drawn = []
    for temporary in (tmp_path / "a", tmp_path / "z"):  # a PDF lists its fonts in the order of their paths
        temporary.mkdir()
        places = {"PYTHONPATH": str(tmp_path / "m"), "TMPDIR": str(temporary)}
        places["MPL_IGNORE_SYSTEM_FONTS"] = "1" if drawn else ""
        run = subprocess.run(lab.command("figures"), env=os.environ | places, capture_output=True, check=True)
        assert not run.stderr
        drawn.append({path.name: path.read_bytes() for path in lab.root.glob("results/s/figures/*")})
    assert [name for name, content in drawn[0].items() if content != drawn[1][name]] == []
    assert b"LastResort" in drawn[0]["chinese.pdf"]
    assert b"LastResort" not in drawn[0]["cyrillic.pdf"]
