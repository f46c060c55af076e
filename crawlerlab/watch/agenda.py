"""Puts the list, the history and the schedule together: what is due, and when."""

import sqlite3

from crawlerlab.errors import InputError, suggest
from crawlerlab.watch.options import Watch
from crawlerlab.watch.schedule import Schedule
from crawlerlab.watch.store.records import Record, load_allowance
from crawlerlab.watch.watchlist import WatchList


def requested(watch_list: WatchList, recheck: str | None) -> list[Watch]:
    """The watches that `recheck` names: `all` that are not paused, or a label or URL."""
    watches = watch_list.watches
    if recheck is None or recheck == "all":
        return [watch for watch in watches if recheck and not watch.paused]
    named = [watch for watch in watches if watch.label == recheck]
    if named := named or [watch for watch in watches if watch.url == recheck]:
        return named
    labels = ["all", *(watch.label for watch in watches)]
    hint = suggest(recheck, labels)
    raise InputError(
        f"recheck names no watch. {hint if len(hint) < 300 else 'Give all or a name.'}"
    )


class Agenda:
    def __init__(
        self,
        connection: sqlite3.Connection,
        watch_list: WatchList,
        records: dict[Watch, Record],
        now: float,
    ) -> None:
        self.records = records
        self.allowance = load_allowance(connection, watch_list.checks_per_day, now)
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

    def next_due_at(self) -> float | None:
        return min(map(self.due_at, self._active), default=None)

    def take_due(self) -> list[Watch]:
        """The most overdue first, as far as the allowance goes. A first check is free."""
        times = {watch: self.due_at(watch) for watch in self._active}
        taken = []
        for watch in sorted((w for w in times if times[w] <= self._now), key=times.__getitem__):
            if self.allowance and watch.every is None and not self._is_new(watch):
                if self.allowance.balance < 1:
                    continue
                self.allowance.balance -= 1
            taken.append(watch)
        return taken

    def _is_new(self, watch: Watch) -> bool:
        return self.records[watch].tried != watch.source
