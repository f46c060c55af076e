"""The issues and the facts that an inventory finds."""

import gzip
import re
import shutil
import sqlite3
import ssl
from contextlib import closing
from html import unescape

import pytest
import trustme

from crawlerlab.analysis.issues import KINDS
from crawlerlab.analysis.tables import RunTables, as_objects
from crawlerlab.frontier.strategies import STRATEGIES
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.replay.results import replay_totals
from crawlerlab.reports.exports import export
from crawlerlab.reports.run_report import report_run
from crawlerlab.store.reader import RunReader
from tests.crawls.planted import EXPECTED, document, planted, sitemap
from tests.reports.helpers import report_of
from tests.support.commands import Command, crawl_arguments
from tests.support.sites import Answer, Site, page, redirect


def table(path, name):
    with RunReader(path) as run:
        return as_objects(RunTables(run).select(name))


def issues(path, site):
    rows = ((row["issue"], row["url"], row["detail"]) for row in table(path, "issues"))
    return [tuple(text.replace(site.url, "/") for text in row) for row in rows]


def audit(folder, *, repaired):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("site.localhost").configure_cert(context)
    site, path = Site(planted(repaired=repaired), tls=context), folder / "run.sqlite"
    settings = {"DOWNLOAD_VERIFY_CERTIFICATES": False}
    arguments = crawl_arguments("inventory", settings, url=site.url, network="local", out=path)
    try:
        result = Command(arguments, folder).wait()
    finally:
        site.close()
    assert result.status == 0, result.err
    return path, site


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return audit(tmp_path_factory.mktemp("faulty"), repaired=False)


def test_each_planted_issue_is_found_once(faulty):
    path, site = faulty
    assert [issue for issue, *_ in EXPECTED] == list(KINDS)
    assert issues(path, site) == [(*row[:2], row[2].format(port=site.port)) for row in EXPECTED]
    first = table(path, "issues")[0]
    assert (first["severity"], first["href"], first["answer"]) == ("error", "x/../gone#part", "404")
    assert first["fix"] == KINDS["broken_link"].fix


def test_the_repaired_twin_has_none(tmp_path):
    assert issues(*audit(tmp_path, repaired=True)) == []


def test_a_replay_has_the_same_issues_and_facts(faulty, command, tmp_path):
    assert command("replay", faulty[0], "-a", "out=again.sqlite").status == 0
    for name in ("issues", "page_facts"):
        assert table(tmp_path / "again.sqlite", name) == table(faulty[0], name)


def test_the_report_opens_with_what_to_fix(faulty, tmp_path):
    text = report_run(faulty[0], tmp_path / "report.html", as_json=False)
    html = unescape((tmp_path / "report.html").read_text())
    assert text.index("What to fix") < text.index("Totals")
    assert html.index("<section") == html.index('<section id="issues"')
    assert all(kind.title in text and kind.title in html for kind in KINDS.values())
    audit = report_of(faulty[0])["audit"]
    assert audit["severities"] == {"error": 4, "warning": 12, "notice": 4}
    assert sum(len(row["issues"]) for row in audit["by_page"]["rows"]) == len(EXPECTED)
    assert [row["error"] for row in audit["by_page"]["rows"][:5]] == [1, 1, 1, 1, 0]


def test_a_run_without_facts_says_what_it_cannot_judge(faulty, tmp_path):
    old, redacted = shutil.copy(faulty[0], tmp_path), tmp_path / "redacted.sqlite"
    with closing(sqlite3.connect(old)) as connection:
        connection.executescript("DELETE FROM fact")
    export(faulty[0], redacted, redact=True)
    assert report_of(faulty[0])["audit"]["cannot_judge"] == ""
    for path in (old, redacted):
        audit = report_of(path)["audit"]
        found = {kind["issue"] for kind in audit["by_issue"]}
        assert "broken_link" in found
        assert found.isdisjoint({"missing_description", "missing_fragment"})
        assert [
            name for name in KINDS if name not in found and name not in audit["cannot_judge"]
        ] == []
    assert "a noindex tag would be missed" in export(old, tmp_path / "sitemap.xml")


def test_the_facts_of_each_page(serve, crawl):
    home = (
        '<!doctype html system "about:legacy-compat"><html lang="de"><title>Start</title>'
        '<meta name=Description content=" Two  words "><meta name=robots content=noarchive>'
        "<h1>One <script>not(words)</script><b>two</b></h1><h2>三四</h2><template>x</template>"
        '<a href="/old">five</a> <header><nav><a href="/near">six</a></nav><main>'
        '<a href="/">seven</a>'
    )
    headers = {"X-Robots-Tag": "noindex", "Link": '</far>; title="a, b"; rel="canonical"'}
    site = serve(
        {
            "/": home,
            "/old": redirect("/middle"),
            "/near": Answer(page("/far", "/far#x", "/middle"), headers=headers, delay=0.2),
            "/middle": page("/detour"),
            "/detour": page("/far"),
            "/far": "",
            "/listed": page("/beyond", "/far"),
            "/beyond": "",
        }
    )
    site.routes["/sitemap.xml"] = sitemap(site.url + "listed")
    run = crawl(site.url, spider="inventory", strategy="dfs")
    facts = {row["url"].replace(site.url, "/"): row for row in table(run.path, "page_facts")}
    assert {url: (row["inlinks"], row["click_depth"]) for url, row in facts.items()} == {
        "/": (0, 0),
        "/near": (1, 1),
        "/middle": (2, 1),
        "/detour": (1, 2),
        "/far": (3, 2),
        "/listed": (0, None),
        "/beyond": (1, None),
    }
    names = "description headings language robots_meta robots_header canonical indexable words"
    expected = ["Two words", "h1 One two\nh2 三四", "de", "noarchive", None, None, 1, 7]
    assert [facts["/"][name] for name in names.split()] == expected
    assert [facts["/near"][name] for name in names.split()[4:7]] == ["noindex", site.url + "far", 0]
    assert 0.2 <= facts["/near"]["response_seconds"] < 30


def test_measure_records_no_facts(serve, crawl):
    run = crawl(serve({"/": "<form action=/a></form>"}).url)
    assert run.rows("SELECT * FROM fact") == run.rows("SELECT * FROM links") == []
    assert report_of(run.path)["audit"] is None


def test_fragments_follow_the_html_standard(serve, crawl):
    target = (
        '<p id="plain"><p id="café"><p id="a%20b"><p id="c d"><a name="old"></a><p name="para">'
        '<svg><g id="drawn"/></svg><template><p id="inert"></template>'
    )
    found = "plain café caf%C3%A9 a%20b c%20d old drawn top TOP %74op :~:text=x plain:~:text=x"
    lost = ["PLAIN", "inert", "nope:~:text=x", "para"]
    hrefs = [f"/t#{name}" for name in (*found.split(), "", "c d", "/route", "!route", *lost)]
    hrefs += ["#own", "#other", "/moved#plain", "/moved#nope", "/file#page=2"]
    site = serve(
        {
            "/": page(*hrefs, body='<p id="own">'),
            "/t": target,
            "/moved": redirect("/t"),
            "/file": Answer("%PDF", headers={"Content-Type": "application/pdf"}),
        }
    )
    run = crawl(site.url, spider="inventory")
    missing = [detail for issue, _, detail in issues(run.path, site) if issue == "missing_fragment"]
    assert missing == ["/#other", "/moved#nope", *(f"/t#{name}" for name in lost)]
    assert list(report_of(run.path)["audit"]["unjudged"].values()) == [1, 2]


def test_checks_ask_as_a_browser_does(serve, crawl):
    def only_for(kind):
        return lambda seen: Answer(status=200 if kind in seen.headers["Accept"] else 404)

    other = serve({"/page": only_for("text/html"), "/picture": only_for("image/")})
    away = other.at("other.localhost")
    unfetched = (
        f'<link rel="preconnect dns-prefetch" href="{away}1"><link rel=profile href="{away}2">'
        '<link rev=made href="me@example.org"><link rel=pingback href="/3"><input src="/4">'
        f'<link itemprop=availability href="{away}5"><script type=text/template src="/6"></script>'
        '<template><a href="/7">x</a></template><form method=dialog action="/8"></form>'
    )
    fetched = (
        f'<img src="{away}picture" alt=""><meta property="og:image" content="/social.png">'
        '<link rel="shortcut icon" href="/icon.png"><form action="/search"></form>'
        '<form method=post action="/strict"><button formaction="/routed"></button></form>'
    )
    hidden = "cdn-cgi/l/email-protection#a1b2"
    links = (f"{away}page", f"/{hidden}", away + hidden, "slack://open", "ftp://a.test/")
    site = serve({"/": page(*links, body=unfetched + fetched), "/strict": Answer(status=405)})
    run = crawl(site.url, spider="inventory", check_external=True, check_resources=True)
    assert dict(run.rows("SELECT url, verdict FROM checks")) == {
        f"{away}page": "ok",
        f"{away}picture": "ok",
        away + hidden[:-5]: "unverified",
        **{site.url + path: "broken" for path in ("social.png", "icon.png", "search")},
        site.url + "strict": "ok",
        site.url + "routed": "unverified",
    }
    errors = [row["href"] for row in table(run.path, "issues") if row["severity"] == "error"]
    assert sorted(errors) == ["/icon.png", "/search", "/social.png"]
    assert report_of(run.path)["totals"]["broken_targets"] == 3
    assert {seen.method for seen in site.requests} == {"GET"}
    reasons = [row["reason"] for row in table(run.path, "unchecked_targets")]
    assert reasons == ["not_requested"] * 5 + ["other_scheme"] * 2


@pytest.mark.extra
def test_every_target_has_a_verdict_or_a_reason(serve, crawl, tmp_path):
    import networkx

    body = '<img src="/a.png"><link rel=canonical href="/private/copy">'
    away = "http://other.localhost:{port}/"
    site = serve({"/": page("/ok", "/gone", "/private", "/out", away, body=body), "/ok": ""})
    site.routes["/out"] = redirect(away)
    run = crawl(site.url, spider="inventory", exclude="private")
    rows = table(run.path, "unchecked_targets")
    unchecked = {row["url"].replace(site.url, "/"): row["reason"] for row in rows}
    away = site.at("other.localhost")
    assert unchecked == {
        "/private": "excluded",
        "/private/copy": "resource",
        "/a.png": "resource",
        "/out": "external",
        away: "external",
    }
    assert sorted(site.targets()) == ["/", "/gone", "/ok", "/out", "/sitemap.xml"]
    export(run.path, tmp_path / "graph.graphml")
    nodes = networkx.read_graphml(tmp_path / "graph.graphml").nodes(data=True)
    assert {url.replace(site.url, "/"): (n["verdict"], n["internal"]) for url, n in nodes} == {
        "/": ("ok", True),
        "/ok": ("ok", True),
        "/gone": ("broken", True),
        **{url: ("unchecked", url != away) for url in unchecked},
    }


def test_a_sitemap_or_a_feed_as_the_url_has_its_entries_visited(serve, crawl):
    site = serve({"/a": page("/feed"), "/b": "", "/c": ""})
    feed = f"<rss><channel><item><link>{site.url}c</link></item></channel></rss>"
    large = f"<urlset><!--{' ' * 200_000}--><url><loc>{site.url}a</loc></url></urlset>"
    site.routes |= {
        "/index.xml": sitemap(
            "/large.xml", "/b.gz", "/lost.xml", root="sitemapindex", entry="sitemap"
        ),
        "/large.xml": Answer(large, headers={"Content-Type": "text/xml"}),
        "/b.gz": Answer(
            gzip.compress(f"{site.url}b".encode()), headers={"Content-Type": "application/gzip"}
        ),
        "/feed": Answer(feed, headers={"Content-Type": "application/rss+xml"}),
    }
    run = crawl(site.url + "index.xml", spider="inventory")
    assert run.visited == ["/index.xml", "/large.xml", "/b.gz", "/lost.xml", "/a", "/b", "/feed"]
    assert issues(run.path, site)[0] == ("broken_link", "/index.xml", "/lost.xml")
    run = crawl(site.url + "feed", topic="comet", keep_bodies=True)
    assert run.visited == ["/feed", "/c"]
    with ReplaySource(run.path) as source:
        for strategy in STRATEGIES:
            assert replay_totals(source, source.policy({"strategy": strategy})).visits == 2


def test_the_exported_sitemap_holds_only_pages_to_index(serve, crawl, tmp_path):
    copy = document("kept", head='<link rel="canonical" href="/kept">')
    routes = {
        "/copy": copy,
        "/kept": copy,
        "/tag": '<meta name="ROBOTS" content="NoIndex, follow">',
        "/none": '<meta name="robots" content="none">',
        "/header": Answer("a", headers={"X-Robots-Tag": "noindex"}),
        "/otherbot": Answer("b", headers={"X-Robots-Tag": "otherbot: noindex"}),
        "/linked": Answer("c", headers={"Link": "</kept>; rel=canonical"}),
    }
    site = serve({"/": page(*routes), **routes})
    export(crawl(site.url, spider="inventory", similarity="exact").path, tmp_path / "map.xml")
    assert re.findall(r":\d+(/\w*)</loc>", (tmp_path / "map.xml").read_text()) == [
        "/",
        "/kept",
        "/otherbot",
    ]


def test_a_page_that_a_redirect_leads_to_again_counts_once(serve, crawl):
    site = serve({"/": page("/a", "/old", "/gone"), "/a": "", "/old": redirect("/")})
    run = crawl(site.url, spider="inventory")
    assert run.column("SELECT count(*) FROM links") == [6]
    assert report_of(run.path)["totals"]["references"] == 3
    assert [row["occurrences"] for row in table(run.path, "targets")] == [1, 1, 1]
    assert [issue for issue, *_ in issues(run.path, site)].count("broken_link") == 1
