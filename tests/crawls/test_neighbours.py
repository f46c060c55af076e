"""A site that would exhaust the crawler costs only itself."""

import asyncio
import os
import signal
import time
import tracemalloc
from contextlib import suppress

import psutil
import pytest

from crawlerlab.fetch.robots_budget import RobotsBudget
from crawlerlab.frontier.site_inputs import RobotsAnswer
from tests.support import neighbours
from tests.support.commands import query
from tests.support.sites import Answer, page

HEALTHY = {"/": page(*range(5)), "*": "<title>Fine</title>"}


@pytest.fixture
def beside(serve, start_crawl, tmp_path):
    """Starts a crawl of a bad site and a healthy one."""

    def start(routes, healthy=HEALTHY, **options):
        sites = serve(routes), serve(healthy)
        listed = tmp_path / "sites.txt"
        listed.write_text(f"{sites[0].at('bad.localhost')}\n{sites[1].at('good.localhost')}\n")
        return start_crawl(sites=listed, **options), *sites

    return start


def finished(crawling):
    run = crawling.wait()
    assert (run.status, run.outcomes[1]) == (0, "exhausted"), run.err
    good = "SELECT status, error FROM pages WHERE site LIKE '%good%'"
    assert run.rows(good) == [(200, None)] * 6
    return run


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def busy_worker(crawling):
    """Waits until a worker is well into a page."""
    crawl = psutil.Process(crawling.process.pid)
    return until(lambda: next((w for w in crawl.children() if w.cpu_times().user > 0.2), None))


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_page_past_a_limit_gets_an_error_and_the_next_is_read(beside):
    routes = {
        "/": page("formatting", "nesting", "anchors", "last"),
        "/formatting": neighbours.reopened_formatting(),
        "/nesting": neighbours.hidden_nesting(),
        "/anchors": neighbours.nested_anchors(),
        "/last": '<!DOCTYPE html SYSTEM "about:legacy-compat"><title>Last</title>',
    }
    settings = {"CRAWLERLAB_PARSE_SECONDS": 2, "CRAWLERLAB_PARSE_MEGABYTES": 100}
    run = finished(beside(routes, settings=settings, max_pages=6, similarity="tlsh")[0])
    errors = run.column("SELECT error FROM pages WHERE site LIKE '%bad%' ORDER BY seq")
    assert errors[:5] == [None, "too_many_elements", "too_deep", None, None]
    assert run.peak_megabytes < 200


def test_others_go_on_meanwhile_and_ctrl_c_does_not_wait(beside):
    endless = {"/": "<div>" * 3_000_000}
    waits_for_it = {**HEALTHY, "/": lambda seen: busy_worker(crawling) and HEALTHY["/"]}
    settings = {"CRAWLERLAB_PARSE_SECONDS": 1000}
    crawling, _, good = beside(endless, waits_for_it, settings=settings)
    until(lambda: len(good.targets()) == 6)
    workers = psutil.Process(crawling.process.pid).children()
    os.kill(crawling.process.pid, signal.SIGINT)
    run = crawling.wait(30)
    assert (run.status, run.outcomes[0]) == (130, "pending")
    assert "Traceback" not in run.err
    assert all(map(is_gone, workers))


def test_no_worker_outlives_a_killed_crawl(beside):
    crawling, *_ = beside({"/": "<div>" * 3_000_000}, settings={"CRAWLERLAB_PARSE_SECONDS": 1000})
    busy_worker(crawling)
    workers = psutil.Process(crawling.process.pid).children()
    crawling.process.kill()
    until(lambda: all(map(is_gone, workers)))


def test_a_robots_txt_of_many_wildcard_rules_is_obeyed(beside):
    run = finished(beside(neighbours.wildcard_rules())[0])
    assert run.rows("SELECT reason, count(*) FROM skipped GROUP BY 1") == [("robots", 500)]


def test_large_sitemaps_are_taken_in_whole_and_resume_in_order(beside, crawl, tmp_path):
    options = {"sitemaps": "true", "max_pages": 8, "window": 2}
    first = finished(beside(neighbours.large_sitemaps(files=3, urls=4_000), **options)[0])
    assert first.column("SELECT count(*) FROM sitemap_urls") == [12_000]
    left = "SELECT reason, count(*) FROM skipped GROUP BY 1"
    assert first.rows(left) == [("page_budget", 12_000 - 7)]
    run = crawl(sites=tmp_path / "sites.txt", out=first.path, **options | {"max_pages": 10})
    assert run.visited[:10] == ["/", *(f"/items/0/{number}" for number in range(9))]
    assert run.rows(left) == [("page_budget", 12_000 - 9)]


def test_a_list_takes_in_less_of_a_sitemap_but_resumes_with_all_that_is_stored(
    serve, crawl, command, tmp_path
):
    (tmp_path / "small.py").write_text(
        "from crawlerlab.fetch import sitemaps\n"
        "from crawlerlab.spiders.measure import MeasureSpider\n"
        "sitemaps.MAX_SITEMAP_ENTRIES, sitemaps.MAX_SITEMAP_ENTRIES_IN_LIST = 8, 4\n"
        "class Small(MeasureSpider):\n"
        "    defaults = {'network': 'local', 'sitemaps': 'true'}\n"
    )
    url = serve(neighbours.large_sitemaps(files=1, urls=10)).url
    (tmp_path / "sites.txt").write_text(url)
    crawl(sites="sites.txt", out="stored.sqlite", sitemaps=True, max_pages=2)
    for target, out, sitemap, visits in [
        (f"url={url}", "alone.sqlite", (8, "past the limit on sitemaps"), 9),
        ("sites=sites.txt", "listed.sqlite", (4, "past the limit on sitemaps"), 5),
        ("sites=sites.txt", "stored.sqlite", (10, None), 11),
    ]:
        assert command("runspider", "small.py", f"-a{target}", f"-aout={out}").status == 0
        assert query(tmp_path / out, "SELECT entries, error FROM sitemaps") == [sitemap]
        assert query(tmp_path / out, "SELECT count(*) FROM pages") == [(visits,)]


def test_overlong_urls_of_a_sitemap_are_reported_and_not_stored(beside):
    run = finished(beside(neighbours.long_sitemap_urls(files=2, urls=500), sitemaps="true")[0])
    reported = run.rows(
        "SELECT error, entries FROM sitemaps WHERE status = 200 AND site LIKE '%bad%'"
    )
    assert reported == [("has URLs of more than 8,000 characters", 0)] * 2
    assert run.path.stat().st_size < 1_000_000


def test_a_measure_method_keeps_its_state_and_never_sees_a_refused_page(serve, command, tmp_path):
    (tmp_path / "counting.py").write_text(
        "import threading\n"
        "from crawlerlab.spiders.measure import MeasureSpider\n"
        "class Counting(MeasureSpider):\n"
        "    defaults = {'network': 'local', 'window': '1'}\n"
        "    titles, unpicklable = [], threading.Lock()\n"
        "    def measure(self, page):\n"
        "        self.titles.append(page.title)\n"
        "        self.crawler.stats.inc_value('measured')\n"
        "        self.logger.warning('%s after %s', self.crawler.stats.get_value('measured'),"
        " self.titles)\n"
        "        return {'so_far': len(self.titles)}\n"
    )
    routes = {"/": page("deep", "b"), "/deep": Answer("<div>" * 6_000), "/b": "<title>B</title>"}
    result = command("runspider", "counting.py", f"-aurl={serve(routes).url}", "-aout=run.sqlite")
    assert "2 after [None, 'B']" in result.err
    result.path = tmp_path / "run.sqlite"
    assert result.rows("SELECT seq, value FROM measurements ORDER BY seq") == [(1, 1), (3, 2)]


def test_large_robots_files_share_a_budget_and_keep_their_rules():
    def answer(number):
        rules = f"User-agent: *\nDisallow: /{number}\nSitemap: /{'s' * 600 * number}\n"
        return RobotsAnswer(200, body=f"{rules}#{'x' * 500_000}".encode())

    async def check():
        budget = RobotsBudget(1_200_000)
        for numbers in (range(20), range(20, 40)):
            before = tracemalloc.get_traced_memory()[0]
            kept = {number: await budget.keep(answer(number)) for number in numbers}
            assert tracemalloc.get_traced_memory()[0] - before < 3_000_000
            assert sum(type(each) is RobotsAnswer for each in kept.values()) == 2
            for number, each in kept.items():
                assert (each.status, each.body) == (200, answer(number).body)
                assert each.refusal(f"http://a.localhost/{number}") == "robots"
                assert each.refusal("http://a.localhost/open") is None
            del kept, each

    tracemalloc.start()
    try:
        asyncio.run(check())
    finally:
        tracemalloc.stop()


def test_a_measure_method_that_blocks_stops_the_crawl_and_blames_no_site(serve, command, tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import time\n"
        "from crawlerlab.frontier import isolated_observer\n"
        "from crawlerlab.spiders.measure import MeasureSpider\n"
        "isolated_observer._OWN_CODE_PATIENCE = 0.05\n"
        "class Stuck(MeasureSpider):\n"
        "    defaults = {'network': 'local', 'out': 'run.sqlite'}\n"
        "    def measure(self, page): time.sleep(1000)\n"
    )
    result = command("runspider", "stuck.py", f"-aurl={serve(HEALTHY).url}")
    assert result.status == 1
    assert "took more than 0.25 s" in result.err
    assert query(
        tmp_path / "run.sqlite", "SELECT outcome, (SELECT count(*) FROM pages) FROM sites"
    ) == [("pending", 0)]
