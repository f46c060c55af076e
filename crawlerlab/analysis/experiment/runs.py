"""What the analysis needs from one cell's run file, which is opened once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from crawlerlab.analysis.experiment.overlap import ItemIndex
from crawlerlab.analysis.experiment.ranking import Repeats, gain
from crawlerlab.analysis.experiment.results import METRICS, CellResult
from crawlerlab.analysis.metrics import coverage_curve
from crawlerlab.store.lines import covered_lines
from crawlerlab.store.reader import Run
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.urls import host_of, origin_of

FIRST_PAGES = 50
_AXES: dict[str, Literal["seq", "seconds"]] = {"pages": "seq", "seconds": "seconds"}

Curve = NDArray[np.float64]
"""Rows of a position on the axis, then each of METRICS."""

_POINTS = 100


@dataclass
class RunDetail:
    bits: dict[str, int]
    curves: dict[str, Curve]
    """Over "pages" and over "seconds"."""
    first_pages: Curve
    """Each of METRICS after 1 to FIRST_PAGES visits a site."""
    visits: int
    unrecorded: int
    live: bool
    replayed: bool


def read_detail(run: Run, items: dict[str, ItemIndex]) -> RunDetail:
    """`items` numbers the items of the run's target, by metric."""
    connection = run.connection
    sites = dict(connection.execute("SELECT site, url FROM sites WHERE url IS NOT NULL"))
    visits, unrecorded = connection.execute(
        "SELECT count(*), total(error = 'not_recorded') FROM visit"
    ).fetchone()
    return RunDetail(
        bits={metric: items[metric].bits(found) for metric, found in _items(run, sites).items()},
        curves={
            name: np.array(
                [
                    [point[key] or 0 for key in (along, *METRICS)]
                    for point in coverage_curve(run, along)
                ],
                float,
            ).reshape(-1, 1 + len(METRICS))
            for name, along in _AXES.items()
        },
        first_pages=_first_pages(run),
        visits=visits,
        unrecorded=int(unrecorded),
        live=not all(is_loopback_host(host_of(url)) for url in sites.values()),
        replayed="replay_of" in run.manifest,
    )


def _items(run: Run, sites: dict[str, str]) -> dict[str, Iterable[Hashable]]:
    """An application has another port in every cell, so its own address is taken out."""
    hrefs = run.connection.execute("SELECT DISTINCT site, href FROM links WHERE kind = 'a'")
    hashes = run.connection.execute(
        "SELECT DISTINCT site, sha512 FROM scripts WHERE sha512 IS NOT NULL"
    )
    if len(sites) == 1 and not run.policy.sites:
        address = origin_of(*sites.values()).partition("//")[2]
        escaped = quote(address)
        return {
            "lines": covered_lines(run),
            "links": [href.replace(address, "\0").replace(escaped, "\1") for _, href in hrefs],
            "scripts": [sha512 for _, sha512 in hashes],
        }
    return {"lines": (), "links": hrefs.fetchall(), "scripts": hashes.fetchall()}


def _first_pages(run: Run) -> Curve:
    gains = np.zeros((FIRST_PAGES, len(METRICS)))
    before: dict[str, Curve] = defaultdict(lambda: np.zeros(len(METRICS)))
    for site, seq, *counts in run.connection.execute(
        f"SELECT site, seq, {', '.join(METRICS)} FROM coverage WHERE seq <= ? ORDER BY seq",
        (FIRST_PAGES,),
    ):
        covered = np.array([count or 0 for count in counts], float)
        gains[seq - 1] += covered - before[site]
        before[site] = covered
    return gains.cumsum(axis=0)


def _summed(
    by_target: dict[str, list[CellResult]], values_of: Callable[[CellResult], Curve]
) -> Curve:
    means = [np.mean([values_of(cell) for cell in cells], axis=0) for cells in by_target.values()]
    return np.asarray(np.sum(means, axis=0))


def growth(
    repeats: Repeats, metric: str, axis: str, detail_of: Callable[[CellResult], RunDetail]
) -> dict[str, list[tuple[float, float]]]:
    """Points by configuration. A run that has ended keeps its last value."""
    cells = [cell for by_target in repeats.values() for each in by_target.values() for cell in each]
    end = max((detail_of(cell).curves[axis][:, 0].max(initial=0) for cell in cells), default=0)
    positions = np.linspace(0, end, _POINTS + 1)
    if axis == "pages":
        positions = np.unique(positions.round().clip(1))

    def sampled(cell: CellResult) -> Curve:
        curve = detail_of(cell).curves[axis]
        covered = np.concatenate([[0], curve[:, 1 + METRICS.index(metric)]])
        return covered[np.searchsorted(curve[:, 0], positions, side="right")]

    return {
        key.name: list(zip(positions.tolist(), _summed(by_target, sampled).tolist(), strict=True))
        for key, by_target in repeats.items()
    }


def page_gains(
    repeats: Repeats, metric: str, detail_of: Callable[[CellResult], RunDetail]
) -> dict[str, dict[int, float | None]]:
    """By configuration, what the first 2, 3, ... pages of a site add to its landing page."""
    column = METRICS.index(metric)
    gains = {}
    for configuration, by_target in repeats.items():
        landing, *later = _summed(by_target, lambda c: detail_of(c).first_pages[:, column]).tolist()
        gains[configuration.name] = {n: gain(value, landing) for n, value in enumerate(later, 2)}
    return gains
