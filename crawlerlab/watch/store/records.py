"""Stores what is known about each watch, and matches those records with the watches of a list."""

import json
import sqlite3
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from crawlerlab.watch.forecast import Forecast
from crawlerlab.watch.options import Watch

CHECKS_KEPT = 200


@dataclass(eq=False)
class Record:
    """Holds a row of `watches`. Its id is 0 until the watch is enrolled."""

    id: int = 0
    label: str = ""
    name: str = ""
    url: str = ""
    selection: str = ""
    signature: str = ""
    listed: bool = True
    source: str | None = None
    tried: str | None = None
    reach: str | None = None
    checked_at: float | None = None
    succeeded_at: float | None = None
    failures: int = 0
    error: str | None = None
    announced: str | None = None
    forecast: Forecast = field(default_factory=Forecast)


# From the surest sign that a record is a watch's own, to the weakest that still is one.
_MATCHING_KEYS: tuple[Callable[[Watch | Record], Hashable], ...] = (
    lambda item: item.name and (item.name, item.url),
    lambda item: (item.url, item.signature),
    lambda item: (item.url, item.selection),
    lambda item: item.name,
    lambda item: item.url,
)


def find_records(connection: sqlite3.Connection, watches: Sequence[Watch]) -> dict[Watch, Record]:
    """Find each watch's record, which follows it through renaming, reordering and new selectors."""
    free = dict.fromkeys(
        Record(**{**row, "forecast": Forecast(**json.loads(row["forecast"] or "{}"))})
        for row in connection.execute("SELECT * FROM watches ORDER BY listed DESC, id")
    )
    found: dict[Watch, Record] = {}
    for key_of in _MATCHING_KEYS:
        candidates: defaultdict[Hashable, deque[Record]] = defaultdict(deque)
        for record in free:
            candidates[key_of(record)].append(record)
        for watch in watches:
            if watch not in found and key_of(watch) and (records := candidates.get(key_of(watch))):
                found[watch] = records.popleft()
                del free[found[watch]]
    return {watch: found.get(watch) or Record() for watch in watches}


def enrol(connection: sqlite3.Connection, watches: Sequence[Watch]) -> dict[Watch, Record]:
    """Bring the records in line with the list. Nothing is deleted."""
    records = find_records(connection, watches)
    connection.execute("UPDATE watches SET listed = 0")
    for watch, record in records.items():
        names = (watch.label, watch.name, watch.url, watch.selection, watch.signature)
        (record.id,) = connection.execute(
            """INSERT INTO watches (id, label, name, url, selection, signature)
            VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET listed = 1, label = excluded.label,
                name = excluded.name, url = excluded.url, selection = excluded.selection,
                signature = excluded.signature
            RETURNING id""",
            (record.id or None, *names),
        ).fetchone()
    return records


def save_record(connection: sqlite3.Connection, record: Record) -> None:
    connection.execute(
        """UPDATE watches SET source = :source, tried = :tried, reach = :reach,
        checked_at = :checked_at, succeeded_at = :succeeded_at, failures = :failures,
        error = :error, announced = :announced, forecast = :forecast WHERE id = :id""",
        {**vars(record), "forecast": json.dumps(vars(record.forecast))},
    )


def add_check(
    connection: sqlite3.Connection, watch_id: int, at: float, interval: float, changed: bool
) -> None:
    connection.execute("REPLACE INTO checks VALUES (?, ?, ?, ?)", (watch_id, at, interval, changed))
    connection.execute(
        """DELETE FROM checks WHERE watch_id = :id AND at <=
        (SELECT at FROM checks WHERE watch_id = :id ORDER BY at DESC LIMIT 1 OFFSET :kept)""",
        {"id": watch_id, "kept": CHECKS_KEPT},
    )


def recent_checks(connection: sqlite3.Connection, watch_id: int) -> list[tuple[float, bool]]:
    """Return each check's interval and whether it found a change, oldest first."""
    query = "SELECT interval_seconds, changed FROM checks WHERE watch_id = ? ORDER BY at"
    return [(row[0], bool(row[1])) for row in connection.execute(query, (watch_id,))]
