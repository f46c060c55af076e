"""The first cases of each fuzz target. `python -m benchmarks.fuzz` runs them for longer."""

import pytest

from benchmarks.fuzz import TARGETS, run_case


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_raises_nothing_and_breaks_no_limit(name):
    for number in range(100):
        run_case(name, 0, number)
