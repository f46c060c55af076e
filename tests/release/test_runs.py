"""The run files of release 1.0 open, resume, replay and repeat.

These tests use only the command line and the documented views. If one fails, repair the product:
the fixtures stand for files that users already have.
"""

import json

import pytest

from tests.release import pinned
from tests.support.commands import query
from tests.support.programs import need

RUNS = pinned.expected()["runs"]
VIEWS = pinned.expected()["views"]
NAMES = [
    pytest.param(name, marks=[pytest.mark.extra, pytest.mark.slow] if "rendered" in name else [])
    for name in RUNS
]


@pytest.fixture
def crawl_again(crawl, site):
    def run(name, **more):
        if name.startswith("rendered"):
            need("chromium", "apt-get install chromium")
        return crawl(env=pinned.through(site), **RUNS[name]["options"], **more)

    return run


def views(path):
    return {view: pinned.rows(path, view, columns) for view, columns in VIEWS.items()}


@pytest.mark.parametrize(("state", "suffix"), [("finished", ""), ("unfinished", "-unfinished")])
@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_the_same_report(take, succeed, name, state, suffix):
    report = json.loads(succeed("report", take(f"{name}{suffix}.sqlite"), "--json").out)
    totals = RUNS[name]["totals"][state]
    assert {key: report["totals"][key] for key in totals} == totals


@pytest.mark.parametrize("name", ["static-shark", "forms-dfs-unfinished", "rendered-bfs"])
def test_a_run_gives_a_page_and_an_export(take, succeed, tmp_path, name):
    path = take(f"{name}.sqlite")
    succeed("report", path, "-o", "report.html")
    assert "pinned.localhost" in (tmp_path / "report.html").read_text()
    succeed("export", path, "-o", "pages.jsonl")
    exported = map(json.loads, (tmp_path / "pages.jsonl").read_text().splitlines())
    visits = [(row["seq"], row["url"], row["status"]) for row in exported]
    assert sorted(visits) == query(path, "SELECT seq, url, status FROM pages ORDER BY seq")


@pytest.mark.parametrize("name", [*NAMES[:3], *NAMES[-3:-1]])
def test_a_finished_run_keeps_every_view_when_a_crawl_opens_it(take, crawl_again, site, name):
    path = take(f"{name}.sqlite")
    before = views(path)
    crawl_again(name, out=path)
    assert views(path) == before
    assert site.requests == []


@pytest.mark.parametrize("name", NAMES)
def test_an_unfinished_run_resumes_to_the_finished_one(take, crawl_again, name):
    path = take(f"{name}-unfinished.sqlite")
    crawl_again(name, out=path)
    assert pinned.findings(path) == pinned.findings(take(f"{name}.sqlite"))

    manifest = dict(query(path, "SELECT key, value FROM manifest"))
    assert manifest["resumes"] == "1"
    assert manifest["end"]
    views(path)  # Every column of the release must still be there.
    stored = "SELECT seq, fetched_at FROM pages"
    resumed = set(query(path, stored))
    path.unlink()
    kept = set(query(take(path.name), stored))
    assert len(kept) == RUNS[name]["totals"]["unfinished"]["visits"]
    assert kept < resumed


@pytest.mark.parametrize("is_named", [True, False])
def test_a_run_resumes_under_the_limits_that_it_ignored(take, crawl_again, tmp_path, is_named):
    stored, path = (
        take("static-bfs-unfinished.sqlite"),
        tmp_path / "pinned.localhost-18431-bfs-1.sqlite",
    )
    for file in list(tmp_path.glob(f"{stored.name}*")):
        file.rename(tmp_path / file.name.replace(stored.name, path.name))
    settings = {"DEPTH_LIMIT": 1, "URLLENGTH_LIMIT": 30, "CRAWLERLAB_RUNS_FOLDER": tmp_path}
    run = crawl_again("static-bfs", out=path if is_named else "none", settings=settings)
    assert "ignored DEPTH_LIMIT and URLLENGTH_LIMIT" in run.err
    assert pinned.findings(path) == pinned.findings(take("static-bfs.sqlite"))
    assert "DEPTH_LIMIT" not in str(query(path, "SELECT value FROM manifest"))
    if is_named:  # once more, now that the file has this release's policy in it
        assert "ignored" in crawl_again("static-bfs", out=path, settings=settings).err


@pytest.mark.parametrize("name", RUNS)
def test_a_run_replays(take, succeed, tmp_path, name):
    path = take(f"{name}.sqlite")
    succeed("replay", path, "-a", "out=replayed.sqlite")
    assert pinned.findings(tmp_path / "replayed.sqlite") == pinned.findings(path)


@pytest.mark.parametrize("name", NAMES)
def test_a_run_repeats(take, crawl_again, name):
    assert pinned.findings(crawl_again(name).path) == pinned.findings(take(f"{name}.sqlite"))
