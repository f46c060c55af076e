"""Coverage as it grew: the mean over repeats, summed over targets."""

from collections.abc import Callable

import numpy as np

from crawlerlab.analysis.experiment.ranking import Repeats, gain
from crawlerlab.analysis.experiment.results import METRICS, Cell
from crawlerlab.analysis.experiment.runs import Curve, Detail

_POINTS = 100


def _summed(by_target: dict[str, list[Cell]], values_of: Callable[[Cell], Curve]) -> Curve:
    means = [np.mean([values_of(cell) for cell in cells], axis=0) for cells in by_target.values()]
    return np.asarray(np.sum(means, axis=0))


def growth(
    repeats: Repeats, metric: str, axis: str, detail_of: Callable[[Cell], Detail]
) -> dict[str, list[tuple[float, float]]]:
    """Points by configuration. A run that has ended keeps its last value."""
    cells = [cell for by_target in repeats.values() for each in by_target.values() for cell in each]
    end = max((detail_of(cell).curves[axis][:, 0].max(initial=0) for cell in cells), default=0)
    positions = np.linspace(0, end, _POINTS + 1)
    if axis == "pages":
        positions = np.unique(positions.round().clip(1))

    def sampled(cell: Cell) -> Curve:
        curve = detail_of(cell).curves[axis]
        covered = np.concatenate([[0], curve[:, 1 + METRICS.index(metric)]])
        return covered[np.searchsorted(curve[:, 0], positions, side="right")]

    return {
        key.name: list(zip(positions.tolist(), _summed(by_target, sampled).tolist(), strict=True))
        for key, by_target in repeats.items()
    }


def page_gains(
    repeats: Repeats, metric: str, detail_of: Callable[[Cell], Detail]
) -> dict[str, dict[int, float | None]]:
    """By configuration, what the first 2, 3, ... pages of a site add to its landing page."""
    column = METRICS.index(metric)
    gains = {}
    for configuration, by_target in repeats.items():
        landing, *later = _summed(by_target, lambda c: detail_of(c).first_pages[:, column]).tolist()
        gains[configuration.name] = {n: gain(value, landing) for n, value in enumerate(later, 2)}
    return gains
