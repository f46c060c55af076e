"""Keeps every watch beside its record in memory, so that a page reads only the rows it shows."""

import math
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from crawlerlab.watch import forecast
from crawlerlab.watch.options import Watch
from crawlerlab.watch.schedule import DueList
from crawlerlab.watch.store.database import read_meta
from crawlerlab.watch.store.events import count_unread, find_events, newest_event_id
from crawlerlab.watch.store.records import Record, find_records, load_records, recent_checks
from crawlerlab.watch.watchlist import WatchList

STATUSES = ("failing", "gone", "new", "ok", "paused")
MOST_UNREAD_COUNTED = 1000


@dataclass(eq=False)
class ListedWatch:
    """Holds a watch, its position in the list, and what the history says about it."""

    number: int
    watch: Watch
    record: Record
    status: str = "new"
    newest_event_id: int = 0
    due_at: float | None = None
    """This is worked out only when the overview is sorted by it."""

    @property
    def address(self) -> int:
        return self.record.address

    def take(self, record: Record, connection: sqlite3.Connection) -> None:
        self.record, self.due_at = record, None
        self.newest_event_id = newest_event_id(connection, record.id)
        if self.watch.paused:
            self.status = "paused"
        elif record.tried != self.watch.source:
            self.status = "new"
        else:
            self.status = record.announced or ("failing" if record.failures else "ok")


class Catalog:
    """Matches one state of the list with the history, and then follows the checks as they come."""

    def __init__(self, connection: sqlite3.Connection, watch_list: WatchList) -> None:
        self.watch_list = watch_list
        self.records = find_records(connection, watch_list.watches)
        self.entries = [ListedWatch(n, *pair) for n, pair in enumerate(self.records.items(), 1)]
        for entry in self.entries:
            entry.take(entry.record, connection)
        self.by_address = {entry.address: entry for entry in self.entries}
        self.by_id = {entry.record.id: entry for entry in self.entries}
        self.tags = Counter(tag for watch in watch_list.watches for tag in set(watch.tags))
        self._enrolled, self._serial = _progress(connection)

    def catch_up(self, connection: sqlite3.Connection) -> bool:
        """Read the records that have changed. Return False if the matching must be done anew."""
        enrolled, serial = _progress(connection)
        if enrolled != self._enrolled:
            return False
        for record in load_records(connection, self._serial):
            if entry := self.by_id.get(record.id):
                self.records[entry.watch] = record
                entry.take(record, connection)
        self._serial = max(serial, self._serial)
        return True

    def due_list(self, connection: sqlite3.Connection) -> DueList:
        return DueList(connection, self.watch_list, self.records, time.time())

    def search(self, words: str, tag: str | None) -> list[ListedWatch]:
        found = (
            [entry for entry in self.entries if tag in entry.watch.tags] if tag else self.entries
        )
        for word in words.lower().split():
            found = [e for e in found if word in f"{e.watch.label} {e.watch.url}".lower()]
        return found


def _progress(connection: sqlite3.Connection) -> tuple[object, int]:
    """Return what changes when a watch is enrolled, and the serial of the last changed record."""
    newest, serial = connection.execute(
        "SELECT (SELECT max(id) FROM watches), (SELECT max(serial) FROM watches)"
    ).fetchone()
    return newest and (newest, read_meta(connection, "identity")), serial or 0


def in_order(entries: list[ListedWatch], order: str, due_list: DueList) -> list[ListedWatch]:
    """Sort by a column's name, backwards after a minus. Any other name leaves the list's order."""

    def due_at(entry: ListedWatch) -> float:
        if entry.due_at is None:
            entry.due_at = math.inf if entry.watch.paused else due_list.due_at(entry.watch)
        return entry.due_at

    keys: dict[str, Callable[[ListedWatch], Any]] = {
        "name": lambda entry: entry.watch.label.casefold(),
        "status": lambda entry: STATUSES.index(entry.status),
        "event": lambda entry: -entry.newest_event_id,
        "next": due_at,
    }
    key = keys.get(order.removeprefix("-"))
    return sorted(entries, key=key, reverse=order.startswith("-")) if key else entries


class WatchRow:
    """Gathers the figures that the pages show about one watch."""

    def __init__(self, connection: sqlite3.Connection, due: DueList, entry: ListedWatch) -> None:
        self.address, self.status = entry.address, entry.status
        self.watch, self.record = watch, record = entry.watch, entry.record
        self.last_event = next(iter(find_events(connection, limit=1, watch_id=record.id)), None)
        self.unread = count_unread(connection, MOST_UNREAD_COUNTED, record.id)
        self.checks = recent_checks(connection, record.id)
        self.due_at = due.due_at(watch)
        self.is_due = self.due_at <= time.time()
        self.interval = due.interval(watch)
        # A few checks by hand, seconds apart, say nothing about the hours to come.
        is_enough = sum(seconds for seconds, _ in self.checks) >= self.interval / 2
        self.rate = forecast.change_rate(self.checks) if is_enough else None
        self.freshness = forecast.freshness(self.rate or 0, self.interval)
        self.age = forecast.age(self.rate or 0, self.interval)
