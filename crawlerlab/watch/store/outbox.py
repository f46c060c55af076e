"""Alerts that wait for delivery: one row for each event and channel."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from crawlerlab.watch.alerts.channels import Channel
from crawlerlab.watch.store.database import read_meta
from crawlerlab.watch.store.events import LoggedEvent, find_events


@dataclass(frozen=True)
class Pending:
    event: LoggedEvent
    attempts: int


@dataclass(frozen=True)
class Backlog:
    count: int
    due_at: float
    error: str | None


class Outbox:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._salt = read_meta(connection, "salt")

    def key(self, channel: Channel) -> str:
        return channel.key(self._salt)

    def add(self, event_id: int, channels: Iterable[Channel], due_at: float) -> None:
        self._connection.executemany(
            "INSERT OR IGNORE INTO outbox (event_id, channel, due_at) VALUES (?, ?, ?)",
            ((event_id, self.key(channel), due_at) for channel in channels),
        )

    def backlogs(self) -> dict[str, Backlog]:
        """By the key of the channel."""
        rows = self._connection.execute(
            """SELECT channel, count(*), min(due_at), max(error) FROM outbox
            WHERE sent_at IS NULL GROUP BY channel"""
        )
        return {row[0]: Backlog(*row[1:]) for row in rows}

    def due(self, channel: Channel, now: float) -> list[Pending]:
        rows = self._connection.execute(
            """SELECT event_id, attempts FROM outbox
            WHERE channel = ? AND sent_at IS NULL AND due_at <= ? ORDER BY event_id""",
            (self.key(channel), now),
        ).fetchall()
        return [
            Pending(find_events(self._connection, limit=1, up_to=event_id)[0], attempts)
            for event_id, attempts in rows
        ]

    def settle(
        self, channel: Channel, alerts: Iterable[Pending], now: float, error: str | None
    ) -> None:
        with self._connection:
            self._connection.executemany(
                """UPDATE outbox SET attempts = attempts + 1, error = ?, sent_at = ?
                WHERE event_id = ? AND channel = ?""",
                ((error, None if error else now, a.event.id, self.key(channel)) for a in alerts),
            )

    def reroute(
        self,
        by_watch: Mapping[int, Sequence[Channel]],
        fallback: Sequence[Channel],
        known: list[Channel],
    ) -> None:
        """Hand the alerts of a channel that left the list to those that took its place.

        So correcting a wrong password loses nothing. Without any channel, the alerts wait.
        """
        rows = self._connection.execute(
            """SELECT event_id, channel, due_at, watch_id FROM outbox
            JOIN events ON events.id = event_id WHERE sent_at IS NULL"""
        ).fetchall()
        keys = {self.key(channel) for channel in known} if rows else set()
        for event_id, key, due_at, watch_id in rows:
            if key not in keys and (heirs := by_watch.get(watch_id, fallback)):
                self.add(event_id, heirs, due_at)
                query = "DELETE FROM outbox WHERE event_id = ? AND channel = ?"
                self._connection.execute(query, (event_id, key))
