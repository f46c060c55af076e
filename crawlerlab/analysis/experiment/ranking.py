"""Ranks configurations as the SoK does, and adds the mean with its interval.

The SoK takes one run of each target (the best of a local application, the first successful one of a
live site), sums over the targets, and averages over the grid's other dimensions.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import StatisticsError, correlation, fmean, stdev

from scipy.special import stdtr, stdtrit

from crawlerlab.analysis.experiment.results import METRICS, CellResult, Configuration

BASELINE = {"strategy": "bfs", "similarity": "url"}

Repeats = dict[Configuration, dict[str, list[CellResult]]]
"""Groups the cells that measured one metric by configuration, and then by target."""


@dataclass(frozen=True)
class RankingRow:
    name: str
    rank: int
    """The rank follows `best`, and equal figures share one."""
    best: float
    best_gain: float | None
    """A gain is the excess over the baseline, as a share of the baseline."""
    mean: float
    margin: float | None
    """This is half the width of the mean's 95% interval, or None with one repeat."""
    mean_gain: float | None
    gain_margin: float | None


@dataclass(frozen=True)
class _Total:
    best: float
    mean: float
    by_repeat: dict[int, float]
    """A repeat in which any cell failed is left out."""


def margin(values: Sequence[float]) -> float | None:
    """Return half the width of Student's 95% interval for the mean."""
    if len(values) < 2:
        return None
    return float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))


def gain(value: float, baseline: float) -> float | None:
    return value / baseline - 1 if baseline else None


def choose_baseline(cells: Iterable[CellResult]) -> Configuration:
    """Choose `bfs` + `url`, or else the first configuration that comes nearest to it."""
    return max(
        (cell.configuration for cell in cells if cell.figures),
        key=lambda found: (
            bool(found.similarity),
            sum(found.factors[key] == value for key, value in BASELINE.items()),
        ),
    )


def repeats_of(cells: Iterable[CellResult], metric: str) -> Repeats:
    found: Repeats = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        if metric in cell.figures:
            found[cell.configuration][cell.target].append(cell)
    return found


def comparable(cells: Iterable[CellResult], metric: str) -> Repeats:
    """Keep the configurations that have every target, since a partial sum would rank too low."""
    found = repeats_of(cells, metric)
    targets = {target for by_target in found.values() for target in by_target}
    return {key: by_target for key, by_target in found.items() if by_target.keys() == targets}


def representative(repeats: Sequence[CellResult], metric: str) -> CellResult:
    return repeats[0] if repeats[0].live else max(repeats, key=lambda cell: cell.figures[metric])


def _total(by_target: dict[str, list[CellResult]], metric: str) -> _Total:
    figures = [{c.repeat: c.figures[metric] for c in repeats} for repeats in by_target.values()]
    return _Total(
        best=sum(representative(cells, metric).figures[metric] for cells in by_target.values()),
        mean=sum(fmean(each.values()) for each in figures),
        by_repeat=_combine(figures, sum),
    )


def _combine(
    parts: Sequence[dict[int, float]], how: Callable[[list[float]], float]
) -> dict[int, float]:
    whole = [repeat for repeat in parts[0] if all(repeat in part for part in parts)]
    return {repeat: how([part[repeat] for part in parts]) for repeat in whole}


def rank(
    cells: Iterable[CellResult], metric: str, baseline: Configuration, factor: str | None = None
) -> list[RankingRow]:
    """Rank the configurations, or the values of one factor, with the best first.

    Another crawler has no measure or option to average over, so it ranks only as a configuration.
    """

    def name_of(configuration: Configuration) -> str:
        return configuration.factors[factor] if factor else configuration.name

    groups = defaultdict(list)
    for configuration, by_target in comparable(cells, metric).items():
        if configuration.similarity or not factor:
            groups[name_of(configuration)].append(_total(by_target, metric))
    totals = {
        name: _Total(
            fmean(total.best for total in group),
            fmean(total.mean for total in group),
            _combine([total.by_repeat for total in group], fmean),
        )
        for name, group in groups.items()
    }
    base = totals.get(name_of(baseline), _Total(0, 0, {}))
    ordered = sorted(totals, key=lambda name: -totals[name].best)
    bests = [totals[name].best for name in ordered]
    return [_standing(n, bests.index(totals[n].best) + 1, totals[n], base) for n in ordered]


def _standing(name: str, place: int, total: _Total, base: _Total) -> RankingRow:
    # Repeats with one number share a seed, so their differences are paired.
    differences = _combine([total.by_repeat, base.by_repeat], lambda pair: pair[0] - pair[1])
    spread = margin(list(differences.values()))
    return RankingRow(
        name=name,
        rank=place,
        best=total.best,
        best_gain=gain(total.best, base.best),
        mean=total.mean,
        margin=margin(list(total.by_repeat.values())),
        mean_gain=gain(total.mean, base.mean),
        gain_margin=spread / base.mean if spread is not None and base.mean else None,
    )


@dataclass(frozen=True)
class Correlation:
    metrics: tuple[str, str]
    configurations: int
    pearson: float
    p_value: float


def correlations(rankings: dict[str, list[RankingRow]]) -> list[Correlation]:
    """Correlate each pair of metrics over the configurations, if three or more of them differ."""
    found = []
    for pair in combinations([metric for metric in METRICS if metric in rankings], 2):
        first, second = ({row.name: row.best for row in rankings[metric]} for metric in pair)
        names = [name for name in first if name in second]
        try:
            pearson = correlation([first[n] for n in names], [second[n] for n in names])
        except StatisticsError:
            continue
        if (freedom := len(names) - 2) > 0:
            t = abs(pearson) * math.sqrt(freedom / max(1 - pearson**2, 1e-300))
            found.append(Correlation(pair, len(names), pearson, 2 * float(stdtr(freedom, -t))))
    return found
