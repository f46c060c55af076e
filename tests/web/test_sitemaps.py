import gzip

import pytest

from crawlerlab.web import sitemaps
from crawlerlab.web.sitemaps import Sitemap, parse_sitemap

A, B = "http://a.localhost/grün", "http://a.localhost/?x=1&copy=2"
ESCAPED = B.replace("&", "&amp;")
URLS = f"<url><loc>\n {A} </loc><lastmod>2020</lastmod></url><url><loc>{ESCAPED}</loc></url>"
XML = f'<?xml version="1.0"?><urlset xmlns="urn:any">{URLS}</urlset>'
FORMS = {
    "xml": XML.encode(),
    "gzip": gzip.compress(XML.encode()),
    "gzip twice": gzip.compress(gzip.compress(XML.encode())),
    "bom and space": f"\n  {XML}".encode("utf-8-sig"),
    "utf-16": XML.encode("utf-16"),
    "latin-1": XML.replace("?>", ' encoding="ISO-8859-1"?>').encode("latin-1"),
    "php warning": f"Warning: deprecated\n{XML}".encode(),
    "bare ampersand": XML.replace("&amp;", "&").encode(),
    "references": XML.replace("ü", "&#252;").replace("&amp;", "&#x26;").encode(),
    "cdata": XML.replace(ESCAPED, f" <![CDATA[{B}]]>").encode(),
    "comments": f"<!-- <html> --><urlset><!--<url><loc>x</loc></url>-->{URLS}</urlset>".encode(),
    "prefix": f"<urlset>{URLS}</urlset>".replace("<", "<s:").replace("<s:/", "</s:").encode(),
    "images": XML.replace(
        "<url>", "<url><i:image><i:loc>x</i:loc></i:image><image><loc>y</loc></image>"
    ).encode(),
    "text": f"{A}\r\n\r\n  {B}".encode("utf-8-sig"),
    "rss": f"<rss><channel><link>x</link><item><link>{A}</link></item>"
    f"<item><atom:link href='y'/><link>{ESCAPED}</link></item></channel></rss>".encode(),
    "atom": f"<feed><link href='x'/><entry><link rel='edit' href='y'/><link href='{A}'/></entry>"
    f'<entry><link rel="alternate" href="{ESCAPED}"/></entry></feed>'.encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_urls(form):
    assert parse_sitemap(FORMS[form]) == Sitemap([A, B])


def test_an_index_lists_sitemaps():
    body = f"<sitemapindex><sitemap><loc>{A}</loc></sitemap></sitemapindex>"
    assert parse_sitemap(body.encode()) == Sitemap(sitemaps=[A])


def test_an_empty_sitemap_is_no_error():
    assert parse_sitemap(b'<urlset xmlns="http://a/b"/>') == Sitemap()


@pytest.mark.parametrize("body", [f"<!doctype html><html>\n{A}\n{URLS}", "Not found", "", "{}"])
def test_a_soft_404_gives_no_urls(body):
    assert parse_sitemap(body.encode()) == Sitemap(error="not a sitemap")


@pytest.mark.parametrize("form", ["xml", "gzip", "cdata", "atom"])
def test_a_file_cut_anywhere_gives_whole_urls_and_an_error(form):
    found = [parse_sitemap(FORMS[form][:end]) for end in range(len(FORMS[form]) - 1)]
    assert all(sitemap.error for sitemap in found)
    assert {tuple(sitemap.urls) for sitemap in found} == {(), (A,), (A, B)}


def test_entities_are_refused():
    body = b'<!DOCTYPE urlset [<!ENTITY a "b">]><urlset><url><loc>&a;</loc></url></urlset>'
    assert parse_sitemap(body) == Sitemap(error="declares XML entities")


def test_limits_keep_what_came_before(monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_SITEMAP_BYTES", 2**20)
    bomb = gzip.compress(f"<urlset>{URLS}".encode() + b" " * 2**21)
    assert parse_sitemap(bomb) == Sitemap([A, B], error="larger than 1 MiB")
    monkeypatch.setattr(sitemaps, "MAX_SITEMAP_URLS", 1)
    assert parse_sitemap(XML.encode()) == Sitemap([A], error="more than 1 URLs")


def test_reading_stops_where_a_sitemap_is_no_longer_text():
    start = "<urlset><url><loc>/a</loc></url>".encode("utf-16")
    end = "<url><loc>/b</loc></url></urlset>".encode("utf-16-le")
    slip, junk = (parse_sitemap(start + b"\xde\xde" * n + end) for n in (3, 10**6))
    assert (slip.urls, slip.error) == (["/a", "/b"], None)
    assert (junk.urls, junk.error) == (["/a"], "not text in utf-16")
