"""The reports in real Chromium."""

import math
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings, strategies
from playwright.sync_api import sync_playwright

from crawlerlab.reports import charts
from crawlerlab.reports.charts import round_ticks
from crawlerlab.reports.comparison_report import report_comparison
from crawlerlab.reports.run_report import report_run
from tests.reports.awkward import SCRIPT_TITLE
from tests.reports.helpers import report_of
from tests.support.programs import need

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
STRAY_CHART_TEXT = """[...document.querySelectorAll('svg.chart text')].filter(text => {
    const own = text.getBoundingClientRect(), box = text.closest('section').getBoundingClientRect();
    return own.left < box.left || own.right > box.right;
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium", "apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def show(browser):
    """Opens a file, and afterwards requires that it asked for nothing and broke no rule."""
    tab, requests, complaints = browser.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))

    def open_file(path):
        tab.goto(path.as_uri())
        return tab

    yield open_file
    assert requests == [tab.url]
    assert complaints == []
    tab.close()


def test_the_report_shows_its_figures_and_fits_any_screen(demo, show, tmp_path):
    report_run(demo.path, tmp_path / "report.html", as_json=False)
    tab, report = show(tmp_path / "report.html"), report_of(demo.path)
    figures = tab.inner_text(".tiles:last-of-type")
    assert f"References\n{report['totals']['references']:,}" in figures
    assert tab.inner_text(".methods") == report["methods"]
    assert tab.inner_text(".command") == report["command"]
    assert tab.locator("#coverage polyline").count() == 4
    assert tab.evaluate("getComputedStyle(document.querySelector('.tiles')).display") == "grid"
    assert tab.evaluate("[...document.links].every(a => document.querySelector(a.hash))")

    last_duplicate = tab.locator("#duplicates tbody tr").last
    assert not last_duplicate.is_visible()
    tab.click("#duplicates summary")
    assert last_duplicate.is_visible()

    for width in (380, 1300):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate(STRAY_CHART_TEXT) == []


def test_crawled_text_is_shown_as_text(awkward, show, tmp_path):
    report_run(awkward.path, tmp_path / "report.html", as_json=False)
    tab = show(tmp_path / "report.html")
    assert SCRIPT_TITLE in tab.inner_text("#duplicates")
    assert "[2J<b>" in tab.inner_text("#broken")
    assert tab.locator("script, img, b, a:not([href^='#'])").count() == 0


def test_the_comparison_is_inert_too(demo, awkward, show, tmp_path):
    report_comparison(demo.path, awkward.path, tmp_path / "compare.html", as_json=False)
    tab = show(tmp_path / "compare.html")
    assert "[2J<b>" in tab.text_content("#overlap")
    assert tab.locator("script, img, b, a:not([href^='#'])").count() == 0


VALUES = strategies.one_of(
    strategies.integers(-(10**9), 10**9),
    strategies.integers(-(10**6), 10**6).map(lambda number: number / 1000),
    strategies.just(math.nan),
)


@settings(max_examples=40)
@given(strategies.lists(strategies.tuples(VALUES, VALUES), max_size=5))
def test_charts_are_well_formed_for_any_data(points):
    series = [charts.Series("<a>", points), charts.Series("&", points[:1])]
    for chart in (
        charts.line_chart(series, "<x>", "<y>"),
        charts.scatter(series, "x", "y"),
        charts.histogram([x for x, _ in points], "x", "y"),
        charts.bar_chart([charts.Bar('"<', x, y, y + 1) for x, y in points], "x"),
    ):
        elements = list(ElementTree.fromstring(f"<div>{chart}</div>").iter())
        assert not any("nan" in value for each in elements for value in each.attrib.values())
        assert all(float(each.get("width", 0)) >= 0 for each in elements)


@given(VALUES.filter(math.isfinite), VALUES.filter(math.isfinite))
def test_ticks_enclose_the_data(one, other):
    low, high = sorted((one, other))
    ticks = round_ticks(low, high)
    assert ticks[0] <= low + 1e-6 * abs(high - low)
    assert ticks[-1] >= high - 1e-6 * abs(high - low)
    assert 2 <= len(ticks) <= 9
