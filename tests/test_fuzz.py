"""The first cases of each fuzz target. `python -m benchmarks.fuzz` runs them for longer."""

import pytest

from benchmarks.fuzz import TARGETS, run_case


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_raises_nothing_and_breaks_no_limit(name):
    for number in range(100):
        run_case(name, 0, number)


@pytest.mark.parametrize(("name", "number"), [("api", 1389), ("api", 100744), ("text", 5887)])
def test_rarer_damage_raises_nothing(name, number):
    run_case(name, 2, number)
