"""A run carries on from wherever it died."""

import os
import random
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from crawlerlab.frontier.strategies import STRATEGIES
from tests.support.commands import findings, query
from tests.support.graphs import random_graph, routes_of
from tests.support.sites import Answer, page

KILLS = 20
FEWER_KILLS = dict.fromkeys(("curiosity", "artemis", "fish"), 4)
"""The other strategies already try every moment of a write, and each kill costs a start-up."""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def graph_site(serve, size, latency):
    routes = routes_of(random_graph(random.Random(7), size))
    script = '<script src="/s.js"></script>'
    routes = {path: to + script if isinstance(to, str) else to for path, to in routes.items()}
    return serve({**routes, "/robots.txt": "User-agent: *\nDisallow: /p1$"}, latency=latency)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_twenty_kills_change_nothing(serve, crawl, start_crawl, tmp_path, strategy):
    site = graph_site(serve, 300, latency=0)
    options = {"strategy": strategy, "similarity": "exact", "topic": "link", "max_pages": 200}
    unbroken = crawl(site.url, **options)

    # Frequent commits put the kills among many different points of progress.
    options |= {"out": tmp_path / "killed.sqlite", "settings": {"CRAWLERLAB_COMMIT_SECONDS": 0.005}}
    moments = random.Random(strategy)
    site.latency = 0.004
    kills = FEWER_KILLS.get(strategy, KILLS)
    for _ in range(kills):
        last = len(site.requests) + moments.randint(0, 12 * KILLS // kills)
        running = start_crawl(site.url, **options)
        wait_for(lambda: len(site.requests) >= last or running.process.exitcode is not None)  # noqa: B023
        time.sleep(moments.uniform(0, 0.02))
        running.process.kill()
        assert running.wait().status in {-signal.SIGKILL, 0}
    resumed = crawl(site.url, **options)
    assert findings(resumed.path) == findings(unbroken.path)
    assert int(resumed.column("SELECT value FROM manifest WHERE key = 'resumes'")[0]) >= kills / 2


def test_a_kill_loses_about_a_second_and_the_window(serve, crawl, start_crawl):
    site = serve({"/": page(*range(120)), "/robots.txt": "", "*": Answer("leaf", delay=0.1)})
    running = start_crawl(site.url, window=4)
    wait_for(lambda: len(site.targets()) >= 100)
    running.process.kill()
    running.wait()
    crawl(site.url, window=4, out=running.path)
    assert len(site.targets()) - 121 <= 1.25 * (4 / 0.1) + 4  # 40 visits a second at the most


def test_ctrl_c_stops_at_once_and_the_same_command_resumes(serve, crawl, start_crawl, tmp_path):
    site = serve({"/": page("/a", "/stuck"), "/a": "a", "/stuck": Answer(delay=600)})
    settings = {"DOWNLOAD_TIMEOUT": 600}
    running = start_crawl(site.url, out=None, window=1, settings=settings)
    wait_for(lambda: "/stuck" in site.targets())
    (path,) = (tmp_path / "runs").glob("*.sqlite")
    assert "Another process" in crawl(site.url, out=path, window=1, status=2).err
    os.kill(running.process.pid, signal.SIGINT)
    stopped = running.wait(60)
    assert stopped.status == 130
    assert "again to resume" in stopped.out

    site.routes["/stuck"] = "free"
    assert "Resuming" in crawl(site.url, out=None, window=1, settings=settings).out
    assert site.targets() == ["/", "/a", "/stuck", "/stuck"]
    assert list(path.parent.iterdir()) == [path]
    crawl(site.url, out=None, window=1)
    assert len(list(path.parent.iterdir())) == 2


def test_a_full_disk_fails_the_command_and_loses_nothing(serve, crawl):
    site = graph_site(serve, 600, latency=0)
    settings = {"CRAWLERLAB_COMMIT_SECONDS": 0.01}
    full = crawl(site.url, settings=settings, max_file_bytes=400_000, status=1)
    assert "Free some disk space" in full.err
    assert "Traceback" not in full.err
    assert findings(crawl(site.url, out=full.path).path) == findings(crawl(site.url).path)


def test_a_raised_budget_extends_a_run_and_other_changes_are_refused(serve, crawl):
    site = graph_site(serve, 80, latency=0)
    short = crawl(site.url, strategy="rndbfs", max_pages=10)
    before = short.path.read_bytes()
    refused = crawl(site.url, strategy="dfs", max_pages=5, out=short.path, status=2)
    assert "strategy was rndbfs, now dfs" in refused.err
    assert "max_pages was 10, now 5" in refused.err

    site.requests.clear()
    assert "finished" in crawl(site.url, strategy="rndbfs", max_pages=10, out=short.path).out
    assert site.requests == []
    assert short.path.read_bytes()[100:] == before[100:]  # but for the header's change counter

    crawl(site.url, strategy="rndbfs", max_pages=40, out=short.path)
    assert not {"/", "/s.js"} & set(site.targets()[:1])
    assert findings(short.path) == findings(crawl(site.url, strategy="rndbfs", max_pages=40).path)
    assert crawl(site.url, max_pages=1, out=short.path, overwrite=True).visited == ["/"]


def test_the_demo_site_resumes_on_its_old_port(crawl):
    short = crawl(max_pages=5)
    assert len(crawl(max_pages=9, out=short.path).visited) == 9
    assert query(short.path, "SELECT count(*) FROM pages WHERE status = 200") == [(9,)]


@pytest.mark.parametrize("kind", ["text", "one byte", "database", "newer"])
def test_a_file_that_is_not_ours_is_refused_untouched(serve, crawl, tmp_path, kind):
    site = serve({"/": "home"})
    path = tmp_path / "file.sqlite"
    if kind in {"text", "one byte"}:
        path.write_text("my thesis\n" * 50 if kind == "text" else "x")
    else:
        if kind == "newer":
            crawl(site.url, out=path)
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript("CREATE TABLE mine (x); PRAGMA user_version = 99")
    before = path.read_bytes()
    refused = crawl(site.url, out=path, overwrite=True, status=2)
    assert ("Upgrade" if kind == "newer" else "not a") in refused.err
    assert path.read_bytes() == before
    assert list(tmp_path.glob("file*")) == [path]


@pytest.mark.parametrize("requests", [6, 25, 60])
def test_ctrl_c_ends_a_busy_crawl(serve, start_crawl, requests):
    site = serve({"/robots.txt": "", "*": lambda seen: page(*(seen.target + n for n in "012"))})
    running = start_crawl(site.url, max_pages=20_000)
    wait_for(lambda: len(site.requests) >= requests)
    os.kill(running.process.pid, signal.SIGINT)
    assert running.wait(60).status == 130


def test_a_crawl_that_scrapy_closes_keeps_its_visits(serve, crawl):
    run = crawl(graph_site(serve, 300, 0).url, settings={"CLOSESPIDER_ITEMCOUNT": 18})
    assert len(run.visited) >= 4
    assert run.outcomes == ["pending"]
