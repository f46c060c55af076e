"""Every Scrapy setting is heeded, refused or named in a warning, and a run states its own."""

import json
import shlex
from itertools import pairwise
from pathlib import Path

import pytest
from scrapy.settings import Settings, default_settings

from crawlerlab.configuration import install_defaults
from crawlerlab.errors import InputError
from crawlerlab.reports.command import repeat_command
from crawlerlab.reports.methods import methods_statement
from crawlerlab.store.reader import RunReader
from crawlerlab.user_settings import NEUTRAL, SHAPING, advice_for, chosen_settings, is_among
from tests.experiments.helpers import experiment, plan, rows, write
from tests.support.commands import findings
from tests.support.sites import Answer, page, redirect

CHAIN = {"/": page("/1"), **{f"/{n}": page(f"/{n + 1}") for n in range(1, 5)}, "/5": "end"}
SECRET = "hunter2hunter2"
UNFIT = [
    ("SCHEDULER", "scrapy.core.scheduler.Scheduler", "-a strategy"),
    ("DUPEFILTER_CLASS", "scrapy.dupefilters.RFPDupeFilter", "-a similarity"),
    ("TWISTED_REACTOR", "twisted.internet.epollreactor.EPollReactor", "AsyncioSelectorReactor"),
]


class FlavourMiddleware:
    """Sends the setting FLAVOUR, which Scrapy does not know, as a cookie."""

    @classmethod
    def from_crawler(cls, crawler):
        middleware = cls()
        middleware.flavour = crawler.settings["FLAVOUR"]
        return middleware

    def process_request(self, request):
        request.cookies["flavour"] = self.flavour


OWN = json.dumps({f"{__name__}.FlavourMiddleware": 500})


def manifest_of(path):
    with RunReader(path) as run:
        return run.manifest


def repeat(path, command, tmp_path, env=None):
    """Run the repeat command of a run, and return the new file."""
    with RunReader(path) as run:
        again = command(*shlex.split(repeat_command(run))[1:], env=env)
    assert again.status == 0, again.err
    (new,) = (tmp_path / "runs").glob("*.sqlite")
    return new


def spider_file(tmp_path, settings):
    text = "from crawlerlab.spiders.measure import MeasureSpider\nclass Own(MeasureSpider):\n"
    return write(tmp_path, f"{text}    name = 'own'\n    custom_settings = {settings!r}", "own.py")


def gaps(site, host=None):
    times = [seen.at for seen in site.requests if host in {None, seen.host}]
    return [later - earlier for earlier, later in pairwise(times)]


def test_each_of_scrapys_settings_has_been_classified():
    """A new name may fit a pattern by chance, so read what it does before adding it to the file."""
    names = {name for name in vars(default_settings) if name.isupper()}
    assert names == set(Path(__file__).with_name("scrapy_settings.txt").read_text().split())
    for name in names:
        assert is_among(name, SHAPING) + is_among(name, NEUTRAL) + bool(advice_for(name)) == 1, name


@pytest.mark.parametrize(("name", "value", "instead"), UNFIT)
def test_an_unfit_component_is_refused_however_it_is_set(
    name, value, instead, crawl, command, tmp_path
):
    write(tmp_path, f"from crawlerlab.settings import *\n{name} = {value!r}", "theirs.py")
    write(tmp_path, "", "scrapy.cfg")
    results = [
        crawl(settings={name: value}, status=2),
        crawl(env={"SCRAPY_SETTINGS_MODULE": "theirs"}, status=2),
        command("runspider", spider_file(tmp_path, {name: value})),
    ]
    for result in results:
        assert result.status == 2
        assert instead in result.err
        assert "Traceback" not in result.err
    assert not list(tmp_path.rglob("*.sqlite"))
    with pytest.raises(InputError, match=instead):
        install_defaults(Settings({name: value}, "project"))
    with pytest.raises(InputError, match=instead):
        plan(tmp_path, f'[settings]\n{name} = "{value}"\n[[target]]\napp = "demo"')


@pytest.mark.parametrize("name", ["FORCE_CRAWLER_PROCESS", "TWISTED_REACTOR_ENABLED"])
def test_scrapys_other_runners_crawl_and_report_bad_input(name, serve, crawl):
    settings = {name: not getattr(default_settings, name)}
    assert len(crawl(serve(CHAIN).url, settings=settings).visited) == 6
    assert "max_pages" in crawl(settings=settings, max_pages="many", status=2).err


def test_depth_and_url_length_limits_hold_live_and_in_a_replay(serve, crawl, command, tmp_path):
    site = serve(CHAIN | {"/": page("/1", long := "/" + "x" * 60)})
    limited = crawl(site.url, settings={"DEPTH_LIMIT": 2, "URLLENGTH_LIMIT": 50})
    assert limited.visited == ["/", "/1", "/2"]
    assert limited.skipped[long] == "too_long"
    assert limited.err == ""

    flags = ["-s", "DEPTH_LIMIT=2", "-s", "URLLENGTH_LIMIT=50", "-s", "RETRY_TIMES=1"]
    replayed = command("replay", crawl(site.url).path, *flags, "-a", "out=replay.sqlite")
    assert "No effect: RETRY_TIMES." in replayed.err
    assert findings(tmp_path / "replay.sqlite") == findings(limited.path)
    assert findings(repeat(tmp_path / "replay.sqlite", command, tmp_path)) == findings(limited.path)


def test_an_option_wins_over_a_setting_and_says_so(serve, crawl, command, tmp_path):
    run = crawl(serve(CHAIN).url, max_depth="none", settings={"DEPTH_LIMIT": 1})
    assert len(run.visited) == 6
    assert "No effect: DEPTH_LIMIT." in run.err
    assert findings(repeat(run.path, command, tmp_path)) == findings(run.path)


def test_a_grid_of_depth_limits_gives_those_depths(serve, crawl, tmp_path):
    site = serve(CHAIN)
    targets = f'[[target]]\nurl = "{site.url}"\nnetwork = "local"\n'
    targets += f'[[target]]\nrun = "{crawl(site.url).path}"'
    experiment(write(tmp_path, f"[grid]\nDEPTH_LIMIT = [1, 3]\n{targets}"), tmp_path / "out")
    found = [(row["DEPTH_LIMIT"], row["pages"]) for row in rows(tmp_path / "out")]
    assert sorted(found) == [("1", "2"), ("1", "2"), ("3", "4"), ("3", "4")]


@pytest.mark.parametrize(
    ("grid", "remedy"),
    [
        ("ROBOTSTXT_OBEY = [true, false]", "robots=ignore"),
        ("DEPTH_PRIORITY = [1, -1]", "strategy"),
        ('LOG_LEVEL = ["INFO", "DEBUG"]', "cannot change a result"),
        ("AUTOTHROTTLE_MAX_DELAY = [1, 2]", "AUTOTHROTTLE_ENABLED"),
        ("PLAYWRIGHT_MAX_CONTEXTS = [1, 2]", "render"),
        ("DEPTH_LIMIT = [1, 2]\n[policy]\nmax_depth = 1", "max_depth wins"),
        ('FLAVOUR = ["a", "b"]', "Add the component"),
    ],
)
def test_a_grid_refuses_a_setting_without_effect(grid, remedy, tmp_path):
    with pytest.raises(InputError, match=f"has no effect.*{remedy}"):
        plan(tmp_path, f'[grid]\n{grid}\n[[target]]\napp = "demo"')


def test_a_grid_takes_a_setting_that_some_cell_heeds(serve, crawl, tmp_path):
    grid = "[grid]\nRETRY_ENABLED = [false, true]\nRETRY_TIMES = [1, 2]\nFLAVOUR = [1, 2]\n"
    text = f"{grid}[settings]\nDOWNLOADER_MIDDLEWARES = '{OWN}'\n[[target]]\n"
    assert len(plan(tmp_path, text + 'app = "demo"').cells) == 8
    with pytest.raises(InputError, match="A replay makes no requests"):
        plan(tmp_path, text + f'run = "{crawl(serve(CHAIN).url).path}"')


def test_retry_http_codes_replace_the_usual_ones(serve, crawl):
    site = serve({"/": page("/a", "/b"), "/a": Answer(status=403), "/b": Answer(status=500)})
    crawl(site.url, settings={"RETRY_HTTP_CODES": "403,408", "RETRY_TIMES": 1})
    assert sorted(site.targets()) == ["/", "/a", "/a", "/b"]


@pytest.mark.parametrize(
    ("settings", "reached"),
    [
        ({"REDIRECT_ENABLED": False}, {"/refreshed"}),
        ({"METAREFRESH_ENABLED": False}, {"/moved"}),
        ({"REDIRECT_MAX_TIMES": 0}, set()),
        ({"ROBOTSTXT_OBEY": False}, {"/moved", "/refreshed"}),
    ],
)
def test_redirects_can_be_switched_off_but_robots_txt_cannot(settings, reached, serve, crawl):
    site = serve(
        {
            "/robots.txt": redirect("/rules.txt"),
            "/rules.txt": "User-agent: *\nDisallow: /private",
            "/": page("/a", "/b", "/private"),
            "/a": redirect("/moved"),
            "/b": '<meta http-equiv="refresh" content="0; url=/refreshed">',
            "*": "leaf",
        }
    )
    run = crawl(site.url, settings=settings)
    assert run.skipped["/private"] == "robots"
    ends = run.column("SELECT final_url FROM pages WHERE status = 200")
    assert {"/" + url.rpartition("/")[2] for url in ends} - {"/", "/b"} == reached
    assert ("-a robots=ignore" in run.err) == ("ROBOTSTXT_OBEY" in settings)


def test_a_download_slot_paces_its_host(serve, crawl):
    site = serve({"*": page("/a", "/b")})
    slots = {"site.localhost": {"concurrency": 1, "delay": 0.3}}
    crawl(site.url, settings={"DOWNLOAD_SLOTS": json.dumps(slots)})
    assert sum(gaps(site)) > 0.75
    bad = crawl(site.url, settings={"DOWNLOAD_SLOTS": '{"a": {"delay": "x"}}'}, status=2)
    assert "DOWNLOAD_SLOTS delay" in bad.err


def test_autothrottle_follows_the_latency(serve, crawl):
    site = serve({"*": Answer(page("/a", "/b"), delay=0.1)})
    settings = {"ENABLED": True, "START_DELAY": 0, "TARGET_CONCURRENCY": 0.25}
    crawl(site.url, settings={f"AUTOTHROTTLE_{name}": value for name, value in settings.items()})
    assert sum(gaps(site)) > 1


def test_ignored_settings_are_named_with_what_to_use_and_no_secret_is_logged(serve, crawl):
    settings = {"HTTPAUTH_USER": "me", "HTTPAUTH_PASS": SECRET, "DEPTH_PRIORITY": 1}
    run = crawl(serve(CHAIN).url, settings=settings, flags=["-L", "INFO"])
    assert "No effect: HTTPAUTH_PASS, HTTPAUTH_USER. Use -a auth" in run.err
    assert "No effect: DEPTH_PRIORITY. Choose the order with -a strategy" in run.err
    assert SECRET not in run.err + run.out + json.dumps(manifest_of(run.path))


def test_a_new_scrapy_project_gets_no_warning(serve, command, tmp_path):
    assert command("startproject", "fresh", ".").status == 0
    spider_file(tmp_path / "fresh" / "spiders", {})
    options = ["-a", f"url={serve({'/': 'leaf'}).url}", "-a", "network=local", "-a", "out=a.sqlite"]
    result = command("crawl", "own", *options, env={"SCRAPY_SETTINGS_MODULE": "fresh.settings"})
    assert result.status == 0
    assert "WARNING" not in result.err
    stated = manifest_of(tmp_path / "a.sqlite")["settings"]
    assert stated == {"DOWNLOAD_DELAY": "1", "SPIDER_MODULES": "fresh.spiders"}


def test_the_manifest_and_the_repeat_command_hold_the_settings_without_secrets(
    serve, crawl, command, tmp_path
):
    def echo(request):
        names = ("Accept-Language", "Cookie")
        known = request.headers["Authorization"] == SECRET
        return f"<title>{known} {' '.join(request.headers[name] for name in names)}</title>"

    settings = {
        "DEFAULT_REQUEST_HEADERS": json.dumps({"Accept-Language": "de", "Authorization": SECRET}),
        "DOWNLOADER_MIDDLEWARES": OWN,
        "FLAVOUR": "mint",
        "HTTPCACHE_ENABLED": "True",
        "PLAYWRIGHT_LAUNCH_OPTIONS": json.dumps({"slow_mo": 1, "proxy": {"password": SECRET}}),
    }
    site = serve({"/": echo})
    first = crawl(site.url, settings=settings | {"HTTPCACHE_EXPIRATION_SECS": 0, "LOG_COLOR": 0})
    assert first.column("SELECT title FROM pages") == ["True de flavour=mint"]
    assert SECRET.encode() not in first.path.read_bytes()
    stated = manifest_of(first.path)["settings"]
    assert stated.keys() == {*settings, "HTTPCACHE_EXPIRATION_SECS"}
    with RunReader(first.path) as run:
        assert "FLAVOUR=mint" in methods_statement(run)
        unset = command(*shlex.split(repeat_command(run))[1:])
    assert unset.status == 2
    assert "DEFAULT_REQUEST_HEADERS_AUTHORIZATION" in unset.err

    for cache in tmp_path.rglob("httpcache"):
        cache.rename(tmp_path / "emptied")
        break
    names = ("DEFAULT_REQUEST_HEADERS_AUTHORIZATION", "PLAYWRIGHT_LAUNCH_OPTIONS_PROXY_PASSWORD")
    again = repeat(first.path, command, tmp_path, dict.fromkeys(names, SECRET))
    assert site.targets() == ["/", "/"]
    assert findings(again) == findings(first.path)
    assert manifest_of(again)["settings"] == stated


def test_a_spider_from_a_file_is_repeated_from_that_file(serve, command, tmp_path):
    options = ["-a", f"url={serve(CHAIN).url}", "-a", "network=local", "-a", "out=a.sqlite"]
    command("runspider", spider_file(tmp_path, {"DEPTH_LIMIT": 2}), *options)
    found = findings(tmp_path / "a.sqlite")
    assert len(found["pages"]) == 3
    assert findings(repeat(tmp_path / "a.sqlite", command, tmp_path)) == found


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("SHOP_API_KEY", "abc", "env:SHOP_API_KEY"),
        ("DATABASE", "postgres://me:abc@db/x", "env:DATABASE"),
        ("PROXIES", ["a:1", "me:abc@b:2"], "a:1,env:PROXIES_1"),
        ("USER_AGENT", "Study (mailto:a@example.org)", "Study (mailto:a@example.org)"),
        ("COOKIES_ENABLED", "0", "0"),
        ("RETRY_HTTP_CODES", [500, 403], "500,403"),
        ("EXTENSIONS", {FlavourMiddleware: 500}, OWN),
        ("EXTENSIONS", {"a.AuthToken": 1}, '{"a.AuthToken": 1}'),
    ],
)
def test_a_projects_value_becomes_text_for_the_command_line(name, value, text):
    install_defaults(settings := Settings({name: value}, "project"))
    assert chosen_settings(settings) == {name: text}


def test_a_resume_under_other_settings_is_recorded_or_refused(serve, crawl):
    site = serve(CHAIN)
    path = crawl(site.url, max_pages=1).path
    for pages, settings in ((2, {"FLAVOUR": "mint"}), (3, {})):
        assert "FLAVOUR" in crawl(site.url, out=path, max_pages=pages, settings=settings).err
        assert manifest_of(path)["resumed_at"][-1]["settings"] == settings
    with RunReader(path) as run:
        assert "changed the Scrapy settings" in methods_statement(run)
    assert "is finished" in crawl(site.url, out=path, max_pages=3, settings={"FLAVOUR": 1}).err
    refused = crawl(site.url, out=path, max_pages=4, settings={"DEPTH_LIMIT": 1}, status=2)
    assert "max_depth was none, now 1" in refused.err
