"""Opens the history file: one writer at a time, any number of readers."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from filelock import FileLock, Timeout

from crawlerlab.errors import InputError, WorkError

APPLICATION_ID = int.from_bytes(b"CLwt")
MIGRATIONS: tuple[str, ...] = ()
"""The script at index N turns format N + 1 into format N + 2. schema.sql is the newest format."""


class BusyError(WorkError):
    """Another sweep is writing to the file."""


@contextmanager
def writing(path: Path, *, wait_seconds: float = 0) -> Iterator[sqlite3.Connection]:
    """Creates or upgrades the file. Use the connection as a context for each transaction."""
    if path.exists():
        with reading(path):  # Refuses a foreign file before a lock is put beside it.
            pass
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{path.resolve()}.lock").acquire(timeout=wait_seconds)
    except Timeout:
        raise BusyError(f"Another sweep is using {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another out.") from error
    try:
        with lock, closing(sqlite3.connect(path, timeout=30)) as connection:
            connection.row_factory = sqlite3.Row
            version = _format_of(connection, path)
            # With a write-ahead log, NORMAL survives any crash of the process without an fsync
            # for each check.
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            _upgrade(connection, version)
            yield connection
    except sqlite3.Error as error:
        raise WorkError(f"Cannot write {path}: {error}. Check the disk, and run again.") from error


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view of the file. A file that does not exist yet reads as an empty one."""
    try:
        source = path if path.exists() else ":memory:"
        with closing(sqlite3.connect(source, timeout=30)) as connection:
            connection.row_factory = sqlite3.Row
            version = _format_of(connection, path)
            if version <= len(MIGRATIONS):  # Only the writer upgrades, so read an upgraded copy.
                with closing(sqlite3.connect("")) as copy:
                    connection.backup(copy)
                    copy.row_factory = sqlite3.Row
                    _upgrade(copy, version)
                    yield copy
            else:
                connection.executescript("PRAGMA query_only = ON; BEGIN")
                yield connection
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot read {path} as a watch history: {error}. Check the path."
        ) from error


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    """0 for an empty database."""
    identity, version, objects = connection.execute(
        """SELECT *, (SELECT count(*) FROM sqlite_schema)
        FROM pragma_application_id, pragma_user_version"""
    ).fetchone()
    if identity != APPLICATION_ID and (identity or version or objects):
        raise InputError(f"{path} is a database, but not a watch history. Choose another out.")
    if version > len(MIGRATIONS) + 1:
        raise InputError(f"{path} was written by a newer crawlerlab. Upgrade crawlerlab to use it.")
    return int(version)


def _upgrade(connection: sqlite3.Connection, version: int) -> None:
    newest = len(MIGRATIONS) + 1
    if version == newest:
        return
    if version:
        script = ";".join(MIGRATIONS[version - 1 :])
    else:
        script = f"""{files(__package__).joinpath("schema.sql").read_text("utf-8")}
            INSERT INTO meta VALUES ('salt', '{secrets.token_hex(16)}'),
                                    ('identity', '{secrets.token_hex(16)}')"""
    connection.executescript(
        f"""BEGIN IMMEDIATE; {script};
        PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {newest}; COMMIT"""
    )


def read_meta(connection: sqlite3.Connection, key: str) -> str:
    row = connection.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return str(row[0]) if row else ""
