"""A stored run opens, whole, in every later release."""

import gzip
from pathlib import Path

import pytest

from crawlerlab.store.format import RUN_FILE
from crawlerlab.store.reader import RunReader, read_totals
from crawlerlab.store.recording import recorded_sites
from crawlerlab.store.writer import RunWriter
from tests.support.commands import query

CONTRACT = {
    "manifest": "key, value",
    "sites": "site, url, rank, outcome, pages",
    "pages": "site, seq, url, action, final_url, status, error, fetched_at, depth, parent_seq,"
    " duplicate_of, content_type, bytes, headers, title, elements, images, forms, external_links",
    "links": "site, seq, position, kind, href, url, internal, text, rel",
    "scripts": "site, seq, url, sha512, bytes, third_party",
    "skipped": "site, url, reason",
    "coverage": "site, seq, seconds, links, scripts, lines",
}


@pytest.fixture
def example(tmp_path):
    """Made by format 1 with `crawl measure -a max_pages=5 -a similarity=shapes`."""
    path = tmp_path / "format-1.sqlite"
    packed = Path(__file__).parent / "examples" / "format-1.sqlite.gz"
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    return path


def test_the_stored_example_opens(example):
    with RunReader(example) as run:
        assert (run.policy.max_pages, run.policy.similarity, run.finished) == (5, "shapes", True)
        for view, columns in CONTRACT.items():
            assert run.connection.execute(f"SELECT {columns} FROM {view}").fetchall()
        assert read_totals(run.connection).outcomes == {"page_budget": 1}
        (site,) = recorded_sites(run.connection)
        visits = list(site.visits())
        assert [visit.seq for visit in visits] == [1, 2, 3, 4, 5]
        assert visits[0].observation.title == "Home | Fieldnotes"
        hrefs = run.connection.execute("SELECT href FROM links ORDER BY seq, position").fetchall()
        assert [(link.href,) for visit in visits for link in visit.observation.links] == hrefs


def test_the_schema_changes_only_with_a_migration(example, tmp_path):
    RunWriter(example).close()
    with RunWriter(tmp_path / "new.sqlite") as writer:
        writer.create({}, [])
    columns = (
        "SELECT m.name, c.* FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c"
        " ORDER BY 1, 2"
    )
    assert query(example, columns) == query(writer.path, columns)


def test_a_reader_migrates_a_copy_and_a_writer_the_file(example, monkeypatch):
    steps = [*RUN_FILE.migrations, "CREATE VIEW later AS SELECT count(*) FROM pages"]
    monkeypatch.setattr(RUN_FILE, "migrations", steps)
    before = example.read_bytes()
    with RunReader(example) as run:
        assert run.connection.execute("SELECT * FROM later").fetchall() == [(5,)]
    assert example.read_bytes() == before
    with RunWriter(example) as writer:
        assert writer.manifest["format_version"] == len(steps) + 1
    assert query(example, "SELECT * FROM later") == [(5,)]
