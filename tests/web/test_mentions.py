"""What the readers of styles, headers and markup must not take for a URL, and bad input."""

import pytest

from crawlerlab.web.discovery import SOURCES, headers, styles
from crawlerlab.web.discovery.reading import Discoverer
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page

URL = "http://site.localhost/a/"


def found_in(html):
    page = Page(URL, html.encode())
    discoverer = Discoverer(SOURCES, URL, page.party, page.links)
    discoverer.read_page(page)
    return [(link.url.removeprefix(URL), link.place, link.guessed) for link in discoverer.links()]


def test_styles_give_only_what_a_browser_loads():
    css = """
        @namespace svg url(http://www.w3.org/2000/svg); @import url(a) supports(display: grid);
        /* url(comment) */ a::after { content: "url(text)"; src: url("b") format("woff") }
        @supports (background: url(test)) { a { background: url(c) } } a { b: url(d"""
    assert [mention.href for mention in styles.mentions(css)] == ["a", "b", "c", "d"]
    assert [mention.href for mention in styles.mentions("(" * 5000 + "url(a)")] == ["a"]


def test_headers_that_name_origins_or_hold_secrets_give_nothing():
    fields = {
        "link": "<https://cdn.localhost>; rel=preconnect",
        "content-security-policy": "script-src https://cdn.localhost/js/",
        "access-control-allow-origin": "https://app.localhost",
        "set-cookie": "next=https://site.localhost/secret; Path=/",
        "content-type": "text/html",
    }
    assert list(headers.mentions(fields)) == []


@pytest.mark.parametrize(
    "html",
    [
        '<a href="b">known</a><!-- <a href="b"> --><img src="c.png" data-src="c.png">',
        '<x-button icon="home" data="rows" data-ratio="16/9" data-date="1/2/2020" name="opt.xml">',
        '<template><a href="/user/{{ id }}"></a></template><svg><use href="#icon"/></svg>',
        '<link rel="preconnect" href="http://cdn.localhost"><p style="background: url(data:,)">',
        '<meta name="viewport" content="width=device-width, initial-scale=1.0">',
        '<div id="left"></div> <!-- /left --><p data-src="none"><!-- /.wrap -->',
        "Run <code>/bin/true</code> and/or <pre>cat /home/me/notes</pre>",
    ],
)
def test_markup_that_mentions_nothing_new(html):
    assert found_in(html) == []


def test_a_sure_mention_wins_over_a_guess():
    html = '<!-- <a href="b"> --><q cite="b"></q><code>GET /a/api/users</code>'
    assert found_in(html) == [("b", "cite", False), ("api/users", "text", True)]


def test_what_no_browser_shows_as_a_link_is_none():
    html = """<a xlink:href="html"></a><template><a href="inert"></a></template>
        <p><template shadowrootmode="no"><a href="invalid"></a></template></p>
        <object data="a.swf"></object><embed src="film" type="video/mp4">"""
    assert [link.kind for link in Page(URL, html.encode()).links] == ["media", "media"]


def test_shadow_roots_past_the_limit_are_refused():
    with pytest.raises(LimitError, match="too_deep"):
        Page(URL, b"<p><template shadowrootmode=open>" * 40).links  # noqa: B018


@pytest.mark.parametrize(
    "prolog",
    [
        "",
        '<?xml version="1.0"?><!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.1//EN" "missing.dtd">',
        '<!DOCTYPE html [<!ENTITY unused SYSTEM "missing.txt">]>',
    ],
)
def test_xhtml_is_parsed_as_xml(prolog):
    xml = f"""{prolog}<html xmlns="http://www.w3.org/1999/xhtml"><head><title>caf&eacute;</title>
        <script src="a.js"/></head><body><a href="b?c&amp;d">R&amp;D</a><br/></body></html>"""
    page = Page(URL, xml.encode(), "application/xhtml+xml")
    assert page.title == "café"
    assert [(link.href, link.text) for link in page.links] == [("a.js", ""), ("b?c&d", "R&D")]
