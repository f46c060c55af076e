"""A watch history of release 1.0 keeps its log, its versions, its baselines and its alerts."""

import json
import os
import re
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

from crawlerlab.watch.store.database import writing
from tests.release import pinned
from tests.support.commands import crawl_arguments, query

pytestmark = pytest.mark.extra

CHANGES = "SELECT watch, url, at, kind, score, summary, diff, pages FROM changes"


@pytest.fixture
def history(take):
    take("watches.toml")
    return take("watch.sqlite")


@pytest.fixture
def sweep(serve, sites, succeed):
    """`sweep(state)` checks every watch against that state of the site, and gives the alerts."""
    server = serve({})

    def run(state):
        server.routes, server.requests = pinned.routes(sites[state]), []
        arguments = crawl_arguments("watch", network="local", recheck="all")
        succeed(*arguments, env=pinned.through(server))
        assert set(sites[state]) - {"/hook"} <= set(map(pinned.path_of, server.requests))
        return [json.loads(seen.body) for seen in server.requests if seen.method == "POST"]

    return run


def test_unchanged_pages_send_nothing_but_the_alert_that_was_waiting(history, sweep):
    before = query(history, CHANGES)
    assert {row[3] for row in before} == {"changed", "added", "removed", "gone"}

    (alert,) = sweep("unchanged")
    assert "+ Return it within 7 days." in alert["message"]
    assert sweep("unchanged") == []
    assert sweep("noisy") == []
    assert query(history, CHANGES) == before


def test_a_change_is_told_from_the_stored_baseline(history, sweep):
    before = query(history, CHANGES)
    _, alert = sweep("changed")
    assert "- Return it within 7 days.\n+ Return it within 3 days." in alert["message"]
    assert query(history, CHANGES)[:-1] == before


def test_no_digest_of_an_earlier_reader_can_pass_for_one_of_today(history):
    digests = "SELECT baseline_digest, baseline_digest = latest_digest FROM pages ORDER BY 1"
    before = query(history, digests)
    with writing(history):
        pass
    after = query(history, digests)
    assert [row[1] for row in after] == [row[1] for row in before]
    assert {row[0] for row in after} & {row[0] for row in before} <= {None}


def test_an_upgraded_history_has_the_tables_of_a_new_one(history, tmp_path):
    layout = """SELECT m.type, m.name, c.* FROM sqlite_master AS m
        LEFT JOIN pragma_table_info(m.name) AS c ORDER BY m.name, cid"""
    for path in (history, tmp_path / "new.sqlite"):
        with writing(path):
            pass
    assert query(history, layout) == query(tmp_path / "new.sqlite", layout)
    assert query(history, "SELECT count(DISTINCT address) = count(*) FROM watches") == [(1,)]


def test_the_dashboard_shows_every_watch_and_change(history, tmp_path, site):
    changes = query(history, CHANGES)
    arguments = ["dashboard", "watches.toml", "--port=0", "--no-checks", "-a", "network=local"]
    with subprocess.Popen(
        [sys.executable, "-u", "-m", "crawlerlab", *arguments],
        cwd=tmp_path,
        env=os.environ | pinned.through(site),
        stdout=subprocess.PIPE,
        text=True,
    ) as dashboard:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", dashboard.stdout.readline())[0]

            def get(path):
                with build_opener(ProxyHandler({})).open(address + path, timeout=60) as answer:
                    return answer.read().decode(errors="replace")

            overview = get("/")
            assert all(watch in overview for watch, *_ in changes)
            shown = [get(f"/changes/{number}") for number in range(1, len(changes) + 1)]
            assert all(row[0] in page for row, page in zip(changes, shown, strict=True))
            watches = "".join(map(get, set(re.findall(r'"(/watches/\d+)"', overview))))
            links = set(re.findall(r'"(/raw\?[^"]+)"', watches))
            versions = "".join(map(get, links))
            assert all(f"within {days} days" in versions for days in (30, 14, 7))
        finally:
            dashboard.kill()
    assert query(history, CHANGES) == changes
