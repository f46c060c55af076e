import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from crawlerlab import open_run
from crawlerlab.errors import InputError
from crawlerlab.frontier.frontier import checked
from crawlerlab.policy import make_policy
from crawlerlab.replay.policies import derive_policy
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.replay.results import replay_totals, write_replay
from crawlerlab.store.coverage import attach_lines, covered_lines
from crawlerlab.store.reader import RunReader
from tests.support.commands import query
from tests.support.sites import page, redirect


def derived(recorded, given):
    return derive_policy(checked(make_policy(recorded)), given)


@pytest.mark.parametrize(
    ("recorded", "given", "expected"),
    [
        ({}, {"strategy": "dfs"}, {"window": 1}),
        ({"strategy": "dfs"}, {"strategy": "bfs"}, {"window": 32}),
        ({"window": 5}, {"strategy": "dfs"}, {"window": 5}),
        ({"similarity": "simhash", "threshold": 9}, {"seed": 2}, {"threshold": 9}),
        ({"similarity": "simhash", "threshold": 9}, {"similarity": "url"}, {"threshold": None}),
        ({"similarity": "simhash"}, {"preset": "cothey"}, {"similarity": "exact"}),
        ({"preset": "cothey"}, {"preset": "gwetu"}, {"similarity": "url", "exclude": None}),
        ({}, {"max_seconds": 5}, {"max_pages": None}),
        ({"max_pages": 7}, {"max_seconds": 5}, {"max_pages": 7}),
        ({"out": "a.sqlite", "overwrite": True}, {}, {"out": None, "overwrite": False}),
    ],
)
def test_defaults_follow_the_options_that_change(recorded, given, expected):
    policy = derived(recorded, given)
    assert {name: getattr(policy, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("recorded", "given", "words"),
    [
        ({}, {"url": "example.org"}, "cannot change url"),
        ({}, {"render": True}, "cannot change render"),
        ({}, {"opt_out": "domains.txt"}, "cannot change opt_out"),
        ({}, {"similarity": "phash"}, "Record again with -a render=true -a keep_bodies=true"),
        ({}, {"sitemaps": True}, "-a sitemaps=true"),
        ({"robots": "ignore"}, {"robots": "obey"}, "-a robots=obey"),
        ({}, {"strategy": "shark"}, "needs a topic"),
    ],
)
def test_what_a_recording_cannot_answer_is_refused(recorded, given, words):
    with pytest.raises(InputError, match=words):
        derived(recorded, given)


def test_a_partial_recording_marks_and_states_what_it_lacks(serve, crawl, command, tmp_path):
    site = serve({"/": page("/a", "/b", "/c"), "/a": page("/deep"), "*": "<p>end"})
    recorded = crawl(site.url, max_pages=3).path

    result = command("replay", recorded, "-a", "strategy=dfs", "-a", "max_pages=4")
    (result.path,) = (tmp_path / "runs").iterdir()
    assert result.pages == {
        "/": (200, None),
        "/a": (200, None),
        "/deep": (None, "not_recorded"),
        "/b": (200, None),
    }
    assert "Not recorded  1 visit (25%)" in result.out
    totals = json.loads(command("replay", recorded, "-a", "max_pages=9", "--totals").out)
    assert (totals["visits"], totals["not_recorded_share"]) == (5, 0.4)

    for option in ("similarity=shapes", "topic=comets"):
        refused = command("replay", recorded, "-a", option, "-a", "out=never.sqlite")
        assert refused.status == 2
        assert option in refused.err
        assert "keep_bodies=true" in refused.err
    assert not (tmp_path / "never.sqlite").exists()


def test_no_file_is_lost(complete, tmp_path):
    source, out, notes = tmp_path / "source.sqlite", tmp_path / "out.sqlite", tmp_path / "notes"
    shutil.copy(complete, source)
    other_run = shutil.copy(complete, tmp_path / "other.sqlite")
    notes.write_text("mine")
    with ReplaySource(source) as recording:

        def write(path, **given):
            return write_replay(recording, recording.policy({"max_pages": 3} | given), path)

        assert write(out)
        assert not write(out)
        for path, given, words in [
            (out, {"strategy": "dfs"}, "strategy was bfs, now dfs"),
            (source, {"overwrite": True}, "recording itself"),
            (other_run, {}, "another run"),
            (notes, {"overwrite": True}, "run file"),
        ]:
            before = path.read_bytes()
            with pytest.raises(InputError, match=words):
                write(path, **given)
            assert path.read_bytes() == before
        assert write(out, max_pages=5, overwrite=True)
    assert query(out, "SELECT pages FROM sites") == [(5,)]


def test_a_time_budget_spends_the_recorded_times(complete, tmp_path):
    path = shutil.copy(complete, tmp_path / "timed.sqlite")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE visit SET seconds = seq * 0.5")
    with ReplaySource(path) as recording:
        totals = replay_totals(recording, recording.policy({"strategy": "dfs", "max_seconds": 3.2}))
    assert (totals.visits, totals.seconds, totals.outcomes) == (6, 3.0, {"time_budget": 1})


def test_server_lines_follow_their_pages(complete, tmp_path):
    path = shutil.copy(complete, tmp_path / "probed.sqlite")
    seqs = dict(query(path, "SELECT url, seq FROM pages"))
    attach_lines(path, {seq: {("index.php", 0), ("index.php", seq)} for seq in seqs.values()})
    with ReplaySource(path) as recording:
        policy = recording.policy({"strategy": "dfs", "max_pages": 3})
        write_replay(recording, policy, tmp_path / "out.sqlite")
        assert replay_totals(recording, policy).lines == 4
    with RunReader(tmp_path / "out.sqlite") as run:
        ran = {seqs[url] for (url,) in run.connection.execute("SELECT url FROM pages")}
        assert covered_lines(run) == {("index.php", line) for line in ran | {0}}


def test_every_site_of_a_list_keeps_its_outcome(serve, crawl, tmp_path):
    closed = serve({})
    closed.close()
    site = serve(
        {
            "moved.localhost/": redirect("http://new.localhost:{port}/"),
            "shut.localhost/robots.txt": "User-agent: *\nDisallow: /",
            "/": page("/a"),
        }
    )
    hosts = ("up.localhost", "moved.localhost", "shut.localhost")
    (tmp_path / "sites.txt").write_text("\n".join([*map(site.at, hosts), closed.url, "ftp://x"]))
    recorded = crawl(sites="sites.txt")
    assert recorded.outcomes == ["exhausted", "redirected_away", "robots", "refused", "invalid"]
    with ReplaySource(recorded.path) as recording:
        write_replay(recording, recording.policy({"strategy": "dfs"}), tmp_path / "out.sqlite")
    for view in ("sites", "skipped", "robots"):
        sql = f"SELECT * FROM {view} ORDER BY site"
        assert query(tmp_path / "out.sqlite", sql) == recorded.rows(sql)


def test_a_link_that_redirects_to_a_dead_site_stays_broken(serve, crawl, tmp_path):
    site = serve({"/": page("/out"), "/out": redirect("http://other.localhost:{port}/gone")})
    recorded = crawl(site.at("own.localhost"), check_external=True)
    with ReplaySource(recorded.path) as recording:
        write_replay(recording, recording.policy({"strategy": "dfs"}), tmp_path / "out.sqlite")
    with open_run(tmp_path / "out.sqlite") as replayed:
        broken = [row["url"] for row in replayed.table("broken_targets")]
    assert broken == [site.at("own.localhost", "/out")]


def test_a_site_that_had_only_begun_stays_pending(complete, tmp_path):
    path = shutil.copy(complete, tmp_path / "killed.sqlite")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("DELETE FROM visit; UPDATE site SET outcome = 'pending'")
    with ReplaySource(path) as recording:
        totals = replay_totals(recording, recording.policy())
    assert (totals.outcomes, totals.visits) == ({"pending": 1}, 0)
