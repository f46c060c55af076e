"""The change log."""

import json
import sqlite3
from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    kind: str
    """One of changed, added, removed, gone, failing and recovered."""
    url: str
    summary: str
    score: float | None = None
    diff: str = ""
    other_urls: tuple[str, ...] = ()
    old_version: int | None = None
    new_version: int | None = None


@dataclass(frozen=True, kw_only=True)
class LoggedEvent(Event):
    id: int
    watch_id: int
    at: float
    label: str


def log_event(connection: sqlite3.Connection, watch_id: int, at: float, event: Event) -> int:
    (event_id,) = connection.execute(
        """INSERT INTO events VALUES (NULL, :watch_id, :at, :kind, :url, :summary, :score, :diff,
        :other_urls, :old_version, :new_version) RETURNING id""",
        {**vars(event), "watch_id": watch_id, "at": at, "other_urls": json.dumps(event.other_urls)},
    ).fetchone()
    return int(event_id)


def find_events(
    connection: sqlite3.Connection,
    *,
    limit: int,
    up_to: int | None = None,
    watch_id: int | None = None,
) -> list[LoggedEvent]:
    """Newest first, from the id `up_to` downwards."""
    of_watch = "" if watch_id is None else "AND watch_id = :watch_id"
    rows = connection.execute(
        f"""SELECT events.*, label FROM events JOIN watches ON watches.id = watch_id
        WHERE events.id <= :up_to {of_watch} ORDER BY events.id DESC LIMIT :limit""",
        {"up_to": 2**62 if up_to is None else up_to, "watch_id": watch_id, "limit": limit},
    )
    return [
        LoggedEvent(**{**row, "other_urls": tuple(json.loads(row["other_urls"]))}) for row in rows
    ]
