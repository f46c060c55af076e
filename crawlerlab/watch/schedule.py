"""Decides when each watch is due, from the watch list, the history and the forecasts."""

import json
import math
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from crawlerlab.errors import InputError, suggest
from crawlerlab.watch.forecast import Forecast
from crawlerlab.watch.options import Watch
from crawlerlab.watch.store.database import read_meta
from crawlerlab.watch.store.records import Record
from crawlerlab.watch.times import DAY, HOUR, MINUTE
from crawlerlab.watch.watchlist import WatchList

_SAVINGS_DAYS = 6


@dataclass
class Allowance:
    """Counts the checks that `auto` watches may still make. Quiet days save up for busy ones."""

    per_day: float
    balance: float
    at: float

    @classmethod
    def opened(cls, per_day: float, now: float) -> "Allowance":
        return cls(per_day, per_day * _SAVINGS_DAYS / 2, now)

    @property
    def capacity(self) -> float:
        return max(2, self.per_day * _SAVINGS_DAYS)

    def accrue(self, now: float) -> None:
        earned = max(0, now - self.at) / DAY * self.per_day
        self.balance, self.at = min(self.capacity, self.balance + earned), now

    @property
    def next_check_at(self) -> float:
        return self.at + (1 - self.balance) / self.per_day * DAY if self.balance < 1 else 0


def _load_allowance(connection: sqlite3.Connection, per_day: float, now: float) -> Allowance:
    stored = json.loads(read_meta(connection, "allowance") or "{}")
    if stored.get("per_day") != per_day:
        return Allowance.opened(per_day, now)
    allowance = Allowance(**stored)
    allowance.accrue(now)
    return allowance


class Schedule:
    """Computes the time between checks for each watch of a list, as of one moment.

    Without an allowance, an `auto` interval is the geometric mean of one hour and the time between
    changes: 5 hours for a page that changes daily, 27 for one that changes monthly. With one, all
    are scaled to spend it, and lengthen as the savings run low.
    """

    def __init__(self, forecasts: Iterable[Forecast], allowance: Allowance | None = None) -> None:
        self.allowance = allowance
        self._tempo = 1.0
        if allowance:
            demand = sum(math.sqrt(forecast.usual_rate) for forecast in forecasts)
            saved = max(0, allowance.balance) / allowance.capacity
            self._tempo = demand / (allowance.per_day / 24) * 2 ** (0.5 - saved)

    def interval(self, watch: Watch, forecast: Forecast, checked_at: float) -> float:
        if watch.every is not None:
            return watch.every
        hours = forecast.interval(checked_at / HOUR, self._tempo, watch.max_every / HOUR)
        return max(watch.min_every, hours * HOUR)

    def due_at(
        self, watch: Watch, forecast: Forecast, checked_at: float, *, in_doubt: bool = False
    ) -> float:
        """Return the time of the next check.

        A fixed interval ends a little early, or an hourly cron job would find "1h" not quite due
        every other time. `in_doubt` means that the watch has failed, but nobody was told yet.
        """
        interval = self.interval(watch, forecast, checked_at)
        if watch.every is not None:
            return checked_at + interval - min(interval / 20, MINUTE)
        if in_doubt:  # Or a page that seldom changes would be down for weeks before its alert.
            interval = min(interval, max(HOUR, watch.min_every))
        return max(checked_at + interval, self.allowance.next_check_at if self.allowance else 0)


def requested(watch_list: WatchList, recheck: str | None) -> list[Watch]:
    """Return the watches that `recheck` names: `all` that are not paused, or a label or URL."""
    watches = watch_list.watches
    if recheck is None or recheck == "all":
        return [watch for watch in watches if recheck and not watch.paused]
    named = [watch for watch in watches if watch.label == recheck]
    if named := named or [watch for watch in watches if watch.url == recheck]:
        return named
    hint = suggest(recheck, ["all", *(watch.label for watch in watches)])
    raise InputError(f"recheck names no watch. {hint}")


class DueList:
    """Applies the schedule to the stored records, to find the watches that a sweep must check."""

    def __init__(
        self,
        connection: sqlite3.Connection,
        watch_list: WatchList,
        records: dict[Watch, Record],
        now: float,
    ) -> None:
        self.records = records
        per_day = watch_list.checks_per_day
        self.allowance = _load_allowance(connection, per_day, now) if per_day else None
        self._connection = connection
        self._now = now
        self._active = [watch for watch in records if not watch.paused]
        automatic = (records[watch].forecast for watch in self._active if watch.every is None)
        self._schedule = Schedule(automatic, self.allowance)

    def interval(self, watch: Watch) -> float:
        record = self.records[watch]
        return self._schedule.interval(watch, record.forecast, record.checked_at or self._now)

    def due_at(self, watch: Watch) -> float:
        record = self.records[watch]
        if self._is_new(watch) or record.checked_at is None or record.checked_at > self._now + 60:
            return 0  # The last case is a clock that was set back.
        in_doubt = record.failures > 0 and not record.announced
        return self._schedule.due_at(watch, record.forecast, record.checked_at, in_doubt=in_doubt)

    def next_due_at(self) -> float:
        return min(map(self.due_at, self._active), default=math.inf)

    def take_due(self) -> list[Watch]:
        """Take the most overdue watches first, while the allowance lasts. First checks are free."""
        times = {watch: self.due_at(watch) for watch in self._active}
        taken = []
        for watch in sorted((w for w in times if times[w] <= self._now), key=times.__getitem__):
            if self.allowance and watch.every is None and not self._is_new(watch):
                if self.allowance.balance < 1:
                    continue
                self.allowance.balance -= 1
            taken.append(watch)
        if self.allowance:
            remaining = json.dumps(vars(self.allowance))
            self._connection.execute("REPLACE INTO meta VALUES ('allowance', ?)", (remaining,))
        return taken

    def _is_new(self, watch: Watch) -> bool:
        return self.records[watch].tried != watch.source
