import os
import subprocess
import sys

import pytest

from crawlerlab.demo import DemoSite
from crawlerlab.similarity import load_measure
from crawlerlab.similarity.features import shingles
from crawlerlab.web.page import Page
from tests.similarity.pages import distance, page, same

OF_THE_DOM = "simhash tlsh minhash shapes widgets rted rted_collapsed jaek procrawl".split()
ARTICLE = DemoSite().answer("/journal/astronomy/1").body


@pytest.mark.parametrize(
    ("first", "second", "widgets", "shapes"),
    [
        ("<ul><li><li></ul>", "<ul><li><li><li></ul>", True, True),
        ("<ul><li><li></ul>", "<ul><li></ul>", True, True),
        ("<p></p><p></p><h1></h1>", "<p></p><p></p><h2></h2>", True, False),
        ("<p></p><p></p>", "<div></div><div></div>", False, False),
        ("<h1></h1><p></p>", "<p></p><h1></h1>", True, True),
        ("<h1></h1>", "<form></form>", True, False),
        ("<p></p><p></p>", "<h1></h1>", False, False),
    ],
)
def test_shapes_and_widgets(first, second, widgets, shapes):
    for pair in ((first, second), (second, first)):
        assert (same("widgets", *pair), same("shapes", *pair)) == (widgets, shapes)


def test_exact_compares_bytes():
    assert same("exact", "<p>a", "<p>a")
    assert not same("exact", "<p>a", "<P>a")


@pytest.mark.parametrize("name", OF_THE_DOM)
def test_scripts_and_the_port_leave_no_trace(name):
    def variant(port, script):
        origin = f"http://site.localhost:{port}"
        extra = f'<a href="{origin}/a">{origin}</a><form action="{origin}/f"></form>{script}'
        return load_measure(name)().fingerprint(page(ARTICLE + extra, origin + "/"))

    assert variant(8000, "") == variant(43210, '<script onload="x" src="/s.js">let a</script>')


def test_fingerprints_ignore_the_hash_seed():
    script = f"""
from crawlerlab.demo import DemoSite
from crawlerlab.similarity import load_measure
from crawlerlab.web.page import Page
page = Page("http://site.localhost/", DemoSite().answer("/contact").body.encode())
print([load_measure(name)().fingerprint(page) for name in {OF_THE_DOM}])
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize("name", OF_THE_DOM)
def test_empty_and_very_deep_pages(name):
    deep = "<div><button>press this one</button>" * 4990
    assert same(name, "", "")
    assert same(name, deep, deep + "<!-- -->")
    assert not same(name, "", deep)


@pytest.mark.parametrize("name", ["simhash", "minhash", "tlsh"])
def test_text_measures_read_the_whole_page(name):
    other = DemoSite().answer("/journal/astronomy/5").body
    assert same(name, ARTICLE, ARTICLE + "<p>Seen 12 times")
    assert not same(name, ARTICLE, other)


def test_simhash_survives_a_much_repeated_phrase():
    assert not same("simhash", "to and fro " * 1000, "up and down " * 1000)


def test_shingles_of_short_and_unspaced_text():
    assert shingles(page("Not <b>Found</b>")) == {"not found"}
    assert shingles(page("東京の天気")) == {"東 京 の", "京 の 天", "の 天 気"}


def test_minhash_estimates_the_jaccard_distance():
    first, second = (page(" ".join(map(str, range(n, n + 9000)))) for n in (0, 3000))
    assert distance("minhash", first, second) == pytest.approx(0.5, abs=0.12)


def test_markup_too_short_for_tlsh_must_be_equal():
    first, second = (Page("http://site.localhost/", body) for body in (b"a", b"b"))
    assert same("tlsh", first, first, threshold=5000)
    assert not same("tlsh", first, second, threshold=5000)
    assert not same("tlsh", ARTICLE, second, threshold=5000)


def test_jaek_averages_the_sets_that_either_page_has():
    links = "<a href=/a></a><a href=/b></a>"
    form = "<form action=/f method=post><input name={}></form>"
    assert distance("jaek", page(links), page("<a href=/a></a>")) == 0.5
    assert distance("jaek", page(links), page(links + "<p onclick=go()>")) == 0.5
    assert distance("jaek", page(links + form.format("x")), page(links + form.format("y"))) == 0.5
    assert distance("jaek", page("one"), page("two")) == 0


def test_jaek_prefers_the_listeners_that_a_browser_found():
    first, second = page("<div></div>"), page("<div></div>")
    first.clickables, second.clickables = [("click", "div", "html>body>div")], []
    assert distance("jaek", first, second) == 1


def test_procrawl_needs_text_hrefs_and_buttons_to_agree():
    original = "<a href=/a>go</a><p><button>ok</button>"
    assert same("procrawl", original, "<b><a href=/a>go</a></b><p class=x><button>ok</button>")
    for old, new in (("go", "stop"), ("=/a", "=/b"), ("<p>", "<div>")):
        assert not same("procrawl", original, original.replace(old, new))
