import json
import sqlite3
import statistics
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given, strategies

from crawlerlab.analysis import summary
from crawlerlab.analysis.metrics import describe
from crawlerlab.analysis.tables import RunTables
from crawlerlab.reports.exports import export
from crawlerlab.reports.run_report import report_run
from crawlerlab.store.reader import RunReader
from crawlerlab.web.urls import target_of
from tests.reports.awkward import INVALID_HREF
from tests.reports.helpers import LINKS_ONCE, more_pages, paths, report_of
from tests.support.sites import DROP, page, redirect


@pytest.fixture(scope="module")
def report(demo):
    return report_of(demo.path)


def test_totals_are_those_of_the_run_file(demo, report):
    queries = {
        "visits": "SELECT count(*) FROM pages",
        "duplicates": "SELECT count(duplicate_of) FROM pages",
        "references": f"SELECT count(*) FROM {LINKS_ONCE}",
        "internal_references": f"SELECT sum(internal) FROM {LINKS_ONCE}",
        "external_references": f"SELECT sum(NOT internal AND url LIKE 'http%') FROM {LINKS_ONCE}",
        "links": "SELECT count(DISTINCT href) FROM links WHERE kind = 'a'",
        "scripts": "SELECT count(DISTINCT sha512) FROM scripts",
        "skipped": "SELECT count(*) FROM skipped",
    }
    totals = report["totals"]
    assert {name: totals[name] for name in queries} == {
        name: demo.column(sql)[0] for name, sql in queries.items()
    }
    for tally in ("depths", "statuses", "content_types"):
        assert sum(report[tally].values()) == totals["visits"]
    domains = report["external_domains"]["rows"]
    assert sum(row["occurrences"] for row in domains) == totals["external_references"]
    for curve in report["coverage"].values():
        assert (curve[-1]["links"], curve[-1]["scripts"]) == (totals["links"], totals["scripts"])


def test_findings_match_the_demo_sites_ground_truth(demo, report, truth):
    answers = dict(truth.walk(["/", *truth.orphans]))
    passed = map(target_of, demo.column("SELECT url FROM redirects"))
    assert {*demo.visited, *demo.skipped, *passed} == set(answers) | truth.disallowed

    def landing(path):
        return (
            landing(answers[path].links[0])
            if path in truth.redirects and answers[path].links
            else path
        )

    pages = [p for path in demo.visited if (p := answers[landing(path)]).status == 200]
    distinct = [answers[path] for path in set(map(landing, demo.visited))]
    references = [r for each in distinct if each.status == 200 for r in each.references]
    totals = report["totals"]
    assert totals["pages"] == len(pages)
    assert totals["references"] == len(references)
    assert totals["external_references"] == sum(not r.internal for r in references)
    assert totals["links"] == len({r.href for r in references if r.kind == "a"})
    assert totals["scripts"] == len({s.source for each in pages for s in each.scripts})
    for name in ("images", "forms", "external_links"):
        assert report["structure"][name]["total"] == sum(getattr(each, name) for each in pages)
        assert report["landing_against_inner"]["landing"][name] == getattr(answers["/"], name)

    broken = {target_of(row["url"]): row for row in report["broken_targets"]["rows"]}
    assert {path: row["status"] for path, row in broken.items()} == truth.broken
    for path, row in broken.items():
        sources = {source for source, answer in answers.items() if path in answer.links}
        assert set(map(target_of, row["sources"])) == sources
    assert paths(report["orphans"]) == truth.orphans
    assert paths(report["duplicates"]) >= set(truth.duplicates)
    assert paths(report["redirect_chains"]) == set(truth.redirects) & set(demo.visited)

    used = Counter(url for p in pages for url in {s.url for s in p.scripts if s.third_party})
    assert [(r["pages"], r["of_pages"]) for r in report["third_party_scripts"]["rows"]] == [
        (count, len(pages)) for _, count in used.most_common()
    ]


def test_broken_is_kept_apart_from_unverified(awkward):
    rows = report_of(awkward.path)["broken_targets"]["rows"]
    assert {row["url"].rpartition("/")[2]: (row["verdict"], row["pages"]) for row in rows} == {
        "zebra-gone": ("broken", 8),
        "zebra-moved-gone": ("broken", 1),
        "zebra.png": ("broken", 1),
        "gone": ("broken", 1),
        INVALID_HREF.rpartition("/")[2]: ("broken", 1),
        "zebra-forbidden": ("unverified", 1),
        "shy": ("unverified", 1),
    }


def test_a_page_that_was_reached_twice_holds_its_links_once(serve, crawl):
    far = "http://far.localhost:{port}/"
    site = serve({"/": page("/a", "/old"), "/old": redirect("/a"), "/a": page("/gone", far)})
    run = crawl(site.url)
    assert run.column("SELECT count(*) FROM pages WHERE final_url LIKE '%/a'") == [2]
    report = report_of(run.path)
    assert [(r["pages"], r["occurrences"]) for r in report["broken_targets"]["rows"]] == [(1, 1)]
    assert [row["pages"] for row in report["external_domains"]["rows"]] == [1]


def test_links_to_dead_hosts_and_through_redirects_are_not_passed_over(serve, crawl, tmp_path):
    gone, closed = "http://far.localhost:{port}/gone", serve({})
    closed.close()
    links = (closed.at("old.site.localhost"), "http://mute.site.localhost:{port}/x", "/out", gone)
    routes = {"/": page(*links), "/out": redirect(gone), "mute.site.localhost/robots.txt": DROP}
    site = serve(routes)
    run = crawl(site.url, check_external=True, settings={"RETRY_TIMES": 0})
    report = report_of(run.path)
    rows = report["broken_targets"]["rows"]
    assert {row["url"]: (row["verdict"], row["error"] or row["status"]) for row in rows} == {
        closed.at("old.site.localhost"): ("broken", "refused"),
        site.at("mute.site.localhost", "/x"): ("unverified", "reset"),
        site.at("far.localhost", "/gone"): ("broken", 404),
        site.at("site.localhost", "/out"): ("broken", 404),
    }
    export(run.path, tmp_path / "shared.sqlite", redact=True)
    assert report_of(tmp_path / "shared.sqlite")["totals"] == report["totals"]


def test_a_count_of_none_is_not_passed_off_as_a_clean_site(demo, edited, tmp_path):
    text = report_run(edited(demo, "DELETE FROM sitemap_entry; DELETE FROM sitemap_file"), None, 0)
    assert "Sitemap orphans" not in text
    assert "Not checked: external links" in text

    shallow = edited(demo, "UPDATE skip SET reason = 'depth'", "shallow.sqlite")
    doubt = "skipped (depth) may link to some orphans"
    assert doubt in report_run(shallow, tmp_path / "a.html", as_json=False)
    assert doubt in (tmp_path / "a.html").read_text()
    assert doubt not in report_run(demo.path, None, as_json=False)


def test_orphans_heed_redirects_folding_and_links_among_themselves(awkward):
    report = report_of(awkward.path)
    assert paths(report["orphans"]) == {"/zebra-orphan", "/zebra-other-orphan"}
    assert "/zebra-script" in paths(report["unlisted"])
    assert not any("listed" in path or "new" in path for path in paths(report["unlisted"]))
    assert report["harvest_rate"] > 0


def test_a_list_run_states_its_denominators_and_the_links_between_its_sites(serve, crawl, tmp_path):
    tracker = '<script src="http://tracker.localhost:{port}/t.js"></script>'
    site = serve(
        {
            "a.localhost/": page("/inner", *["http://www.b.localhost:{port}/x"] * 2),
            "a.localhost/inner": page("/", "/other", body=tracker),
            "a.localhost/other": page(),
            "b.localhost/": page("http://a.localhost:{port}/", body=tracker),
            "c.localhost/": page(),
        }
    )
    (tmp_path / "list.txt").write_text("\n".join(site.at(f"{n}.localhost") for n in "abcd"))
    path = crawl(sites="list.txt").path
    assert "2 of 3  2 of 5  tracker.localhost" in report_run(path, None, as_json=False)
    report = report_of(path)
    assert report["outcomes"] == {"exhausted": 3, "http_error": 1}
    (row,) = report["script_domains"]["rows"]
    assert list(row.values()) == ["tracker.localhost", 2, 3, 2, 5, 1]
    assert [list(row.values())[:3] for row in report["site_links"]["rows"]] == [
        [site.at("a.localhost"), site.at("b.localhost"), 2],
        [site.at("b.localhost"), site.at("a.localhost"), 1],
    ]
    assert [point["links"] for point in report["coverage"]["by_visits"]] == [3, 5, 5]
    assert "4 sites from list.txt" in report["methods"]
    assert "3 ran out of links to follow (exhausted) and 1 answered with an" in report["methods"]


def test_a_run_is_reported_while_it_is_written(demo, edited, tmp_path):
    path = edited(demo, "UPDATE manifest SET value = NULL WHERE key = 'end'")
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("DELETE FROM link")
        report = report_of(path)
        report_run(path, tmp_path / "report.html", as_json=False)
    assert not report["finished"]
    assert report["totals"]["references"] > 0
    assert "has not finished" in (tmp_path / "report.html").read_text()


def test_a_run_with_no_visit_yet_is_reported(demo, edited, tmp_path):
    tables = "visit link reference hop script_use skip sitemap_entry".split()
    path = edited(demo, ";".join(f"DELETE FROM {table}" for table in tables))
    assert "No page was visited" in " ".join(report_run(path, tmp_path / "a.html", False).split())


def test_a_run_that_gave_no_page_says_so_first_and_draws_no_empty_chart(serve, crawl, tmp_path):
    report_run(crawl(serve({}).url, status=1).path, tmp_path / "a.html", as_json=False)
    html = (tmp_path / "a.html").read_text()
    assert 'role="note">No site gave a page' in html
    assert "<polyline" not in html


def test_a_cut_list_says_how_long_it_is(demo, monkeypatch, tmp_path):
    monkeypatch.setattr(summary, "MOST_ROWS", 2)
    duplicates = json.loads(report_run(demo.path, tmp_path / "a.html", True))["duplicates"]
    assert len(duplicates["rows"]) == 2 < duplicates["total"]
    assert f"The first 2 of {duplicates['total']}." in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("pages_a_site", [2, 10_000])
def test_the_work_grows_no_faster_than_the_run(awkward, edited, pages_a_site):
    def steps(pages):
        script = more_pages(pages, sites=max(pages // pages_a_site, 1))
        counted = []
        with RunReader(edited(awkward, script, f"{pages}.sqlite")) as run:
            run.connection.set_progress_handler(lambda: counted.append(1), 1000)
            summary.summarize(run)
            tables = RunTables(run)
            tables.prepare(*tables.names)
        return len(counted)

    assert steps(2000) < 4.4 * steps(500)


def test_the_terminal_gets_no_control_characters(awkward):
    text = report_run(awkward.path, None, as_json=False)
    assert "[2J" in text
    assert "\x1b" not in text


@given(strategies.lists(strategies.integers(0, 50), min_size=2))
def test_statistics_agree_with_the_standard_library(values):
    found = describe(Counter(values))
    p90 = statistics.quantiles(values, n=10, method="inclusive")[-1]
    assert [found[name] for name in ("mean", "deviation", "median", "p90")] == pytest.approx(
        [statistics.mean(values), statistics.stdev(values), statistics.median(values), p90]
    )
