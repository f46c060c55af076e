"""Replays recorded change times: the mean delay of `every = "auto"` against a fixed interval.

    python -m benchmarks.schedule FOLDER

FOLDER holds caltrans-roads/timestamps.csv and github-terms/timestamps.csv. The schedule learns
only what a real one would: whether each of its own checks found a change.
"""

import argparse
import bisect
import csv
import heapq
import sys
from collections import defaultdict
from datetime import datetime
from pathlib import Path

from benchmarks.support import Verdicts
from crawlerlab.watch.forecast import Forecast
from crawlerlab.watch.options import Watch
from crawlerlab.watch.schedule import Allowance, Schedule
from crawlerlab.watch.times import DAY, HOUR

START = datetime.fromisoformat("2023-05-01T00:00:00Z").timestamp()
END = datetime.fromisoformat("2026-05-01T00:00:00Z").timestamp()
PHASES = 24
GREATEST_RATIO = 0.75


class WithoutRhythm(Forecast):
    LEARNS_RHYTHM = False


class OneRate(WithoutRhythm):
    MEMORIES = ((100_000, 1.0),)


DESIGNS = {"one rate a page": OneRate, "+ bursts": WithoutRhythm, "+ rhythm (auto)": Forecast}


def read_series(folder: Path) -> list[list[float]]:
    series = defaultdict(list)
    for source in ("caltrans-roads", "github-terms"):
        with (folder / source / "timestamps.csv").open() as file:
            for row in csv.DictReader(file):
                moment = datetime.fromisoformat(row["time"]).timestamp()
                if row.get("extracted_text", "changed") == "changed" and START <= moment < END:
                    series[row.get("road", source)].append(moment)
    return [sorted(times) for times in series.values()]


def replay(
    series: list[list[float]], per_day: float | None, design: type[Forecast] = Forecast
) -> tuple[int, float]:
    """The number of checks, and the mean delay in seconds from a change to the next check."""
    watch, forecasts = Watch("http://example.localhost/"), [design() for _ in series]
    allowance = Allowance.opened(per_day, START) if per_day else None
    queue = [(START, page, START) for page in range(len(series))]
    checks, delay = -len(series), 0.0  # The first look at a page is no check for either side.
    while queue:
        now, page, last = heapq.heappop(queue)
        if allowance and now > START:
            allowance.accrue(now)
            if allowance.balance < 1:
                heapq.heappush(queue, (allowance.next_check_at + 1, page, last))
                continue
            allowance.balance -= 1
        times = series[page]
        found = times[bisect.bisect_right(times, last) : bisect.bisect_right(times, now)]
        delay += sum(now - moment for moment in found)
        forecasts[page].learn(last / HOUR, now / HOUR, bool(found))
        if now < END:
            checks += 1
            due_at = Schedule(forecasts, allowance).due_at(watch, forecasts[page], now)
            heapq.heappush(queue, (due_at, page, now))
    return checks, delay / sum(map(len, series))


def fixed_delay(series: list[list[float]], checks: int) -> float:
    """At the same number of checks, averaged over starting times so that no luck is in it."""
    interval = len(series) * (END - START) / checks
    starts = [START + interval * phase / PHASES for phase in range(PHASES)]
    delays = [(start - at) % interval for times in series for at in times for start in starts]
    return sum(delays) / len(delays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    series = read_series(parser.parse_args().folder)
    print(f"{len(series)} pages, {sum(map(len, series)):,} changes")
    print(f"{'design':<18}{'budget':>8}{'checks/day':>12}{'delay, h':>10}{'fixed, h':>10}  ratio")
    ratios = []
    for per_day in (None, 5, 20, 120):
        for name, design in DESIGNS.items():
            checks, delay = replay(series, per_day, design)
            fixed = fixed_delay(series, checks)
            print(
                f"{name:<18}{per_day or 'none':>8}{checks * DAY / (END - START):>12.1f}"
                f"{delay / HOUR:>10.2f}{fixed / HOUR:>10.2f}{delay / fixed:>7.2f}"
            )
            if design is Forecast:
                ratios.append(delay / fixed)
    verdicts = Verdicts()
    claim = f"auto has at most {max(ratios):.2f} <= {GREATEST_RATIO} of a fixed interval's delay"
    verdicts.hold(max(ratios) <= GREATEST_RATIO, claim)
    sys.exit(verdicts.failed)


if __name__ == "__main__":
    main()
