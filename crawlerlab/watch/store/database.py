"""Opens the history file: one writer at a time, any number of readers."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crawlerlab.errors import InputError, WorkError
from crawlerlab.files.database import DatabaseFormat, read_script

HISTORY = DatabaseFormat(
    "watch history",
    application_id=int.from_bytes(b"CLwt"),
    package="crawlerlab.watch.store",
    migrations=[read_script("crawlerlab.watch.store", "format2.sql")],
    read_mode="rw",
)
_UPGRADE_WAIT_SECONDS = 10


@contextmanager
def writing(path: Path, *, wait_seconds: float = 0) -> Iterator[sqlite3.Connection]:
    """Create or upgrade the file. Use the connection as a context for each transaction."""
    lock = HISTORY.lock(path, wait_seconds)
    try:
        connection, is_new = HISTORY.open_writer(path)
        with closing(connection):
            if is_new:
                _create(connection)
            connection.row_factory = sqlite3.Row
            connection.isolation_level = "DEFERRED"
            yield connection
    except sqlite3.Error as error:
        raise WorkError(f"Cannot write {path}: {error}. Check the disk, and run again.") from error
    finally:
        lock.release()


@contextmanager
def amending(path: Path) -> Iterator[sqlite3.Connection]:
    """Make one short transaction without the writer's lock, which a sweep may hold for long."""
    if HISTORY.stored_version(path) < HISTORY.version:
        with writing(path, wait_seconds=_UPGRADE_WAIT_SECONDS):
            pass
    try:
        with closing(HISTORY.open_writer(path)[0]) as connection, connection:
            connection.row_factory = sqlite3.Row
            connection.execute("BEGIN IMMEDIATE")
            yield connection
    except sqlite3.Error as error:
        raise WorkError(f"Cannot write {path}: {error}. Check the disk, and try again.") from error


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open one consistent view of the file. A file that does not exist reads as an empty one."""
    try:
        with closing(HISTORY.open_reader(path) or _create(sqlite3.connect(""))) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA query_only = ON")
            yield connection
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot read {path} as a watch history: {error}. Check the path."
        ) from error


def _create(connection: sqlite3.Connection) -> sqlite3.Connection:
    HISTORY.create(connection)
    for key in ("salt", "identity"):
        connection.execute("INSERT INTO meta VALUES (?, ?)", (key, secrets.token_hex(16)))
    connection.commit()
    return connection


def read_meta(connection: sqlite3.Connection, key: str) -> str:
    row = connection.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return str(row[0]) if row else ""
