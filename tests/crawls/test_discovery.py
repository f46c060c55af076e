"""What `discover` finds, and what it leaves alone."""

import sys
from itertools import repeat

import pytest

from crawlerlab import open_run
from crawlerlab.analysis.issue_changes import RunIssues, issue_changes, target_changes
from crawlerlab.errors import InputError
from crawlerlab.live.opening import OpenedRun
from crawlerlab.policy import make_policy
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.store.reader import RunReader
from crawlerlab.web.discovery import SOURCES
from tests.crawls import mentions
from tests.crawls.mentions import BROWSER, CASES, file
from tests.support.sites import Answer, page


def solved(site):
    return {target.split("/")[1] for target in site.targets() if target.endswith("/found")}


def cases_of(*sources):
    return {name for name, (source, _) in CASES.items() if source in sources}


def rows(path, table, *columns):
    with open_run(path) as run:
        return [tuple(row[column] for column in columns) for row in run.table(table)]


@pytest.mark.extra
def test_every_case_is_found_in_four_visits_and_the_same_order(serve, crawl):
    site = serve(mentions.routes(), latency=0.002)
    options = {"preset": "thorough", "max_pages": 4 * len(CASES), "fetch_scripts": False}
    first = crawl(site.url, **options).path
    assert solved(site) == set(CASES)
    visits = rows(first, "pages", "url", "via")
    hops = rows(first, "redirects", "url")
    assert len(visits) + len(hops) == len(site.requests) - 2  # for the rules and for `sitemaps`
    assert rows(crawl(site.url, **options).path, "pages", "url", "via") == visits

    with ReplaySource(first) as source:
        [(_, replay)] = source.replays(source.policy())
        assert [(each.visit.url, each.visit.candidate.link.kind) for each in replay] == visits

    links = rows(first, "links", "url", "kind", "place", "guessed", "rel")
    assert {kind for _, kind, place, *_ in links if place} == set(SOURCES)
    assert (f"{site.url}css-import/found", "styles", "import", 0, None) in links
    assert (f"{site.url}comment-markup/found", "markup", "comment", 1, None) in links


def test_without_the_option_only_what_a_browser_shows_is_followed(serve, crawl):
    site = serve(mentions.routes())
    crawl(site.url, max_pages=None, fetch_scripts=False)
    assert solved(site) == cases_of(BROWSER)


def test_a_source_finds_only_its_own_cases_and_hashing_a_script_finds_none(serve, crawl):
    site = serve(mentions.routes())
    path = crawl(site.url, discover="styles,headers", max_pages=None).path
    visited = {url.split("/")[3] for (url,) in rows(path, "pages", "final_url") if "/found" in url}
    assert visited == cases_of(BROWSER, "styles", "headers")


@pytest.mark.extra
def test_the_rules_hold_for_mentions(serve, crawl):
    code = """
        fetch("/closed"); fetch("/logout"); fetch("/bye"); fetch("/skipped.pdf")
        fetch("http://other.localhost:{port}/away"); fetch("/delete", {method: "DELETE"})"""
    site = serve(
        {
            "/robots.txt": file(
                "text/plain",
                "User-agent: *\nDisallow: /closed\n\nUser-agent: other\nDisallow: /theirs",
            ),
            "/": '<a href="/bye">Log out</a><script src="/a.js"></script><video src="/film">'
            '<link rel="stylesheet" href="/a.css"><template><a href="/leave">Sign out</a>',
            "/a.js": file("text/javascript", code),
            "/a.css": Answer(
                "@import '/unfollowed'",
                headers={"Content-Type": "text/css", "X-Robots-Tag": "nofollow"},
            ),
            "/film": file("video/mp4", repeat(b"x" * 2**16)),
        }
    )
    path = crawl(site.url, discover="all", forms="get", skip_extensions="pdf").path
    assert set(site.targets()) == {"/", "/a.js", "/a.css", "/film"}
    assert set(rows(path, "pages", "status", "error")) == {(200, None)}
    assert {
        (url.removeprefix(site.url), why) for url, why in rows(path, "skipped", "url", "reason")
    } == {
        ("closed", "robots"),
        ("theirs", "robots"),
        ("unfollowed", "robots"),
        ("logout", "logout"),
        ("bye", "logout"),
        ("leave", "logout"),
        ("skipped.pdf", "extension"),
        ("delete", "unsafe"),
    }
    crawl(site.url, discover="text", robots="ignore")
    assert {"/closed", "/theirs"} <= set(site.targets())


@pytest.mark.extra
def test_an_audit_reports_what_styles_refer_to_and_no_guess(serve, crawl, command, tmp_path):
    guesses = '<!-- <a href="/old"> --><p data-url="/data/x"><script>fetch("/api/x")</script>'
    site = serve(
        {
            "/": page(body=f'<link rel="stylesheet" href="/a.css">{guesses}'),
            "/a.css": file("text/css", "a { background: url(gone.png) }/*# sourceMappingURL=m */"),
            "*": Answer(page("deeper/"), 404),
            "/gone.png": Answer("", 404),
            "/robots.txt": Answer("", 404),
        }
    )
    path = crawl(site.url, spider="inventory", discover="all").path
    assert set(site.targets()) >= {"/old", "/data/x", "/api/x", "/m"}
    assert "/api/deeper/deeper/" not in site.targets()
    gone, sheet = f"{site.url}gone.png", f"{site.url}a.css"
    assert rows(path, "broken_targets", "url") == [(gone,)]
    assert rows(path, "broken_links", "url", "source") == [(gone, sheet)]
    issues = rows(path, "issues", "severity", "issue", "url", "detail")
    assert [row[1:] for row in issues if row[0] == "error"] == [("broken_link", sheet, gone)]

    plain = crawl(site.url, spider="inventory").path
    with RunReader(path) as one, RunReader(plain) as other:
        seeing, blind = RunIssues(one), RunIssues(other)
        for changes in (issue_changes, target_changes):
            assert [
                name for name, found in changes(seeing, blind).items() if gone in str(found)
            ] == ["not_checked"]
            assert [
                name for name, found in changes(blind, seeing).items() if gone in str(found)
            ] == ["first_checked"]

    assert command("export", path, "--redact", "-o", "redacted.sqlite").status == 0
    assert len(rows(tmp_path / "redacted.sqlite", "broken_targets", "url")) == 1


def test_a_guess_is_no_broken_target_though_a_form_fails_there_too(serve, crawl):
    site = serve({"/": "<form method=post action=/gone></form>"})
    result = crawl(site.url, discover="markup", forms="all")
    assert result.visited == ["/", "/gone", "/gone"]
    assert rows(result.path, "broken_targets", "url") == []


def test_the_first_page_and_a_sitemaps_entry_are_no_guesses(serve, crawl):
    sitemap = Answer("http://site.localhost:{port}/a", headers={"Content-Type": "text/plain"})
    pages = {"/": "<form action=/a></form>", "/a": "<form action=/></form>"}
    site = serve(pages | {"/sitemap.xml": sitemap})
    path = crawl(site.url, discover="markup", sitemaps=True).path
    assert rows(path, "links", "guessed") == [(1,), (1,)]
    assert rows(path, "endpoints", "method", "kind") == [("GET", "document")] * 2


def test_an_endpoint_has_the_kind_of_the_request_that_reached_it(serve, crawl):
    home = "<form method=post action=/a></form><script>fetch('/b', {method: 'PUT'})</script>"
    path = crawl(serve({"/": home, "*": "Done."}).url, discover="markup,scripts", forms="all").path
    assert rows(path, "endpoints", "method", "kind")[1:] == [
        ("GET", "guess"),
        ("POST", "form"),
        ("PUT", "api"),
    ]


@pytest.mark.parametrize(
    ("given", "skipped"),
    [
        ({"discover": "documents"}, {"png", "exe"}),
        ({"discover": "styles"}, {"pdf", "exe"}),
        ({"discover": "all"}, {"exe"}),
        ({"discover": "all", "skip_extensions": "pdf"}, {"pdf"}),
    ],
)
def test_the_default_extensions_give_way_to_a_source(given, skipped):
    assert set(make_policy(given).skip_extensions) & {"pdf", "png", "exe"} == skipped


@pytest.mark.extra
def test_a_damaged_file_says_what_was_left_unread(serve, crawl):
    damaged = {
        "/a.pdf": file("application/pdf", "%PDF-1.4 nothing"),
        "/a.js.map": file("application/json", '{"version": 3, "sources": ["a'),
        "/a.json": file("application/json", '{"openapi": "3.0.0", "paths": {"/cut": {"get"'),
    }
    odd = {"/b.json": file("application/json", r'["http://site.localhost:{port}/\ud800"]')}
    path = crawl(serve({"/": page(*damaged, *odd)} | damaged | odd).url, discover="all").path
    details = {
        url.rpartition("/")[2]: detail for url, detail in rows(path, "pages", "url", "detail")
    }
    assert {f"/{name}" for name, detail in details.items() if detail} == set(damaged)
    assert "%EF%BF%BD" in details


def test_a_missing_extra_is_named_before_the_run_is_opened(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    policy = make_policy({"url": "http://site.localhost/", "discover": "api"})
    with pytest.raises(InputError, match=r"discover=api needs .* '\.\[discover\]'"):
        OpenedRun("measure", policy, None, tmp_path, {})
