"""Real captures and real change times. See the data's README for its sources."""

from contextlib import closing

import pytest

from benchmarks.schedule import END, START, fixed_delay, read_series, replay
from tests.watch.helpers import Lab, Webhook


def alerts(folder, keys, tmp_path):
    captures = sorted(folder.glob("*.html"))
    assert len(captures) == 10
    with closing(Webhook()) as hook:
        lab = Lab(tmp_path)
        lab.write(f'{keys}\nnotify = "{hook.url}"')
        found = lab.serve(*(capture.read_text("utf-8") for capture in captures))
    assert len(hook.received) == sum(map(len, found))
    return [capture.stem for capture, kinds in zip(captures, found, strict=True) for _ in kinds]


def test_the_terms_change_once(shared_data, tmp_path):
    folder = shared_data / "page-history" / "github-terms"
    assert alerts(folder, 'select = "main"', tmp_path) == ["20240102T123003Z"]


@pytest.mark.parametrize("keys", ["", 'select = "main"'])
def test_the_daily_figures_change_nine_times(shared_data, tmp_path, keys):
    assert len(alerts(shared_data / "page-history" / "govuk-covid", keys, tmp_path)) == 9


@pytest.mark.parametrize("per_day", [None, 20])
def test_auto_beats_a_fixed_interval_at_the_same_number_of_checks(shared_data, per_day):
    series = read_series(shared_data / "page-history")
    checks, delay = replay(series, per_day)
    assert len(series) == 5
    assert delay <= 0.75 * fixed_delay(series, checks)
    assert per_day is None or checks <= per_day * ((END - START) / 86_400 + 3)
