"""The pages in Chromium, opened as files."""

import os
import shutil

import pytest
import report_studies as studies
from support import Project

from switchback.report import publishing

PAGES = ["index", "amended", "amended.amendment-1", "forged", "tuned", "large", "awk_wärd", "frozen"]
OUT_OF_VIEW = """() => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
  const scrolls = [document.documentElement, ...document.querySelectorAll(".sheet, .card, .lines, figure")];
  return scrolls.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 80));
}"""
CONTRASTS = """() => [...document.querySelectorAll("p, .badge, a, td b, dt")].slice(0, 300).map(element => {
  const light = colour => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  let box = element;
  while (getComputedStyle(box).backgroundColor === "rgba(0, 0, 0, 0)") box = box.parentElement;
  return light(getComputedStyle(element).color) / light(getComputedStyle(box).backgroundColor);
})"""


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("browser"))
    for make in (studies.amended, studies.forged, studies.tuned, studies.awkward):
        make(project)
    studies.sizes(project, "large", count=2000, holds="all(delta < 199.85)")
    studies.register(project, "frozen", {"size": [5]}, {"H1": {"says": "It will be small.", "holds": "all(error < 1)"}})
    project.freeze("frozen")
    publishing.draw(project.workspace, ["tuned"])
    for study in project.workspace.studies():
        publishing.write_audit(project.workspace, study)
    publishing.write_pages(project.workspace, *project.workspace.studies())
    return project.workspace.reports


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, reports):
    """Opens a page, which must raise no error and ask for nothing outside reports/."""
    faults, tabs = [], []

    def is_ours(url):
        return url.startswith(("data:", reports.as_uri()))

    def open_page(name, width=1280, **options):
        tab = browser.new_page(viewport={"width": width, "height": 800}, **options)
        tab.on("request", lambda request: is_ours(request.url) or faults.append(request.url))
        tab.on("console", lambda message: message.type != "error" or faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(error))
        tab.goto((reports / f"{name}.html").as_uri())
        tabs.append(tab)
        return tab

    yield open_page
    for tab in tabs:
        tab.close()
    assert faults == []


@pytest.mark.parametrize("width", [390, 1280])
def test_nothing_lies_out_of_view(visit, reports, width):
    tab = visit("index", width)
    for name in PAGES:
        tab.goto((reports / f"{name}.html").as_uri())
        assert tab.evaluate(OUT_OF_VIEW) == [], name


def test_an_amended_study_shows_both_verdicts(visit):
    tab = visit("index", 390)
    tab.locator("#studies").get_by_role("link", name="amended", exact=True).click()
    assert tab.inner_text("#verdicts li > .badge") == "hit"
    assert "originally miss" in tab.inner_text("#verdicts")
    assert "H1" in tab.inner_text("header .alert")
    tab.get_by_role("link", name="as first frozen").click()
    assert tab.inner_text("#verdicts li > .badge") == "miss"
    assert tab.get_attribute("header .alert a", "href") == "amended.amendment-1.html"


def test_a_failed_audit_is_on_the_first_screen_of_its_page_and_of_the_index(visit):
    for name in ("forged", "index"):
        alert = visit(name, 390).locator("header .alert", has_text="audit")
        assert alert.bounding_box()["y"] < 700
    assert "0/c1" in visit("forged").inner_text("#audit")


def test_a_tuned_comparison_reads_on_a_phone_without_scripts(visit, reports):
    tab = visit("tuned", 390, java_script_enabled=False)
    assert tab.locator("#verdicts li > .badge").all_inner_texts() == ["hit", "inconclusive"]
    muon = tab.locator("#comparison tr", has_text="muon").first
    assert {"0.01", "0.9170", "+0.0150"} <= set(muon.inner_text().split())
    tab.locator("#comparison .term", has_text="Δ").first.click()
    assert "positive Δ" in tab.inner_text(":popover-open")
    widths = [image.bounding_box()["width"] for image in tab.locator("figure img").all()]
    assert len(widths) >= 3
    assert min(widths) >= 352
    files = [reports / link.get_attribute("href") for link in tab.locator("figcaption a").all()]
    assert [file.read_bytes()[:4] for file in files] == [b"%PDF"] * len(widths)


def test_two_thousand_cells_sort_and_filter(visit, reports):
    tab = visit("large")
    assert (reports / "large.html").stat().st_size < 500_000
    assert tab.locator("#claim-H1 > .sheet td.bad").count() == 2
    assert tab.evaluate("document.documentElement.scrollHeight") < 6000
    fits = tab.locator("#design details", has_text="Every fit")
    fits.locator("summary").click()
    size = fits.locator("th .sort").all_inner_texts().index("size") + 1
    first_size = fits.locator(f"tbody tr:not([hidden]) td:nth-child({size})").first
    for expected in ("1", "2000"):  # the anchor has no Δ, and stays last
        fits.locator("th .sort", has_text="Δ").click()
        assert first_size.inner_text() == expected
    for words, expected in {"size=17": "17", "Δ=+1.9000": "19", "c1999 a1": "1999"}.items():
        fits.locator("input").fill(words)
        assert (fits.locator("tbody tr:not([hidden])").count(), first_size.inner_text()) == (1, expected)


def test_users_text_stays_text(visit):
    tab = visit("awk_wärd", 390)
    assert tab.inner_text("h1") == studies.AWKWARD
    assert tab.title().endswith(studies.AWKWARD)
    assert tab.locator("script").count() == 1
    labels = tab.evaluate("[...document.querySelectorAll('td')].map(td => getComputedStyle(td, '::before').content)")
    assert '"λ\'; <b>%"' in labels


def test_text_has_contrast_in_light_dark_and_print(visit):
    tab = visit("amended", color_scheme="dark")
    assert min(tab.evaluate(CONTRASTS)) >= 4.5
    for setting in ({"media": "print"}, {"media": "screen", "color_scheme": "light"}):
        tab.emulate_media(**setting)
        assert max(tab.evaluate(CONTRASTS)) <= 1 / 4.5


def test_a_miss_weighs_as_much_as_a_hit_and_a_rejected_alternative_is_no_miss(visit):
    def style(tab, selector, name):
        return tab.locator(selector).first.evaluate(f"element => getComputedStyle(element).{name}")

    missed, hit = visit("amended"), visit("amended.amendment-1")
    assert style(missed, "h3 .badge", "font") == style(hit, "h3 .badge", "font")
    assert style(missed, "h3 .badge", "color") != style(missed, ".badge:has-text('rejected')", "color")
