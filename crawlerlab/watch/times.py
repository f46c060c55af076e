"""Reads and writes durations and moments for people. In the code, both are seconds."""

import re
from datetime import UTC, datetime

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800

_UNITS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        WEEK: "w week weeks",
    }.items()
    for name in names.split()
}
_NAMED = {"hourly": HOUR, "daily": DAY, "weekly": WEEK}
_TERM = r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*"


def parse_duration(text: str) -> float | None:
    """Return the seconds in "90s", "1h 30m", "2 days" or "daily", and None for anything else."""
    text = text.strip().lower()
    if text in _NAMED:
        return _NAMED[text]
    terms = re.findall(_TERM, text) if re.fullmatch(f"(?:{_TERM})+", text) else []
    if not terms or any(unit not in _UNITS for _, unit in terms):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in terms)


def write_duration(seconds: int) -> str:
    """Write a duration exactly, in a form that `parse_duration` reads back, such as "1d 6h"."""
    terms = []
    for unit, size in (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", 1)):
        count, seconds = divmod(seconds, size)
        if count:
            terms.append(f"{count}{unit}")
    return " ".join(terms) or "0s"


def roughly(seconds: float) -> str:
    """Write a duration rounded to one unit, such as "3 h"."""
    if seconds >= 2 * DAY:
        return f"{seconds / DAY:.0f} days"
    if seconds >= HOUR:
        return f"{round(seconds / HOUR, 1 if seconds < 10 * HOUR else 0):g} h"
    return f"{seconds / MINUTE:.0f} min" if seconds >= MINUTE else f"{seconds:.0f} s"


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def clock(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M UTC")
