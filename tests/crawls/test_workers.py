"""Several processes share a list, and nothing in the result or at the servers shows it."""

import json
import os
import re
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from itertools import pairwise

import psutil
import pytest

import crawlerlab
from crawlerlab.live.targets import FIRST_ENTRIES
from crawlerlab.spiders.measure import MeasureSpider
from crawlerlab.store.parts import parts_folder
from tests.support.commands import findings, views
from tests.support.faults import Farm
from tests.support.servers import free_port
from tests.support.sites import Answer, page, redirect

PAGES = 24
OFTEN = {"CRAWLERLAB_COMMIT_SECONDS": 0.05, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}


@pytest.fixture
def listed(tmp_path):
    def write(urls):
        (tmp_path / "list.txt").write_text("\n".join(urls))
        return tmp_path / "list.txt"

    return write


@pytest.fixture
def farm():
    with closing(Farm(PAGES, latency=0.04, keep_alive=False)) as running:
        yield running


def workers_of(running):
    children = psutil.Process(running.process.pid).children()
    return [child for child in children if "crawlerlab.worker" in " ".join(child.cmdline())]


def wait_until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_run_equals_that_of_one_process_also_when_extended(serve, crawl, listed, tmp_path):
    script = '<script src="http://cdn.localhost:{port}/a.js"></script><script>1</script>'
    site = serve(
        {
            "/": page("/old", "/secret", "http://out.localhost:{port}/", *range(4), body=script),
            "/old": redirect("/new", headers={"Set-Cookie": "a=1"}),
            "/robots.txt": "User-agent: *\nDisallow: /secret",
            "/sitemap.xml": Answer("<urlset><url><loc>/listed</loc></url></urlset>"),
            "down.localhost/": Answer(status=404),
            "down.localhost/sitemap.xml": Answer(status=404),
            "*": page("/", "#top", body=script),
        }
    )
    hosts = ["s0", "down", "s1", "www.s1", "s2", "s3", "s4"]
    sites = listed([*(site.at(f"{host}.localhost") for host in hosts), "bad-.localhost"])
    options = {"spider": "inventory", "sites": sites, "keep_bodies": True, "check_external": True}
    one = crawl(**options, max_pages=3)
    many = crawl(**options, max_pages=3, workers=3)
    assert views(many.path) == views(one.path)
    assert many.out.replace(str(many.path), str(one.path)) == one.out
    assert many.err.count("line 8") == 1
    alone, shared = crawlerlab.open_run(one.path), crawlerlab.open_run(many.path)
    assert len({re.sub(r" on \d{4}-.*?UTC", "", run.methods) for run in (alone, shared)}) == 1
    assert shared.command == alone.command
    assert shared.manifest.keys() == alone.manifest.keys()
    assert shared.manifest["pace"] == alone.manifest["pace"]

    del site.routes["down.localhost/"]
    crawl(**options, out=one.path, retry_failed=True)
    site.requests.clear()
    crawl(**options, out=many.path, retry_failed=True, workers=2)
    assert {seen.host for seen in site.requests if seen.target == "/"} == {"down.localhost"}
    assert views(many.path) == views(one.path)
    assert all(views(many.path)[view] for view in ("checks", "cookies", "sitemaps", "skipped"))
    assert not list(tmp_path.glob("*-workers"))


def test_a_worker_that_is_killed_loses_nothing(farm, listed, start_crawl):
    running = start_crawl(sites=listed(farm.urls(4)), workers=2, settings=OFTEN)
    wait_until(lambda: len(farm.arrivals) == 4 and min(map(len, farm.arrivals.values())) > 12)
    (worker,) = workers_of(running)
    worker.kill()
    run = running.wait()
    assert run.status == 0, run.err
    assert "Worker 2 ended with signal 9" in run.err
    assert run.rows("SELECT outcome, pages FROM sites") == [("exhausted", PAGES)] * 4
    assert max(map(len, farm.arrivals.values())) < PAGES + 10


@pytest.mark.parametrize(("number", "then"), [(signal.SIGKILL, 1), (signal.SIGINT, 3)])
def test_any_number_of_workers_resumes(farm, listed, start_crawl, crawl, tmp_path, number, then):
    options = {"sites": listed(farm.urls(4)), "settings": OFTEN}
    running = start_crawl(**options, workers=2)
    wait_until(lambda: len(farm.arrivals) == 4 and min(map(len, farm.arrivals.values())) > 12)
    family = psutil.Process(running.process.pid).children(recursive=True)
    os.kill(running.process.pid, number)
    stopped = running.wait()
    wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
    if number == signal.SIGINT:
        assert (stopped.status, stopped.out.count("Run file")) == (130, 1)
        assert min(stopped.column("SELECT pages FROM sites")) > 8
    run = crawl(**options, out=stopped.path, workers=then)
    assert max(map(len, farm.arrivals.values())) < PAGES + 10
    assert not list(tmp_path.glob("*-workers"))
    farm.latency = 0
    assert findings(run.path) == findings(crawl(**options).path)


class Fatal:
    """An extension that kills every worker but the leading one."""

    def __init__(self):
        if "crawlerlab.worker" in sys.modules:
            os.kill(os.getpid(), signal.SIGKILL)


def test_restarts_are_bounded_and_a_damaged_shard_costs_only_its_visits(serve, crawl, listed):
    site = serve({"/": page()})
    sites = listed(site.at(f"{name}.localhost") for name in "ab")
    settings = {"EXTENSIONS": json.dumps({f"{__name__}.Fatal": 0})}
    stopped = crawl(sites=sites, workers=2, settings=settings, status=1)
    assert "Worker 2 ended 4 times in a row, last with signal 9" in stopped.err
    assert stopped.outcomes == ["exhausted", "pending"]

    (folder := parts_folder(stopped.path)).mkdir()
    (folder / "worker-2.sqlite").write_text("Cut short by a power failure.")
    run = crawl(sites=sites, out=stopped.path)
    assert "worker-2.sqlite is damaged" in run.err
    assert (run.outcomes, folder.exists()) == (["exhausted"] * 2, False)


def test_entries_that_land_on_one_site_take_turns(serve, crawl, listed):
    site = serve({"/": page(1, 2, 3), "*": Answer("leaf", delay=0.05), "/robots.txt": ""})
    for name in "abc":
        away = redirect(f"http://{name}.site.localhost:{{port}}/")
        site.routes[f"{name}.localhost/"] = lambda _, away=away: (
            wait_until(lambda: len({seen.host for seen in site.requests}) >= 3) or away
        )
    sites = listed(site.at(f"{name}.localhost") for name in "abc")
    run = crawl(sites=sites, follow_away=True, workers=3)
    first = site.at("a.localhost")
    assert run.column("SELECT same_as FROM sites") == [None, first, first]
    turns = [s.host for s in site.requests if "site" in s.host and s.target != "/robots.txt"]
    assert turns == sorted(turns, key=turns.index)
    assert len(turns) == 12


@pytest.mark.parametrize("options", [{"pace_by": "address"}, {"scope": "all"}])
def test_a_pace_that_sites_share_holds_across_workers(serve, crawl, listed, options):
    def front(_):
        wait_until(lambda: "pace_by" in options or len(site.targets()) >= 2)
        return page(*(f"{base}/{n}" for n in range(15)))

    base = "http://shared.localhost:{port}" if "scope" in options else ""
    site = serve({"/": front, "*": Answer("leaf", delay=0.06), "/robots.txt": ""})
    sites = listed(site.at(f"{name}.localhost") for name in "ab")
    settings = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1, "DOWNLOAD_DELAY": 0.03}
    run = crawl(sites=sites, workers=2, settings=settings, **options)
    assert run.column("SELECT pages FROM sites") == [16, 16]
    paced = [seen for seen in site.requests if not base or seen.host == "shared.localhost"]
    assert all(earlier.ended <= later.at for earlier, later in pairwise(paced))


def test_every_worker_obeys_an_opt_out_list_that_can_be_read_only_once(
    serve, crawl, listed, tmp_path
):
    site = serve({"/": page()})
    os.mkfifo(pipe := tmp_path / "opt-out")
    threading.Thread(target=pipe.write_text, args=["a.localhost\nb.localhost"], daemon=True).start()
    sites = listed(site.at(f"{name}.localhost") for name in "ab")
    (policy := tmp_path / "policy.toml").write_text('opt_out = "opt-out"')
    assert crawl(sites=sites, policy=policy, workers=2, status=1).outcomes == ["opted_out"] * 2
    assert site.requests == []


def test_a_worker_gets_the_sites_that_a_long_list_adds_between_commits(serve, crawl, listed):
    site = serve({"/": page()})
    first, *late = (site.at(f"{name}.localhost") for name in "abcde")
    sites = listed([first, *(f"bad{n}-.localhost" for n in range(FIRST_ENTRIES)), *late])
    run = crawl(sites=sites, workers=2, settings={"CRAWLERLAB_COMMIT_SECONDS": 30})
    assert Counter(run.outcomes) == {"exhausted": 5, "invalid": FIRST_ENTRIES}


def test_a_dead_share_is_no_outage(serve, crawl, listed):
    site = serve({"/": page("/a"), "*": "leaf"})
    sites = listed([site.url, f"http://dead.localhost:{free_port()}/"])
    run = crawl(sites=sites, workers=2, outage_seconds=1)
    assert run.outcomes == ["exhausted", "refused"]
    assert "Outages" not in run.out


def test_an_outage_stops_all_and_is_no_fault_of_a_worker_that_saw_no_answer(
    farm, listed, start_crawl, crawl
):
    options = {"sites": listed(farm.urls(4)), "settings": OFTEN, "workers": 2}
    running = start_crawl(**options, outage_seconds=3)
    wait_until(lambda: workers_of(running))
    (worker,) = workers_of(running)
    worker.suspend()
    farm.wait_for(6)
    with farm.stopped():
        worker.resume()
        stopped = running.wait()
    assert stopped.status == 1
    assert stopped.outcomes == ["pending"] * 4
    (outages,) = stopped.column("SELECT value FROM manifest WHERE key = 'outages'")
    assert len(json.loads(outages)) == 1
    farm.latency = 0
    assert crawl(**options, out=stopped.path).outcomes == ["exhausted"] * 4


def test_a_spider_from_python_runs_in_every_worker(serve, listed, tmp_path):
    class Telling(MeasureSpider):
        def measure(self, page):
            print("Printing does no harm.")
            return {"process": os.getpid()}

    site = serve({"/": page()})
    run = crawlerlab.crawl(
        Telling,
        {"DEFAULT_REQUEST_HEADERS": {"X-Token": "hunter2-hunter2"}},
        sites=listed(site.at(f"s{n}.localhost") for n in range(4)),
        network="local",
        out=tmp_path / "run.sqlite",
        workers=2,
    )
    assert [*Counter(row["value"] for row in run.table("measurements")).values()] == [2, 2]
    assert {seen.headers["X-Token"] for seen in site.requests} == {"hunter2-hunter2"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"flags": ["-O", "items.jsonl"]}, "crawlerlab export"),
        ({"settings": {"ITEM_PIPELINES": '{"collections.Counter": 1}'}}, "only some of the items"),
        ({"settings": {"CLOSESPIDER_PAGECOUNT": 5}}, "only one of the workers"),
    ],
)
def test_what_workers_cannot_share_is_refused(crawl, listed, options, words):
    run = crawl(sites=listed(["a.localhost"]), workers=2, status=2, **options)
    assert words in run.err
    assert not run.path.exists()


def test_one_site_has_one_process(serve, crawl):
    assert "No effect: workers" in crawl(serve({"/": page()}).url, workers=2).err
