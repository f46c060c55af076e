"""Decides when each watch is due."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from crawlerlab.watch.forecast import Forecast
from crawlerlab.watch.options import Watch
from crawlerlab.watch.times import DAY, HOUR, MINUTE

_SAVINGS_DAYS = 6


@dataclass
class Allowance:
    """The checks that `auto` watches may still make. Quiet days save up for busy ones."""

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


class Schedule:
    """The intervals of a list's watches at one moment.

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
        """A little early, or an hourly cron job would find "1h" not quite due every other time."""
        interval = self.interval(watch, forecast, checked_at)
        if watch.every is not None:
            return checked_at + interval - min(interval / 20, MINUTE)
        if in_doubt:  # Or a page that seldom changes would be down for weeks before its alert.
            interval = min(interval, max(HOUR, watch.min_every))
        return max(checked_at + interval, self.allowance.next_check_at if self.allowance else 0)
