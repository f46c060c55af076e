"""Stores the change log, and the outbox of alerts that tell of its events."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crawlerlab.watch.alerts.channels import AlertChannel
from crawlerlab.watch.store.database import read_meta
from crawlerlab.watch.watchlist import WatchList


@dataclass(frozen=True)
class Event:
    kind: str
    """The kind is changed, added, removed, gone, failing or recovered."""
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
    unread: bool = False


def log_event(connection: sqlite3.Connection, watch_id: int, at: float, event: Event) -> int:
    inserted = connection.execute(
        """INSERT INTO events VALUES (NULL, :watch_id, :at, :kind, :url, :summary, :score, :diff,
        :other_urls, :old_version, :new_version, 1)""",
        {**vars(event), "watch_id": watch_id, "at": at, "other_urls": json.dumps(event.other_urls)},
    )
    return inserted.lastrowid or 0


def find_events(
    connection: sqlite3.Connection,
    *,
    limit: int,
    up_to: int | None = None,
    watch_id: int | None = None,
    only_unread: bool = False,
) -> list[LoggedEvent]:
    """Return events, newest first, from the id `up_to` downwards."""
    of_watch = "" if watch_id is None else "AND watch_id = :watch_id"
    rows = connection.execute(
        f"""SELECT events.*, label FROM events JOIN watches ON watches.id = watch_id
        WHERE events.id <= :up_to {of_watch} {"AND unread" * only_unread}
        ORDER BY events.id DESC LIMIT :limit""",
        {"up_to": 2**62 if up_to is None else up_to, "watch_id": watch_id, "limit": limit},
    )
    return [LoggedEvent(**_event_fields(row)) for row in rows]


def newest_event_id(connection: sqlite3.Connection, watch_id: int) -> int:
    query = "SELECT max(id) FROM events WHERE watch_id = ?"
    return connection.execute(query, (watch_id,)).fetchone()[0] or 0


def count_unread(connection: sqlite3.Connection, most: int, watch_id: int | None = None) -> int:
    """Count the unread events of one watch or of all, and stop at `most`."""
    of_watch = "" if watch_id is None else "AND watch_id = :watch_id"
    query = f"SELECT count(*) FROM (SELECT 1 FROM events WHERE unread {of_watch} LIMIT :most)"
    return int(connection.execute(query, {"watch_id": watch_id, "most": most}).fetchone()[0])


def mark_read(
    connection: sqlite3.Connection, first: int, last: int, watch_id: int | None = None
) -> None:
    """Mark the events with ids from `first` to `last`, of one watch or of all."""
    of_watch = "" if watch_id is None else "AND watch_id = :watch_id"
    connection.execute(
        f"UPDATE events SET unread = 0 WHERE unread AND id BETWEEN :first AND :last {of_watch}",
        {"first": first, "last": last, "watch_id": watch_id},
    )


def _event_fields(row: sqlite3.Row) -> dict[str, Any]:
    return dict(row) | {"other_urls": tuple(json.loads(row["other_urls"]))}


@dataclass(frozen=True, kw_only=True)
class PendingAlert(LoggedEvent):
    attempts: int


class Outbox:
    """Holds the alerts that wait for delivery, in one row for each event and channel."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._salt = read_meta(connection, "salt")

    def key(self, channel: AlertChannel) -> str:
        return channel.key(self._salt)

    def add(self, event_id: int, channels: Iterable[AlertChannel], due_at: float) -> None:
        self._connection.executemany(
            "INSERT OR IGNORE INTO outbox (event_id, channel, due_at) VALUES (?, ?, ?)",
            ((event_id, self.key(channel), due_at) for channel in channels),
        )

    def backlogs(self) -> dict[str, sqlite3.Row]:
        """Sum up the unsent alerts of each channel, by the channel's key."""
        rows = self._connection.execute(
            """SELECT channel, count(*) AS count, min(due_at) AS due_at, max(error) AS error
            FROM outbox WHERE sent_at IS NULL GROUP BY channel"""
        )
        return {row["channel"]: row for row in rows}

    def due(self, channel: AlertChannel, now: float) -> list[PendingAlert]:
        rows = self._connection.execute(
            """SELECT events.*, label, attempts FROM outbox
            JOIN events ON events.id = event_id JOIN watches ON watches.id = watch_id
            WHERE channel = ? AND sent_at IS NULL AND due_at <= ? ORDER BY event_id""",
            (self.key(channel), now),
        )
        return [PendingAlert(**_event_fields(row)) for row in rows]

    def settle(
        self, channel: AlertChannel, alerts: Iterable[PendingAlert], now: float, error: str | None
    ) -> None:
        with self._connection:
            self._connection.executemany(
                """UPDATE outbox SET attempts = attempts + 1, error = ?, sent_at = ?
                WHERE event_id = ? AND channel = ?""",
                ((error, None if error else now, a.id, self.key(channel)) for a in alerts),
            )

    def reroute(
        self, watch_list: WatchList, by_watch: Mapping[int, Sequence[AlertChannel]]
    ) -> None:
        """Hand the alerts of a channel that left the list to those that took its place.

        So correcting a wrong password loses nothing. Without any channel, the alerts wait.
        """
        rows = self._connection.execute(
            """SELECT event_id, channel, due_at, watch_id FROM outbox
            JOIN events ON events.id = event_id WHERE sent_at IS NULL"""
        ).fetchall()
        keys = {self.key(channel) for channel in watch_list.channels} if rows else set()
        default = watch_list.defaults.notify
        for event_id, key, due_at, watch_id in rows:
            if key not in keys and (replacements := by_watch.get(watch_id, default)):
                self.add(event_id, replacements, due_at)
                query = "DELETE FROM outbox WHERE event_id = ? AND channel = ?"
                self._connection.execute(query, (event_id, key))
