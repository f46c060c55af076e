"""Opens the project's SQLite files, which have one writer at a time and any number of readers."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from filelock import FileLock, Timeout

from crawlerlab.errors import InputError

MATERIALIZED = "MATERIALIZED" if sqlite3.sqlite_version_info >= (3, 35) else ""
"""This word has SQLite work out a `WITH` table only once. It is an error before 3.35."""

FILE_ENDINGS = ("", "-wal", "-shm", "-journal")
"""A database is the files whose names are its own with one of these added."""

_SQLITE_MARK = b"SQLite format 3\0"
_BUSY_SECONDS = 30
_READER_SECONDS = 5
"""How long a writer waits for the readers of a closed file, which keep it from beginning a log."""


class BusyError(InputError):
    """Another process is writing to the file."""


@dataclass
class DatabaseFormat:
    """Describes one kind of SQLite file: its mark, its schema, and the way up from older ones."""

    name: str
    application_id: int
    package: str
    """This package's schema.sql is the newest format."""
    migrations: Sequence[str]
    """The script at index i turns format i + 1 into format i + 2."""
    views: str = ""
    """The script that makes the views. A migration drops them first, and runs it at the end."""
    after_migration: str = ""
    read_mode: str = "ro"
    """A file that stays in WAL mode needs `rw`, or a reader would leave the log's files behind."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def stored_version(self, path: Path) -> int:
        """Return the format of a file, or 0 if there is nothing in it yet. Refuse other files."""
        if not path.exists():
            return 0
        if not path.is_file():
            raise InputError(f"{path} is not a file. Name a {self.name}, ending in .sqlite.")
        try:
            with closing(self._connect(path)) as connection:
                mark, version, pages, objects = connection.execute(
                    "SELECT *, (SELECT count(*) FROM sqlite_master)"
                    " FROM pragma_application_id, pragma_user_version, pragma_page_count"
                ).fetchone()
        except sqlite3.Error as error:
            raise InputError(
                f"{path} is not a readable {self.name} ({error}). Name another."
            ) from None
        if not (mark or version or objects) and (pages or not path.stat().st_size):
            return 0
        if mark != self.application_id:
            raise InputError(f"{path} is not a crawlerlab {self.name}. Name another.")
        if version > self.version:
            raise InputError(
                f"{path} has format {version}, newer than this crawlerlab's {self.version}. "
                "Upgrade crawlerlab to open it."
            )
        return int(version)

    def create(self, connection: sqlite3.Connection) -> None:
        """Begin a transaction that makes the tables. The caller commits it with the first rows."""
        schema = read_script(self.package, "schema.sql")
        connection.executescript(
            f"BEGIN IMMEDIATE; PRAGMA application_id = {self.application_id};"
            f"PRAGMA user_version = {self.version}; {schema}; {self.views}"
        )

    def lock(self, path: Path, wait_seconds: float = 0) -> FileLock:
        """Become the file's one writer. The caller releases the lock."""
        self.stored_version(path)  # leave not even a lock beside a file that is not ours
        lock = FileLock(f"{path.resolve()}.lock", timeout=wait_seconds)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and not os.access(path, os.W_OK):
                raise PermissionError(0, "the file is read-only")
            lock.acquire()
        except Timeout:
            raise BusyError(
                f"Another process is writing {path}. Wait for it to end, or name another file."
            ) from None
        except OSError as error:
            raise unwritable(path, error) from None
        return lock

    def open_writer(self, path: Path) -> tuple[sqlite3.Connection, bool]:
        """Open and migrate a file that we have locked, and tell whether it is still empty."""
        version = self.stored_version(path)
        connection = sqlite3.connect(path, timeout=_READER_SECONDS, isolation_level=None)
        # With a write-ahead log, others can read meanwhile, and NORMAL survives any crash of the
        # process without an fsync for each commit.
        try:
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        except sqlite3.OperationalError as error:
            connection.close()
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
            raise InputError(
                f"Another program is reading {path}. Let its query or transaction end, or close "
                "the file there, and run the same command again."
            ) from None
        connection.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
        if version:
            self._migrate(connection, version)
        return connection, not version

    def check_sound(self, path: Path) -> None:
        """Refuse a damaged file, before anything is added to it. This reads all of it."""
        if not self.stored_version(path):
            return
        try:
            with closing(self._connect(path)) as connection:
                (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        except sqlite3.DatabaseError as error:
            verdict = str(error)
        if verdict != "ok":
            raise InputError(
                f"{path} is damaged ({verdict.splitlines()[-1]}). Restore a copy, try SQLite's "
                ".recover, or name another file."
            )

    def open_reader(self, path: Path) -> sqlite3.Connection | None:
        """Open one consistent view of a file, or return None if there is nothing in it yet."""
        if not (version := self.stored_version(path)):
            return None
        connection = self._connect(path)
        if version < self.version:  # reading never changes a file, so a copy is migrated
            with closing(connection) as original:
                connection = sqlite3.connect("", isolation_level=None)
                original.backup(connection)
            self._migrate(connection, connection.execute("PRAGMA user_version").fetchone()[0])
        connection.execute("BEGIN")
        return connection

    def _connect(self, path: Path) -> sqlite3.Connection:
        uri = f"{path.resolve().as_uri()}?mode={self.read_mode}"
        return sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True, isolation_level=None)

    def _migrate(self, connection: sqlite3.Connection, version: int) -> None:
        if version == self.version:
            return
        views = connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall()
        steps = [f"DROP VIEW {name}" for (name,) in views if f"VIEW {name} " in self.views]
        steps += [*self.migrations[version - 1 :], self.views]
        steps += [f"PRAGMA user_version = {self.version}"]
        steps += [self.after_migration.format(version=self.version)]
        connection.executescript("\n;".join(["BEGIN IMMEDIATE", *steps, "COMMIT"]))


def is_database(path: Path) -> bool:
    """Tell whether a file is SQLite's, by its first bytes. Raises `OSError`."""
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MARK)) == _SQLITE_MARK


def remove_database(path: Path) -> None:
    for ending in FILE_ENDINGS:
        Path(f"{path}{ending}").unlink(missing_ok=True)


def read_script(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


def unwritable(path: Path, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or error
    return InputError(f"Cannot write {path}: {cause}. Choose another place for it.")
