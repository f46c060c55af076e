"""A fault of ours is waited out, and never recorded as a site's."""

import json
import os
import signal
import ssl
import time
from collections import Counter
from contextlib import closing

import pytest
import trustme

from tests.support.commands import findings, query
from tests.support.faults import BROKEN_MACHINE, Farm, fault
from tests.support.servers import free_port
from tests.support.sites import DROP, Answer, in_turn, page

PAGES = 7
MOCKED = {"network": "any", "settings": {**BROKEN_MACHINE, "DOWNLOAD_DELAY": 0}}
FEW_AT_ONCE = {"CONCURRENT_REQUESTS": 8}


@pytest.fixture
def farm():
    with closing(Farm(PAGES, latency=0.02, keep_alive=False)) as running:
        yield running


@pytest.fixture
def listed(tmp_path):
    def write(urls):
        (tmp_path / "list.txt").write_text("\n".join(urls))
        return "list.txt"

    return write


def outages(run):
    found = run.column("SELECT value FROM manifest WHERE key = 'outages'")
    return json.loads(found[0]) if found else []


def assert_complete(run, sites):
    assert run.status == 0, run.err
    assert (
        run.rows("SELECT outcome, pages, detail FROM sites") == [("exhausted", PAGES, None)] * sites
    )
    assert run.rows("SELECT DISTINCT status, error FROM pages") == [(200, None)]


def through(port, scheme="http"):
    proxy = f"{scheme}://me:hunter2@127.0.0.1:{port}"
    return {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}


def test_a_server_that_stops_costs_no_visit_and_no_time(
    farm, listed, start_crawl, command, tmp_path
):
    running = start_crawl(sites=listed(farm.urls(10)), max_seconds=4, settings=FEW_AT_ONCE)
    farm.wait_for(20)
    with farm.stopped():
        time.sleep(5)
    run = running.wait()
    assert_complete(run, 10)
    assert "The network seems to be down" in run.err
    ((cause, seconds),) = [(outage["cause"], outage["seconds"]) for outage in outages(run)]
    assert (cause, seconds > 2) == ("network", True)
    command("report", run.path, "-o", "report.html")
    assert "paused for 1 outage" in (tmp_path / "report.html").read_text()


def test_a_silent_network_does_not_use_up_the_sites_time(farm, listed, start_crawl):
    running = start_crawl(
        sites=listed(farm.urls(3)), max_seconds=2, settings={"DOWNLOAD_TIMEOUT": 3}
    )
    farm.wait_for(6)
    with farm.silent():
        running.wait_for_log("Pausing")
    assert_complete(running.wait(), 3)


def test_a_long_outage_stops_the_run_and_a_resume_goes_on(farm, listed, start_crawl, crawl):
    options = {"sites": listed(farm.urls(30)), "outage_seconds": 0.5}
    options["settings"] = {**FEW_AT_ONCE, "RETRY_TIMES": 0}
    running = start_crawl(**options)
    farm.wait_for(80)
    with farm.stopped():
        for run in (running.wait(), crawl(**options, out=running.path, status=1)):
            assert run.status == 1
            assert "run the same command again" in run.err
            assert "Traceback" not in run.err
            assert set(run.outcomes) - {"exhausted"} == {"pending"}
            assert run.column("SELECT error FROM pages UNION SELECT error FROM robots") == [None]
    run = crawl(**options, out=run.path)
    assert_complete(run, 30)
    assert [outage["seconds"] > 0 for outage in outages(run)] == [True, True]


@pytest.mark.parametrize(
    ("name", "sites", "after", "cause"),
    [
        ("route", 1, 3, "network"),
        ("route", 2, 0, "network"),
        ("resolver", 2, 0, "resolver"),
        ("resolver", 270, 200, "resolver"),
        ("lies", 270, 200, "resolver"),
    ],
)
def test_lost_routes_and_a_failing_resolver(
    farm, listed, start_crawl, tmp_path, name, sites, after, cause
):
    pages = 1 if sites > 2 else PAGES  # a name is looked up only when its site's turn comes
    settings = {**MOCKED["settings"], **FEW_AT_ONCE, "RETRY_TIMES": 0}
    running = start_crawl(
        sites=listed(farm.urls(sites, "test")), network="any", max_pages=pages, settings=settings
    )
    farm.wait_for(after)
    with fault(tmp_path, name):
        running.wait_for_log("Pausing")
    run = running.wait()
    assert run.status == 0, run.err
    assert run.column("SELECT status FROM pages") == [200] * sites * pages
    assert cause in [outage["cause"] for outage in outages(run)]


def test_dead_sites_end_without_a_pause_and_keep_their_cause(farm, listed, crawl):
    dead = {
        f"http://unknown.test:{farm.port}/": ("dns", "Name or service not known"),
        f"http://lame.test:{farm.port}/": (
            "dns",
            "Temporary failure in name resolution (3 attempts)",
        ),
        f"http://ipv6.test:{farm.port}/": ("refused", "Network is unreachable"),
        f"http://closed.test:{free_port()}/": ("refused", "Connection refused"),
    }
    for healthy in ([], farm.urls(1, "test")):
        run = crawl(sites=listed([*dead, *healthy]), status=int(not healthy), **MOCKED)
        assert run.rows("SELECT outcome, detail FROM sites")[:4] == list(dead.values())
        assert outages(run) == []
    again = crawl(sites="list.txt", out=run.path, retry_failed=True, **MOCKED)
    assert again.outcomes == [*(outcome for outcome, _ in dead.values()), "exhausted"]


def test_a_route_that_is_back_before_the_probe_costs_nothing(farm, listed, crawl, tmp_path):
    settings = {**MOCKED["settings"], "CONCURRENT_REQUESTS": 1, "RETRY_TIMES": 0}
    with fault(tmp_path, "blip"):
        run = crawl(sites=listed(farm.urls(2, "test")), network="any", settings=settings)
    assert_complete(run, 2)


def test_a_server_that_is_back_before_the_probe_costs_no_new_site(farm, listed, crawl, tmp_path):
    settings = {**MOCKED["settings"], "CONCURRENT_REQUESTS": 1}
    with fault(tmp_path, "restart"):
        run = crawl(sites=listed(farm.urls(3, "test")), network="any", settings=settings)
    assert_complete(run, 3)


def test_a_lone_sites_stopped_server_is_named_and_not_awaited_for_long(farm, start_crawl):
    farm.pages = 1000
    settings = {"EXTENSIONS": '{"tests.support.faults.Impatient": 0}', "RETRY_TIMES": 0}
    running = start_crawl(farm.urls(1)[0], settings=settings)
    farm.wait_for(3)
    with farm.stopped():
        run = running.wait()
    assert (run.status, run.outcomes) == (1, ["pending"])
    assert f"{farm.port} was up, but now refuses connections, and 0.3 s" in run.err


def test_one_site_with_only_ipv6_ends_by_itself(farm, crawl):
    run = crawl(f"http://ipv6.test:{farm.port}/", status=1, **MOCKED)
    assert run.outcomes == ["refused"]
    assert "Network is unreachable" in run.err


def test_a_bad_certificate_is_not_hidden_by_another_address(serve, crawl):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("double.test").configure_cert(context)
    run = crawl(serve({"/": "home"}, tls=context).at("double.test"), status=1, **MOCKED)
    ((outcome, detail),) = run.rows("SELECT outcome, detail FROM sites")
    assert (outcome, "certificate verify failed" in detail) == ("tls", True)


def test_256_open_files_are_enough(listed, start_crawl):
    with closing(Farm(2, latency=0.02)) as farm:
        run = start_crawl(sites=listed(farm.urls(300)), max_open_files=256).wait()
    assert run.status == 0, run.err
    assert run.column("SELECT status FROM pages") == [200] * 600


def test_waiting_for_a_shared_connection_is_not_a_sites_time(farm, serve, listed, crawl):
    def drip(seen):
        return Answer(time.sleep(0.1) or b" " for _ in range(100))

    slow = serve({"/robots.txt": drip})
    drippers = [slow.at(f"d{number}.localhost") for number in range(9)]
    run = crawl(sites=listed(drippers + farm.urls(3)), max_seconds=1.5, settings=FEW_AT_ONCE)
    assert run.outcomes == ["time_budget"] * 9 + ["exhausted"] * 3


def test_a_site_that_goes_away_is_held_back(farm, serve, listed, start_crawl):
    steady = serve({"/": "home"})
    running = start_crawl(sites=listed([steady.url, *farm.urls(1)]), settings={"RETRY_TIMES": 0})
    farm.wait_for(3)
    with farm.stopped():
        time.sleep(1.5)
    run = running.wait()
    assert run.column("SELECT status FROM pages") == [200] * (1 + PAGES)
    assert outages(run) == []


@pytest.mark.parametrize("robots", ["obey", "ignore"])
def test_a_site_that_stays_away_keeps_its_frontier(serve, listed, crawl, command, robots):
    def until_it_dies(seen):
        if dies and "/3" in site.targets("weak.localhost") and seen.host == "weak.localhost":
            return DROP
        return page(*range(1, 9)) if seen.target == "/" else ""

    dies, site = True, serve({"*": until_it_dies})
    options = {"sites": listed([site.url, site.at("weak.localhost")]), "robots": robots}
    options |= {"outage_seconds": 0.3, "window": 1, "settings": {"RETRY_TIMES": 0}}
    run = crawl(**options)
    assert run.rows("SELECT seq, error FROM pages WHERE error NOT NULL") == [(4, "reset")]
    assert run.skipped == {f"/{number}": "unreachable" for number in range(4, 9)}
    assert "went away" in run.column("SELECT detail FROM sites")[1]
    replayed = run.path.with_name("replayed.sqlite")
    assert command("replay", run.path, "-a", f"out={replayed}").status == 0
    assert findings(replayed) == findings(run.path)

    dies = False
    site.requests.clear()
    again = crawl(**options, out=run.path, retry_failed=True)
    assert {seen.host for seen in site.requests} == {"weak.localhost"}
    assert findings(again.path) == findings(crawl(**options).path)


def test_retry_failed_redoes_visits_that_failed_in_passing(serve, listed, crawl):
    site = serve({"/": page("/a", "/missing", body="<script>1</script>"), "/a": page("/b")})
    site.routes["busy.localhost/a"] = in_turn(Answer(status=503), page("/b"))
    options = {
        "sites": listed([site.at("busy.localhost"), site.url]),
        "settings": {"RETRY_TIMES": 0},
    }
    run = crawl(**options)
    assert "retry_failed=true" in run.out
    site.requests.clear()
    again = crawl(**options, out=run.path, retry_failed=True)
    assert {seen.host for seen in site.requests} == {"busy.localhost"}
    assert findings(again.path) == findings(crawl(**options).path)


def test_a_page_gets_the_stated_attempts_and_its_cause(serve, crawl):
    site = serve({"/": page("/drop"), "/drop": DROP})
    run = crawl(site.url)
    assert site.targets().count("/drop") == 3
    assert run.column("SELECT detail FROM pages") == [None, "Server disconnected (3 attempts)"]


def test_a_proxy_that_cannot_serve_is_named_and_no_site_is_blamed(serve, crawl):
    locked = serve({"*": Answer(status=407)})
    cases = [
        (through(locked.port), 1, f"The proxy http://127.0.0.1:{locked.port} answered 407"),
        (through(free_port()), 1, "cannot be reached: Connection refused"),
        (through(locked.port, "socks5"), 2, "socks5:// proxy is not supported"),
    ]
    for env, status, words in cases:
        run = crawl(locked.url, env=env, status=status, outage_seconds=0)
        assert run.outcomes == ["pending"]
        assert words in run.err
        assert "hunter2" not in run.err + run.path.read_text("latin-1")


def test_a_proxys_answer_for_a_dead_name_is_not_the_sites(serve, listed, crawl):
    home, locked = "http://site.localhost/", "http://locked.localhost/"
    routes = {home: page(locked), f"{home}robots.txt": "", locked: Answer(status=407)}
    proxy = serve({**routes, "*": Answer(status=503)})
    sites = listed([home, "http://dead.localhost/", "https://dead2.localhost/"])
    run = crawl(
        sites=sites, env=through(proxy.port), check_external=True, settings={"RETRY_TIMES": 0}
    )
    named = f"The proxy http://127.0.0.1:{proxy.port} answered "
    assert run.rows("SELECT outcome, detail FROM sites")[1:] == [
        ("refused", f"{named}503"),
        ("refused", f"{named}501"),  # this server knows no CONNECT
    ]
    assert run.rows("SELECT verdict, error FROM checks") == [("unverified", "proxy")]


def test_link_checks_wait_for_the_network(farm, serve, start_crawl, tmp_path):
    site = serve({"/": page(*farm.urls(40, "test"))})
    settings = {**MOCKED["settings"], "CONCURRENT_REQUESTS": 1}
    running = start_crawl(site.url, network="any", check_external=True, settings=settings)
    farm.wait_for(3)
    with fault(tmp_path, "route"):
        running.wait_for_log("Pausing")
    assert Counter(running.wait().column("SELECT verdict FROM checks")) == {"ok": 40}


def test_ctrl_c_ends_a_pause(farm, start_crawl, tmp_path):
    with fault(tmp_path, "route"):
        running = start_crawl(farm.urls(1, "test")[0], **MOCKED)
        running.wait_for_log("Pausing")
        os.kill(running.process.pid, signal.SIGINT)
        run = running.wait()
    assert (run.status, run.outcomes, len(outages(run))) == (130, ["pending"], 1)


def test_a_resume_asks_for_robots_again(serve, crawl, command):
    site = serve(
        {"/": page(*range(1, 7)), "*": "leaf", "/robots.txt": "User-agent: *\nDisallow: /1"}
    )
    run = crawl(site.url, max_pages=3)
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /2\nDisallow: /4"
    site.requests.clear()
    crawl(site.url, max_pages=4, out=run.path)
    assert [seen.target for seen in site.requests] == ["/robots.txt", "/5"]
    run = crawl(site.url, max_pages=9, out=run.path)
    assert run.visited == ["/", "/2", "/3", "/5", "/6"]
    assert run.skipped == {"/1": "robots", "/4": "robots"}
    replayed = run.path.with_name("replayed.sqlite")
    assert command("replay", run.path, "-a", f"out={replayed}").status == 0
    assert findings(replayed) == findings(run.path)
    assert query(replayed, "SELECT after_seq FROM robots_revisions") == [(3,)]
