"""Estimates a whole site's means per page from a sampled crawl, with 95% intervals."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawlerlab.frontier.samplers import template_of
from crawlerlab.store.reader import IS_PAGE, RunReader
from crawlerlab.web.urls import host_of, target_of

STATISTICS = ("images", "forms", "external_links")

UNVISITED_REASONS = ("sampled", "page_budget", "time_budget")
"""A URL skipped for one of these would be part of a full crawl."""

Z_95 = 1.959964
"""A 95% interval reaches this many standard errors to either side."""
_LEAST_COPIES = 5

_METHODS = {
    True: "Each page stands for the known URLs of its template, or of its file name where that "
    "recurs in many folders, as in translations. The intervals assume that the pages visited are "
    "a random sample of those",
    False: "Each page counts once. The intervals assume that the pages visited are a random "
    "sample of the known URLs",
}
_CAVEAT = (
    ", which following links does not ensure. They allow for one more page as extreme as any "
    "visited, but not for pages that only unvisited pages link to. To see how often they hold on "
    "a site like yours, run `crawlerlab simulate --study sampling` on a full crawl of it."
)


class Estimate(NamedTuple):
    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Estimates:
    """Holds a mean with its interval for each statistic, and what the means rest on."""

    statistics: dict[str, Estimate]
    pages: int
    """Counts the HTML pages that were visited."""
    unvisited: int
    """Counts the URLs that were found, but left out by the sampler or the budget."""
    assumptions: str


class SampledVisit(NamedTuple):
    """Holds what the estimator needs of one visit."""

    url: str
    depth: int
    values: Sequence[int] | None
    """These are in the order of `STATISTICS`, or None if the visit gave no HTML page."""


@dataclass
class _Stratum:
    """Holds the number of known URLs in a group, and the visits that stand for them."""

    size: int
    sample: list[SampledVisit]

    @property
    def weight(self) -> float:
        return self.size / len(self.sample)


def estimate_run(run: RunReader) -> Estimates | None:
    """Estimate from a run file. A run that was not sampled, or has no page, gives None."""
    if run.policy.sample == "none":
        return None
    query = run.connection.execute
    rows = query(f"SELECT url, depth, {IS_PAGE}, {', '.join(STATISTICS)} FROM pages")
    visits = [SampledVisit(url, depth, rest if page else None) for url, depth, page, *rest in rows]
    unvisited = query("SELECT url FROM skipped WHERE reason IN (?, ?, ?)", UNVISITED_REASONS)
    return estimate(visits, [url for (url,) in unvisited], run.policy.sample)


def estimate(
    visits: Sequence[SampledVisit], unvisited: Sequence[str], sample: str
) -> Estimates | None:
    """Estimate from visits. They are weighted only if the option `sample` is `stratified`."""
    pages = sum(visit.values is not None for visit in visits)
    if not pages:
        return None
    weighted = sample.partition(":")[0] == "stratified"
    whole = _Stratum(len(visits) + len(unvisited), list(visits))
    strata = _stratify(visits, unvisited) if weighted else [whole]
    statistics = {name: _ratio(strata, column) for column, name in enumerate(STATISTICS)}
    if pages < 2 and unvisited:
        statistics = {name: Estimate(found.value, None, None) for name, found in statistics.items()}
    return Estimates(statistics, pages, len(unvisited), _METHODS[weighted] + _CAVEAT)


def _stratify(visits: Sequence[SampledVisit], unvisited: Iterable[str]) -> list[_Stratum]:
    """Group the URLs into strata. Start pages were not drawn, so they stand only for themselves."""
    starts = [visit for visit in visits if visit.depth == 0]
    drawn = [visit for visit in visits if visit.depth > 0]
    copies = Counter(map(_file_name, [*(visit.url for visit in drawn), *unvisited]))
    visited_copies = Counter(_file_name(visit.url) for visit in drawn)

    def key(url: str) -> Hashable:
        name = _file_name(url)
        recurs = name[1] and copies[name] >= _LEAST_COPIES and visited_copies[name] >= 2
        return name if recurs else template_of(url)

    groups: dict[Hashable, _Stratum] = defaultdict(lambda: _Stratum(0, []))
    for visit in drawn:
        stratum = groups[key(visit.url)]
        stratum.size += 1
        stratum.sample.append(visit)
    for url in unvisited:
        groups[key(url)].size += 1

    strata, rest = [_Stratum(len(starts), starts)], _Stratum(0, [])
    for stratum in groups.values():
        if len(stratum.sample) >= min(2, stratum.size):
            strata.append(stratum)
        else:
            rest.size += stratum.size
            rest.sample += stratum.sample
    if len(rest.sample) < 2:  # too few to speak for the rest, so all the visits do
        strata.append(_Stratum(len(rest.sample), rest.sample))
        rest = _Stratum(rest.size - len(rest.sample), list(visits))
    return [stratum for stratum in (*strata, rest) if stratum.size]


def _file_name(url: str) -> tuple[str, str]:
    return host_of(url), target_of(url).rpartition("/")[2]


def _ratio(strata: list[_Stratum], column: int) -> Estimate:
    """Apply the stratified ratio estimator, since the number of HTML pages is itself estimated."""
    values = [[v.values[column] for v in s.sample if v.values is not None] for s in strata]
    pages = sum(s.weight * len(found) for s, found in zip(strata, values, strict=True))
    mean = sum(s.weight * sum(found) for s, found in zip(strata, values, strict=True)) / pages
    variance = unseen_weight = 0.0
    for stratum, found in zip(strata, values, strict=True):
        taken = len(stratum.sample)
        borrowed = stratum.size < taken
        if stratum.size == taken or taken < 2:
            continue
        residuals = [value - mean for value in found]
        spread = (sum(r * r for r in residuals) - sum(residuals) ** 2 / taken) / (taken - 1)
        left = stratum.size if borrowed else stratum.size * (stratum.size - taken) / taken
        variance += left * max(spread, 0.0) / pages**2
        unseen_weight = max(unseen_weight, 1.0 if borrowed else stratum.weight - 1)
    largest = max(value for found in values for value in found)
    down, up = unseen_weight * mean / pages, unseen_weight * max(largest - mean, 1) / pages
    low = max(mean - down - Z_95 * math.sqrt(variance + down**2), 0.0)
    return Estimate(mean, low, _gamma_limit(mean + up, variance + up**2))


def _gamma_limit(mean: float, variance: float) -> float:
    """Return Fay and Feuer's (1997) upper limit. The counts are too skewed for a normal one."""
    from scipy.special import gammaincinv

    if not variance:
        return mean
    return float(gammaincinv(mean * mean / variance, 0.975)) * variance / mean
