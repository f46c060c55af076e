"""What a Scrapy user expects: `fetch`, `shell`, `parse`, the stats, and a well-behaved add-on."""

import gzip
import json
import re

import pytest
from scrapy.exceptions import IgnoreRequest

from tests.crawls.test_extending import scrapy
from tests.support.sites import DROP, Answer, in_turn, page, redirect

LOCAL = "-sCRAWLERLAB_NETWORK=local"


@pytest.mark.parametrize("flags", [[LOCAL], []])
def test_fetch_and_shell_give_the_page(serve, command, flags):
    packed = Answer(gzip.compress(page(body="<title>Hello").encode()))
    packed.headers = {"Content-Encoding": "gzip"}
    site = serve({"/": redirect("/moved", headers={"Set-Cookie": "a=1"}), "/moved": packed})
    fetched = command("fetch", site.url, *flags)
    assert (fetched.status, fetched.out, fetched.err) == (0, "<!doctype html><title>Hello\n", "")
    assert site.requests[-1].headers["Cookie"] == "a=1"
    shell = command("shell", site.url, "-c", "response.css('title::text').get()", *flags)
    assert (shell.status, shell.out, shell.err) == (0, "Hello\n", "")


@pytest.mark.parametrize("verb", [["fetch"], ["shell", "-c", "response"]])
def test_the_guard_refuses_a_private_host_that_the_user_did_not_name(serve, command, verb):
    site = serve({"/": redirect("http://other.localhost:{port}/inner"), "/inner": "private"})
    result = command(*verb, site.at("127.0.0.1"))
    assert "network=public forbids the address" in result.err
    assert "Traceback" not in result.err
    assert site.targets() == ["/"]
    command(*verb, site.at("127.0.0.1"), LOCAL)
    assert site.targets() == ["/", "/", "/inner"]


@pytest.mark.parametrize(("flags", "visited"), [([], ["/x"]), (["-d2"], ["/x", "/y"])])
def test_parse_crawls_the_url_that_it_is_given(serve, command, tmp_path, flags, visited):
    site = serve({"/x": page("/y", body="<title>Given</title>"), "/y": page("/z")})
    result = command("parse", "--spider", "measure", site.url + "x", "--nocolour", LOCAL, *flags)
    assert result.status == 0, result.err
    assert "'title': 'Given'" in result.out
    assert site.targets() == visited
    assert not list(tmp_path.rglob("*.sqlite"))


@pytest.mark.parametrize("verb", [["fetch"], ["shell", "-c", "response"]])
def test_a_verb_that_cannot_use_our_spider_says_so(serve, command, tmp_path, verb):
    result = command(*verb, "--spider", "measure", serve({}).url, LOCAL)
    assert result.status != 0
    assert re.search("Give it -a url=URL|Leave --spider out", result.err)
    assert not list(tmp_path.rglob("*.sqlite"))


def test_a_subclass_with_start_urls_crawls_that_url(serve, command, tmp_path):
    site = serve({"/x": page("/y"), "/y": "leaf"})
    source = "from crawlerlab.spiders.measure import MeasureSpider\nclass Own(MeasureSpider):\n"
    (tmp_path / "one.py").write_text(f"{source}    start_urls = {[site.url + 'x']}")
    (tmp_path / "two.py").write_text(f"{source}    start_urls = {[site.url, site.url + 'y']}")
    assert command("runspider", "one.py", LOCAL).status == 0
    refused = command("runspider", "two.py", LOCAL)
    assert (refused.status, "sites or starts" in refused.err) == (2, True)
    assert site.targets() == ["/x", "/y"]


@pytest.mark.parametrize("settings", [{}, {"DOWNLOADER_STATS": True}])
def test_the_log_shows_the_stats_that_scrapy_users_know(serve, crawl, settings):
    flaky = in_turn(Answer(status=503), page("/drop"))
    site = serve({"/": page("/flaky"), "/flaky": flaky, "/drop": DROP})
    settings = {"RETRY_TIMES": 1, **settings}
    run = crawl(site.url, robots="ignore", flags=["-L", "INFO"], settings=settings)
    stats = {name: int(count) for name, count in re.findall(r"'([\w/]+)': (\d+)[,}]", run.err)}
    expected = {
        "downloader/request_count": 5,
        "downloader/request_method_count/GET": 5,
        "downloader/response_count": 3,
        "downloader/response_status_count/200": 2,
        "downloader/response_status_count/503": 1,
        "downloader/exception_count": 2,
        "retry/count": 2,
        "scheduler/enqueued": 5,
        "scheduler/dequeued": 5,
        "request_depth_max": 2,
        "item_scraped_count": 12,
    }
    assert {name: stats.get(name) for name in expected} == expected
    assert stats["downloader/response_bytes"] >= len(page("/flaky") + page("/drop"))


SPIDER = """
import scrapy

class Spider(scrapy.Spider):
    name = "own"
    custom_settings = {{"ADDONS": {{"crawlerlab.addon.Addon": 0}}, "DOWNLOAD_DELAY": 0}}
    start_urls = [{url!r}]

    def __init__(self, exclude=None, **arguments):
        super().__init__(**arguments)
        self.include, self.scope, self.exclude = "drafts", "everything", exclude

    def parse(self, response):
        yield {{"own": [self.include, self.scope, self.exclude]}}
        yield from response.follow_all(css="a", priority=5)
"""


def test_the_addon_leaves_a_spiders_attributes_and_arguments_alone(serve, tmp_path):
    site = serve({"/": page("/a", "/b"), "/a": page("/a1"), "/b": page("/b1"), "*": page()})
    (tmp_path / "own.py").write_text(SPIDER.format(url=site.at("127.0.0.1")))
    scrapy(tmp_path, "runspider", "own.py", "-astrategy=dfs", "-aexclude=a", "-Oitems.json")
    assert "".join(site.targets()) in {"//a/a1/b/b1", "//b/b1/a/a1"}
    items = json.loads((tmp_path / "items.json").read_text())
    assert items == [{"own": ["drafts", "everything", "a"]}] * 5


def test_the_addon_heeds_network_and_warns_of_what_it_cannot_heed(serve, tmp_path):
    site = serve({"/": page("/a", "/b", "http://other.localhost:{port}/inner"), "*": page()})
    (tmp_path / "own.py").write_text(SPIDER.format(url=site.at("127.0.0.1")))
    done = scrapy(tmp_path, "runspider", "own.py", "-anetwork=public", "-aout=x", "-sJOBDIR=job")
    assert sorted(site.targets()) == ["/", "/a", "/b"]
    assert "network=public forbids the address" in done.stderr
    for subject in ("-a out", "JOBDIR", "Request.priority"):
        assert len(re.findall(f"WARNING: .*{subject}", done.stderr)) == 1, subject
    scrapy(tmp_path, "runspider", "own.py", "-anetwork=local")
    assert site.targets("other.localhost") == ["/inner"]


class Ignoring:
    def process_request(self, request):
        if "secret" in request.url:
            raise IgnoreRequest


IGNORING = {"DOWNLOADER_MIDDLEWARES": json.dumps({f"{__name__}.Ignoring": 100})}


def test_an_ignored_request_is_no_fault_of_the_site(serve, crawl, command):
    links = [
        "/secret",
        "http://secret.site.localhost:{port}/x",
        "http://far.localhost:{port}/secret",
    ]
    site = serve({"/": page(*links), "*": "leaf"})
    run = crawl(site.url, spider="inventory", check_external=True, settings=IGNORING)
    assert run.pages == {"/": (200, None), "/secret": (None, "ignored")}
    assert run.skipped == {"/x": "ignored"}
    assert run.rows("SELECT verdict, error FROM checks") == [("unverified", "ignored")]
    report = json.loads(command("report", run.path, "--json").out)
    assert {row["verdict"] for row in report["broken_targets"]["rows"]} == {"unverified"}
    assert "none failed; a downloader middleware ignored 1" in report["methods"]
    for url in (site.url + "secret", site.at("secret.localhost")):
        assert crawl(url, settings=IGNORING, status=1).outcomes == ["ignored"]


@pytest.mark.extra
def test_a_watch_names_the_middleware_that_ignored_it(serve, command, tmp_path):
    (tmp_path / "watches.toml").write_text(f'[[watch]]\nurl = "{serve({}).url}secret"\n')
    flags = [f"-s{name}={value}" for name, value in IGNORING.items()]
    assert "middlewares ignored the request" in command("crawl", "watch", LOCAL, *flags).err
