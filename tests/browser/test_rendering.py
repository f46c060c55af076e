"""One crawl of one site, and what its run file holds."""

import hashlib
import json
import struct

import pytest

from tests.browser.hard_pages import greet, script
from tests.support.commands import Command, crawl_arguments
from tests.support.sites import Answer, Site, page, redirect

INLINE = "document.cookie = 'by_script=cookie-value'; window.word = 'grün';\n"
INJECTED_INLINE = "window.late = true"
HOME = f"""<!doctype html><title>raw</title><script>{INLINE}</script>
<script type="application/ld+json">{{"never": "runs"}}</script>
<link rel=preload as=script href=/preloaded.js><script nomodule src=/legacy.js></script>
<script src=/own.js></script><script type=module src=/module.js></script>
<script src=/missing.js></script><script src=/closed/tracker.js></script>
<iframe src="http://widget.localhost:{{port}}/frame"></iframe>
<noscript><a href=/only-without-scripts>x</a></noscript>
<a href=/late></a><a href=/jump></a><a href=/refresh></a><a href=/latin></a><a href=/gone></a>
<a href=/talk></a><a href=/gate></a>"""
OWN = f"""document.title = 'rendered'; debugger; new Worker('/worker.js');
const add = given => document.head.append(Object.assign(document.createElement('script'), given));
add({{src: `http://ads.localhost:${{location.port}}/ad.js`}});
add({{text: '{INJECTED_INLINE}'}});"""
LATE = """<body><script>setTimeout(async () => {
  const href = await (await fetch('/api', {method: 'POST', body: 'asked'})).text();
  document.body.innerHTML = `<a href=${href}>found</a>`;
}, 200)</script>"""
TALK = """<body><script>const socket = new WebSocket('/socket');
socket.onmessage = event => document.title = event.data</script>"""


def gate(request):
    if "pass=1" in request.headers.get("Cookie", ""):
        return "<title>let in</title>"
    return "<script>document.cookie = 'pass=1'; location.reload()</script>"


ROUTES = {
    "/robots.txt": "User-agent: *\nDisallow: /closed/",
    "/": Answer(HOME, headers={"Set-Cookie": "by_header=cookie-value; HttpOnly"}),
    "/own.js": script(OWN),
    "/module.js": script("import './imported.js'"),
    "/imported.js": script("export default 1"),
    "/worker.js": script("self.working = true"),
    "/preloaded.js": script("neverRuns()"),
    "/legacy.js": script("neverRuns()"),
    "/ad.js": script("window.ad = 1"),
    "/frame": "<script>window.framed = 1</script><script src=/framed.js></script>",
    "/framed.js": script("window.framed = 2"),
    "/late": LATE,
    "/api": Answer("/from-api", delay=0.7),
    "/from-api": page(),
    "/jump": "<script>location = '/step'</script>",
    "/step": redirect("/landed"),
    "/landed": "<title>landed</title>",
    "/refresh": '<meta http-equiv="Refresh" content="3; url=/refreshed">',
    "/refreshed": page(),
    "/latin": Answer(
        "<title>café</title><a href='/gone?q=é'></a>".encode("cp1252"),
        headers={"Content-Type": "text/html; charset=windows-1252"},
    ),
    "/talk": TALK,
    "/socket": greet,
    "/gate": gate,
}


@pytest.fixture(scope="module")
def site():
    site = Site(ROUTES)
    yield site
    site.close()


@pytest.fixture(scope="module")
def run(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendering")
    arguments = crawl_arguments(
        url=site.url,
        out=folder / "run.sqlite",
        network="local",
        render=True,
        screenshots=True,
        viewport="640x480",
        headers="X-Key: header-secret",
        settings={"CONCURRENT_REQUESTS": 2},
    )
    result = Command(arguments, folder, path=folder / "run.sqlite").wait(300)
    assert (result.status, result.err) == (0, "")
    return result


def sha512(text):
    return hashlib.sha512(text.encode()).hexdigest()


def title(run, path):
    return run.column("SELECT title FROM pages WHERE url LIKE ?", f"%{path}")[0]


def test_links_come_from_the_rendered_dom_even_after_a_timer_and_a_slow_answer(run):
    assert title(run, "/") == "rendered"
    assert run.visited == [
        *"/ /late /jump /refresh /latin /gone /talk /gate /from-api /gone?q=%E9".split()
    ]
    assert title(run, "/latin") == "café"
    assert run.pages["/gone"] == (404, None)


def test_scripts_are_those_that_ran_each_with_its_party(run):
    rows = run.rows("SELECT url, sha512, third_party FROM scripts WHERE seq = 1")
    ran = {
        "own.js": 0,
        "module.js": 0,
        "imported.js": 0,
        "worker.js": 0,
        "ad.js": 1,
        "framed.js": 1,
    }
    expected = [(name, sha512(ROUTES[f"/{name}"].body), party) for name, party in ran.items()]
    expected += [("missing.js", None, 0), ("tracker.js", None, 0)]
    expected += [("", sha512(source), 0) for source in (INLINE, INJECTED_INLINE)]
    expected += [("", sha512("window.framed = 1"), 1)]
    found = [((url or "").rpartition("/")[2], *rest) for url, *rest in rows]
    assert sorted(found, key=repr) == sorted(expected, key=repr)


def test_requests_and_cookie_names_are_recorded_but_no_secret(run, site):
    requests = run.rows("SELECT url, method, kind, status, third_party FROM requests")
    assert (site.at("ads.localhost", "/ad.js"), "GET", "script", 200, 1) in requests
    assert (f"{site.url}api", "POST", "fetch", 200, 0) in requests
    assert run.column("SELECT name FROM cookies WHERE seq = 1") == ["by_header", "by_script"]
    assert b"cookie-value" not in run.path.read_bytes()
    assert b"header-secret" not in run.path.read_bytes()


def test_credentials_and_cookies_go_to_the_site_alone_and_robots_txt_holds(run, site):
    for seen in site.requests:
        assert ("X-Key" in seen.headers) == (seen.host == "site.localhost")
        assert seen.host == "site.localhost" or "Cookie" not in seen.headers
    (asked,) = [seen for seen in site.requests if seen.target == "/api"]
    assert asked.body == b"asked"
    assert asked.headers["Cookie"].count("cookie-value") == 2
    assert "/closed/tracker.js" not in site.targets()


def test_a_scripts_navigation_and_a_refresh_are_hops(run, site):
    hops = run.rows("SELECT url, status, location FROM redirects ORDER BY seq, position")
    assert [
        (a.removeprefix(site.url), status, b.removeprefix(site.url)) for a, status, b in hops
    ] == [
        ("jump", 200, "step"),
        ("step", 302, "landed"),
        ("refresh", 200, "refreshed"),
        ("gate", 200, "gate"),
    ]
    assert (title(run, "/jump"), title(run, "/gate")) == ("landed", "let in")


def test_a_websocket_works_through_the_crawler(run):
    assert title(run, "/talk") == "hello"
    assert run.column("SELECT status FROM requests WHERE kind = 'websocket'") == [101]


def test_the_manifest_and_the_screenshot_state_the_viewport(run):
    notes = json.loads(run.column("SELECT value FROM manifest WHERE key = 'browser'")[0])
    assert notes["viewport"] == "640x480"
    assert notes["waits"]["quiet_seconds"] == 0.5
    assert notes["version"].count(".") == 3
    image = run.column("SELECT image FROM screenshots")[0]
    assert struct.unpack(">II", image[16:24]) == (640, 480)


def test_each_site_has_its_own_context(serve, crawl, tmp_path):
    """Cookies ignore the port, so in one context the second site would get the first's."""
    home = "<script>fetch(`/saw?${document.cookie}`); document.cookie = 'been=here'</script>"
    sites = [serve({"/": home}), serve({"/": home})]
    (tmp_path / "list.txt").write_text("\n".join(site.at("127.0.0.1") for site in sites))
    crawl(sites="list.txt", render=True, settings={"PLAYWRIGHT_MAX_CONTEXTS": 1})
    assert [site.targets() for site in sites] == [["/", "/saw?"]] * 2


@pytest.mark.parametrize("named", [None, "/no/such/chromium"])
def test_without_chromium_the_error_says_how_to_get_one(crawl, tmp_path, named):
    nothing = {"PATH": str(tmp_path), "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path)}
    result = crawl(render=True, env=nothing, settings={"CRAWLERLAB_CHROMIUM": named}, status=2)
    assert "playwright install chromium" in result.err
    assert not result.path.exists()


def test_the_headless_shell_is_refused_with_the_reason(crawl, tmp_path):
    (shell := tmp_path / "chromium-headless-shell").touch(0o755)
    result = crawl(render=True, settings={"CRAWLERLAB_CHROMIUM": shell}, status=2)
    assert "prefetches pages that robots.txt" in result.err


def test_the_environment_can_name_chromium_too(crawl):
    result = crawl(render=True, env={"CRAWLERLAB_CHROMIUM": "/no/such/browser"}, status=2)
    assert "/no/such/browser is not a program" in result.err
