"""Stores raw responses, compressed and once each, and the state of every watched page."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

from crawlerlab.watch.content.view import Capture

_COMPRESSION_LEVEL = 4
"""This is below zlib's usual 6, which takes half as long again and saves only 3% more."""


@dataclass(frozen=True)
class PageState:
    """Holds a row of `pages`, which schema.sql explains."""

    url: str
    baseline: int | None = None
    latest: int | None = None
    rules: str | None = None
    baseline_digest: str | None = None
    latest_digest: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    unannounced: bool = False


@dataclass(frozen=True)
class Version:
    id: int
    watch_id: int
    url: str
    at: float


def find_version(connection: sqlite3.Connection, version: int | None) -> Version | None:
    query = "SELECT id, watch_id, url, at FROM versions WHERE id = ?"
    row = connection.execute(query, (version,)).fetchone()
    return Version(*row) if row else None


def load_capture(connection: sqlite3.Connection, version: int | None) -> Capture | None:
    row = connection.execute(
        """SELECT final_url, content_type, (SELECT zlib FROM bodies WHERE sha256 = body),
        (SELECT zlib FROM bodies WHERE sha256 = screenshot) FROM versions WHERE id = ?""",
        (version,),
    ).fetchone()
    if row is None:
        return None
    return Capture(row[0], row[1], zlib.decompress(row[2]), row[3] and zlib.decompress(row[3]))


class Archive:
    """Reads and writes the pages and versions of one watch."""

    def __init__(self, connection: sqlite3.Connection, watch_id: int) -> None:
        self._connection = connection
        self._watch_id = watch_id
        self._last_loaded: tuple[int | None, Capture | None] = (None, None)

    def pages(self) -> dict[str, PageState]:
        rows = self._connection.execute("SELECT * FROM pages WHERE watch_id = ?", (self._watch_id,))
        return {row["url"]: PageState(*row[1:]) for row in rows}

    def urls(self) -> list[str]:
        """List every page that has a version, including removed pages."""
        query = "SELECT DISTINCT url FROM versions WHERE watch_id = ? AND notable ORDER BY url"
        return [row[0] for row in self._connection.execute(query, (self._watch_id,))]

    def versions(self, url: str) -> list[Version]:
        """List a page's notable versions, newest first."""
        rows = self._connection.execute(
            """SELECT id, watch_id, url, at FROM versions
            WHERE watch_id = ? AND url = ? AND notable ORDER BY id DESC""",
            (self._watch_id, url),
        )
        return [Version(*row) for row in rows]

    def load(self, version: int | None) -> Capture | None:
        """Load a version. The last one is kept, since a check asks for it more than once."""
        if version != self._last_loaded[0]:
            self._last_loaded = (version, load_capture(self._connection, version))
        return self._last_loaded[1]

    def add(self, url: str, capture: Capture, at: float) -> int:
        """Commit a version at once, to save memory. It has no effect until a page refers to it."""
        with self._connection:
            body = self._store(capture.body)
            screenshot = self._store(capture.screenshot) if capture.screenshot else None
            inserted = self._connection.execute(
                "INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0)",
                (self._watch_id, url, at, capture.url, capture.content_type, body, screenshot),
            )
        return inserted.lastrowid or 0

    def _store(self, content: bytes) -> str:
        name = hashlib.sha256(content).hexdigest()
        row = (name, zlib.compress(content, _COMPRESSION_LEVEL))
        self._connection.execute("INSERT OR IGNORE INTO bodies VALUES (?, ?)", row)
        return name

    def set_pages(self, pages: Iterable[PageState]) -> None:
        self._connection.execute("DELETE FROM pages WHERE watch_id = ?", (self._watch_id,))
        self._connection.executemany(
            "INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((self._watch_id, *vars(page).values()) for page in pages),
        )

    def mark_notable(self, versions: Iterable[int | None]) -> None:
        query = "UPDATE versions SET notable = 1 WHERE id = ?"
        self._connection.executemany(query, ((version,) for version in versions if version))

    def prune(self, keep: int | None) -> None:
        """Leave each page its newest `keep` notable versions, its baseline and its latest."""
        query = "SELECT count(*), total(notable) FROM versions WHERE watch_id = ?"
        count, notable = self._connection.execute(query, (self._watch_id,)).fetchone()
        if count == notable and count <= (keep or count):
            return
        deleted = self._connection.execute(
            """SELECT id, body, screenshot FROM versions WHERE id IN (
                SELECT id FROM (
                    SELECT id, url, notable,
                           sum(notable) OVER (PARTITION BY url ORDER BY id DESC) AS place
                    FROM versions WHERE watch_id = :watch
                ) AS old WHERE (NOT notable OR place > :keep) AND NOT EXISTS (
                    SELECT 1 FROM pages
                    WHERE watch_id = :watch AND url = old.url AND old.id IN (baseline, latest)
                )
            )""",
            {"watch": self._watch_id, "keep": keep},
        ).fetchall()
        self._connection.executemany("DELETE FROM versions WHERE id = ?", (r[:1] for r in deleted))
        self._connection.executemany(
            """DELETE FROM bodies WHERE sha256 = :name
            AND NOT EXISTS (SELECT 1 FROM versions WHERE body = :name OR screenshot = :name)""",
            ({"name": name} for row in deleted for name in row[1:] if name),
        )
