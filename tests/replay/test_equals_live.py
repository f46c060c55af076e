from itertools import cycle

import pytest

from crawlerlab.frontier.samplers import SAMPLERS
from crawlerlab.frontier.strategies import STRATEGIES
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.replay.results import replay_totals, write_replay
from crawlerlab.similarity import MEASURES
from crawlerlab.store.reader import RunReader, read_totals
from tests.support.commands import findings, query
from tests.support.sites import page

BROWSERLESS = [n for n, path in MEASURES.items() if path.split(".")[2] not in {"visual", "pdiff"}]
ARGUMENTS = {"every": ":3", "random": ":0.7"}
SAMPLES = ["none", *(name + ARGUMENTS.get(name, "") for name in SAMPLERS)]
PLAIN = {"ascend": False, "sitemaps": False}

COMBINED = [
    {"strategy": strategy, "similarity": measure, "sample": sample, "seed": seed}
    | ({"topic": "comet telescope"} if strategy in {"focused", "shark", "fish"} else {})
    for seed, (measure, strategy, sample) in enumerate(
        zip(BROWSERLESS, cycle(STRATEGIES), cycle(SAMPLES))
    )
]
RULES = [
    {"strategy": "dfs", "ascend": True, "sitemaps": True, "queries": False},
    {"strategy": "rndbfs", "scope": "host", "max_depth": 2, "exclude": "older|item1"},
    {"strategy": "rndstate", "dive": True, "max_pages": 25, "sample": "stratified:0.6"},
    {"preset": "cothey", "duplicates": "follow", "window": 3},
]


def test_the_combinations_cover_every_component():
    assert {options["strategy"] for options in COMBINED} == set(STRATEGIES)
    assert {options["sample"] for options in COMBINED} == set(SAMPLES)


@pytest.mark.parametrize("options", COMBINED + RULES, ids=lambda o: "-".join(map(str, o.values())))
def test_a_replay_is_the_live_crawl(tangled, complete, crawl, tmp_path, options):
    live = crawl(tangled.url, **PLAIN | options)
    requests = len(tangled.requests)
    with ReplaySource(complete) as recording:
        policy = recording.policy(PLAIN | options)
        write_replay(recording, policy, tmp_path / "replay.sqlite")
        totals = replay_totals(recording, policy)
    assert len(tangled.requests) == requests

    replayed, expected = findings(tmp_path / "replay.sqlite"), findings(live.path)
    # The size of a redirect's own body is recorded only where a visit ended on it.
    for found in (replayed, expected):
        found["pages"] = [row[:-2] if row[6] else row for row in found["pages"]]
    assert replayed == expected
    assert len(expected["pages"]) > 3
    with RunReader(live.path) as run:
        wanted = read_totals(run.connection)
    for name in ("outcomes", "visits", "states", "duplicates", "links", "scripts"):
        assert getattr(totals, name) == getattr(wanted, name)


def test_a_replay_of_the_same_policy_repeats_every_row(complete, tmp_path):
    with ReplaySource(complete) as recording:
        write_replay(recording, recording.policy(), tmp_path / "again.sqlite")
    for view in "sites pages links scripts skipped coverage robots sitemap_urls capture".split():
        sql = f"SELECT * FROM {view}"
        rows = sorted(query(complete, sql), key=repr)
        assert rows
        assert sorted(query(tmp_path / "again.sqlite", sql), key=repr) == rows


def test_one_recording_serves_many_policies_in_any_order(complete):
    changes = [{}, {"queries": False}, {"sample": "stratified"}, {"similarity": "shapes"}, {}]
    with ReplaySource(complete) as shared:
        for given in changes:
            with ReplaySource(complete, reuse=False) as fresh:
                expected = replay_totals(fresh, fresh.policy(given))
            assert replay_totals(shared, shared.policy(given)) == expected


@pytest.mark.parametrize("room", [0, 5, 1000])
def test_reading_ahead_changes_nothing(complete, tmp_path, monkeypatch, room):
    def replay(name):
        with ReplaySource(complete, reuse=False) as recording:
            policy = recording.policy({"strategy": "rndstate", "similarity": "shapes"})
            write_replay(recording, policy, tmp_path / name)
        return findings(tmp_path / name)

    expected = replay("usual.sqlite")
    monkeypatch.setattr("crawlerlab.replay.recording.BLOCK_VISITS", 4)
    monkeypatch.setattr("crawlerlab.replay.recording._MAX_WAITING_VISITS", room)
    monkeypatch.setattr("crawlerlab.store.recording._MAX_CACHED_ROWS", room)
    assert replay("cramped.sqlite") == expected


def test_starts_and_scope_all_reach_other_sites(serve, crawl, command, tmp_path):
    site = serve(
        {
            "/": page("http://far.localhost:{port}/there"),
            "/there": page("/beyond"),
            "/island": page("/shore"),
            "*": "<p>end",
        }
    )
    (tmp_path / "starts.txt").write_text("/island\n")
    recorded = crawl(site.url, scope="all", starts="starts.txt")
    assert recorded.visited == ["/", "/island", "/there", "/shore", "/beyond"]
    (tmp_path / "starts.txt").write_text("/changed\n")
    (tmp_path / "other.txt").write_text("/shore\n")
    for number, (change, visited) in enumerate(
        {
            "scope=domain": ["/", "/island", "/shore"],
            "starts=none": ["/", "/there", "/beyond"],
            "starts=other.txt": ["/", "/shore", "/there", "/beyond"],
        }.items()
    ):
        result = command("replay", recorded.path, "-a", change, "-a", f"out={number}.sqlite")
        result.path = tmp_path / f"{number}.sqlite"
        assert result.visited == visited


def test_the_presets_are_the_papers_set_ups(serve, crawl):
    hrefs = ["/a", "/cgi-bin/run", "/copy", "/?C=N;O=D", "/b", "/?N=D"]
    site = serve({"/": page(*hrefs), "/b": "<p>b", "*": "<p>same"})
    cothey = crawl(site.url, preset="cothey")
    assert cothey.visited == ["/", "/a", "/copy", "/b"]
    assert cothey.column("SELECT duplicate_of FROM pages ORDER BY seq") == [None, None, 2, None]
    gwetu = crawl(site.url, preset="gwetu")
    assert gwetu.visited == ["/", "/a", "/copy", "/b"]
    assert set(gwetu.skipped.values()) == {"sampled"}
