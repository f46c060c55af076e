"""Damaged files, open queries, full disks and killed commands end in a line of advice."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from crawlerlab.errors import InputError
from crawlerlab.files import database
from crawlerlab.files.writing import write_text
from crawlerlab.store.writer import RunWriter
from tests.support.sites import page

WRITER = """
import pathlib, sys
from crawlerlab.files.writing import replacing

with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def test_an_open_query_and_a_damaged_run(serve, crawl, monkeypatch):
    site = serve({"/": page("/a"), "/a": "a"})
    run = crawl(site.url)
    monkeypatch.setattr(database, "_READER_SECONDS", 0.05)
    with closing(sqlite3.connect(run.path)) as reader:
        (page_bytes,) = reader.execute("PRAGMA page_size").fetchone()
        (root,) = reader.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = 'visit'"
        ).fetchone()
        rows = reader.execute("SELECT * FROM visit")
        with pytest.raises(InputError, match=r"Another program is reading .* Let its query"):
            RunWriter(run.path)
        rows.close()
        RunWriter(run.path).close()

    with run.path.open("rb+") as file:
        file.seek((root - 1) * page_bytes)
        file.write(b"\xff" * page_bytes)
    damaged = run.path.read_bytes()
    assert "is damaged" in crawl(site.url, out=run.path, status=2).err
    assert run.path.read_bytes() == damaged
    assert crawl(site.url, out=run.path, overwrite=True).visited == ["/", "/a"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(("feed", "pages"), [("jsonl", 2), ("jsonl", 5000), ("csv", 5000)])
def test_a_full_disk_under_a_feed_stops_the_crawl(serve, crawl, tmp_path, feed, pages):
    site = serve({"/": page(*(f"/{number}" for number in range(pages))), "*": "a"}, latency=0.05)
    (tmp_path / f"items.{feed}").symlink_to("/dev/full")
    run = crawl(site.url, flags=["-O", f"items.{feed}"], items="pages", max_pages=pages, status=1)
    assert run.err.count("No space left on device") == 1
    assert "Traceback" not in run.err
    assert len(run.visited) < 5000


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_writer_leaves_no_scratch_folder(tmp_path, number):
    command = [sys.executable, "-c", WRITER, tmp_path / "killed.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write_text(tmp_path / "other.csv", "beside a living writer")
        assert len(list(tmp_path.glob(".crawlerlab-*/draft/killed.csv"))) == 1
        writer.send_signal(number)
        writer.wait()
    if number == signal.SIGKILL:
        write_text(tmp_path / "other.csv", "the next one tidies up")
    assert [path.name for path in tmp_path.iterdir()] == ["other.csv"]
