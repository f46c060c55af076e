import sqlite3
from contextlib import closing

import pytest

from crawlerlab.errors import InputError
from crawlerlab.files.database import BusyError
from crawlerlab.watch.store import database
from crawlerlab.watch.store.database import reading, writing


def run(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize("kind", ["text", "database", "newer"])
def test_a_foreign_or_newer_file_is_refused_untouched(tmp_path, kind):
    path = tmp_path / "file"
    if kind == "text":
        path.write_text("My notes\n" * 50)
    else:
        newer = (
            f"PRAGMA application_id = {database.HISTORY.application_id}; PRAGMA user_version = 99"
        )
        run(path, f"CREATE TABLE mine (x); {newer if kind == 'newer' else ''}")
    before = path.read_bytes()
    with (
        pytest.raises(InputError, match="newer" if kind == "newer" else "watch history"),
        writing(path),
    ):
        pass
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_one_writer_and_any_reader(lab):
    lab.serve("<p>a", "<p>b")
    with writing(lab.history_path):
        assert len(lab.rows()) == 1
        with pytest.raises(BusyError), writing(lab.history_path):
            pass


def test_an_older_file_is_migrated_by_the_writer_alone(lab, monkeypatch):
    lab.serve("<p>a", "<p>b")
    migrations = (*database.HISTORY.migrations, "CREATE TABLE novelty (x)")
    monkeypatch.setattr(database.HISTORY, "migrations", migrations)
    before = lab.history_path.read_bytes()
    assert lab.rows("SELECT * FROM novelty") == []
    assert lab.history_path.read_bytes() == before
    assert lab.sweep("<p>c") == ["changed"]
    assert lab.rows("PRAGMA user_version") == [{"user_version": 3}]


def test_reading_creates_no_file(tmp_path):
    with reading(tmp_path / "watch.sqlite") as connection:
        assert connection.execute("SELECT * FROM changes").fetchall() == []
    assert list(tmp_path.iterdir()) == []
