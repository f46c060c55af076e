"""SQLite 3.34, which Debian 11 and RHEL 9 have, gets only the SQL that it knows."""

import re
import subprocess
import sys
from pathlib import Path

import crawlerlab

NEWER_SQL = re.compile(
    r"\bAS (?:NOT )?MATERIALIZED\b|\bRETURNING\b|\bDROP COLUMN\b|\) STRICT\b| ->> ?['$]"
    r"|\b(?:RIGHT|FULL)(?: OUTER)? JOIN\b|\bDISTINCT FROM\b"
    r"|\b(?:unixepoch|unhex|octet_length|timediff|concat_ws|string_agg|jsonb\w*)\("
)
AS_IF_OLD = """
import sqlite3, sys
sqlite3.sqlite_version_info = (3, 34, 1)
connect = sqlite3.connect

def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(lambda statement: print(statement, file=sys.stderr))
    return connection

sqlite3.connect = traced
from crawlerlab.__main__ import main
main()
"""


def test_no_source_file_spells_out_newer_sql():
    package = Path(crawlerlab.__file__).parent
    sources = [*package.rglob("*.py"), *package.rglob("*.sql")]
    assert {path: found for path in sources if (found := NEWER_SQL.findall(path.read_text()))} == {}


def test_the_issues_are_the_same_without_newer_sql(take, succeed, tmp_path):
    export = ["export", take("static-shark.sqlite"), "--table", "issues", "-o"]
    command = [sys.executable, "-c", AS_IF_OLD, *export, tmp_path / "old.csv"]
    old = subprocess.run(command, capture_output=True, text=True, check=True)
    succeed(*export, tmp_path / "new.csv")
    assert "WITH flagged AS" in old.stderr
    assert not NEWER_SQL.search(old.stderr)
    rows, expected = ((tmp_path / name).read_text().splitlines() for name in ("old.csv", "new.csv"))
    assert len(rows) > 1
    assert rows == expected
