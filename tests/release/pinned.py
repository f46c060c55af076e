"""Reads the fixtures that release 1.0 made, and serves the site that they crawled.

A run file holds whole URLs, so the site's address must never change. Nothing listens at that
address: each test's own server, on a free port, is the crawl's HTTP proxy and answers for it.
"""

import json
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.commands import query
from tests.support.sites import Answer

HERE = Path(__file__).parent
ARCHIVE = HERE / "fixtures.tar.xz"
EXPECTED = HERE / "expected.json"
ORIGIN = "http://pinned.localhost:18431"

FINDINGS = {
    "sites": "site, url, outcome, pages",
    "pages": "seq, url, action, final_url, status, error, depth, parent_seq, duplicate_of, via,"
    " title, elements, images, forms, external_links",
    "links": "seq, position, kind, href, url, internal, text, rel, action",
    "scripts": "seq, position, url, sha512, bytes, third_party",
    "skipped": "url, reason, action",
    "redirects": "seq, position, url, status, location",
    "coverage": "seq, links, scripts",
}


def expected():
    return json.loads(EXPECTED.read_text())


def rows(path, view, columns):
    return sorted(query(path, f"SELECT {columns} FROM {view}"), key=repr)


def findings(path):
    """Returns what every run of one policy must agree on, in columns that the release has."""
    return {view: rows(path, view, columns) for view, columns in FINDINGS.items()}


def order(path):
    """Returns the paths visited, in order, with `=N` after each duplicate of visit N."""
    visits = query(path, "SELECT url, duplicate_of FROM pages ORDER BY seq")
    return " ".join(url.removeprefix(ORIGIN) + (f"={n}" if n else "") for url, n in visits)


def assignments(options):
    return [part for name, value in options.items() for part in ("-a", f"{name}={value}")]


def path_of(request):
    return urlsplit(request.target).path


def routes(pages):
    """Returns routes that answer from `{path: [status, headers, body as Latin-1]}`."""

    def answer(request):
        status, headers, body = pages.get(path_of(request), (404, {}, "Not here"))
        return Answer(body.encode("latin-1"), status, headers)

    return {"*": answer}


def through(server):
    """Returns the environment that sends every request, and every alert, to `server`."""
    address = f"127.0.0.1:{server.port}"
    proxy = {"http_proxy": f"http://{address}", "https_proxy": f"http://{address}", "no_proxy": ""}
    upper = {name.upper(): value for name, value in proxy.items()}
    return proxy | upper | {"HOOK_ADDRESS": address}
