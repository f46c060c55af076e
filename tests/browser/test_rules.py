"""The crawl's rules hold for all that a page can request, and what they cost is counted."""

import gzip
import socket
from base64 import b64encode

import psutil
import pytest

from crawlerlab.browser.documents import may_be_cut
from crawlerlab.fetch.messages import FetchResult
from tests.browser.hard_pages import ANYWHERE, greet, running, script, setting
from tests.support.sites import Answer, Raw, page, redirect

TRIES = """for (const kind of ['closed/', 'open/'])
  fetch(`/${kind}WHO`), fetch(`/fenced/WHO`, {method: 'POST'}),
  fetch(`http://unwilling.localhost:${location.port}/WHO`);"""
EVERY_WAY = """<script src=/closed/manager.js></script><img src=/bounce>
<link rel=prefetch href=/closed/prefetch><script src=/bomb.js></script>
<script type=speculationrules>
  {"prefetch": [{"urls": ["/closed/ahead"]}], "prerender": [{"urls": ["/closed/shown"]}]}</script>
<script>
  new Worker('/worker.js'); new SharedWorker('/shared.js');
  navigator.serviceWorker.register('/service.js');
  new WebSocket('/closed/socket'); new WebSocket('/open/socket');
  new WebSocket('ws://unwilling.localhost:{port}/socket');
  fetch('/open/echo?the-key-of-the-user');
</script>"""
CUT = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n<p>\r\n"
)
CLOSES = b"Connection: close\r\n"
CUT_GZIP = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\n%b"
    b"Content-Length: 5000\r\n\r\n%b"
) % (CLOSES, gzip.compress(b"<p>text" * 700, compresslevel=0)[:2000])


def proxy_answers(process, site):
    """Ask the crawl's proxy for our own site, without its password and with a wrong one."""
    (port,) = [c.laddr.port for c in psutil.Process(process.pid).net_connections() if not c.raddr]
    wrong = f"Proxy-Authorization: Basic {b64encode(b'crawlerlab:guess').decode()}\r\n"
    for line in (f"GET {site.url}by-proxy", f"CONNECT site.localhost:{site.port}"):
        for login in ("", wrong):
            with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
                client.sendall(f"{line} HTTP/1.1\r\n{login}\r\n".encode())
                yield client.recv(12)


def test_the_rules_reach_workers_sockets_and_prefetches(serve, start_crawl, command, tmp_path):
    refusals = []

    def try_the_proxy(request):
        refusals.extend(proxy_answers(running.process, site))
        return "<script>fetch('/slow')</script>"

    workers = ("worker", "shared", "service")
    site = serve(
        {
            "/robots.txt": "User-agent: *\nDisallow: /closed/",
            "/": page("/loading", "/cut", "/closing", "/packed", "/large", body=EVERY_WAY),
            **{f"/{who}.js": script(TRIES.replace("WHO", who)) for who in workers},
            "/bounce": redirect("/closed/hop"),
            "/bomb.js": script(gzip.compress(b" " * 10**7), **{"Content-Encoding": "gzip"}),
            "/open/socket": greet,
            "/loading": try_the_proxy,
            "/slow": Answer(delay=60),
            "/cut": Answer(Raw(CUT), close=True),
            "/closing": Answer(Raw(CUT.replace(b"OK\r\n", b"OK\r\n" + CLOSES)), close=True),
            "/packed": Answer(Raw(CUT_GZIP), close=True),
            "/large": Answer(gzip.compress(b" " * 10**7), headers={"Content-Encoding": "gzip"}),
        }
    )
    (tmp_path / "opt-out.txt").write_text("unwilling.localhost")
    running = start_crawl(
        site.url,
        render=True,
        wait_seconds=2,
        exclude="/fenced/",
        opt_out="opt-out.txt",
        headers="X-Key: the-key-of-the-user",
        keep_bodies=True,
        settings={"DOWNLOAD_MAXSIZE": 10**6, "RETRY_TIMES": 0},
    )
    run = running.wait(300)
    assert run.status == 0
    assert "Traceback" not in run.err
    assert refusals == [b"HTTP/1.1 407"] * 4
    reached = site.targets()
    allowed = {f"/open/{who}" for who in (*workers, "socket", "echo?the-key-of-the-user")}
    assert {target for target in reached if target.count("/") > 1} == allowed
    by_browser = [seen for seen in site.requests if seen.target != "/robots.txt"]
    without_key = [seen for seen in by_browser if seen.headers["X-Key"] != "the-key-of-the-user"]
    # Chromium's own check for a newer service worker cannot be paused.
    assert {(seen.target, seen.headers["Cache-Control"]) for seen in without_key} <= {
        ("/service.js", "max-age=0")
    }
    assert b"the-key-of-the-user" not in run.path.read_bytes()
    assert "/by-proxy" not in reached
    assert {seen.host for seen in site.requests} == {"site.localhost"}
    errors = dict(run.rows("SELECT replace(url, ?, ''), error FROM requests", site.url))
    expected = {"closed/shared": "robots", "fenced/service": "excluded", "closed/hop": "robots"}
    assert errors.items() >= (expected | {"bomb.js": "too_large", "slow": "unfinished"}).items()
    assert run.rows("SELECT error, quiet FROM pages WHERE seq > 1 ORDER BY seq") == [
        (None, 0),
        *[("incomplete", None)] * 3,
        ("too_large", None),
    ]
    report = " ".join(command("report", run.path, "--json").out.split())
    assert "of 2 rendered pages were cut off" in report
    assert "robots=pages loads it" in report


@pytest.mark.parametrize(
    ("body", "expects_end_tag", "is_doubted"),
    [
        (b"<html><p>half", True, True),
        (b"<html><p>minified", False, False),
        (b"<html><div><p>half of a first page", None, True),
        (b"<html><head><link rel=styl", None, True),
        (b"<html><div></div><p>a minified first page", None, False),
        (b"<p>a fragment", True, False),
        (b"<HTML></HTML><!--" + b"cached " * 300 + b"-->", True, False),
    ],
)
def test_an_http2_page_is_doubted_only_if_its_site_ends_others(body, expects_end_tag, is_doubted):
    result = FetchResult("https://site.localhost/")
    result.status, result.headers, result.body = 200, {"content-type": "text/html"}, body
    assert may_be_cut(result, was_dropped=False, expects_end_tag=expects_end_tag) == is_doubted


def test_robots_pages_loads_closed_resources_and_blocked_cookies_stay_blocked(serve, crawl):
    frame = running(
        f"document.cookie = 'by_script=1; {ANYWHERE}'; localStorage.own = 'works';"
        "tell(document.cookie + localStorage.own)"
    )
    body = "<script src=/closed/a.js></script><iframe src=//other.localhost:{port}/frame></iframe>"
    site = serve(
        {
            "/robots.txt": "User-agent: *\nDisallow: /closed/",
            "/": setting("own=1", page("/closed/page", body=body)),
            "/closed/a.js": script("document.title = 'ran'"),
            "/frame": setting(f"by_header=1; {ANYWHERE}", frame),
        }
    )
    run = crawl(site.url, render=True, robots="pages", third_party_cookies="block")
    assert run.column("SELECT title FROM pages") == ["ran"]
    assert run.skipped == {"/closed/page": "robots"}
    assert run.column("SELECT name FROM stored_cookies") == ["own"]
    assert site.targets("other.localhost") == ["/frame", "/told?works"]
