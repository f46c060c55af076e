"""Whole experiments on real applications."""

import re

import pytest

from crawlerlab.store.coverage import covered_lines
from crawlerlab.store.reader import RunReader
from tests.experiments.helpers import experiment, need_php, rows, write
from tests.support.commands import query
from tests.support.programs import need

PAGES = 60
SERVER_LOG_LINE = re.compile(r'\[\d{3}\]: GET |"GET \S+ HTTP/1.[01]" \d{3}')


def lines_of(output, row):
    with RunReader(output / row["run"]) as run:
        return covered_lines(run)


def assert_one_record_a_request(output):
    """The server's own access log is the count to meet."""
    for row in rows(output):
        log = (output / "logs" / row["run"].removeprefix("runs/")).with_suffix(".log").read_text()
        records = int(re.search(r"Lines come from (\d+) records", log)[1])
        assert records == len(SERVER_LOG_LINE.findall(log)) > int(row["pages"])


@pytest.fixture(scope="module")
def dokuwiki(tmp_path_factory):
    need_php()
    need("/usr/share/dokuwiki", "apt-get install --no-install-recommends dokuwiki")
    need("wget", "apt-get install wget")
    folder = tmp_path_factory.mktemp("dokuwiki")
    text = f"""
        [policy]\nmax_pages = {PAGES}
        [[target]]\napp = "dokuwiki"
        [[target]]\napp = "dokuwiki"\nname = "again"
        [[contestant]]\nname = "wget"
    """
    experiment(write(folder, text), folder, "--workers", "2")
    return folder


def test_every_request_to_dokuwiki_has_one_coverage_record(dokuwiki):
    assert_one_record_a_request(dokuwiki)


def test_two_cells_with_one_policy_cover_the_same_lines_of_dokuwiki(dokuwiki):
    first, second = (lines_of(dokuwiki, row) for row in rows(dokuwiki) if row["strategy"] == "bfs")
    assert first == second
    assert len(first) > 5000


def test_bfs_is_within_one_percent_of_wget_on_dokuwiki(dokuwiki):
    bfs, wget = rows(dokuwiki)[:2]
    assert (bfs["strategy"], wget["strategy"]) == ("bfs", "wget")
    assert int(bfs["pages"]) == int(wget["pages"]) == PAGES
    ours, theirs = lines_of(dokuwiki, bfs), lines_of(dokuwiki, wget)
    assert len(ours ^ theirs) <= len(theirs) / 100


def test_lines_of_trac_are_attributed_to_the_visit_that_ran_them(tmp_path):
    pytest.importorskip("trac")
    experiment(write(tmp_path, '[policy]\nmax_pages = 10\n[[target]]\napp = "trac"'), tmp_path)
    assert_one_record_a_request(tmp_path)
    (row,) = rows(tmp_path)
    ((about,),) = query(tmp_path / row["run"], "SELECT seq FROM pages WHERE url LIKE '%/about'")
    with RunReader(tmp_path / row["run"]) as run:
        gained = covered_lines(run, about) - covered_lines(run, about - 1)
        assert len(covered_lines(run)) == int(row["lines"]) > 3000
    assert "about.py" in {file for file, _ in gained}
