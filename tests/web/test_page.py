from itertools import product

import pytest

from crawlerlab.web.decoding import decode, is_html
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page
from crawlerlab.web.urls import resolve

URL = "http://site.localhost/x/y/p"


def urls(html, content_type="text/html; charset=utf-8"):
    return [link.url for link in Page(URL, html.encode(), content_type).links]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<a href="a"></a><base target=x><base href="/1/"><base href="/2/">', ["/1/a"]),
        ('<base href="http://[bad/"><a href="a">', ["/x/y/a"]),
        ('<base href="javascript:0"><a href="a">', ["/x/y/a"]),
        ('<a href></a><a href="#top"></a><a href="?"></a><a>', ["/x/y/p", "/x/y/p", "/x/y/p?"]),
        (r'<a href="\a\..\b^"></a><a href="//SITE.localhost:80">', ["/b%5E", "/"]),
        ('<a href="http://site.localhost:/e">', ["/e"]),
        ('<a href="/q?a=1&copy=2&amp;b">', ["/q?a=1&copy=2&b"]),
        ("<!--<a href=a>--><template><a href=b></template><textarea><a href=c>", []),
        ("<img srcset='/a, /b 2x,/c,d 100w (x, y),/e' src=/f>", ["/f", "/a", "/b", "/c,d", "/e"]),
        ("<img src=''><iframe src=/a srcdoc=x></iframe><div href=/b src=/c>", []),
    ],
)
def test_references(html, expected):
    assert urls(html) == [f"http://site.localhost{target}" for target in expected]


def test_a_lone_surrogate_becomes_the_replacement_character():
    assert resolve("/\ud800", URL) == "http://site.localhost/%EF%BF%BD"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0;url=/a", "/a"),
        ("5 , URL = &quot;/a&quot;x", "/a"),
        ("0.5 /a", "/a"),
        ("0", None),
        ("0; url=p", None),
        ("soon; url=/a", None),
    ],
)
def test_meta_refresh(content, expected):
    page = Page(URL, f'<meta http-equiv="Refresh" content="{content}">'.encode())
    assert page.refresh_url() == (expected and f"http://site.localhost{expected}")


def test_a_refresh_for_browsers_without_scripts_is_no_hop():
    assert not Page(
        URL, b"<noscript><meta http-equiv=refresh content=0;/a></noscript>"
    ).refresh_url()


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("é€".encode("utf-16"), "text/html; charset=utf-8"),
        ("é€".encode("cp1252"), "text/html; charset=ISO-8859-1"),
        ("<meta charset=utf-8>é€".encode("cp1252"), 'text/html; charset="windows-1252"'),
        ("<meta charset=utf-16>é€".encode(), "text/html; charset=nonsense"),
        ("é€".encode(), None),
        ("é€".encode("cp1252"), None),
    ],
)
def test_decoding(body, content_type):
    assert decode(body, content_type)[0].endswith("é€")


def test_only_an_undeclared_body_is_sniffed():
    assert is_html(None, b" <!DOCTYPE html>")
    assert not is_html("text/plain", b"<!DOCTYPE html>")
    assert not is_html(None, b"%PDF-")


def test_title_and_text_are_what_a_reader_sees():
    page = Page(URL, b"<svg><title>icon</title></svg><script>x</script><p>a\n<b>b</b>")
    assert page.title is None
    assert page.text.endswith("a b")
    assert len(page.scripts) == 1


def test_sloppy_but_real_markup_is_within_the_limits():
    assert Page(URL, b"<table>" + b"<tr><td><font>x<td><p>y" * 20_000).elements > 100_000
    assert Page(URL, b"<ul>" + b"<li><span><b>x</li><p><font>y" * 20_000).tree_depth < 20
    assert Page(URL, b"<b><p>x</b></p><div><span></div>" * 8_000).elements > 32_000
    assert Page(URL, b'<svg><path d="' + b"1 " * 100_000 + b'">').elements == 5
    assert Page(URL, b"<font>x" * 4_000).tree_depth == 4_002
    assert Page(URL, b"<p><button></p>" * 6_000).tree_depth == 5  # each ends the one before


@pytest.mark.parametrize(
    "unit",
    [
        "<div></x>",
        "<p><div>",
        "<li><ul>",
        "<table><td>",
        "<svg/><g>",
        "<span><div></span>",
        "<b><div></b>",
        "<li><ul></li>",
        "<x><div></x>",
    ],
)
def test_nesting_in_disguise_is_refused(unit):
    with pytest.raises(LimitError, match="too_deep"):
        Page(URL, unit.encode() * 5_100)


def test_deep_nesting_that_is_closed_again_is_refused():
    with pytest.raises(LimitError, match="too_deep"):
        Page(URL, b"<div>" * 5_100 + b"</div>" * 5_100)


@pytest.mark.parametrize("identifiers", ['SYSTEM "about:legacy-compat"', "SYSTEM ''", "PUBLIC 'a'"])
def test_a_page_with_any_doctype_can_be_cloned(identifiers):
    page = Page(URL, f"<!-- a --><!DOCTYPE html {identifiers}><!-- b --><p>Some text".encode())
    assert page.text == page.tree.clone().text() == "Some text"


@pytest.mark.parametrize("base", ["/a/b", "/a/b/", "/a/b?q=/x/y", "/a/%2e%2e/b#/c/d", "//a//b"])
def test_a_remembered_path_resolves_as_any_other(base):
    hrefs = ["x", "./", "..", "../x#y", "//other.localhost/x", "/x", "%2e", "?q", "#f", "", "HTTP:"]
    url = resolve(f"http://site.localhost{base}")
    page = Page(url, "".join(f'<a href="{href}"></a>' for href in hrefs).encode())
    assert [link.url for link in page.links] == [resolve(href, url) for href in hrefs]


@pytest.mark.parametrize("depth", [1, 13, 14, 15, 30, 31])
def test_elements_and_levels_are_counted_without_comments(depth):
    page = Page("http://site.localhost/", b"<div><hr>" * depth + b"<b><!-- note --></b>")
    assert (page.elements, page.tree_depth) == (3 + 2 * depth + 1, 2 + depth + 1)


@pytest.mark.parametrize("body", [b"<meta", b" " * 1019 + b"<meta name=a>"])
def test_a_meta_tag_may_be_cut_where_the_search_for_an_encoding_ends(body):
    assert Page(URL, body).encoding == "cp1252"


def test_pages_that_share_an_href_each_resolve_it_against_their_own_address():
    hrefs = "/a a ../a /../a //b.test/a /a?x=1 a?x=1 .?x ?x=1 /a?# a?x#y /%2e%2e/a // /".split()
    body = "".join(f'<a href="{href}">x</a>' for href in hrefs).encode()
    for origin in ("http://a.test", "https://a.test", "http://me@a.test:81"):
        for url in (f"{origin}/", f"{origin}/b/c?d=1", f"{origin}/b/e/"):
            assert [link.url for link in Page(url, body).links] == [resolve(h, url) for h in hrefs]


@pytest.mark.parametrize("base", ["http://a.localhost/", "https://u:p@a.localhost:8/x//z.y?q=1/2"])
def test_the_short_way_for_plain_references_agrees_with_the_url_parser(base):
    hrefs = list(map("".join, product(["", "/", ".", "%2e", "a", "?", "#", "%"], repeat=5)))
    page = Page(base, "".join(f'<a href="{href}"></a>' for href in hrefs).encode())
    assert [link.url for link in page.links] == [resolve(href, base) for href in hrefs]
