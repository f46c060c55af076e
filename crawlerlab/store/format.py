"""What makes an SQLite file a run: its mark, its version, and the way up from older ones."""

import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from crawlerlab.errors import InputError

APPLICATION_ID = int.from_bytes(b"CrLb")

MIGRATIONS: list[str] = []
"""The script at index i turns format i + 1 into format i + 2. schema.sql is the newest format."""


def format_version() -> int:
    return len(MIGRATIONS) + 1


def connect_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, isolation_level=None)


def stored_version(path: Path) -> int | None:
    """The format of a file, or None if there is nothing in it yet. Refuses any other file."""
    if not path.exists():
        return None
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name a run file, such as {path / 'run.sqlite'}.")
    try:
        with closing(connect_read_only(path)) as connection:
            (mark,) = connection.execute("PRAGMA application_id").fetchone()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            (objects,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
            (pages,) = connection.execute("PRAGMA page_count").fetchone()
    except sqlite3.Error as error:
        raise InputError(f"{path} is not a readable run file ({error}). Name another.") from None
    if not mark and not objects and (pages or not path.stat().st_size):
        return None
    if mark != APPLICATION_ID:
        raise InputError(f"{path} is not a crawlerlab run file. Name another.")
    if version > format_version():
        raise InputError(
            f"{path} has format {version}, newer than this crawlerlab's {format_version()}. "
            "Upgrade crawlerlab to open it."
        )
    return int(version)


def create_schema(connection: sqlite3.Connection) -> None:
    """Begin a transaction that makes an empty run. The caller commits it with the manifest."""
    schema = files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
    connection.executescript(
        f"BEGIN; PRAGMA application_id = {APPLICATION_ID};"
        f"PRAGMA user_version = {format_version()}; {schema}"
    )


def migrate(connection: sqlite3.Connection, version: int) -> None:
    for reached, script in enumerate(MIGRATIONS[version - 1 :], start=version + 1):
        connection.executescript(
            f"BEGIN; {script}; PRAGMA user_version = {reached};"
            f"UPDATE manifest SET value = '{reached}' WHERE key = 'format_version'; COMMIT"
        )
