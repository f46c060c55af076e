import xml.etree.ElementTree as ET
from collections import Counter
from urllib.parse import urljoin

import pytest
from selectolax.lexbor import LexborHTMLParser

from crawlerlab.demo import DemoSite
from crawlerlab.demo.model import PORT_MARK
from crawlerlab.errors import InputError

ORIGIN = "http://demo.localhost"
SITE = DemoSite()
TRUTH = SITE.truth()


def test_the_truth_agrees_with_the_markup():
    unlinked = [*TRUTH.orphans, *TRUTH.form_only, *TRUTH.ascent_only, "/search?q=x"]
    for path, page in TRUTH.walk(["/", *unlinked], obey_robots=False):
        if page.location:
            continue
        assert page.status == 200 or path in TRUTH.broken
        tree = LexborHTMLParser(page.body.replace(PORT_MARK, ""))
        written = [
            next(node.attributes[n] for n in ("href", "src", "action") if n in node.attributes)
            for node in tree.css(":is(a, img, iframe, form, script[src], link[rel=stylesheet])")
        ]
        assert written == [r.href for r in page.references if r.kind != "srcset"], path
        for reference in page.references:
            assert urljoin(ORIGIN + path, reference.href) == urljoin(ORIGIN, reference.target)
        assert (page.images, page.forms) == (len(tree.css("img")), len(tree.css("form")))
        assert page.external_links == len(tree.css('a[href^="http"]'))
        assert page.title == tree.css_first("title").text()
        inline = [node.text() for node in tree.css("script:not([src]):not([type])")]
        assert inline == [script.source for script in page.scripts if script.url is None]


def test_everything_that_pages_embed_exists():
    references = {r for page in TRUTH.pages.values() for r in page.references if r.internal}
    embedded = {r.target for r in references if r.kind not in ("a", "form")}
    assert {SITE.answer(target).status for target in embedded} == {200}


def test_duplicates_are_exact_and_near_duplicates_are_not():
    by_body = Counter(page.body for _, page in TRUTH.walk() if page.status == 200)
    assert by_body.total() - len(by_body) == len(TRUTH.duplicates) > 0
    for copy, original in TRUTH.duplicates.items():
        assert SITE.answer(copy).body == SITE.answer(original).body
    assert TRUTH.near_duplicates
    for copy, original in TRUTH.near_duplicates.items():
        assert 0 < len(SITE.answer(copy).body) - len(SITE.answer(original).body) < 50


def test_hidden_pages_are_not_linked():
    hidden = TRUTH.orphans | TRUTH.ascent_only | TRUTH.form_only.keys() | TRUTH.members_only
    assert not hidden & TRUTH.templates.keys()
    assert TRUTH.disallowed == {"/private/staff"}


def test_the_sitemaps_name_real_pages_and_the_orphans():
    def locations(path):
        nodes = ET.fromstring(SITE.answer(path).body).findall(".//{*}loc")
        return {node.text.removeprefix(ORIGIN) for node in nodes}

    listed = set().union(*map(locations, locations("/sitemap.xml")))
    assert listed - TRUTH.templates.keys() == TRUTH.orphans


@pytest.mark.parametrize("size", [300, 2000])
def test_the_site_has_its_size_and_the_calendar_does_not_grow(size):
    templates = Counter(page.template for _, page in DemoSite(3, size).truth().walk())
    assert templates.total() == pytest.approx(size, rel=0.03)
    assert templates["calendar"] == 96


def test_any_page_of_a_huge_site_is_made_on_demand():
    page = DemoSite(size=10**9, links_per_page=47).answer("/forum/thread/100000000")
    assert page.status == 200
    assert page.body.count("<a ") == 47


def test_the_seed_decides_the_pages():
    assert DemoSite(1).answer("/").body == DemoSite(1).answer("/").body != SITE.answer("/").body


@pytest.mark.parametrize(
    "path",
    ["/journal/baking/1", "/gallery/0", "/gallery/999", "/shop/?page=99", "/calendar/2033/01",
     "/calendar/2025/13", "/permalink/999", "/static/none.js", "/gallery/" + "9" * 5000, ""],
)  # fmt: skip
def test_paths_outside_the_model_are_missing(path):
    assert SITE.answer(path).status == 404


def test_search_terms_stay_text():
    assert "&lt;b&gt;”" in SITE.answer("/search?q=%3Cb%3E%00").body


@pytest.mark.parametrize("arguments", [{"size": 0}, {"links_per_page": -1}])
def test_bad_sizes_are_refused(arguments):
    with pytest.raises(InputError):
        DemoSite(**arguments)
