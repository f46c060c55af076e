"""The add-on, a subclass and plug-ins, each through its example and from a foreign project."""

import json
import random
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.support.commands import query
from tests.support.graphs import random_graph, routes_of
from tests.support.sites import DROP, Answer, page, redirect

EXAMPLES = ROOT / "examples"
NO_CONSOLES = ["-sTELNETCONSOLE_ENABLED=0", "-sREMOTE_CONTROL_ENABLED=0"]


def scrapy(folder, *arguments):
    """Plain Scrapy, outside this project."""
    done = subprocess.run(
        [sys.executable, "-m", "scrapy", *map(str, arguments), *NO_CONSOLES],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    "options", [{"strategy": "dfs"}, {"strategy": "rndstate", "sample": "random:0.9", "seed": 2}]
)
def test_the_addon_gives_a_foreign_spider_our_visits(serve, crawl, tmp_path, options):
    site = serve(routes_of(random_graph(random.Random(7), 60)))
    url = site.at("127.0.0.1")
    crawl(url, max_pages=20, robots="ignore", **options)
    ours = site.targets()
    site.requests.clear()
    arguments = [f"-a{name}={value}" for name, value in options.items()]
    scrapy(tmp_path, "runspider", EXAMPLES / "own_spider.py", f"-astart={url}", *arguments)
    assert len(ours) >= 20
    assert site.targets() == ours


SPIDER = """
import scrapy

class Spider(scrapy.Spider):
    name = "awkward"
    allowed_domains = ["localhost"]
    start_urls = [{url!r}]

    def parse(self, response):
        if response.url.endswith("raises"):
            raise ValueError
        yield {{"url": response.url}}
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, errback=self.failed if "rescued" in href else None)
        if response.url.endswith("form"):
            yield response.request.replace(method="POST", body="a=1")

    def failed(self, failure):
        yield scrapy.Request(failure.request.url + "-instead")
"""


def test_the_addon_survives_whatever_happens_to_a_request(serve, command, tmp_path):
    links = ["/missing", "/drop", "/rescued", "/raises", "/away", "/a/", "/b/", "/form"]
    routes = {
        "/": page("http://127.0.0.1:{port}/", *links),
        "/missing": Answer(status=404),
        "/drop": DROP,
        "/rescued": DROP,
        "/away": redirect("http://127.0.0.1:{port}/"),
        "/a/": page("x"),
        "/b/": page("x"),
        "*": lambda seen: seen.target + seen.method,
    }
    site = serve(routes)
    site.url = site.at("localhost")
    (tmp_path / "spider.py").write_text(SPIDER.format(url=site.url))
    settings = ["CRAWLERLAB_SIMILARITY=exact", "CRAWLERLAB_WINDOW=1", "DOWNLOAD_DELAY=0"]
    command(
        "runspider", "spider.py", "-O", "items.jsonl", *(f"-s{setting}" for setting in settings)
    )
    assert list(dict.fromkeys(site.targets())) == ["/", *links, "/rescued-instead", "/a/x"]
    assert [seen.target for seen in site.requests if seen.method == "POST"] == ["/form"]
    assert site.targets("127.0.0.1") == []
    assert json.loads((tmp_path / "items.jsonl").read_text().splitlines()[0]) == {"url": site.url}


def test_a_subclass_adds_a_measurement_in_any_project(serve, tmp_path):
    site = serve({"/": page("/a", body="<img><img alt=x><img>"), "/a": "a"})
    arguments = [f"-aurl={site.url}", "-aout=run.sqlite", "-anetwork=local"]
    scrapy(tmp_path, "runspider", EXAMPLES / "own_measurement.py", *arguments)
    assert query(tmp_path / "run.sqlite", "SELECT seq, name, value FROM measurements") == [
        (1, "images_without_alt", 2),
        (2, "images_without_alt", 0),
    ]


def test_a_strategy_and_a_measure_plug_in_by_import_path(serve, crawl):
    site = serve({"/": page("/long", "/s", "/mid", body="<title>Home</title>"), "*": "<title>x"})
    run = crawl(
        site.url,
        strategy="examples.own_plugins.ShortestFirst",
        similarity="examples.own_plugins.SameTitle",
    )
    assert run.visited == ["/", "/s", "/mid", "/long"]
    assert run.column("SELECT duplicate_of FROM pages") == [None, None, 2, 2]


STARTS = """
import scrapy

class Spider(scrapy.Spider):
    name = "starts"

    async def start(self):
        for body in "abc":
            yield scrapy.Request({url!r} + "form", method="POST", body=body)
        yield scrapy.Request("data:text/html,<a href='{url}1'>")

    def parse(self, response):
        yield from response.follow_all(css="a")
"""


def test_the_addon_keeps_every_start_and_adopts_links_from_elsewhere(serve, command, tmp_path):
    site = serve({"/form": "sent", "/1": page("/2"), "/2": page("/1")})
    (tmp_path / "spider.py").write_text(STARTS.format(url=site.at("127.0.0.1")))
    assert command("runspider", "spider.py", "-sDOWNLOAD_DELAY=0").status == 0
    assert sorted(seen.body for seen in site.requests if seen.body) == [b"a", b"b", b"c"]
    assert sorted(site.targets()) == ["/1", "/2", "/form", "/form", "/form"]


def test_a_subclass_that_raises_fails_the_command(serve, command, tmp_path):
    (tmp_path / "raising.py").write_text(
        "from crawlerlab.spiders.measure import MeasureSpider\n"
        "class Raising(MeasureSpider):\n"
        "    defaults = {'max_pages': '2', 'network': 'local'}\n"
        "    def measure(self, page): return {'x': 1 / len(page.links)}\n"
    )
    site = serve({"/": page(1, 2, 3), "*": "leaf"})
    assert command("runspider", "raising.py", f"-aurl={site.url}").status == 1
    assert site.targets() == ["/", "/1"]
