"""Stores what is known about each watch, and matches those records with the watches of a list."""

import hashlib
import json
import sqlite3
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from crawlerlab.watch.forecast import Forecast
from crawlerlab.watch.options import Watch

CHECKS_KEPT = 200
FIRST_ADDRESS = 10**11
"""Addresses have twelve digits, so that none can be mistaken for a position in the list."""

_NEXT_SERIAL = "(SELECT max(serial) + 1 FROM watches)"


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
    address: int = 0
    asked_at: float | None = None
    serial: int = 0


# From the surest sign that a record is a watch's own, to the weakest that still is one.
_MATCHING_KEYS: tuple[Callable[[Watch | Record], Hashable], ...] = (
    lambda item: item.name and (item.name, item.url),
    lambda item: (item.url, item.signature),
    lambda item: (item.url, item.selection),
    lambda item: item.name,
    lambda item: item.url,
)


def load_records(connection: sqlite3.Connection, after_serial: int = -1) -> list[Record]:
    """Read every record, or those that changed after the one with this serial."""
    rows = connection.execute("SELECT * FROM watches WHERE serial > ?", (after_serial,))
    records = [
        Record(**{**row, "forecast": Forecast(**json.loads(row["forecast"] or "{}"))})
        for row in rows
    ]
    for record in records:
        if not record.listed:
            record.tried = None  # A watch that returns is checked before it is called well.
    return sorted(records, key=lambda record: (not record.listed, record.id))


def find_records(connection: sqlite3.Connection, watches: Sequence[Watch]) -> dict[Watch, Record]:
    """Find each watch's record, which follows it through renaming, reordering and new selectors.

    The record of a watch that has left the list goes only to that same watch, if it returns.
    """
    free = dict.fromkeys(load_records(connection))
    taken = {record.address for record in free}
    found: dict[Watch, Record] = {}
    for key_of in _MATCHING_KEYS:
        candidates: defaultdict[Hashable, deque[Record]] = defaultdict(deque)
        for record in free:
            candidates[key_of(record)].append(record)
        for watch in watches:
            if watch not in found and (key := key_of(watch)):
                fitting = (r for r in candidates.get(key, ()) if r.listed or _returns(watch, r))
                if own := next(fitting, None):
                    found[watch] = own
                    candidates[key].remove(own)
                    del free[own]
    uses = Counter(watch.url for watch in watches if not watch.name)
    for watch in watches:
        if watch not in found:
            own_part = watch.name or (watch.url if uses[watch.url] == 1 else watch.signature)
            found[watch] = _new_record(own_part, taken)
    return {watch: found[watch] for watch in watches}


def _returns(watch: Watch, record: Record) -> bool:
    is_same = watch.name == record.name if record.name else watch.selection == record.selection
    return is_same and watch.url == record.url


def new_record(connection: sqlite3.Connection, watch: Watch, beside: Iterable[Record]) -> Record:
    """Make a record without a past, for a watch that is known to be new."""
    stored = {row[0] for row in connection.execute("SELECT address FROM watches")}
    return _new_record(watch.label, stored | {record.address for record in beside})


def _new_record(seed: str, taken: set[int]) -> Record:
    """Derive the address from the watch, so that it is the same before and after enrolment."""
    digest = hashlib.blake2b(ascii(seed).encode(), digest_size=8).digest()
    address = FIRST_ADDRESS + int.from_bytes(digest) % (8 * FIRST_ADDRESS)
    while address in taken:
        address += 1
    taken.add(address)
    return Record(address=address)


def enrol(connection: sqlite3.Connection, watches: Sequence[Watch]) -> dict[Watch, Record]:
    """Bring the records in line with the list. Nothing is deleted."""
    records = find_records(connection, watches)
    assign_records(connection, records)
    return records


def assign_records(connection: sqlite3.Connection, records: Mapping[Watch, Record]) -> None:
    """Store which record is whose. Every other record is then one that has left the list."""
    connection.execute("UPDATE watches SET tried = NULL, asked_at = NULL WHERE NOT listed")
    connection.execute("UPDATE watches SET listed = 0")
    for watch, record in records.items():
        names = (watch.label, watch.name, watch.url, watch.selection, watch.signature)
        written = connection.execute(
            """INSERT INTO watches (id, address, label, name, url, selection, signature)
            VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET listed = 1,
                label = excluded.label, name = excluded.name, url = excluded.url,
                selection = excluded.selection, signature = excluded.signature""",
            (record.id or None, record.address, *names),
        )
        record.id = record.id or written.lastrowid or 0


def ask_for_checks(connection: sqlite3.Connection, records: Iterable[Record], now: float) -> None:
    """Have the next sweep check these enrolled watches, whether or not they are due."""
    query = f"UPDATE watches SET asked_at = ?, serial = {_NEXT_SERIAL} WHERE id = ?"
    connection.executemany(query, ((now, record.id) for record in records))


def save_record(connection: sqlite3.Connection, record: Record) -> None:
    """Store the outcome of a check. A request that came after the sweep began stays open."""
    connection.execute(
        f"""UPDATE watches SET source = :source, tried = :tried, reach = :reach,
        checked_at = :checked_at, succeeded_at = :succeeded_at, failures = :failures,
        error = :error, announced = :announced, forecast = :forecast,
        asked_at = nullif(asked_at, :asked_at), serial = {_NEXT_SERIAL} WHERE id = :id""",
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
