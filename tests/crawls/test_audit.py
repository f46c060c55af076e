"""The issues and the facts that an inventory finds."""

import ssl

import pytest
import trustme

from crawlerlab.analysis.issues import KINDS
from crawlerlab.analysis.tables import RunTables, as_objects
from crawlerlab.store.reader import Run
from tests.crawls.planted import EXPECTED, planted
from tests.support.commands import Command, crawl_arguments
from tests.support.sites import Site


def table(path, name):
    with Run(path) as run:
        return as_objects(RunTables(run).select(name))


def issues(path, site):
    rows = ((row["issue"], row["url"], row["detail"]) for row in table(path, "issues"))
    return [tuple(text.replace(site.url, "/") for text in row) for row in rows]


def audit(folder, *, repaired):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("site.localhost").configure_cert(context)
    site, path = Site(planted(repaired=repaired), tls=context), folder / "run.sqlite"
    settings = {"DOWNLOAD_VERIFY_CERTIFICATES": False}
    arguments = crawl_arguments("inventory", settings, url=site.url, network="local", out=path)
    try:
        result = Command(arguments, folder).wait()
    finally:
        site.close()
    assert result.status == 0, result.err
    return path, site


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return audit(tmp_path_factory.mktemp("faulty"), repaired=False)


def test_each_planted_issue_is_found_once(faulty):
    path, site = faulty
    assert [issue for issue, *_ in EXPECTED] == list(KINDS)
    assert issues(path, site) == [(*row[:2], row[2].format(port=site.port)) for row in EXPECTED]
    first = table(path, "issues")[0]
    assert (first["severity"], first["href"], first["answer"]) == ("error", "x/../gone#part", "404")
    assert first["fix"] == KINDS["broken_link"].fix


def test_the_repaired_twin_has_none(tmp_path):
    assert issues(*audit(tmp_path, repaired=True)) == []


def test_a_replay_has_the_same_issues_and_facts(faulty, command, tmp_path):
    assert command("replay", faulty[0], "-a", "out=again.sqlite").status == 0
    for name in ("issues", "page_facts"):
        assert table(tmp_path / "again.sqlite", name) == table(faulty[0], name)
