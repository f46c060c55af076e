"""Hosts with the same pages at the same paths are named, and so is what they inflate."""

import json
from random import Random

from crawlerlab.reports.run_report import report_run
from tests.support.sites import page

PATHS = ["/", "/a", "/b", "/c"]
TRACKER = '<script src="http://tracker.localhost:{port}/t.js"></script>'


def site_of(host, author, extra="", paths=PATHS, words=150):
    """All sites have one template and the same titles. Only the author decides the text."""

    def html(path):
        text = " ".join(f"w{n}" for n in Random(author + path).choices(range(10, 99), k=words))
        return page(*paths, body=f"<title>{path}</title><p>{text}<p>Served by {host}{extra}")

    return {host + path: html(path) for path in paths}


def mirrors_of(report):
    rows = report["mirrors"]["rows"]
    return [(row["host"].partition(".")[0], row["original_host"].partition(".")[0]) for row in rows]


def test_the_mirrors_of_a_list_and_what_they_inflate(serve, crawl, tmp_path):
    sites = {
        "other": site_of("other.localhost", "B"),
        "first": site_of("first.localhost", "A", TRACKER),
        "copy": site_of("copy.localhost", "A", TRACKER),
        "banner": site_of("banner.localhost", "A", f"<p>This is a mirror{TRACKER}"),
        "two": site_of("two.localhost", "A", paths=PATHS[:2]),
        "moved": site_of("moved.localhost", "A", paths=["/", "/x", "/y", "/z"]),
        "short1": site_of("short1.localhost", "C", words=3),
        "short2": site_of("short2.localhost", "D", words=3),
    }
    site = serve({"*": ""} | {key: html for each in sites.values() for key, html in each.items()})
    (tmp_path / "list.txt").write_text("\n".join(site.at(f"{name}.localhost") for name in sites))
    run = crawl(sites="list.txt")

    report = json.loads(report_run(run.path, tmp_path / "report.html", as_json=True))
    assert mirrors_of(report) == [("copy", "first"), ("banner", "first")]
    assert report["mirrors"]["rows"][0]["near_duplicates"] == 4
    (warning,) = report["caveats"]
    assert "tracker.localhost is on 3 of 8 sites, but on 1 of 6 without mirrors" in warning
    assert warning in (tmp_path / "report.html").read_text()
    assert "2 hosts mirror others" in report_run(run.path, None, as_json=False)


def test_the_hosts_of_one_site_are_compared_too(serve, crawl):
    links = '<a href="http://eu.site.localhost:{port}/"></a><a href="//blog.site.localhost:{port}">'
    routes = site_of("www.site.localhost", "A", links) | site_of("eu.site.localhost", "A", links)
    site = serve({"*": ""} | routes | site_of("blog.site.localhost", "B", words=90))
    report = json.loads(report_run(crawl(site.at("www.site.localhost")).path, None, as_json=True))
    assert mirrors_of(report) == [("eu", "www")]
    assert report["caveats"] == []


def test_long_crawls_are_compared_by_the_same_sample_of_paths(serve, crawl, tmp_path):
    def site(host, author, first):
        paths = [f"/{number}" for number in range(100)]
        own = [f"/{host}{number}" for number in range(first)]
        text = {
            path: " ".join(map(str, Random(author + path).sample(range(999), 60))) for path in paths
        }
        routes = {f"{host}.localhost{path}": page(body=f"{text[path]} {host}") for path in paths}
        routes |= {f"{host}.localhost{path}": page(body=path) for path in own}
        return routes | {f"{host}.localhost/": page(*own, *paths)}

    # The copy reaches no shared page within its first visits.
    served = serve(site("first", "A", 0) | site("copy", "A", 32) | site("other", "B", 0))
    names = ("first", "copy", "other")
    (tmp_path / "list.txt").write_text("\n".join(served.at(f"{name}.localhost") for name in names))
    run = crawl(sites="list.txt", max_pages=200)

    report = json.loads(report_run(run.path, tmp_path / "report.html", as_json=True))
    assert mirrors_of(report) == [("copy", "first")]
    assert "first 32 visits, and then one path in 8" in (tmp_path / "report.html").read_text()
    (row,) = report["mirrors"]["rows"]
    assert 8 <= row["near_duplicates"] == row["compared_pages"] - 1 <= 20  # the home pages differ
