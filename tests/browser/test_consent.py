"""Banners are answered as asked. The tracker's server log is the judge."""

import json

import pytest

from crawlerlab.web.urls import target_of
from tests.browser import banners
from tests.reports.helpers import report_of
from tests.support.programs import npm_file

REAL = ["klaro", "cookieconsent"]
RESULTS = "SELECT site, seq, platform, choice, result, method FROM consent"


@pytest.fixture
def server(serve):
    return serve({"*": banners.respond})


@pytest.fixture
def study(server, crawl, tmp_path):
    """Crawls the named sites, and gives the run and {name: its one row of `consent`}."""

    def run(names, consent, *, rules=True, **options):
        sites = tmp_path / "sites.txt"
        sites.write_text("".join(f"{server.at(f'{name}.localhost')}\n" for name in names))
        folder = npm_file("@duckduckgo/autoconsent") if rules else "none"
        settings = {"CRAWLERLAB_AUTOCONSENT": folder, "PLAYWRIGHT_MAX_CONTEXTS": 4}
        result = crawl(
            sites=sites, consent=consent, identity="browser", settings=settings, **options
        )
        rows = result.rows(RESULTS)
        assert len(rows) == len(names), rows
        return result, {site.split("//")[-1].partition(".")[0]: tuple(row) for site, *row in rows}

    return run


@pytest.mark.parametrize("choice", ["accept", "reject"])
def test_each_kind_of_banner_is_answered_once_and_the_answer_lasts(choice, study, server):
    plain = ["frame", "open", "closed", "layers", "form"]
    result, rows = study(REAL + plain, choice)
    assert rows == {
        "klaro": (1, "Klaro", choice, "answered", "rules"),
        "cookieconsent": (1, "cookieconsent3", choice, "answered", "rules"),
        **dict.fromkeys(plain, (1, None, choice, "answered", "words")),
    }
    expected = {(f"{choice}ed", "/"), (f"{choice}ed", "/inner")}
    assert banners.told(server) == dict.fromkeys(rows, expected)
    for seq, before in ((1, {"always"}), (2, set())):
        sql = "SELECT url, after_consent FROM requests WHERE url LIKE '%//tracker.%' AND seq = ?"
        marks = {
            (target_of(url)[1:].partition(".")[0], late) for url, late in result.rows(sql, seq)
        }
        assert {name for name, late in marks if not late} == before
        assert (f"{choice}ed", 1) in marks
    sql = "SELECT DISTINCT name, after_consent FROM stored_cookies WHERE third_party"
    assert set(result.rows(sql)) == {("always", 0), (f"{choice}ed", 1)}
    # None of our own scripts may pass for the site's.
    assert result.column("SELECT count(*) FROM scripts WHERE site LIKE '%open%' AND seq = 1") == [4]
    methods = report_of(result.path)["methods"]
    assert f"consent {choice}" in methods
    assert "autoconsent 16." in methods


@pytest.mark.parametrize("choice", ["accept", "reject"])
def test_real_banners_are_answered_by_their_words_too(choice, study, server):
    _, rows = study(REAL, choice, rules=False, max_pages=1)
    assert rows == dict.fromkeys(REAL, (1, None, choice, "answered", "words"))
    assert banners.told(server) == {name: {(f"{choice}ed", "/")} for name in REAL}


def test_what_could_not_be_answered_is_no_rejection(study, server):
    result, rows = study(["only", "dead", "japanese", "none"], "reject")
    results = {name: row[3] for name, row in rows.items()}
    assert results == {
        "only": "no_button",
        "dead": "failed",
        "japanese": "no_button",
        "none": "no_banner",
    }
    assert banners.told(server) == {name: set() for name in rows}
    assert result.rows("SELECT * FROM requests WHERE after_consent") == []
    assert result.rows("SELECT * FROM stored_cookies WHERE after_consent") == []


def test_a_subdomain_that_asks_again_is_answered_too(study, server):
    result, rows = study(["wide"], "accept", rules=False)
    assert sorted(result.column("SELECT status FROM pages")) == [200, 200, 200, 200, 404]
    assert rows == {"wide": (1, None, "accept", "answered", "words")}
    expected = {("accepted", "/"), ("accepted", "/inner")}
    assert banners.told(server) == {"wide": expected, "shop.wide": expected}


def test_consent_is_renewed_on_resume_and_replayed(study, server, tmp_path, command):
    out = tmp_path / "resumed.sqlite"
    study(["klaro", "frame"], "accept", max_pages=1, out=out)
    server.requests.clear()
    result, rows = study(["klaro", "frame"], "accept", max_pages=2, out=out)
    assert [row[3] for row in rows.values()] == ["answered", "answered"]
    assert banners.told(server) == {n: {("accepted", "/"), ("accepted", "/inner")} for n in rows}
    assert result.visited == ["/", "/inner"] * 2
    assert result.column("SELECT DISTINCT after_consent FROM requests WHERE seq = 2") == [1]

    result.path = tmp_path / "replayed.sqlite"
    assert command("replay", out, "-a", f"out={result.path}").status == 0
    assert [row[4] for row in result.rows(RESULTS)] == ["answered", "answered"]


def test_a_folder_without_autoconsent_16_is_refused(crawl, tmp_path):
    settings = {"CRAWLERLAB_AUTOCONSENT": tmp_path}
    assert "npm install" in crawl(consent="accept", settings=settings, status=2).err
    files = {
        "package.json": {"version": "9.0.0"},
        "dist/autoconsent.cjs.js": "",
        "rules/rules.json": {"autoconsent": []},
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    assert "9.0.0, and not 16" in crawl(consent="accept", settings=settings, status=2).err


def test_the_demo_study_finds_what_its_sites_were_built_to_do(crawl):
    options = {"sites": "demo:consent", "network": None, "instruments": "fingerprinting"}
    result = crawl(consent="reject", max_pages=1, **options)
    unanswered = result.rows(
        "SELECT site, result FROM consent WHERE result != 'answered' ORDER BY 1"
    )
    assert unanswered == [("library.localhost", "no_banner"), ("matinee.localhost", "no_button")]
    assert result.column("SELECT site FROM fingerprinters") == ["chatter.localhost"]
    sql = "SELECT site, count(*) FROM stored_cookies WHERE name = 'uid' GROUP BY 1"
    assert result.rows(sql) == [("chatter.localhost", 3), ("outfitters.localhost", 2)]
    assert result.rows("SELECT url FROM requests WHERE after_consent") == []
