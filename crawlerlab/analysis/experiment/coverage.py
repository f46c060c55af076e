"""Reads the cells' run files to find how coverage overlaps between them, and how it grew."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from crawlerlab.analysis.caveats import not_recorded
from crawlerlab.analysis.experiment.ranking import Repeats, gain, representative
from crawlerlab.analysis.experiment.results import METRICS, CellResult, Configuration
from crawlerlab.analysis.metrics import coverage_curve
from crawlerlab.store.coverage import covered_lines
from crawlerlab.store.reader import RunReader
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.urls import host_of, origin_of

RECRAWLS = (2, 3)
RANDOM_STRATEGIES = {"rndbfs", "rndstate", "novelty", "explorer", "curiosity"}
FIRST_PAGES = 50
_POINTS = 100

Curve = NDArray[np.float64]
"""Each row is a position on the axis, followed by a value for each of METRICS."""


class ItemIndex:
    """Numbers the items of one target, so that a run's set is the bits of one integer."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def bits(self, items: Iterable[Hashable]) -> int:
        numbers = [self._numbers.setdefault(item, len(self._numbers)) for item in items]
        flags = np.zeros(len(self._numbers), bool)
        flags[numbers] = True
        return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


@dataclass
class RunDetail:
    """Holds what the analysis needs from one cell's run file, so that the file is opened once."""

    bits: dict[str, int]
    curves: dict[str, Curve]
    """The keys are "pages" and "seconds"."""
    first_pages: Curve
    """Row n holds each of METRICS after n + 1 visits per site."""
    not_recorded: tuple[int, int] | None
    live: bool


Details = dict[CellResult, RunDetail]
Indexes = dict[str, ItemIndex]


def read_detail(run: RunReader, items: Indexes) -> RunDetail:
    """Read one run. `items` has an index for each metric, which the target's runs all share."""
    sites = dict(run.connection.execute("SELECT site, url FROM sites WHERE url IS NOT NULL"))
    return RunDetail(
        bits={metric: items[metric].bits(found) for metric, found in _items(run, sites).items()},
        curves={"pages": _curve(run, "seq"), "seconds": _curve(run, "seconds")},
        first_pages=_first_pages(run),
        not_recorded=not_recorded(run),
        live=not all(is_loopback_host(host_of(url)) for url in sites.values()),
    )


def _curve(run: RunReader, along: Literal["seq", "seconds"]) -> Curve:
    rows = [[point[key] or 0 for key in (along, *METRICS)] for point in coverage_curve(run, along)]
    return np.array(rows, float).reshape(-1, 1 + len(METRICS))


def _items(run: RunReader, sites: dict[str, str]) -> dict[str, Iterable[Hashable]]:
    """Return the covered items by metric, without the site's address, whose port varies by cell."""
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


def _first_pages(run: RunReader) -> Curve:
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


def overlaps(
    repeats: Repeats, metric: str, baseline: Configuration, details: Details
) -> dict[str, Any]:
    """Compare each configuration's items with the baseline's, the others' and its own repeats'.

    A configuration's items are those of the run that the rankings take. `hits` counts the items
    that exactly so many configurations reached.
    """
    counts: dict[Configuration, Counter[str]] = defaultdict(Counter)
    hits: Counter[int] = Counter()
    for target in next(iter(repeats.values()), {}):
        chosen = {key: representative(by[target], metric) for key, by in repeats.items()}
        sets = {key: details[cell].bits[metric] for key, cell in chosen.items()}
        reached = reached_twice = 0
        for own in sets.values():
            reached, reached_twice = reached | own, reached_twice | (reached & own)
        hits += _hits(list(sets.values()), reached.bit_length())
        base = sets.get(baseline, 0)
        for configuration, own in sets.items():
            parts = {
                "shared": own & base,
                "gained": own & ~base,
                "missed": base & ~own,
                "known": own & reached_twice,
                "unique": own & ~reached_twice,
                "all": reached,
            }
            counts[configuration].update({name: bits.bit_count() for name, bits in parts.items()})
    others = [key for key in counts if key != baseline] if baseline in counts else []
    return {
        "baseline": [_against_baseline(key.name, counts[key]) for key in others],
        "union": [_against_union(key.name, counts[key]) for key in counts if len(counts) > 1],
        "hits": dict(sorted(hits.items())),
        "recrawls": _recrawls(repeats, metric, details),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _against_baseline(name: str, counts: Counter[str]) -> dict[str, Any]:
    """Give shares of the baseline's items, so that they can be compared and subtracted."""
    parts = {part: counts[part] for part in ("shared", "gained", "missed")}
    whole = parts["shared"] + parts["missed"]
    shares = {f"{part}_share": _share(count, whole) for part, count in parts.items()}
    jaccard = _share(parts["shared"], sum(parts.values()))
    return {"name": name, **parts, **shares, "jaccard": jaccard}


def _against_union(name: str, counts: Counter[str]) -> dict[str, Any]:
    parts = {part: counts[part] for part in ("known", "unique")}
    shares = {f"{part}_share": _share(count, counts["all"]) for part, count in parts.items()}
    return {"name": name, **parts, **shares, "union": counts["all"]}


def _hits(sets: list[int], width: int) -> Counter[int]:
    size_bytes = width // 8 + 1
    times = np.zeros(size_bytes * 8, np.int32)
    for bits in sets:
        times += np.unpackbits(np.frombuffer(bits.to_bytes(size_bytes, "little"), np.uint8))
    return Counter({n: int(items) for n, items in enumerate(np.bincount(times)) if n and items})


def _recrawls(repeats: Repeats, metric: str, details: Details) -> list[dict[str, Any]]:
    """Find what a second and a third crawl add to the first, and the SoK's two averages of that."""
    rows = []
    kinds: dict[str, list[dict[int, float]]] = defaultdict(list)
    for configuration, by_target in repeats.items():
        crawls = min(max(RECRAWLS), *map(len, by_target.values()))
        sizes: Counter[int] = Counter()
        for cells in by_target.values():
            union = 0
            for number, cell in enumerate(cells[:crawls], 1):
                union |= details[cell].bits[metric]
                sizes[number] += union.bit_count()
        gains = {n: gain(sizes[n], sizes[1]) or 0.0 for n in RECRAWLS if n <= crawls}
        if gains:
            rows.append({"name": configuration.name, "gains": gains})
            random = configuration.strategy in RANDOM_STRATEGIES
            kinds["Mean of random strategies" if random else "Mean of the others"].append(gains)
    for name, group in kinds.items() if len(kinds) > 1 else ():
        known = {n: [gains[n] for gains in group if n in gains] for n in RECRAWLS}
        rows.append({"name": name, "gains": {n: fmean(each) for n, each in known.items() if each}})
    return rows


def _summed(
    by_target: dict[str, list[CellResult]], values_of: Callable[[CellResult], Curve]
) -> Curve:
    """Average over each target's repeats, and sum over the targets."""
    means = [np.mean([values_of(cell) for cell in cells], axis=0) for cells in by_target.values()]
    return np.asarray(np.sum(means, axis=0))


def growth(
    repeats: Repeats, metric: str, axis: str, details: Details
) -> dict[str, list[tuple[float, float]]]:
    """Return each configuration's coverage curve. A run that has ended keeps its last value."""
    cells = [cell for by_target in repeats.values() for each in by_target.values() for cell in each]
    end = max((details[cell].curves[axis][:, 0].max(initial=0) for cell in cells), default=0)
    positions = np.linspace(0, end, _POINTS + 1)
    if axis == "pages":
        positions = np.unique(positions.round().clip(1))

    def sampled(cell: CellResult) -> Curve:
        curve = details[cell].curves[axis]
        covered = np.concatenate([[0], curve[:, 1 + METRICS.index(metric)]])
        return covered[np.searchsorted(curve[:, 0], positions, side="right")]

    return {
        key.name: list(zip(positions.tolist(), _summed(by_target, sampled).tolist(), strict=True))
        for key, by_target in repeats.items()
    }


def page_gains(
    repeats: Repeats, metric: str, details: Details
) -> dict[str, dict[int, float | None]]:
    """Find what the first 2, 3, ... pages of a site add to its landing page, by configuration."""
    column = METRICS.index(metric)
    gains = {}
    for configuration, by_target in repeats.items():
        landing, *later = _summed(by_target, lambda c: details[c].first_pages[:, column]).tolist()
        gains[configuration.name] = {n: gain(value, landing) for n, value in enumerate(later, 2)}
    return gains
