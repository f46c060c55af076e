"""The change rate of a page, and what follows from it (Cho and Garcia-Molina, 2003)."""

import math
from collections.abc import Sequence


def change_rate(checks: Sequence[tuple[float, bool]]) -> float | None:
    """Changes per unit of time, from each check's interval and whether it found a change.

    A check cannot tell one change from several, so this maximises the likelihood of a Poisson
    process. Half an extra unchanged check removes most of the bias, and keeps the rate finite:
    for n even intervals I with X changes, the result is −ln((n − X + ½)/(n + ½))/I.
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
    """The expected share of the time for which the stored copy is current."""
    changes = rate * interval
    return -math.expm1(-changes) / changes if changes else 1.0


def age(rate: float, interval: float) -> float:
    """The expected time since the copy stopped being current, which is 0 while it is."""
    changes = rate * interval
    if changes < 1e-4:  # The formula cancels out here; this is its first term.
        return interval * changes / 6
    return interval * (0.5 - (1 - freshness(rate, interval)) / changes)
