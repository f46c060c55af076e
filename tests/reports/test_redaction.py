import hashlib

import pytest

from crawlerlab.errors import InputError
from crawlerlab.reports.comparison_report import report_comparison
from crawlerlab.reports.exports import export, redaction
from crawlerlab.reports.run_report import report_run
from crawlerlab.web.urls import port_of
from tests.reports.helpers import report_of
from tests.support.commands import query

RENDERED = """
    INSERT INTO subrequest (visit_id, position, url_id, method, kind, status, third_party)
        VALUES (1, 1, 1, 'ZEBRA', 'fetch', 200, 1);
    UPDATE subrequest SET content_type = 'zebra', filter = '||zebra^', entity = 'Zebra';
    INSERT INTO cookie VALUES (2, 'zebra');
    INSERT INTO consent_answer VALUES (1, 'zebra', 'reject', 'answered', 'words', 'No zebra');
    INSERT INTO stored_cookie
        VALUES (1, 1, 'zebra', '.zebra.test', '/zebra', 1, 9, 0, 0, 'Lax', 0, 0);
    INSERT INTO storage_name VALUES (1, 1, 'http://zebra.test', 'zebra', 1, 0);
    INSERT INTO resource VALUES (1, 1, 1, 'zebra', 'GET', 200, 'h2', '', 0, 'zebra', 'zebra', 'ab');
    INSERT INTO resource_body VALUES ('ab', 'zebra');
    INSERT INTO measurement VALUES (1, 'zebra', '"zebra"');
    INSERT INTO source_line VALUES (1, 'zebra.php', 1);
    INSERT INTO manifest VALUES ('later_key', '"zebra"');
    UPDATE capture SET screenshot = 'zebra';
    UPDATE site SET detail = 'zebra', starts = '["zebra"]', stratum = 'zebra', rank = 5;
    UPDATE visit SET action = 'click zebra' WHERE seq = 2;
    UPDATE reference SET action = 'click zebra' WHERE id = 2;
    UPDATE skip SET action = 'click zebra';
"""


def test_nothing_of_the_site_is_left_in_the_file(awkward, edited, tmp_path):
    source, path = edited(awkward, RENDERED), tmp_path / "shared.sqlite"
    export(source, path, redact=True)
    content = path.read_bytes()
    (home,) = awkward.column("SELECT url FROM sites")
    for word in ("zebra", "localhost", "stripes", "disallow", "=1+1", f":{port_of(home)}"):
        assert word.encode() not in content.lower()
    digests = awkward.column("SELECT digest FROM visit UNION SELECT value FROM feature")
    for digest in (*filter(None, digests), hashlib.sha512(b"zebra()").digest()):
        assert digest not in content
    assert query(path, "SELECT rank FROM sites") == [(None,)]
    assert query(path, "SELECT count(*) FROM capture") == [(0,)]


@pytest.mark.parametrize("name", ["demo", "awkward"])
def test_the_figures_come_out_the_same(name, request, tmp_path):
    source, path = request.getfixturevalue(name).path, tmp_path / "shared.sqlite"
    export(source, path, redact=True)
    before, after = report_of(source), report_of(path)
    same = "totals coverage outcomes statuses errors skipped structure landing_against_inner"
    for key in (*same.split(), "reference_kinds"):
        assert after[key] == before[key]
    for key in ("external_domains", "script_domains", "redirect_chains", "duplicates"):
        assert after[key]["total"] == before[key]["total"]
    for sql in (
        "SELECT count(DISTINCT href), count(DISTINCT url) FROM links WHERE kind = 'a'",
        "SELECT count(DISTINCT sha512) FROM scripts",
    ):
        assert query(path, sql) == query(source, sql)
    assert "is redacted" in report_run(path, tmp_path / "report.html", as_json=False)


def test_each_redaction_has_its_own_key(awkward, tmp_path):
    paths = [tmp_path / "a.sqlite", tmp_path / "b.sqlite"]
    for path in paths:
        export(awkward.path, path, redact=True)
    first, second = (set(query(path, "SELECT url FROM pages")) for path in paths)
    assert first.isdisjoint(second)
    with pytest.raises(InputError, match="Compare the originals"):
        report_comparison(*paths, None, as_json=True)


def test_other_formats_can_be_redacted(awkward, tmp_path):
    export(awkward.path, tmp_path / "links.csv", "links", redact=True)
    (path,) = tmp_path.iterdir()
    assert "zebra" not in path.read_text()
    assert len(path.read_text().splitlines()) == len(awkward.rows("SELECT * FROM links")) + 1


def test_every_table_and_text_column_has_a_rule(awkward):
    tables = awkward.column("SELECT name FROM sqlite_master WHERE type = 'table'")
    assert set(tables) == set(redaction.RULES) | redaction.LEFT_OUT
    texts = "SELECT name FROM pragma_table_info(?) WHERE type NOT IN ('INTEGER', 'REAL')"
    for table, rules in redaction.RULES.items():
        assert set(awkward.column(texts, table)) <= set(rules), table
