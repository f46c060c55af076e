"""robots.txt, pace and retries."""

import sqlite3
import time
from contextlib import closing
from email.utils import formatdate
from itertools import pairwise

import pytest

from tests.support.sites import DROP, Answer, in_turn, page


def gaps(requests):
    return [later.at - earlier.at for earlier, later in pairwise(requests)]


def test_robots_rules_hold_from_the_first_request_and_cost_no_budget(serve, crawl):
    rules = (
        "User-agent: lab\nDisallow: /\n\nUser-agent: *\n"
        "Disallow: /tmp\nDisallow: /box/\nAllow: /box/open\nDisallow: /*.bak$\n"
    )
    closed = ["/box/shut", "/f.bak", *(f"/tmp{n}" for n in range(16))]
    home = page(*closed, "/box/open", "/f.bak2")
    site = serve({"/robots.txt": Answer(rules, delay=0.2), "/": home})
    run = crawl(site.url, max_pages=3)
    assert sorted(site.targets()) == run.visited == ["/", "/box/open", "/f.bak2"]
    assert run.skipped == dict.fromkeys(closed, "robots")


def test_a_robots_server_error_closes_the_site_and_a_404_opens_it(serve, crawl):
    site = serve({"/robots.txt": Answer(status=503), "/": "home"})
    assert crawl(site.url, status=1, settings={"RETRY_TIMES": 0}).outcomes == ["robots"]
    assert site.targets() == []
    site.routes["/robots.txt"] = Answer("User-agent: *\nDisallow: /", 404)
    assert crawl(site.url).visited == ["/"]


def test_the_meta_tag_the_header_and_the_override(serve, crawl):
    site = serve(
        {
            "/robots.txt": "User-agent: *\nDisallow: /closed",
            "/": page("/meta", "/header", "/other", "/closed"),
            "/meta": page("/m", body='<meta name=ROBOTS content="noindex, nofollow">'),
            "/header": Answer(page("/h"), headers={"X-Robots-Tag": ["bot: noindex", "none"]}),
            "/other": Answer(page("/o"), headers={"X-Robots-Tag": "bot: nofollow"}),
        }
    )
    assert crawl(site.url).skipped == dict.fromkeys(["/closed", "/m", "/h"], "robots")
    site.requests.clear()
    ignoring = crawl(site.url, robots="ignore")
    assert ignoring.skipped == {}
    assert len(site.requests) == len(ignoring.visited) == 8
    assert (
        '"robots": "ignore"' in ignoring.column("SELECT value FROM manifest WHERE key='policy'")[0]
    )


def test_the_user_agent_is_honest_and_carries_the_contact(serve, crawl):
    site = serve({"/": "home"})
    run = crawl(site.url, contact="mailto:lab@example.org")
    (agent,) = {seen.headers["User-Agent"] for seen in site.requests}
    assert agent.startswith("crawlerlab/")
    assert agent.endswith("; +mailto:lab@example.org)")
    assert run.column("SELECT value FROM manifest WHERE key = 'user_agent'") == [agent]


@pytest.mark.parametrize(
    ("robots", "settings"), [("", {"DOWNLOAD_DELAY": 0.3}), ("User-agent: *\nCrawl-delay: 0.3", {})]
)
def test_a_site_is_paced(serve, crawl, robots, settings):
    site = serve({"/robots.txt": robots, "/": page(1, 2, 3, 4)})
    crawl(site.url, settings=settings)
    assert sum(gaps(site.requests[1:])) > 3 * 0.3


def test_sites_on_one_address_can_share_a_pace(serve, crawl, tmp_path):
    site = serve({"*": Answer("slow", delay=0.1)})
    (tmp_path / "list.txt").write_text("\n".join(site.at(f"s{n}.localhost") for n in range(4)))
    crawl(sites="list.txt", pace_by="address", settings={"CONCURRENT_REQUESTS_PER_DOMAIN": 1})
    assert len(site.requests) == 8
    assert all(earlier.ended <= later.at for earlier, later in pairwise(site.requests))


@pytest.mark.parametrize("form", [lambda: "2", lambda: formatdate(time.time() + 3, usegmt=True)])
def test_retry_after_holds_one_site_while_the_others_go_on(serve, crawl, tmp_path, form):
    def busy(seen):
        first = len(site.targets("busy.localhost")) == 2
        return Answer(status=429, headers={"Retry-After": form()}) if first else "ok"

    site = serve({"/": page("/a", "/b"), "busy.localhost/a": busy, "/a": "a", "/b": "b"})
    (tmp_path / "list.txt").write_text(f"{site.at('busy.localhost')}\n{site.url}")
    run = crawl(sites="list.txt", settings={"CONCURRENT_REQUESTS": 1})
    assert run.column("SELECT status FROM pages") == [200] * 6
    held = [seen for seen in site.requests if seen.host == "busy.localhost"]
    assert gaps(held)[2] >= 1.9
    assert site.requests[-2:] == held[-2:]


def test_what_is_retried(serve, crawl):
    routes = {
        "/flaky": in_turn(Answer(status=500), Answer(status=502), "ok"),
        "/dropped": in_turn(DROP, "ok"),
        "/slow": in_turn(Answer(delay=30), "ok"),
        "/down": Answer(status=503),
        "/short": Answer("x" * 300, headers={"Content-Length": 900}, close=True),
        "/forbidden": Answer(status=403),
        "/gone": Answer(status=410),
    }
    site = serve({"/": page(*routes), **routes})
    run = crawl(site.url, settings={"DOWNLOAD_TIMEOUT": 2})
    assert {path: (*run.pages[path], site.targets().count(path)) for path in routes} == {
        "/flaky": (200, None, 3),
        "/dropped": (200, None, 2),
        "/slow": (200, None, 2),
        "/down": (503, None, 3),
        "/short": (200, "incomplete", 3),
        "/forbidden": (403, None, 1),
        "/gone": (410, None, 1),
    }
    first, second = gaps([seen for seen in site.requests if seen.target == "/down"])
    assert first >= 0.5
    assert second >= 1.0


def test_all_sites_together_keep_to_the_connections(serve, crawl, tmp_path):
    site = serve({"/": page(*range(3)), "*": Answer("ok", delay=0.2)})
    (tmp_path / "list.txt").write_text("\n".join(site.at(f"s{n}.localhost") for n in range(8)))
    crawl(sites="list.txt", settings={"CONCURRENT_REQUESTS": 3})
    seen = site.requests
    assert max(sum(other.at <= one.at < other.ended for other in seen) for one in seen) == 3


def test_a_stuck_site_leaves_connections_for_the_others(serve, start_crawl, tmp_path):
    site = serve({"/": page(*range(30)), "/robots.txt": ""})
    site.routes["*"] = lambda seen: Answer("ok", delay=100 if seen.host == "stuck.localhost" else 0)
    # While it backs off, the other site has no request that would claim a share.
    site.routes["site.localhost/"] = in_turn(Answer(status=500), page(*range(30)))
    site.routes["stuck.localhost/"] = Answer(page(*range(30)), delay=0.2)
    (tmp_path / "list.txt").write_text(f"{site.at('stuck.localhost')}\n{site.url}")
    settings = {"CONCURRENT_REQUESTS": 8, "DOWNLOAD_TIMEOUT": 100}
    start_crawl(sites="list.txt", settings=settings)
    deadline = time.monotonic() + 60
    while len(site.targets("site.localhost")) < 32 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(site.targets("site.localhost")) == 32


def test_an_opted_out_domain_is_never_contacted(serve, crawl, tmp_path):
    script = '<script src="http://cdn.shy.localhost:{port}/s.js"></script>'
    site = serve({"/": script})
    (tmp_path / "list.txt").write_text(f"www.shy.localhost:{site.port}\n{site.url}")
    (tmp_path / "no.txt").write_text("shy.localhost")
    assert crawl(sites="list.txt", opt_out="no.txt").outcomes == ["opted_out", "exhausted"]
    assert {seen.host for seen in site.requests} == {"site.localhost"}


def test_a_sloppy_robots_txt_is_obeyed_but_an_older_run_keeps_its_order(serve, crawl):
    site = serve({"/robots.txt": "", "/": page("/x1", "/x2", "/y"), "*": ""})
    sloppy = "Useragent: *\nDisallow /x"
    old = crawl(site.url, max_pages=2, window=1)
    with closing(sqlite3.connect(old.path)) as run, run:  # as release 1.0 would have left it
        run.execute("UPDATE robots_answer SET body = ?, lenient = 0", [sloppy.encode()])
    site.routes["/robots.txt"] = sloppy
    resumed = crawl(site.url, max_pages=9, window=1, out=old.path)
    assert (resumed.visited, resumed.skipped) == (["/", "/x1", "/y"], {"/x2": "robots"})
    assert crawl(site.url).visited == ["/", "/y"]
