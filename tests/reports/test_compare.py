import json

import pytest

from crawlerlab.reports.comparison_report import report_comparison
from tests.reports.helpers import paths
from tests.support.sites import Answer, page, redirect


def compare(a, b):
    return json.loads(report_comparison(a.path, b.path, None, as_json=True))


def changes(report):
    return {kind: paths(found) for kind, found in report["changes"].items() if found["total"]}


def document(tag):
    return Answer(tag.encode(), headers={"Content-Type": "application/pdf", "ETag": tag})


BOTH = {"updated", "unchanged"}
KEPT = "/same /price /deleted /gone /moved /failing /restored /file /flaky".split()
BEFORE = {
    "/": page(*KEPT, "/unlinked", body="<script>old()</script>"),
    **{path: page(body=path) for path in "/same /deleted /gone /moved /failing /unlinked".split()},
    "/price": page(body="10 euros"),
    "/file": document('"1"'),
    "/flaky": Answer("", 500),
}
AFTER = {
    "/": page(*KEPT, "/new", body="<script>fresh()</script>"),
    "/price": page(body="12 euros"),
    "/file": document('"2"'),
    "/deleted": Answer("", 404),
    "/gone": Answer("", 410),
    "/moved": redirect("/same"),
    "/failing": Answer("", 500),
    "/restored": page(),
    "/flaky": page("/behind-flaky"),
    "/behind-flaky": page(),
    "/new": page("/newer"),
    "/newer": page(),
}


def test_each_page_gets_the_verdict_that_the_evidence_allows(serve, crawl):
    site = serve(dict(BEFORE))
    before = crawl(site.url, settings={"RETRY_TIMES": 0})
    site.routes.update(AFTER)
    report = compare(before, crawl(site.url, settings={"RETRY_TIMES": 0}))
    assert changes(report) == {
        "created": {"/new", "/newer", "/restored"},
        "updated": {"/", "/price", "/file"},
        "unchanged": {"/same"},
        "deleted": {"/deleted", "/gone"},
        "moved": {"/moved"},
        "failing": {"/failing"},
        "not_reached": {"/unlinked"},
        "newly_reached": {"/flaky", "/behind-flaky"},
    }
    assert report["policy_differences"] == {}
    overlap = {
        metric: (found["shared"], found["gained"], found["missed"])
        for metric, found in report["overlap"].items()
    }
    assert overlap == {
        "sites": (1, 0, 0),
        "pages": (4, 5, 5),
        "links": (9, 3, 1),
        "scripts": (0, 1, 1),
        "endpoints": (7, 4, 3),
    }


@pytest.mark.parametrize("limit", [{"max_pages": 10}, {"max_depth": 0}, {"exclude": "/[a-s]"}])
def test_a_narrower_policy_neither_deletes_nor_creates(demo, crawl, limit):
    narrow = crawl(**limit)
    report = compare(demo, narrow)
    assert limit.keys() <= report["policy_differences"].keys()
    assert changes(report).keys() - BOTH == {"not_reached"}
    assert changes(compare(narrow, demo)).keys() - BOTH == {"newly_reached"}
    for metric in ("links", "scripts"):
        found = report["overlap"][metric]
        assert [found["a"], found["b"]] == [
            run.column(f"SELECT max({metric}) FROM coverage")[0] for run in (demo, narrow)
        ]


def test_the_demo_site_on_another_port_is_unchanged(demo, crawl):
    assert "updated" not in changes(compare(demo, crawl(max_pages=30)))


def test_a_file_that_was_not_read_is_judged_by_its_headers(awkward, edited):
    unread = (
        """UPDATE visit SET digest = NULL, headers = '{{"etag": "{}"}}' WHERE elements IS NULL"""
    )
    a, b = (edited(awkward, unread.format(tag), f"{tag}.sqlite") for tag in "ab")
    assert changes(json.loads(report_comparison(a, b, None, True)))["updated"] == {"/zebra.pdf"}
    assert "updated" not in changes(json.loads(report_comparison(a, a, None, True)))


def test_a_site_that_an_unfinished_run_has_not_begun_is_not_reached(awkward, edited):
    waiting = edited(awkward, "UPDATE site SET url = NULL, outcome = 'pending'")
    rows = json.loads(report_comparison(awkward.path, waiting, None, True))["changes"][
        "not_reached"
    ]["rows"]
    assert {row["detail"] for row in rows} == {"B: the site was not crawled"}


def test_different_sites_share_nothing(demo, awkward):
    report = compare(demo, awkward)
    assert {found["shared"] for found in report["overlap"].values()} == {0}
    assert changes(report).keys() == {"not_reached", "newly_reached"}
