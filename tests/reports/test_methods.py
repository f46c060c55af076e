import json
import subprocess
import sys

import openpyxl
import pytest

from crawlerlab.frontier.frontier import checked
from crawlerlab.frontier.vocabulary import OUTCOMES
from crawlerlab.policy import INVENTORY, OPTIONS, Policy, make_policy
from crawlerlab.reports.command import repeat_command
from crawlerlab.reports.comparison_report import report_comparison
from crawlerlab.reports.exports import export
from crawlerlab.reports.methods import OUTCOME_PHRASES
from crawlerlab.reports.policy_prose import policy_statement
from crawlerlab.reports.run_report import report_run
from crawlerlab.store.format import new_manifest
from crawlerlab.store.reader import RunReader
from crawlerlab.store.writer import RunWriter
from tests.reports.awkward import SECRET
from tests.reports.helpers import report_of
from tests.support.commands import findings, query
from tests.support.sites import Answer, page


def shell_words(line):
    """The arguments that a real shell would hand to `crawlerlab`."""
    script = f"crawlerlab() {{ printf '%s\\0' \"$@\"; }}; {line}"
    return subprocess.check_output(["sh", "-c", script], text=True).split("\0")[:-1]


def test_the_command_repeats_the_run_without_showing_its_secret(serve, crawl, command, tmp_path):
    def members_only(request):
        if SECRET not in request.headers.get("Cookie", ""):
            return Answer("no", 403)
        return page(*(f"{request.target}{n}/" for n in range(6)))

    first = crawl(
        serve({"*": members_only}).url,
        cookies=f"id={SECRET}",
        strategy="rndbfs",
        seed=7,
        max_pages=25,
        sample="alternate",
        exclude="""/4/$|it's "$(odd)" `text`""",
        settings={"USER_AGENT": "Study (a; b)", "RETRY_TIMES": 0},
    )
    report = report_of(first.path)
    assert SECRET not in json.dumps(report)
    assert report["estimates"]["statistics"]["images"]["value"] == 0
    assert "Estimates for the whole site" in report_run(first.path, tmp_path / "a.html", False)
    assert "Estimates for the whole site" in (tmp_path / "a.html").read_text()

    again = command(*shell_words(report["command"]), env={"SITE_COOKIES": f"id={SECRET}"})
    assert again.status == 0, again.err
    (path,) = (tmp_path / "runs").glob("*.sqlite")
    assert len(findings(path)["pages"]) == 25
    assert findings(path) == findings(first.path)
    conduct = "SELECT * FROM manifest WHERE key IN ('pace', 'user_agent')"
    assert query(path, conduct) == query(first.path, conduct)


@pytest.mark.parametrize("spider", ["measure", "inventory"])
@pytest.mark.parametrize(
    "given",
    [
        {},
        {"preset": "sok", "dive": "false", "similarity": "url"},
        {"preset": "cothey", "exclude": "none", "skip_extensions": "none"},
        {"max_seconds": "1.5", "max_pages": "1000", "window": "1"},
        {"clicks": "true", "sitemaps": "false", "fold": "slash,index"},
        {"similarity": "simhash", "threshold": "0", "duplicates": "skip", "max_depth": "0"},
    ],
)
def test_the_command_gives_the_same_policy(spider, given, tmp_path):
    defaults = INVENTORY if spider == "inventory" else {}
    policy = checked(make_policy({"url": "example.org", **given}, defaults))
    with RunWriter(tmp_path / "run.sqlite") as writer:
        writer.create(new_manifest(spider, policy), [])
    with RunReader(tmp_path / "run.sqlite") as run:
        _, named, *flags = shell_words(repeat_command(run))
    assert named == spider
    assert checked(make_policy(dict(f.split("=", 1) for f in flags[1::2]), defaults)) == policy


def test_the_statement_covers_the_method(awkward):
    methods = report_of(awkward.path)["methods"]
    with RunReader(awkward.path) as run:
        manifest = run.manifest
    expected = [
        *("zebra.localhost", manifest["start"][:10], "strategy bfs", "seed 0", "scope domain"),
        *("similarity exact", "no page, depth or time limit", "obeyed robots.txt", "no wait"),
        *("timeout of 30 s", "authenticated (cookies)", "20 redirects", manifest["user_agent"]),
        "The site ran out of links to follow (exhausted).",
        "failed: 3 with a status outside 2xx.",
        "Sitemaps added 2 visits.",
        "found 2 broken, and could not verify 1.",
        *(f"{name} {version}" for name, version in manifest["versions"].items()),
    ]
    assert [words for words in expected if words not in methods] == []


def test_the_statement_claims_no_sitemap_or_check_that_did_not_happen(awkward, edited):
    script = "DELETE FROM target_check; DELETE FROM visit WHERE via = 'sitemap'"
    methods = report_of(edited(awkward, script))["methods"]
    assert "Sitemaps added 0 visits. No target was checked." in methods


def test_the_statement_says_that_a_budget_was_raised(serve, crawl):
    site = serve({"*": lambda request: page(f"{request.target}x")})
    first = crawl(site.url, max_pages=2)
    crawl(site.url, max_pages=3, out=first.path)
    methods = report_of(first.path)["methods"]
    assert "resumed once" in methods
    assert "we raised max_pages from 2 to 3." in methods


def test_the_statement_admits_the_clicks_on_a_banner():
    answering = policy_statement(make_policy({"consent": "reject"}))
    assert "we clicked nothing outside consent banners and" in answering
    assert "we clicked nothing and" in policy_statement(make_policy({"render": True}))


def test_every_outcome_has_its_words():
    assert OUTCOME_PHRASES.keys() == OUTCOMES.keys()


@pytest.mark.parametrize(
    ("called", "named"),
    [
        ("/env/bin/scrapy", "scrapy"),
        ("/env/lib/scrapy/__main__.py", "scrapy"),
        ("/env/bin/crawlerlab", "crawlerlab"),
        ("/scrapy/env/lib/crawlerlab/__main__.py", "crawlerlab"),
    ],
)
def test_the_command_names_a_program_that_works_here(demo, monkeypatch, called, named):
    monkeypatch.setattr(sys, "argv", [called])
    with RunReader(demo.path) as run:
        assert repeat_command(run).startswith(f"{named} crawl inventory ")


def test_every_option_that_decides_a_result_changes_the_statement():
    stated_elsewhere = {"url", "folder", "sites", "top", "strata", "shard"}
    others = {"scope": "host", "forms": "get", "fold": ("slash",), "duplicates": "follow"}
    others |= {"robots": "ignore", "ignore_parameters": ("x",), "skip_extensions": ("x",)}
    others |= {"filter_lists": ("x",), "discover": ("styles",)}
    base = {"strategy": "jaw", "render": True}
    names = {name for name, option in OPTIONS.items() if option.role == "policy"}
    for name in names - stated_elsewhere:
        usual = getattr(Policy(**base), name)
        other = not usual if isinstance(usual, bool) else others.get(name, 7)
        changed = Policy(**{**base, name: other})
        assert policy_statement(changed) != policy_statement(Policy(**base)), name


def test_a_replay_states_its_unrecorded_share_everywhere(crawl, command, tmp_path):
    recording = crawl(max_pages=12).path
    replay = tmp_path / "replay.sqlite"
    assert command("replay", recording, "-a", "strategy=dfs", "-a", f"out={replay}").status == 0
    ((missing, visits),) = query(replay, "SELECT sum(error = 'not_recorded'), count(*) FROM pages")
    assert missing > 0

    report = report_of(replay)
    assert report["not_recorded_share"] == missing / visits
    export(replay, tmp_path / "book.xlsx")
    shown = [
        report["methods"],
        report_run(replay, tmp_path / "report.html", as_json=False),
        report_comparison(recording, replay, tmp_path / "compare.html", as_json=False),
        report_comparison(recording, replay, None, as_json=True),
        *((tmp_path / name).read_text() for name in ("report.html", "compare.html")),
        str(list(openpyxl.load_workbook(tmp_path / "book.xlsx")["Summary"].values)),
        export(replay, tmp_path / "redacted.sqlite", redact=True),
        report_of(tmp_path / "redacted.sqlite")["methods"],
    ]
    for text in shown:
        assert f"{missing} of its {visits} visits" in " ".join(text.split())

    assert command(*shell_words(report["command"]), "-a", "out=again.sqlite").status == 0
    assert findings(tmp_path / "again.sqlite") == findings(replay)


def test_another_crawlers_run_does_not_claim_our_policy(demo, edited):
    report = report_of(edited(demo, """INSERT INTO manifest VALUES ('crawler', '"wget"')"""))
    assert "with wget" in report["methods"]
    assert "breadth-first" not in report["methods"]
    assert report["command"] is None
