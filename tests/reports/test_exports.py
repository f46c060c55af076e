import csv
import json
import subprocess
import sys
import zlib
from xml.etree import ElementTree

import networkx
import pyarrow.parquet
import pytest
from warcio.archiveiterator import ArchiveIterator

from crawlerlab.analysis.tables import RunTables
from crawlerlab.demo import DemoSite
from crawlerlab.errors import InputError
from crawlerlab.reports.exports import export, urls
from crawlerlab.store.reader import RunReader
from crawlerlab.web.urls import target_of
from tests.reports.awkward import FORMULAS, SCRIPT_TITLE
from tests.reports.helpers import LINKS_ONCE, more_pages, report_of


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def locations(path):
    return [loc.text for loc in ElementTree.parse(path).iterfind(".//{*}loc")]


def test_every_table_has_the_same_rows_in_every_flat_format(awkward, edited, tmp_path):
    rendered = """
        INSERT INTO subrequest (visit_id, position, url_id, method, kind, status, third_party)
        VALUES (1, 1, 1, 'GET', 'fetch', 200, 1);
        INSERT INTO cookie VALUES (1, 'id');
        INSERT INTO stored_cookie VALUES (1, 1, 'id', '.a.test', '/', 1, 9, 0, 0, 'Lax', 0, 0);
        INSERT INTO storage_name VALUES (1, 1, 'http://a.test', 'id', 1, 0);
        INSERT INTO resource
        VALUES (1, 1, 1, 'http://a.test/', 'GET', 200, 'h2', '2026-01-01', 0.5, '{}', '{}', 'ab');
        UPDATE capture SET screenshot = x'89504e47';
        INSERT INTO consent_answer VALUES (1, 'Klaro', 'reject', 'answered', 'rules', NULL);
        INSERT INTO api_call VALUES (1, 1, 1, 1, 'HTMLCanvasElement.toDataURL', 2);
        INSERT INTO fingerprinter VALUES (1, 1, 1, 1, 'canvas', 0);
        INSERT INTO measurement VALUES (1, 'words', '3'), (1, 'language', '"en"');
    """
    tracked = f"""
        INSERT INTO url VALUES (900000, 1, 'http://a.test/tag.js');
        INSERT INTO subrequest VALUES
        (1, 2, 900000, 'GET', 'script', 200, 1, 1, 1, NULL, NULL, 1, NULL, 1, '||a.test^', 'A',
            'application/json', '{{}}');
        INSERT INTO stored_cookie VALUES (1, 2, 'u', 'a.test', '/', 1, 9e9, 0, 0, NULL, 0, 1);
        INSERT INTO resource
        VALUES (1, 2, 2, 'http://a.test/tag.js', 'GET', 200, 'h2', '', 0.5, '{{}}', '{{}}', 'cd');
        INSERT INTO resource_body VALUES ('cd', x'{zlib.compress(b"track()").hex()}');
        INSERT INTO feature VALUES (1, 'integrity', '[["http://a.test/tag.js", "script", true]]');
        INSERT INTO robots_revision VALUES (1, 1, 1, 'http://a.test', 200, NULL, x'23', NULL);
        UPDATE manifest SET value = json_set(value, '$.entities', 'map.csv') WHERE key = 'policy';
    """
    mirrored = """
        UPDATE url SET url = 'http://s' || site_id || '.test/' || (id % 100)
        WHERE id BETWEEN 1000000 AND 1999999;
        UPDATE visit SET digest = x'00' WHERE id >= 1000000;
    """
    path = edited(awkward, rendered + tracked + more_pages(200, sites=2) + mirrored)
    with RunReader(path) as run:
        tables = RunTables(run)
        expected = {name: tables.select(name).fetchall() for name in tables.names}
    for name, rows in expected.items():
        assert rows, name
        for ending in ("csv", "jsonl", "parquet"):
            export(path, tmp_path / f"table.{ending}", name)
        lines = (tmp_path / "table.jsonl").read_text().splitlines()
        parquet = pyarrow.parquet.read_table(tmp_path / "table.parquet").to_pylist()
        assert len(read_csv(tmp_path / "table.csv")) == len(lines) == len(parquet) == len(rows)
        if name == "extracted":  # a measured column may mix types, so Parquet holds it as text
            assert [tuple(row.values()) for row in parquet] == [tuple(map(str, r)) for r in rows]
        elif name != "measurements":
            assert [tuple(row.values()) for row in parquet] == rows
        if name not in {"robots", "robots_revisions", "screenshots"}:
            assert [tuple(json.loads(line).values()) for line in lines] == rows


def test_exports_agree_with_the_report(demo, tmp_path):
    totals = report_of(demo.path)["totals"]

    def rows(table):
        export(demo.path, tmp_path / "table.csv", table)
        return read_csv(tmp_path / "table.csv")

    assert len(rows(None)) == totals["visits"]
    assert [len(rows("links"))] == demo.column("SELECT count(*) FROM links")
    assert demo.column(f"SELECT count(*) FROM {LINKS_ONCE}") == [totals["references"]]
    assert sum(int(row["occurrences"]) for row in rows("targets")) == totals["references"]
    assert sum(int(row["occurrences"]) for row in rows("external")) == totals["external_references"]
    assert len({row["url"] for row in rows("broken_links")}) == totals["broken_targets"]

    export(demo.path, tmp_path / "graph.graphml")
    graph = networkx.read_graphml(tmp_path / "graph.graphml")
    edges = [data for *_, data in graph.edges(data=True) if data["kind"] != "redirect"]
    assert sum(data["weight"] for data in edges) == totals["references"]
    assert all(data["url"] == node for node, data in graph.nodes(data=True))
    assert set(demo.column("SELECT url FROM pages")) <= set(graph)

    export(demo.path, tmp_path / "sitemap.xml")
    assert len(locations(tmp_path / "sitemap.xml")) == totals["states"]
    export(demo.path, tmp_path / "urls.txt")
    assert sorted((tmp_path / "urls.txt").read_text().splitlines()) == sorted(
        demo.column("SELECT DISTINCT final_url FROM pages WHERE status = 200")
    )
    export(demo.path, tmp_path / "external.xml", "external")
    assert sorted(locations(tmp_path / "external.xml")) == sorted(
        demo.column("SELECT DISTINCT url FROM links WHERE NOT internal")
    )


def test_crawled_text_stays_text(awkward, tmp_path):
    export(awkward.path, tmp_path / "pages.csv")
    titles = {row["title"] for row in read_csv(tmp_path / "pages.csv")}
    assert {f"'{formula}" for formula in FORMULAS[:4]} | {SCRIPT_TITLE} <= titles

    export(awkward.path, tmp_path / "graph.graphml")
    graph = networkx.read_graphml(tmp_path / "graph.graphml")
    assert SCRIPT_TITLE in networkx.get_node_attributes(graph, "title").values()

    export(awkward.path, tmp_path / "sitemap.xml")
    assert any(url.endswith("=1&a=%3C2%3E") for url in locations(tmp_path / "sitemap.xml"))
    assert "<lastmod>1994-11-15T12:45:26+00:00<" in (tmp_path / "sitemap.xml").read_text()


def test_a_sitemap_is_split_at_50000_urls(demo, edited, tmp_path):
    path = edited(demo, more_pages(50_000))
    states = demo.column("SELECT count(*) FROM pages WHERE status = 200 AND duplicate_of IS NULL")
    assert "sitemap-2.xml" in export(path, tmp_path / "sitemap.xml")
    parts = [tmp_path / target_of(url)[1:] for url in locations(tmp_path / "sitemap.xml")]
    assert [len(set(locations(part))) for part in parts] == [50_000, *states]


def test_a_sitemap_is_split_by_size_and_names_what_it_cannot_hold(
    demo, edited, monkeypatch, tmp_path
):
    monkeypatch.setattr(urls, "MAX_BYTES", 5000)
    path = edited(demo, "UPDATE url SET url = url || hex(zeroblob(1024)) WHERE url LIKE '%/about'")
    assert "map-too-long.txt" in export(path, tmp_path / "map.xml")
    parts = list(tmp_path.glob("map-*.xml"))
    assert all(part.stat().st_size <= 5000 for part in parts)
    assert len((tmp_path / "map-too-long.txt").read_text().splitlines()) == 1
    assert sum(len(locations(part)) for part in parts) + 1 == report_of(path)["totals"]["states"]


@pytest.mark.parametrize("name", ["site.warc", "site.warc.gz"])
def test_a_warc_passes_warcio_check(awkward, name, tmp_path):
    export(awkward.path, tmp_path / name)
    check = [sys.executable, "-c", "from warcio.cli import main; main()", "check", "-v"]
    output = subprocess.check_output([*check, tmp_path / name], text=True)
    assert output.count("digest pass") == output.count("WARC-Record-ID") > 15


def test_a_warc_holds_what_the_site_served(demo, truth, tmp_path):
    export(demo.path, tmp_path / "site.warc.gz")
    with (tmp_path / "site.warc.gz").open("rb") as file:
        archived = {
            target_of(record.rec_headers["WARC-Target-URI"]): (
                int(record.http_headers.get_statuscode()),
                record.content_stream().read(),
            )
            for record in ArchiveIterator(file)
            if record.rec_type == "response"
        }
    assert all(archived[path][0] == page.status for path, page in truth.pages.items())
    assert archived["/about"][1].decode() == DemoSite().answer("/about").body


def test_a_warc_needs_bodies(demo, edited, tmp_path):
    with pytest.raises(InputError, match="keep_bodies=true"):
        export(edited(demo, "DELETE FROM capture"), tmp_path / "site.warc")
    assert [path.name for path in tmp_path.iterdir()] == ["edited.sqlite"]
