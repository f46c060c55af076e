"""Writes a run file. A file has one writer at a time."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from crawlerlab.errors import WorkError
from crawlerlab.files.database import remove_database, unwritable
from crawlerlab.inputs.entries import Entry
from crawlerlab.inputs.tracker_lists import TrackerLists
from crawlerlab.store.format import RUN_FILE, now, read_manifest, write_manifest
from crawlerlab.store.reader import FAILED_IN_PASSING, SUCCEEDED
from crawlerlab.web.domains import party_of

_COLUMNS = """
    SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
    WHERE t.type = 'table' ORDER BY t.name, c.cid"""


class RunWriter:
    """Locks and opens a run file. Changes gather in one transaction until `commit`."""

    def __init__(self, path: Path, *, overwrite: bool = False) -> None:
        self.path = path
        self.failed = False
        self.before_commit: set[Callable[[], None]] = set()
        """Each completes a visit that is half written, so that none is committed in part."""
        self.lists = TrackerLists()
        """These label each request that is written."""
        self._lock = RUN_FILE.lock(path)
        try:
            self._open(overwrite)
        except BaseException:
            self._unlock()
            raise

    def _open(self, overwrite: bool) -> None:
        try:
            if overwrite:
                remove_database(self.path.resolve())
            RUN_FILE.check_sound(self.path)
            self.connection, self.is_new = RUN_FILE.open_writer(self.path)
        except (OSError, sqlite3.Error) as error:
            raise unwritable(self.path, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Make a change that is committed whole or not at all. After a failure, none is."""
        if self.failed:
            raise WorkError(f"An earlier write to {self.path} failed.")
        try:
            if not self.connection.in_transaction:
                self.connection.execute("BEGIN")
            yield self.connection
        except BaseException as error:
            self.failed = True
            if isinstance(error, sqlite3.OperationalError):
                raise WorkError(
                    f"Cannot write {self.path}: {error}. What was committed is safe. "
                    "Free some disk space, then run the same command again to resume."
                ) from error
            raise

    def create(self, manifest: Mapping[str, Any], entries: Iterable[Entry]) -> None:
        """Make the run, with a pending row for each entry. A site's id is its line, or 1."""
        with self.writing() as connection:
            RUN_FILE.create(connection)
            write_manifest(connection, manifest)
            self.add_sites(entries)
        self.commit()

    def add_sites(self, entries: Iterable[Entry]) -> None:
        with self.writing() as connection:
            connection.executemany(
                "INSERT INTO site (id, site, urls, rank, stratum, url, party, outcome, detail)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (_site_row(number, entry) for number, entry in enumerate(entries, start=1)),
            )

    @property
    def manifest(self) -> dict[str, Any]:
        return read_manifest(self.connection)

    def note(self, **values: object) -> None:
        """Set keys of the manifest."""
        with self.writing() as connection:
            write_manifest(connection, values)

    def extend(self, outcome: str) -> None:
        """Reopen the sites that stopped at `page_budget` or `time_budget`."""
        with self.writing() as connection:
            connection.execute("DELETE FROM skip WHERE reason = ?", [outcome])
            connection.execute("UPDATE site SET outcome = 'pending' WHERE outcome = ?", [outcome])

    def forget(self, outcomes: Iterable[str]) -> int:
        """Make sites pending, as if never tried, and count them.

        They are those with these outcomes and no page, and those with a failure that may pass.
        """
        choice = (
            "SELECT id FROM site WHERE outcome IN (SELECT value FROM json_each(?))"
            f" AND NOT EXISTS (SELECT 1 FROM visit WHERE site_id = site.id AND {SUCCEEDED})"
            f" UNION {FAILED_IN_PASSING}"
        )
        with self.writing() as connection:
            found = connection.execute(choice, [json.dumps(list(outcomes))])
            self.clear_sites([site_id for (site_id,) in found])
            return connection.execute(
                "UPDATE site SET outcome = 'pending', detail = NULL, sitemaps_read = 0"
                " WHERE id IN temp.chosen"
            ).rowcount

    def remove_sites(self, site_ids: Iterable[int]) -> None:
        """Delete sites altogether, with the bodies that no other site shares."""
        with self.writing() as connection:
            self.clear_sites(site_ids)
            connection.execute("DELETE FROM site WHERE id IN temp.chosen")
            connection.execute(
                "DELETE FROM resource_body"
                " WHERE sha512 NOT IN (SELECT sha512 FROM resource WHERE sha512 NOT NULL)"
            )

    def clear_sites(self, site_ids: Iterable[int]) -> None:
        """Delete all that was recorded of some sites, and leave their ids in `temp.chosen`."""
        with self.writing() as connection:
            connection.execute("CREATE TEMP TABLE IF NOT EXISTS chosen (id INTEGER PRIMARY KEY)")
            connection.execute("DELETE FROM temp.chosen")
            connection.executemany("INSERT INTO temp.chosen VALUES (?)", zip(site_ids))
            for table, condition in self.rows_of_chosen("main").items():
                connection.execute(f"DELETE FROM main.{table} WHERE {condition}")

    def rows_of_chosen(self, schema: str) -> dict[str, str]:
        """Return each table's condition for the sites of `temp.chosen`, in the order to delete."""
        of_sites = "site_id IN temp.chosen"
        of_visits = f"visit_id IN (SELECT id FROM {schema}.visit WHERE {of_sites})"
        return {
            "reference": f"id IN (SELECT reference_id FROM {schema}.link WHERE {of_visits})",
            "script": f"id IN (SELECT script_id FROM {schema}.script_use WHERE {of_visits})",
            **{table: of_visits for table, names in self.columns.items() if "visit_id" in names},
            "skip": f"url_id IN (SELECT id FROM {schema}.url WHERE {of_sites})",
            **{table: of_sites for table, names in self.columns.items() if "site_id" in names},
        }

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """The names of each table's columns."""
        columns: dict[str, list[str]] = {}
        for table, column in self.connection.execute(_COLUMNS):
            columns.setdefault(table, []).append(column)
        return columns

    @property
    def is_empty(self) -> bool:
        return not self.connection.execute("SELECT 1 FROM sqlite_master").fetchone()

    @contextmanager
    def attached(self, path: Path) -> Iterator[None]:
        """Let SQL read another run file as `other`. This commits before and after."""
        self.commit()
        self.connection.execute("ATTACH ? AS other", [str(path)])
        with self.writing():
            yield
        self.commit()
        self.connection.execute("DETACH other")

    def commit(self) -> None:
        for finish_visit in list(self.before_commit):
            finish_visit()
        if self.connection.in_transaction:
            with self.writing() as connection:
                connection.execute("COMMIT")

    def finish(self) -> None:
        self.note(end=now())
        self.commit()

    def close(self) -> None:
        try:
            if not self.failed:
                self.commit()
        finally:
            # Leave one self-contained file. With a reader or a full disk, the log just stays.
            with suppress(sqlite3.Error):
                self.connection.rollback()
                self.connection.execute("PRAGMA busy_timeout = 0")
                self.connection.execute("PRAGMA journal_mode = DELETE")
            self.connection.close()
            self._unlock()

    def _unlock(self) -> None:
        with suppress(OSError):
            Path(self._lock.lock_file).unlink()
        self._lock.release()


def _site_row(number: int, entry: Entry) -> tuple[object, ...]:
    url = entry.urls[0] if entry.urls else None
    state = (url, party_of(url), "pending", None) if url else (None, None, "invalid", entry.problem)
    identity = (entry.line or number, entry.site, json.dumps(entry.urls))
    return (*identity, entry.rank, entry.stratum, *state)
