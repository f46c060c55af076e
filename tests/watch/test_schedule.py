import math
import random
import time

import pytest

from crawlerlab.watch.forecast import Forecast, age, change_rate, freshness
from crawlerlab.watch.schedule import Schedule
from crawlerlab.watch.times import DAY, HOUR
from tests.watch.helpers import HOME, watch


@pytest.fixture
def clock(monkeypatch):
    now = [20_000.0 * DAY]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.mark.parametrize("changed", [0, 3, 10])
def test_even_intervals_give_the_closed_form(changed):
    checks = [(2.0, index < changed) for index in range(10)]
    assert change_rate(checks) == pytest.approx(-math.log((10.5 - changed) / 10.5) / 2)


def test_uneven_intervals_recover_a_poisson_rate():
    dice = random.Random(3)
    intervals = [dice.choice([0.2, 1, 8]) for _ in range(3000)]
    checks = [(interval, dice.expovariate(0.5) < interval) for interval in intervals]
    assert change_rate(checks) == pytest.approx(0.5, rel=0.08)


def test_freshness_and_age_match_a_simulation():
    dice = random.Random(4)
    stale_for = [max(0, dice.uniform(0, 3) - dice.expovariate(0.5)) for _ in range(20_000)]
    assert freshness(0.5, 3) == pytest.approx(stale_for.count(0) / 20_000, rel=0.03)
    assert age(0.5, 3) == pytest.approx(sum(stale_for) / 20_000, rel=0.03)
    assert (freshness(0, 3), age(0, 3)) == (1, 0)


def test_auto_follows_the_rate_within_its_bounds():
    busy, quiet = Forecast(), Forecast()
    for hour in range(2000):
        busy.learn(hour, hour + 1, True)
        quiet.learn(hour, hour + 1, False)
    free, bounded = watch(), watch('min_every = "2h"\nmax_every = "1d"')
    interval = Schedule([]).interval
    assert interval(free, busy, 0) < HOUR < DAY < interval(free, quiet, 0)
    assert (interval(bounded, busy, 0), interval(bounded, quiet, 0)) == (2 * HOUR, DAY)


def test_auto_learns_the_hour_at_which_a_page_changes():
    forecast = Forecast()
    for hour in range(24 * 60):
        forecast.learn(hour, hour + 1, hour % 24 == 9)
    assert forecast.interval(8.5, 1, 99) < forecast.interval(12, 1, 99) / 3


def test_only_what_is_due_is_checked(lab, clock):
    lab.write('every = "1h"')
    counts = []
    for seconds in (0, 1800, 1790, 600, -DAY):  # Cron is a little early; then the clock is reset.
        clock[0] += seconds
        lab.sweep("<p>a", recheck=None)
        counts.append(len(lab.requests))
    assert counts == [1, 1, 2, 2, 3]


def test_a_budget_is_kept_and_goes_where_the_changes_are(lab, clock):
    lab.write(f'[[watch]]\nurl = "{HOME}still"', top="checks_per_day = 2")
    lab.pages["/still"] = "<p>a"
    for step in range(20 * 4):
        clock[0] += 6 * HOUR
        lab.sweep(f"<p>{step}", recheck=None)
    assert 2 * 20 * 0.7 < len(lab.requests) <= 2 * (20 + 3) + 2
    assert lab.requests.count(HOME) > 2 * lab.requests.count(f"{HOME}still")


def test_a_budget_wins_over_max_every(lab, clock):
    lab.write('max_every = "1h"', top="checks_per_day = 2")
    for _ in range(16):
        clock[0] += 3 * HOUR
        lab.sweep("<p>a", recheck=None)
    assert len(lab.requests) == 1 + 2 * 3 + 3
