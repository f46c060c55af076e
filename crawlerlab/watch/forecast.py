"""Predicts when a page will change, from whether each past check found it changed.

The rate is a blend of three estimates that forget at different speeds, since changes come in
bursts. Each is the online form (EM) of the estimator `change_rate`. The blend is multiplied by
the page's rhythm over the hours of the day and the days of the week. Times here are in hours.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

_FIRST_GUESS_HOURS = 24
_PRIOR_CHANGES_PER_HOUR_OF_DAY = 1
_PRIOR_CHANGES_PER_WEEKDAY = 3


@dataclass
class Forecast:
    """Holds what the checks so far say of how often one page changes, and when."""

    MEMORIES: ClassVar[tuple[tuple[float, float], ...]] = ((6, 0.2), (96, 0.45), (4400, 0.35))
    """Each estimate has a memory in hours and a weight. The longest memory comes last."""
    LEARNS_RHYTHM: ClassVar[bool] = True

    changes: list[float] = field(default_factory=lambda: [0.0] * 3)
    exposures: list[float] = field(default_factory=lambda: [0.0] * 3)
    by_hour: list[float] = field(default_factory=lambda: [0.0] * 24)
    by_weekday: list[float] = field(default_factory=lambda: [0.0] * 7)

    @property
    def usual_rate(self) -> float:
        """Return the long-run changes per hour, which start at one a day and never reach zero."""
        longest = len(self.MEMORIES) - 1
        return (self.changes[longest] + 1) / (self.exposures[longest] + _FIRST_GUESS_HOURS)

    @property
    def rate(self) -> float:
        """Return the recent changes per hour, before the rhythm is applied."""
        usual = self.usual_rate
        *recent, (_, usual_weight) = self.MEMORIES
        return usual_weight * usual + sum(
            weight * (self.changes[index] + usual) / (self.exposures[index] + 1)
            for index, (_, weight) in enumerate(recent)
        )

    def learn(self, start: float, end: float, changed: bool) -> None:
        """Update the estimates with a check at `end`, where the one before it was at `start`."""
        start = max(start, end - self.MEMORIES[-1][0])
        if end <= start:
            return
        stretches = [(hour, length * pace) for hour, length, pace in self._stretches(start, end)]
        exposure = sum(weight for _, weight in stretches)
        expected = self.rate * exposure
        found = expected / -math.expm1(-expected) if changed else 0.0
        for index, (memory, _) in enumerate(self.MEMORIES):
            faded = -math.expm1((start - end) / memory)
            remembered = memory * faded / (end - start)
            self.changes[index] += found * remembered - self.changes[index] * faded
            self.exposures[index] += exposure * remembered - self.exposures[index] * faded
        if changed and self.LEARNS_RHYTHM:
            for hour, weight in stretches:
                self.by_hour[hour % 24] += weight / exposure
                self.by_weekday[hour // 24 % 7] += weight / exposure

    def interval(self, start: float, tempo: float, longest: float) -> float:
        """Return the hours from a check at `start` to the next: `tempo`/√rate, as the rate varies.

        For a given number of checks, such intervals give the least mean delay.
        """
        remaining = tempo / math.sqrt(self.rate)
        if not any(self.by_hour):
            return min(remaining, longest)
        elapsed = 0.0
        for _, length, pace in self._stretches(start, start + longest):
            speed = math.sqrt(pace)
            if remaining <= length * speed:
                return elapsed + remaining / speed
            remaining -= length * speed
            elapsed += length
        return longest

    def _stretches(self, start: float, end: float) -> Iterator[tuple[int, float, float]]:
        """Yield each clock hour of the span, the time spent in it, and its relative rate."""
        hours, total = self.by_hour, sum(self.by_weekday)
        mean = (total / 24 + _PRIOR_CHANGES_PER_HOUR_OF_DAY) * (
            total / 7 + _PRIOR_CHANGES_PER_WEEKDAY
        )
        for hour in range(math.floor(start), math.ceil(end)):
            around = (hours[(hour - 1) % 24] + 2 * hours[hour % 24] + hours[(hour + 1) % 24]) / 4
            weekday = self.by_weekday[hour // 24 % 7] + _PRIOR_CHANGES_PER_WEEKDAY
            pace = (around + _PRIOR_CHANGES_PER_HOUR_OF_DAY) * weekday / mean
            yield hour, min(end, hour + 1) - max(start, hour), pace


def change_rate(checks: Sequence[tuple[float, bool]]) -> float | None:
    """Estimate the changes per unit of time, from each check's interval and whether it found one.

    A check cannot tell one change from several, so this maximises the likelihood of a Poisson
    process (Cho and Garcia-Molina, 2003). Half an extra unchanged check removes most of the bias,
    and keeps the rate finite: for n even intervals I with X changes, the result is
    −ln((n − X + ½)/(n + ½))/I.
    """
    checks = [check for check in checks if check[0] > 0]
    if not checks:
        return None
    changed = [interval for interval, found in checks if found]
    total = sum(interval for interval, _ in checks)
    quiet = total - sum(changed) + total / len(checks) / 2
    low, high = 0.0, len(changed) / quiet
    for _ in range(50 if changed else 0):
        rate = (low + high) / 2
        if sum(time / math.expm1(min(rate * time, 700)) for time in changed) > quiet:
            low = rate
        else:
            high = rate
    return (low + high) / 2


def freshness(rate: float, interval: float) -> float:
    """Return the expected share of the time for which the stored copy is current."""
    changes = rate * interval
    return -math.expm1(-changes) / changes if changes else 1.0


def age(rate: float, interval: float) -> float:
    """Return the expected time since the copy stopped being current, which is 0 while it is."""
    changes = rate * interval
    if changes < 1e-4:  # The formula cancels out here; this is its first term.
        return interval * changes / 6
    return interval * (0.5 - (1 - freshness(rate, interval)) / changes)
