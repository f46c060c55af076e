"""What is read from one rendered run: its labels, tables, reports, comparison and evidence."""

import hashlib
import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import openpyxl
import pyarrow.parquet
import pytest
from jsonschema import Draft6Validator
from referencing import Registry
from referencing.jsonschema import DRAFT6
from scipy.stats import binomtest
from warcio import ArchiveIterator

from crawlerlab.analysis.tables import RunTables
from crawlerlab.analysis.tracking import TABLES, wilson_limit
from crawlerlab.reports.comparison_report import report_comparison
from crawlerlab.reports.exports import export
from crawlerlab.reports.run_report import report_run
from crawlerlab.store.reader import RunReader
from tests.conftest import ROOT
from tests.support.commands import Command, crawl_arguments, query
from tests.support.programs import need, npm_file
from tests.support.sites import Answer, Site, redirect

pytestmark = pytest.mark.extra

RULE = "||broker.localhost^$image"
STYLE = "h1 { color: teal }"
TAG = 'new Image().src = "http://ads.localhost:{port}/sync"; // the tag'
HEAD = """<!doctype html><link rel=stylesheet href=/style.css><h1>News</h1><a href=/inner>more</a>
<script src="http://ads.localhost:{port}/tag.js"></script>"""
BANNER = """<div id=b role=dialog style="position: fixed; bottom: 0">We use cookies to measure.
<button onclick="b.remove()">Accept all</button>%s</div>"""
REJECT = """<button onclick="b.remove(); new Image().src = 'http://late.localhost:{port}/p'">
Reject all</button>"""
EMPTY_SHA256 = "sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="
INNER = f"""<img src="http://inner.localhost:{{port}}/p?id=1">
<script src=/empty.js integrity="{EMPTY_SHA256}"></script>"""
COOKIES = [f"{c}; SameSite=None; Secure" for c in ("uid=s3cr3t; Max-Age=31536000", "brief=1")]
ROUTES = {
    "fair.localhost/": Answer(HEAD + BANNER % REJECT, headers={"X-Frame-Options": "DENY"}),
    "wall.localhost/": HEAD + BANNER % "",
    "fair.localhost/inner": HEAD + INNER,
    "wall.localhost/inner": HEAD,
    "/style.css": Answer(STYLE, headers={"Content-Type": "text/css"}),
    "/tag.js": Answer(TAG, headers={"Content-Type": "text/javascript"}),
    "/empty.js": Answer("", headers={"Content-Type": "text/javascript"}),
    "/sync": redirect("http://broker.localhost:{port}/p"),
    "broker.localhost/p": Answer(b"\xff", headers={"Set-Cookie": COOKIES}),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    with closing(Site(ROUTES)) as site:
        urls = [site.at(f"{name}.localhost") for name in ("fair", "wall", "absent")]
        (folder / "sites.txt").write_text("\n".join(urls))
        (folder / "my list.txt").write_text(RULE)
        (folder / "map.csv").write_text("ads.localhost,Acme\nbroker.localhost,Acme\n")
        arguments = crawl_arguments(
            **{"sites": "sites.txt", "filter_lists": "my list.txt", "entities": "map.csv"},
            **{"consent": "reject", "keep_bodies": True, "network": "local", "out": "run.sqlite"},
            settings={"CRAWLERLAB_AUTOCONSENT": "none"},
        )
        result = Command(arguments, folder, path=folder / "run.sqlite").wait(240)
    assert result.status == 0, result.err
    result.url, result.arguments = urls[0], arguments
    return result


def rows(path, table, columns):
    with RunReader(path) as opened:
        RunTables(opened).prepare(table)
        found = opened.connection.execute(f"SELECT {columns} FROM {table}").fetchall()
    return {tuple(v.removesuffix(".localhost") if type(v) is str else v for v in r) for r in found}


@pytest.mark.parametrize(
    ("table", "columns", "expected"),
    [
        (
            "third_parties",
            "domain, sites, of_sites, pages, of_pages, listed_sites",
            {("ads", 2, 2, 4, 4, 0), ("broker", 2, 2, 4, 4, 2)}
            | {("late", 1, 2, 1, 4, 0), ("inner", 1, 2, 1, 4, 0)},
        ),
        (
            "companies",
            "company, mapped, domains, sites",
            {("Acme", 1, 2, 2), ("late", 0, 1, 1), ("inner", 0, 1, 1)},
        ),
        ("filter_matches", "filter, requests, share", {(RULE, 4, 1)}),
        (
            "consent_sites",
            "result, domains_before, domains_after, cookies_before, cookies_after",
            {("answered", 2, 4, 2, 0), ("no_button", None, None, None, None)},
        ),
        (
            "consent_domains",
            "domain, sites_before, sites_after, of_sites",
            {("ads", 1, 1, 1), ("broker", 1, 1, 1), ("late", 0, 1, 1), ("inner", 0, 1, 1)},
        ),
        (
            "inner_page_domains",
            "domain, landing_sites, inner_sites, inner_only_sites",
            {("ads", 2, 2, 0), ("broker", 2, 2, 0), ("late", 1, 0, 0), ("inner", 0, 1, 1)},
        ),
        (
            "inclusions",
            "included_by, domain, via, sites",
            {("(the site)", "ads", "request", 2), ("ads", "broker", "redirect", 2)}
            | {("(the site)", "late", "request", 1), ("(the site)", "inner", "request", 1)},
        ),
        ("lasting_cookies", "domain, name, days, sites", {("broker", "uid", 365, 2)}),
        (
            "security_headers",
            "iif(sites, header, 'others'), sites, of_sites",
            {("x-frame-options", 1, 2), ("others", 0, 2)},
        ),
        (
            "subresource_integrity",
            "domain, kind, elements, protected_elements",
            {("ads", "script", 4, 0), ("(the site)", "script", 1, 1)}
            | {("(the site)", "stylesheet", 4, 0)},
        ),
    ],
)
def test_the_tables(run, table, columns, expected):
    assert rows(run.path, table, columns) == expected


def test_intervals_agree_with_scipy():
    for count, total in ((0, 1), (1, 1), (5, 6), (37, 1000)):
        expected = binomtest(count, total).proportion_ci(method="wilson")
        found = [wilson_limit(count, total, side) for side in (-1, 1)]
        assert found == pytest.approx(list(expected), abs=1e-6)


def test_the_report_and_the_exports_hold_the_answers(run, tmp_path):
    report_run(run.path, tmp_path / "report.html", as_json=False)
    page = (tmp_path / "report.html").read_text()
    assert hashlib.sha256(RULE.encode()).hexdigest() in page
    assert "ads.localhost → broker.localhost: 2 sites" in page
    export(run.path, tmp_path / "run.xlsx")
    sheets = set(openpyxl.load_workbook(tmp_path / "run.xlsx").sheetnames)
    assert {"Companies", "Consent sites"} <= sheets
    assert "Fingerprinting domains" not in sheets  # it was not measured
    for table in TABLES:
        export(run.path, tmp_path / f"{table}.parquet", table)
    assert pyarrow.parquet.read_table(tmp_path / "companies.parquet")["share"][0].as_py() == 1
    export(run.path, tmp_path / "redacted.sqlite", redact=True)
    assert rows(tmp_path / "redacted.sqlite", "companies", "domains, sites") == {(2, 2), (1, 1)}
    assert rows(tmp_path / "redacted.sqlite", "security_headers", "sites") == set()
    report_run(tmp_path / "redacted.sqlite", tmp_path / "report.html", as_json=False)
    assert not re.search("Acme|broker|my list", (tmp_path / "report.html").read_text())


def test_a_consent_study_leads_with_its_answer_and_states_it_in_its_methods(run, tmp_path):
    text = " ".join(report_run(run.path, tmp_path / "report.html", as_json=False).split())
    assert "0 of 1 1 of 1 late.localhost" in text
    assert (
        "Of 2 sites where we looked for a consent banner, 1 took the answer (answered) and 1 "
        "offered no way that we found to give the answer (no_button). Of the banners, we answered "
        "1 by the words on their buttons."
    ) in text
    page = (tmp_path / "report.html").read_text()
    sections, contents = re.findall(r'<section id="(\w+)', page), re.findall(r'href="#(\w+)', page)
    assert sections[0] == "consent"
    assert contents == [name for name in sections if name != "security"]
    assert "Paths are on" not in page  # the endpoints are of several sites


def test_a_replay_applies_other_lists_and_a_resume_refuses_them(run, tmp_path):
    shutil.copytree(run.path.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "my list.txt").write_text("||inner.localhost^")
    (tmp_path / "map.csv").rename(tmp_path / "moved.csv")
    done = Command(["replay", "run.sqlite", "-a", "out=new.sqlite"], tmp_path).wait()
    assert done.status == 0, done.err
    labels = query(tmp_path / "new.sqlite", "SELECT DISTINCT filter, entity FROM requests")
    assert set(labels) == {(None, None), (None, "Acme"), ("||inner.localhost^", None)}
    (tmp_path / "moved.csv").rename(tmp_path / "map.csv")
    refused = Command(run.arguments, tmp_path).wait()
    assert (refused.status, "other filter_lists" in refused.err) == (2, True)


def test_compare_reports_a_new_pixel_and_sets_an_unanswered_site_apart(run, tmp_path):
    earlier = shutil.copy(run.path, tmp_path / "earlier.sqlite")
    with closing(sqlite3.connect(earlier)) as connection, connection:
        pixel = "SELECT id FROM url WHERE url LIKE '%//inner.localhost%'"
        connection.execute(f"DELETE FROM subrequest WHERE url_id IN ({pixel})")
        connection.execute("DELETE FROM stored_cookie WHERE name = 'uid'")
    found = json.loads(report_comparison(earlier, run.path, tmp_path / "c.html", True))["tracking"]
    assert [(row["change"], row["name"], bool(row["note"])) for row in found["rows"]] == [
        ("gained", "inner.localhost", False),
        ("gained", "inner.localhost/p", False),
        ("gained", "uid (broker.localhost)", False),
        ("gained", "uid (broker.localhost)", True),
    ]
    assert (found["sites"], found["totals"]["cookie"]) == (1, {"gained": 1, "lost": 0})
    assert len(found["left_out"]) == 2
    assert "inner.localhost/p" in (tmp_path / "c.html").read_text()
    text = report_comparison(run.path, earlier, tmp_path / "c.xlsx", False)
    assert re.search(r"lost +domain +inner.localhost", text)


@pytest.mark.parametrize("redact", [False, True])
def test_the_har_is_valid_and_has_every_hop(run, redact, tmp_path):
    schemas = {p.name: json.loads(p.read_text()) for p in npm_file("har-schema/lib").glob("*.json")}
    registry = Registry().with_resources((n, DRAFT6.create_resource(s)) for n, s in schemas.items())
    export(run.path, tmp_path / "run.har", redact=redact)
    text = (tmp_path / "run.har").read_text()
    Draft6Validator(schemas["har.json"], registry=registry).validate(har := json.loads(text))
    [hops] = run.column("SELECT (SELECT count(*) FROM requests) + count(*) FROM pages")
    assert len(har["log"]["entries"]) == hops
    assert ("// the tag" in text, "s3cr3t" in text) == (not redact, False)


def test_a_trackers_code_can_be_read(run):
    assert [source for (source,) in rows(run.path, "script_sources", "source") if source] == [
        TAG.replace("{port}", run.url.rpartition(":")[2].strip("/"))
    ]


def test_pywb_serves_a_page_with_its_stylesheet_and_script(run, tmp_path):
    warc = tmp_path / "run.warc.gz"
    export(run.path, warc)
    with warc.open("rb") as file:
        kinds = [record.rec_type for record in ArchiveIterator(file, check_digests="raise")]
    assert kinds.count("request") == kinds.count("response") + kinds.count("revisit") > 15
    python = need(str(ROOT / "tests/.venv/bin/python"), "make tests/.venv/installed")
    urls = [run.url, f"{run.url}style.css", run.url.replace("fair", "ads") + "tag.js"]
    paths = [f"/run/{kind}/{url}" for kind, url in zip(("mp_", "cs_", "js_"), urls, strict=True)]
    script = ROOT / "tests/support/pywb_replay.py"
    output = subprocess.check_output(
        [python, "-P", script, warc, *paths], cwd=tmp_path, timeout=240
    )
    statuses, (page, style, tag) = zip(*json.loads(output.splitlines()[-1]), strict=True)
    assert statuses == (200, 200, 200)
    assert "Reject all" in page  # as it was sent: the rendered DOM has lost its banner
    assert re.search(r"/run/\d*cs_/\S*style.css", page)
    assert re.search(r"/run/\d*js_/\S*tag.js", page)
    assert (style, "// the tag" in tag) == (STYLE, True)


def test_a_socket_to_a_third_party_is_labelled_compared_and_redacted(serve, crawl, tmp_path):
    site = serve({"/": '<script>new WebSocket("ws://live.localhost:{port}/feed")</script>'})
    (tmp_path / "map.csv").write_text("live.localhost,Acme\n")
    path = crawl(site.at("news.localhost"), render=True, entities="map.csv").path
    assert rows(path, "third_parties", "domain, entity") == {("live", "Acme")}
    assert rows(path, "request_domains", "domain") == {("live",)}
    assert json.loads(report_comparison(path, path, None, as_json=True))["tracking"]["sites"] == 1
    export(path, tmp_path / "shared.sqlite", redact=True)
    assert rows(tmp_path / "shared.sqlite", "third_parties", "sites") == {(1,)}
