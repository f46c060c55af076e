"""Sites that would take all of a crawler's time or memory, as routes for a `Site`.

Each function builds its bodies when it is called, and none names a host, so that one server can
play a neighbour under any name.
"""

import gzip
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import repeat

from tests.support.sites import Answer, page

_TEXT = {"Content-Type": "text/plain"}
_XML = {"Content-Type": "application/xml"}


def reopened_formatting(unclosed=1_900, paragraphs=8_000):
    """82 KB, in which the parser opens every unclosed element again in each paragraph."""
    tags = "".join(f"<b a={number}>" for number in range(unclosed))
    return f"<p>{tags}</p>{'<p>x</p>' * paragraphs}"


def hidden_nesting():
    """Deep nesting, on which the parser is quadratic, behind what only looks like a comment."""
    return "<title><!--</title>" + "<div>" * 100_000


def nested_anchors():
    """Anchors inside each other, so that each has all of a long text."""
    return "<a href=x><object>" * 2_000 + "word " * 40_000


def _home(markup):
    return lambda: {"/": markup()}


def wildcard_rules():
    """A robots.txt of 28,000 wildcard rules, the shortest of which closes each of 500 links."""
    rules = "".join(f"Disallow:/*{number:05}x\n" for number in range(28_000))
    return {
        "/robots.txt": Answer(f"User-agent: *\nDisallow: /c\n{rules}", headers=_TEXT),
        "/": page(*(f"/closed/{number}" for number in range(500))),
    }


def _with_sitemaps(count, sitemap):
    """`sitemap(number, origin)` gives a body. Every page is empty."""

    def answer(seen):
        number = int(seen.target.removeprefix("/sitemap-"))
        return Answer(sitemap(number, f"http://{seen.headers['Host']}"), headers=_XML)

    paths = [f"/sitemap-{number}" for number in range(count)]
    robots = Answer("".join(f"Sitemap: {path}\n" for path in paths), headers=_TEXT)
    return {"/robots.txt": robots, "*": page(), **dict.fromkeys(paths, answer)}


def _urlset(urls):
    return f"<urlset>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>".encode()


def large_sitemaps(files=20, urls=50_000):
    """Ordinary sitemaps, each as long as the protocol allows."""
    return _with_sitemaps(
        files, lambda file, origin: _urlset(f"{origin}/items/{file}/{n}" for n in range(urls))
    )


def long_sitemap_urls(files=10, urls=4_000):
    """Gzipped sitemaps of 16 KB URLs: under 1 MB that unpacks to 640 MB."""

    def sitemap(file, origin):
        start = f"<url><loc>{origin}/{'a' * 16_000}/{file}/".encode()
        entries = b"".join(b"%s%d</loc></url>" % (start, number) for number in range(urls))
        return gzip.compress(b"<urlset>%s</urlset>" % entries, compresslevel=6)

    return _with_sitemaps(files, sitemap)


def large_answers(megabytes=30):
    """A page of plain words, streamed so that the server holds one megabyte of it."""
    chunk = b"word " * 200_000
    headers = {"Content-Length": len(chunk) * megabytes}
    return {"/": lambda seen: Answer(repeat(chunk, megabytes), headers=headers)}


def large_headers():
    """A small page with 900 headers of 60 KB."""
    return {"/": Answer(page(), headers={f"X-{number}": "a" * 60_000 for number in range(900)})}


@dataclass(frozen=True)
class Neighbour:
    routes: Callable[[], dict]
    options: dict = field(default_factory=dict)
    """What a crawl needs in order to meet the trouble."""
    sites: int = 1
    """How many hosts of a list should serve these routes."""


NEIGHBOURS = {
    "reopened_formatting": Neighbour(_home(reopened_formatting)),
    "hidden_nesting": Neighbour(_home(hidden_nesting)),
    "nested_anchors": Neighbour(_home(nested_anchors)),
    "wildcard_rules": Neighbour(wildcard_rules),
    "large_sitemaps": Neighbour(large_sitemaps, {"sitemaps": "true"}),
    "long_sitemap_urls": Neighbour(long_sitemap_urls, {"sitemaps": "true"}),
    "large_answers": Neighbour(large_answers, sites=128),
    "large_headers": Neighbour(large_headers),
}
