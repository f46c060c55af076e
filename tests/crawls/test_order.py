"""The order of a live crawl depends on the policy and the site, and on nothing else."""

import os
import random
import subprocess
import sys

import pytest

from crawlerlab.frontier.strategies import STRATEGIES
from tests.support.commands import crawl_arguments, findings
from tests.support.graphs import random_graph, routes_of
from tests.support.sites import Answer, page, redirect

SLOW_A = {
    "/": page("/A", "/B"),
    "/A": Answer(page("/T"), delay=0.3),
    "/B": page("/C"),
    "/C": page("/T"),
    "/T": page("/U"),
    "/U": "",
}


def test_a_slow_page_does_not_lose_its_turn(serve, crawl):
    site = serve(SLOW_A)
    breadth = crawl(site.url)
    assert breadth.visited == ["/", "/A", "/B", "/T", "/C", "/U"]
    assert breadth.rows("SELECT depth, parent_seq FROM pages WHERE seq = 4") == [(2, 2)]
    assert crawl(site.url, strategy="dfs").visited == ["/", "/A", "/T", "/U", "/B", "/C"]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_latency_concurrency_and_the_hash_seed_change_nothing(serve, crawl, tmp_path, strategy):
    site = serve(routes_of(random_graph(random.Random(7), 60)))
    options = {"strategy": strategy, "window": 4, "max_pages": 40, "topic": "link", "jaw_width": 3}
    serial = crawl(site.url, settings={"CONCURRENT_REQUESTS": 1}, **options)
    assert len(serial.visited) == 40

    site.latency = 0.02
    out = tmp_path / "parallel.sqlite"
    arguments = crawl_arguments(url=site.url, network="local", out=out, **options)
    subprocess.run(
        [sys.executable, "-m", "crawlerlab", *arguments],
        env=os.environ | {"PYTHONHASHSEED": str(len(strategy))},
        check=True,
        capture_output=True,
    )
    assert findings(out) == findings(serial.path)


def test_the_port_and_the_other_sites_change_nothing(serve, crawl, tmp_path):
    routes = routes_of(random_graph(random.Random(3), 60))
    options = {"strategy": "rndbfs", "sample": "random:0.8", "max_pages": 25}
    alone = crawl(serve(routes).url, **options)
    other = serve(routes)
    (tmp_path / "list.txt").write_text(f"{other.at('zzz.localhost')}\n{other.url}\n")
    assert crawl(sites="list.txt", **options).visited[:25] == alone.visited


def test_the_page_budget_is_exact_by_the_servers_log(serve, crawl):
    site = serve({"/robots.txt": "", "*": page(*(f"/{n}" for n in range(200)))}, latency=0.01)
    run = crawl(site.url, max_pages=50)
    assert len(run.visited) == len(site.targets()) == 50
    assert run.outcomes == ["page_budget"]


def test_the_time_budget_leaves_a_prefix_and_can_be_raised(serve, crawl):
    routes = {"/": page("/1", "/stuck", "/3"), "/stuck": Answer(delay=60), "*": "leaf"}
    site = serve(routes)
    cut = crawl(site.url, max_seconds=2)
    assert (cut.visited, cut.outcomes) == (["/", "/1"], ["time_budget"])
    assert cut.skipped == {"/stuck": "time_budget", "/3": "time_budget"}

    routes["/stuck"] = "free"
    longer = crawl(site.url, max_seconds=60, out=cut.path)
    assert (longer.visited, longer.skipped) == (["/", "/1", "/stuck", "/3"], {})


def test_content_and_link_crawls(serve, crawl):
    site = serve({"/": page("/a/", "/b/"), "/a/": page("x"), "/b/": page("x"), "*": redirect("/")})
    content = crawl(site.url, similarity="exact", robots="ignore")
    assert content.skipped == {"/b/x": "duplicate_parent"}
    link = crawl(site.url, similarity="exact", duplicates="follow", robots="ignore")
    assert link.visited == ["/", "/a/", "/b/", "/a/x", "/b/x"]
    assert link.column("SELECT duplicate_of FROM pages") == [None, None, 2, 1, 1]
