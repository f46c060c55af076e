"""A server cannot tell the crawl's Chromium from a plain one, and the run file says what it saw."""

import hashlib
import json
import sqlite3
import ssl
import time
import zlib
from collections import Counter
from contextlib import closing, suppress

import pytest
import trustme
from playwright.sync_api import Error, sync_playwright

from tests.browser.hard_pages import PAGES, RESOURCES
from tests.support.commands import Command, crawl_arguments
from tests.support.sites import Site, page

AGENT = "differential/1"
NOT_COMPARED = {"/robots.txt", "/favicon.ico"}
"""The listed exceptions: the crawl itself reads the one, and refuses the other."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("differential")


@pytest.fixture(scope="module")
def site(folder):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    hosts = (f"{name}.localhost" for name in ("site", "other", "third"))
    authority.issue_cert(*hosts).configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    with closing(Site({"/": page(*PAGES)} | PAGES | RESOURCES, tls=context)) as site:
        yield site


@pytest.fixture(scope="module")
def run(site, folder):
    """The crawl, with what the server saw of it as `seen`."""
    arguments = crawl_arguments(
        url=site.url,
        out="run.sqlite",
        network="local",
        render=True,
        keep_bodies=True,
        similarity="url",
        robots="ignore",  # so that only Chromium, which reads SSL_CERT_FILE anew, connects
        max_depth=1,
        wait_seconds=1,
        settings={"USER_AGENT": AGENT},
    )
    trust = {"SSL_CERT_FILE": str(folder / "ca.pem")}
    result = Command(arguments, folder, trust, folder / "run.sqlite").wait(400)
    assert (result.status, result.err) == (0, "")
    result.seen, site.requests = site.requests, []
    return result


def load_plainly(chromium, site, folder, expected):
    """Load each page until it has made as many requests as in the crawl, and a moment longer."""
    authority = "".join((folder / "ca.pem").read_text().splitlines()[1:-1])
    trust = {"certificates": {"ca_certificates": [authority]}}
    (folder / "Default").mkdir()
    preferences = {"profile": {"cookie_controls_mode": 0}, **trust}
    (folder / "Default" / "Preferences").write_text(json.dumps(preferences))
    flags = ["--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND"]
    flags += [f"--user-agent={AGENT}"]
    with sync_playwright() as playwright:
        profile = playwright.chromium.launch_persistent_context(
            folder, executable_path=chromium, args=flags
        )
        tab = profile.browser.new_page(user_agent=AGENT, locale="en-US")
        for path, count in expected.items():
            with suppress(Error):  # a page may leave before it has loaded
                tab.goto(site.at("site.localhost", path))
            deadline = time.monotonic() + 10
            while len(compared(site.requests)) < count and time.monotonic() < deadline:
                tab.wait_for_timeout(20)
            tab.wait_for_timeout(100)
            with tab.expect_navigation(url="about:blank"):
                tab.evaluate("setTimeout(() => location.replace('about:blank'))")
        profile.close()


def compared(requests):
    def headers(seen):
        found = {name.lower(): value for name, value in seen.headers.items()}
        found.pop("sec-websocket-key", None)  # it is random
        if seen.target == "/goodbye":  # in the plain browser, it misses Playwright's emulation
            del found["accept-language"], found["sec-ch-ua-platform"]
        found["cookie"] = "; ".join(sorted(found.get("cookie", "").split("; ")))
        return tuple(sorted(found.items()))

    def checks_for_update(seen):  # a timer of the browser's decides when
        return "Service-Worker" in seen.headers and "Cache-Control" in seen.headers

    kept = (s for s in requests if s.target not in NOT_COMPARED and not checks_for_update(s))
    return [(seen.method, seen.host, seen.target, seen.body, headers(seen)) for seen in kept]


def test_the_server_sees_the_same_requests_as_from_plain_chromium(chromium, site, folder, run):
    ours, paths = compared(run.seen), ["/", *PAGES]
    assert len(PAGES) >= 25
    assert run.pages == dict.fromkeys(paths, (200, None))
    targets = [target for _, _, target, *_ in ours]
    starts = {path: targets.index(path) for path in paths if path in targets}
    starts["/sw/offline"] = targets.index("/offline.png")
    counts = [starts[path] for path in paths[1:]] + [len(targets)]
    counts[paths.index("/leaving")] -= 1  # its beacon comes later
    load_plainly(chromium, site, folder, dict(zip(paths, counts, strict=True)))
    theirs = compared(site.requests)
    extra, missing = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
    assert not extra + missing, f"Only ours: {extra}\nOnly theirs: {missing}"
    told = {target.removeprefix("/told?") for target in targets if target.startswith("/told")}
    assert told == {
        *("ok", "refused", "streamed", "event", "hello", "by%20the%20worker", "true", "read"),
        "chip%2Cframed%2Cuid",
    }


def rows_of(run, path, sql):
    """Query one page's rows, with URLs cut down to a host's first label and the path."""
    (seq,) = run.column("SELECT seq FROM pages WHERE url LIKE ?", f"%:%{path}")

    def short(value):
        if not (isinstance(value, str) and "://" in value):
            return value
        authority, slash, path = value.partition("://")[2].partition("/")
        return authority.partition(".")[0] + slash + path

    return {tuple(map(short, row)) for row in run.rows(sql, seq)}


def test_every_request_that_the_server_saw_is_recorded(run):
    recorded = run.column("SELECT url FROM requests UNION ALL SELECT url FROM resources")
    targets = {"/" + url.split("/", 3)[3] for url in recorded}
    assert {seen.target for seen in run.seen} - targets == set()
    assert run.column("SELECT DISTINCT quiet FROM pages") == [1]


def test_each_hop_has_its_initiator_its_frame_and_its_failure(run):
    sql = "SELECT url, status, initiator, redirected_from, third_party FROM requests WHERE seq = ?"
    assert rows_of(run, "/chain", sql) == {
        ("site/loader.js", 302, "site/chain", None, 0),
        ("other/tag.js", 200, "site/chain", "site/loader.js", 1),
        ("third/pixel", 200, "other/tag.js", None, 1),
        ("other/sync", 302, "other/tag.js", None, 1),
        ("third/synced", 200, "other/tag.js", "other/sync", 1),
    }
    sql = "SELECT kind, frame, initiator FROM requests WHERE seq = ?"
    assert rows_of(run, "/frames", sql) == {
        ("document", "site/frames", "site/frames"),
        ("image", "site/frames", "site/frames"),
        ("fetch", "other/frame", "other/frame"),
    }
    sql = "SELECT url, initiator, bytes, content_type FROM requests WHERE seq = ?"
    assert ("site/b.png", "site/a.css", 0, "text/html") in rows_of(run, "/kinds", sql)
    assert ("site/a.css", "site/kinds", 27, "text/css") in rows_of(run, "/kinds", sql)
    assert ("site/from-worker", "site/worker.js", 0, "text/html") in rows_of(run, "/worker", sql)
    sql = "SELECT url, error FROM requests WHERE error IS NOT NULL AND seq = ?"
    assert rows_of(run, "/csp", sql) == {("other/blocked.js", "csp")}
    assert rows_of(run, "/no-cors", sql) == {("other/closed-to-us", "cors")}


def test_a_beacon_belongs_to_the_page_that_left(run):
    sql = "SELECT url, method, kind, status FROM requests WHERE seq = ?"
    assert rows_of(run, "/leaving", sql) == {("site/goodbye", "POST", "ping", 200)}


def test_a_script_is_judged_by_its_final_url_and_listed_only_if_it_may_run(run):
    sql = "SELECT url, final_url, third_party FROM scripts WHERE url IS NOT NULL AND seq = ?"
    assert rows_of(run, "/chain", sql) == {("site/loader.js", "other/tag.js", 1)}
    assert rows_of(run, "/csp", sql) == {("site/allowed.js", "site/allowed.js", 0)}
    assert {row[0] for row in rows_of(run, "/worker", sql)} == {
        "site/worker.js",
        "site/imported.js",
    }
    assert {row[0] for row in rows_of(run, "/shared", sql)} == {"site/shared.js"}


def test_cookies_keep_their_attributes_and_storage_its_names_but_neither_a_value(run):
    sql = """SELECT name, domain, third_party, expires > unixepoch(), secure, http_only, same_site,
        partitioned, after_consent FROM stored_cookies WHERE seq = ?"""
    assert rows_of(run, "/frames", sql) == {
        ("by_script", "site.localhost", 0, None, 0, 0, None, 0, 0),
        ("uid", "third.localhost", 1, 1, 1, 1, "None", 0, 0),
        ("uid", "other.localhost", 1, None, 1, 0, "None", 0, 0),
        ("chip", "other.localhost", 1, None, 1, 0, "None", 1, 0),
        ("framed", "other.localhost", 1, None, 1, 0, "None", 0, 0),
    }
    sql = "SELECT origin, name, third_party FROM local_storage WHERE seq = ?"
    assert rows_of(run, "/frames", sql) == {("other", "seen", 1)}
    for view in ("pages", "resources", "stored_cookies", "local_storage"):
        assert "secret-" not in repr(run.rows(f"SELECT * FROM {view}"))


def test_resources_are_kept_once_with_the_headers_that_were_on_the_wire(run):
    sql = "SELECT url, sha512 FROM resources WHERE url LIKE '%/a.%s' AND seq = ?"
    kept = rows_of(run, "/kinds", sql)
    assert kept == rows_of(run, "/cached", sql)
    bodies = dict(run.rows("SELECT sha512, body FROM resource_body"))
    assert {url: zlib.decompress(bodies[sha512]).decode() for url, sha512 in kept} == {
        f"site{path}": RESOURCES[path].body for path in ("/a.css", "/a.js")
    }
    for body in (b"one two", b"fetch('/unzipped')", PAGES["/kinds"].encode()):
        assert hashlib.sha512(body).hexdigest() in bodies
    sql = "SELECT request_headers, response_headers FROM resources WHERE url LIKE ?"
    sent, _ = map(json.loads, run.rows(sql, "%other%/which-cookies")[0])
    assert sent["sec-fetch-site"] == "cross-site"
    assert sorted(sent["cookie"].split("; ")) == ["chip=", "framed=", "uid="]
    _, received = map(json.loads, run.rows(sql, "%/pixel")[0])
    assert received["set-cookie"].startswith("uid=; Max-Age=86400")


def test_a_replay_keeps_the_whole_record(run, command, tmp_path):
    assert command("replay", run.path, "-a", "out=again.sqlite").status == 0
    with closing(sqlite3.connect(tmp_path / "again.sqlite")) as again:
        for view in "requests stored_cookies local_storage resources resource_body scripts".split():
            sql = f"SELECT * FROM {view}"
            assert Counter(again.execute(sql)) == Counter(run.rows(sql))
