"""A user's spider middlewares and pipelines, live, after a kill, and in a replay."""

import asyncio
import csv
import json
import random
import re
import sqlite3
from contextlib import closing
from itertools import count

import pytest
from itemadapter import ItemAdapter
from scrapy import Request
from scrapy.exceptions import DropItem, NotConfigured
from scrapy.settings import Settings

from crawlerlab.items import LinksItem, PageItem
from crawlerlab.middlewares import LinkMiddleware
from crawlerlab.user_settings import chosen_settings, read_secrets
from tests.conftest import ROOT
from tests.crawls.test_resume import wait_for
from tests.support.commands import findings, query
from tests.support.graphs import random_graph, routes_of
from tests.support.sites import Answer, page

RETRY = "scrapy.downloadermiddlewares.retry.RetryMiddleware"
OURS = "crawlerlab.middlewares.rules"


def table(name, order=500, **others):
    return json.dumps({name if "." in name else f"{__name__}.{name}": order, **others})


def manifest(path):
    return dict(query(path, "SELECT key, value FROM manifest"))


class NoSevens(LinkMiddleware):
    def keep(self, link, page_url):
        return not link.url.endswith("7")


class EveryFifthOut(LinkMiddleware):
    """It keeps state, and reads a setting."""

    def __init__(self, step):
        self.step, self.asked = step, count(1)

    @classmethod
    def from_crawler(cls, crawler):
        crawler.stats.inc_value("built")
        return cls(crawler.settings.getint("EVERY", 1))

    def keep(self, link, page_url):
        return next(self.asked) % self.step != 0


@pytest.mark.parametrize("rule", ["NoSevens", "EveryFifthOut"])
def test_a_link_rule_gives_the_same_visits_live_after_kills_and_in_a_replay(
    serve, crawl, start_crawl, command, tmp_path, rule
):
    site = serve(routes_of(random_graph(random.Random(7), 120)))
    settings = {"SPIDER_MIDDLEWARES": table(rule), "EVERY": 5, "CRAWLERLAB_COMMIT_SECONDS": 0.005}
    options = {"strategy": "rndbfs", "window": 4, "settings": settings}
    unbroken = crawl(site.url, **options)
    assert "middleware" in unbroken.skipped.values()
    assert unbroken.visited != crawl(site.url, strategy="rndbfs", window=4).visited
    assert f"{__name__}.{rule}" in json.loads(manifest(unbroken.path)["policy"])["link_rules"]
    assert "will see no Request" not in unbroken.err

    site.latency, killed = 0.01, tmp_path / "killed.sqlite"
    for _ in range(2):
        last = len(site.requests) + 25
        running = start_crawl(site.url, out=killed, **options)
        wait_for(lambda: len(site.requests) >= last)  # noqa: B023
        running.process.kill()
        running.wait()
    assert 0 < len(query(killed, "SELECT 1 FROM pages")) < len(unbroken.visited)
    refused = crawl(site.url, out=killed, strategy="rndbfs", window=4, status=2)
    assert "SPIDER_MIDDLEWARES" in refused.err
    crawl(site.url, out=killed, **options)
    assert findings(killed) == findings(unbroken.path)

    assert command("replay", unbroken.path, "-a", "out=again.sqlite").status == 0
    assert findings(tmp_path / "again.sqlite") == findings(unbroken.path)


def test_a_replay_can_add_a_link_rule(serve, crawl, command, tmp_path):
    site = serve(routes_of(random_graph(random.Random(7), 60)))
    setting = f"-sSPIDER_MIDDLEWARES={table('NoSevens')}"
    assert command("replay", crawl(site.url).path, setting, "-aout=ruled.sqlite").status == 0
    live = crawl(site.url, flags=[setting])
    assert not [path for path in live.visited if path.endswith("7")]
    assert findings(tmp_path / "ruled.sqlite") == findings(live.path)


def test_the_addon_applies_a_link_rule_too(serve, command, tmp_path):
    site = serve({"/": page("/6", "/7", "/8"), "*": "leaf"})
    spider, start = ROOT / "examples" / "own_spider.py", f"-astart={site.at('127.0.0.1')}"
    assert (
        command("runspider", spider, start, f"-sSPIDER_MIDDLEWARES={table('NoSevens')}").status == 0
    )
    assert [target for target in site.targets() if target != "/robots.txt"] == ["/", "/6", "/8"]


class SkipsWord(LinkMiddleware):
    @classmethod
    def from_crawler(cls, crawler):
        rule = cls()
        rule.word = crawler.settings["WORD"] or crawler.settings["SESSION_WORD"]
        rule.word = rule.word or getattr(crawler.spider, "word", "b")
        return rule

    def keep(self, link, page_url):
        return not link.url.endswith(self.word)


def test_the_settings_that_a_rule_reads_are_part_of_the_policy(serve, crawl, command, tmp_path):
    site = serve({"/": page("/a", "/b", "/c"), "*": "leaf"})
    rule = {"SPIDER_MIDDLEWARES": table("SkipsWord")}
    run = crawl(site.url, max_pages=2, settings=rule | {"WORD": "a"})
    refused = crawl(site.url, out=run.path, settings=rule | {"WORD": "b"}, status=2)
    assert "was WORD=a, now WORD=b" in refused.err
    assert crawl(site.url, out=run.path, settings=rule | {"WORD": "a"}).visited == ["/", "/b", "/c"]

    replayed = command("replay", run.path, "-sWORD=c", "-aout=other.sqlite")
    assert (replayed.status, replayed.err) == (0, "")
    assert query(tmp_path / "other.sqlite", "SELECT url FROM skipped") == [(f"{site.url}c",)]
    report = command("report", "other.sqlite").out
    assert "-s WORD=c" in report
    assert "SkipsWord, with WORD=c" in " ".join(report.split())


def test_a_replay_never_runs_a_rule_without_what_it_reads(serve, crawl, command):
    site = serve({"/": page("/a", "/b", "/c"), "*": "leaf"})
    rule = {"SPIDER_MIDDLEWARES": table("SkipsWord")}
    hidden = crawl(site.url, settings=rule | {"SESSION_WORD": "a"})
    assert "SESSION_WORD, which is not set" in command("replay", hidden.path, "--totals").err
    totals = command("replay", hidden.path, "--totals", env={"SESSION_WORD": "a"}).out
    assert (json.loads(totals)["visits"], json.loads(totals)["not_recorded"]) == (3, 0)
    replayed = command("replay", crawl(site.url, settings=rule).path, "--totals")
    assert replayed.status == 2
    assert "reads spider.word" in replayed.err


class Rewrites:
    def process_request(self, request):
        return request.replace(url=f"{request.url}z") if request.url.endswith("/a") else None


class Swaps:
    def process_request(self, request):
        return Request(f"{request.url}z") if request.url.endswith("/a") else None


@pytest.mark.parametrize("middleware", ["Rewrites", "Swaps"])
def test_a_downloader_middleware_cannot_put_one_url_in_place_of_another(serve, crawl, middleware):
    site = serve({"/": page("/a"), "*": "leaf"})
    run = crawl(site.url, settings={"DOWNLOADER_MIDDLEWARES": table(middleware)}, status=1)
    assert "replaced a request" in run.err
    assert run.visited == ["/"]
    assert crawl(site.url, out=run.path).visited == ["/", "/a"]


class FollowableOnly(LinkMiddleware):
    def keep(self, link, page_url):
        return link.rel != "nofollow" and link.text != "no" and link.kind != "iframe"


class Off(NoSevens):
    @classmethod
    def from_crawler(cls, crawler):
        raise NotConfigured


@pytest.mark.parametrize("order", [700, 500])
def test_a_rule_sees_each_mention_and_accounts_only_for_the_sites_links(serve, crawl, order):
    links = (
        "<a href=/twice rel=nofollow></a><a href=/never>no</a><a href=/twice></a><a href=/7></a>"
        "<iframe src=/frame></iframe><a href=http://other.localhost/>no</a><a href=tel:1>no</a>"
    )
    site = serve({"/": links, "*": "leaf"})
    middlewares = table("FollowableOnly", order, **{f"{__name__}.Off": 400})
    run = crawl(site.url, settings={"SPIDER_MIDDLEWARES": middlewares})
    assert run.visited == ["/", "/twice", "/7"]
    assert run.skipped == {"/never": "middleware", "/frame": "middleware"}


def test_a_rule_applies_to_sitemap_entries(serve, crawl):
    site = serve({"/": "home", "*": "leaf"})
    site.routes["/sitemap.xml"] = Answer(f"{site.url}6\n{site.url}7")
    run = crawl(site.url, sitemaps=True, settings={"SPIDER_MIDDLEWARES": table("NoSevens")})
    assert (run.visited, run.skipped) == (["/", "/6"], {"/7": "middleware"})


@pytest.mark.parametrize(
    ("setting", "component", "order", "options"),
    [
        ("SPIDER_MIDDLEWARES", f"{OURS}.SamplingMiddleware", None, {"sample": "alternate"}),
        ("SPIDER_MIDDLEWARES", f"{OURS}.AscentMiddleware", None, {"ascend": True}),
        ("SPIDER_MIDDLEWARES", f"{OURS}.ScopeMiddleware", None, {}),
        ("SPIDER_MIDDLEWARES", f"{OURS}.ConstraintsMiddleware", None, {}),
        ("SPIDER_MIDDLEWARES", f"{OURS}.AscentMiddleware", 1, {}),
        ("SPIDER_MIDDLEWARES", "crawlerlab.middlewares.settling.SettlingMiddleware", None, {}),
        ("ITEM_PIPELINES", "crawlerlab.pipelines.LinksPipeline", None, {}),
    ],
)
def test_a_component_that_the_policy_needs_cannot_be_off(
    serve, crawl, setting, component, order, options
):
    site = serve({"/": "home"})
    run = crawl(site.url, settings={setting: table(component, order)}, status=2, **options)
    assert setting in run.err
    assert not site.requests
    assert not run.path.exists()


def test_a_rule_that_the_policy_does_not_need_can_be_off(serve, crawl):
    site = serve({"/": page("/a"), "/a": "leaf"})
    off = {"SPIDER_MIDDLEWARES": table(f"{OURS}.SamplingMiddleware", None)}
    assert crawl(site.url, settings=off).visited == ["/", "/a"]


@pytest.mark.parametrize("path", ["this.s", "venv.__main__.main", f"{__name__}.Careless"])
def test_a_run_file_cannot_name_anything_but_a_link_rule(serve, crawl, command, path):
    run = crawl(serve({"/": "home"}).url)
    with closing(sqlite3.connect(run.path)) as connection, connection:
        connection.execute(
            "UPDATE manifest SET value = json_insert(value, '$.link_rules[#]', ?)"
            " WHERE key = 'policy'",
            [path],
        )
    replayed = command("replay", run.path, "--totals")
    assert (replayed.status, replayed.out) == (2, "")
    assert "must be a subclass" in replayed.err


class DropsRequests:
    async def process_spider_output(self, response, result):
        async for output in result:
            if not getattr(output, "callback", None):
                yield output


def test_a_middleware_that_expects_requests_gets_one_warning(serve, crawl):
    site = serve({"/": page("/a", "/b"), "*": "leaf"})
    run = crawl(site.url, settings={"SPIDER_MIDDLEWARES": table("DropsRequests")})
    assert run.visited == ["/", "/a", "/b"]
    assert run.err.count("DropsRequests will see no Request") == 1
    assert "LinkMiddleware" in run.err


class EditsLinks:
    def process_item(self, item):
        if isinstance(item, LinksItem):
            del item.links[:1]
        return item


class Careless:
    def process_item(self, item):
        for name in type(item).__slots__:
            value = getattr(item, name)
            value.clear() if isinstance(value, list | dict) else setattr(item, name, [])
        return item


class DropsAll:
    def process_item(self, item):
        raise DropItem("unwanted", log_level="DEBUG")


class Replaces:
    def process_item(self, item):
        return json.loads(json.dumps(ItemAdapter(item).asdict()))


class Slow:
    """Commits fall between the items of a visit."""

    async def process_item(self, item):
        await asyncio.sleep(0.003)
        return item


@pytest.mark.parametrize("pipeline", ["EditsLinks", "Careless", "DropsAll", "Replaces", "Slow"])
def test_whatever_a_pipeline_does_the_run_resumes_and_replays(
    serve, crawl, start_crawl, command, tmp_path, pipeline
):
    site = serve(routes_of(random_graph(random.Random(7), 60)))
    plain = crawl(site.url, strategy="dfs")
    settings = {"ITEM_PIPELINES": table(pipeline, 300), "CRAWLERLAB_COMMIT_SECONDS": 0.002}
    options = {"strategy": "dfs", "settings": settings, "out": tmp_path / "piped.sqlite"}
    site.latency, last = 0.01, len(site.requests) + 15
    running = start_crawl(site.url, **options)
    wait_for(lambda: len(site.requests) >= last)
    running.process.kill()
    running.wait()
    piped = crawl(site.url, **options)
    assert findings(piped.path) == findings(plain.path)
    assert piped.err.count("edited a LinksItem") == (pipeline in {"EditsLinks", "Careless"})
    assert command("replay", piped.path, "-aout=again.sqlite").status == 0
    assert findings(tmp_path / "again.sqlite") == findings(plain.path)


class Enriches:
    def process_item(self, item):
        if isinstance(item, PageItem):
            item.title, item.measurements["seen"] = item.title.upper(), item.seq
            del item.headers["server"]
        return item


@pytest.mark.parametrize("items", ["all", "pages"])
def test_an_earlier_pipeline_can_change_what_does_not_steer(serve, crawl, items):
    site = serve({"/": "<title>home</title>"})
    run = crawl(site.url, items=items, settings={"ITEM_PIPELINES": table("Enriches", 300)})
    assert run.rows("SELECT title, headers ->> 'server' FROM pages") == [("HOME", None)]
    assert run.rows("SELECT name, value FROM measurements") == [("seen", 1)]
    assert "edited" not in run.err


def test_a_csv_feed_can_have_one_full_row_a_page(serve, crawl, tmp_path):
    site = serve({"/": page("/a", "/gone", body="<title>=1+1</title>"), "/a": "<script>1</script>"})
    run = crawl(site.url, items="pages", flags=["-O", "pages.csv"])
    with (tmp_path / "pages.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(r["status"], r["title"], r["links"], r["scripts_so_far"]) for r in rows] == [
        ("200", "'=1+1", "2", "0"),
        ("200", "", "0", "1"),
        ("404", "", "0", "1"),
    ]
    assert "text/html" in json.loads(rows[0]["headers"])["content-type"]
    assert findings(run.path) == findings(crawl(site.url).path)


@pytest.mark.parametrize(
    ("name", "value", "warning"),
    [
        ("DEPTH_LIMT", 1, "Did you mean DEPTH_LIMIT?"),
        ("DOWNLOADER_MIDDLEWARES", table(RETRY, None), "use RETRY_ENABLED"),
    ],
)
def test_a_setting_that_misses_its_mark_gets_a_warning(serve, crawl, name, value, warning):
    assert crawl(serve({"/": "home"}).url, settings={name: value}).err.count(warning) == 1


def test_secrets_of_any_shape_stay_out_of_the_run_file_and_come_back_in_a_repeat(monkeypatch):
    given = {
        "ACCOUNTS": '[{"user": "u", "password": "hunter2"}]',
        "DB": {"password": 987654},
        "HTTPPROXY_PASSWORD": "hunter3",
        "DATABASE_URL": "postgres://u:hun/ter4@db/x",
        "API_KEYS": ["hunter5", "hunter6"],
        "MIRROR": "http://mirror.localhost:8000/@me",
    }
    stored = chosen_settings(Settings(given))
    assert stored["MIRROR"] == given["MIRROR"]
    assert not re.search("hun|987654", str(stored))
    for name in re.findall(r"env:(\w+)", str(stored)):
        monkeypatch.setenv(name, name.lower())
    read_secrets(repeated := Settings(stored))
    assert repeated.getlist("API_KEYS") == ["api_keys_0", "api_keys_1"]
    assert json.loads(repeated["ACCOUNTS"]) == [{"user": "u", "password": "accounts_0_password"}]
