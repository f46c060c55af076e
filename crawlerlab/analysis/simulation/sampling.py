"""Tests, as Gwetu did, whether a sample of a site gives the statistics of a full crawl."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from crawlerlab.analysis.estimates import STATISTICS, UNVISITED_REASONS, SampledVisit, estimate
from crawlerlab.analysis.simulation.corpus import Changes, Corpus, read_corpus
from crawlerlab.analysis.simulation.workers import run_trials
from crawlerlab.errors import InputError
from crawlerlab.frontier.observation import Observation
from crawlerlab.policy import Policy
from crawlerlab.replay.driver import BatchCache, SiteReplay
from crawlerlab.replay.site import NOT_RECORDED

SAMPLERS = ("none", "alternate", "every:5", "random", "stratified")
SIZES = (0.05, 0.1, 0.2, 0.5, 1.0)
ALL = "all"
"""In a summary, this stands for every site or for every statistic."""

_TAKE_THE_SIZE = {"random", "stratified"}
_FULL: Changes = {"sample": "none", "max_pages": None, "max_seconds": None, "sitemaps": False}


class SamplingTrial(NamedTuple):
    site: str
    sampler: str
    size: float
    seed: int
    statistic: str
    truth: float
    estimate: float | None
    low: float | None
    high: float | None
    pages: int
    pages_saved: float
    bytes_saved: float
    not_recorded_share: float


class SamplingSummary(NamedTuple):
    """Pools trials. Errors and widths are relative to the truth, so a truth of 0 has none."""

    site: str
    sampler: str
    size: float
    statistic: str
    truth: float | None
    median_estimate: float | None
    median_error: float | None
    mean_error: float | None
    intervals_hold: float | None
    median_interval_width: float | None
    pages_saved: float
    bytes_saved: float
    not_recorded_share: float


@dataclass(frozen=True)
class SamplingStudy:
    corpus: Corpus
    control: Policy
    pages: dict[str, int]
    """Counts the recorded visits of each site's full crawl."""
    not_recorded_share: float
    """This is a share of the full crawls' visits."""
    trials: list[SamplingTrial]


class _SampledCrawl(NamedTuple):
    visits: list[SampledVisit]
    unvisited: list[str]
    size_bytes: int
    missing: int


def study_sampling(
    path: Path,
    samplers: Sequence[str] = SAMPLERS,
    *,
    shared: Changes | None = None,
    sizes: Sequence[float] = (),
    trials: int = 30,
    workers: int = 1,
) -> SamplingStudy:
    """Run the study. A size is a page budget as a share of the full crawl, and a sampler's `P`."""
    if fixed := {"sample", "max_pages"} & set(shared or {}):
        raise InputError(f"The study sets {min(fixed)} itself. Use --sampler and --sizes.")
    control = {**_FULL, **(shared or {})}
    uses = [{**control, "sample": _sample(sampler, 1)} for sampler in samplers]
    corpus = read_corpus(path, [control, *uses])
    if corpus.kind == "edge list":
        raise InputError("An edge list has no images or forms to count. Use a run or a WARC file.")
    crawls = _SamplingCrawls(corpus, corpus.policy(control), trials)
    if not crawls.full:
        raise InputError("The full crawl reaches no HTML page under these options. Loosen them.")
    tasks = [
        (site, sampler, size)
        for site in crawls.full
        for sampler in dict.fromkeys(samplers)
        for size in sorted(set(sizes or SIZES))
    ]
    missing = sum(full.missing for full in crawls.full.values())
    pages = {site: len(full.visits) for site, full in crawls.full.items()}
    share = missing / (missing + sum(pages.values()))
    rows = run_trials("Samplers", crawls, tasks, workers)
    return SamplingStudy(corpus, crawls.policy, pages, share, rows)


def _sample(sampler: str, size: float) -> str:
    return f"{sampler}:{size}" if sampler in _TAKE_THE_SIZE else sampler


class _SamplingCrawls:
    """Replays each site in full once, and then under a sampler and a budget for each task."""

    def __init__(self, corpus: Corpus, policy: Policy, trials: int) -> None:
        self.policy = policy
        self._sites, self._trials = corpus.sites, trials
        self._batches = {site: BatchCache() for site in corpus.sites}
        self._values: dict[tuple[str, int | None], list[int]] = {}
        crawls = {site: self._crawl(site, policy) for site in corpus.sites}
        self.full = {s: crawl for s, crawl in crawls.items() if any(v.values for v in crawl.visits)}

    def _crawl(self, site: str, policy: Policy) -> _SampledCrawl:
        replay = SiteReplay(self._sites[site], policy, batches=self._batches[site])
        visits, size_bytes, missing = [], 0, 0
        for settled in replay:
            found, key = settled.observation, (site, replay.recorded_seq)
            if found.error == NOT_RECORDED:
                missing += 1
                continue
            if found.is_page and key not in self._values:
                self._values[key] = _statistics(found)
            visit = settled.visit
            visits.append(SampledVisit(visit.url, visit.candidate.depth, self._values.get(key)))
            size_bytes += found.size_bytes or 0
        skipped = replay.frontier.skips.drain().items()
        unvisited = [link.partition(" ")[0] for link, why in skipped if why in UNVISITED_REASONS]
        return _SampledCrawl(visits, unvisited, size_bytes, missing)

    def __call__(self, task: tuple[str, str, float]) -> list[SamplingTrial]:
        site, sampler, size = task
        full = self.full[site]
        truths = zip(*(visit.values for visit in full.visits if visit.values), strict=True)
        means = dict(zip(STATISTICS, map(statistics.fmean, truths), strict=True))
        budget = math.ceil(size * len(full.visits)) if size < 1 else None
        policy = replace(self.policy, sample=_sample(sampler, size), max_pages=budget)
        rows = []
        for seed in range(policy.seed, policy.seed + (self._trials if _is_random(policy) else 1)):
            crawl = self._crawl(site, replace(policy, seed=seed))
            found = estimate(crawl.visits, crawl.unvisited, policy.sample)
            costs = (
                len(crawl.visits),
                1 - len(crawl.visits) / len(full.visits),
                1 - crawl.size_bytes / max(full.size_bytes, 1),
                crawl.missing / max(crawl.missing + len(crawl.visits), 1),
            )
            for name, truth in means.items():
                value, low, high = found.statistics[name] if found else (None, None, None)
                rows.append(
                    SamplingTrial(site, sampler, size, seed, name, truth, value, low, high, *costs)
                )
        return rows


def _statistics(page: Observation) -> list[int]:
    return [page.images or 0, page.forms or 0, page.external_links]


def _is_random(policy: Policy) -> bool:
    name, _, argument = policy.sample.partition(":")
    takes_all = name in _TAKE_THE_SIZE and float(argument) == 1
    fixed_links = takes_all or name in {"none", "alternate", "every"}
    return not fixed_links or policy.strategy not in {"bfs", "dfs", "jaw", "pagerank"}


def summarise(trials: Iterable[SamplingTrial]) -> list[SamplingSummary]:
    """Return a row for each site and statistic, and rows that pool them."""
    groups: dict[tuple[str, str, float, str], list[SamplingTrial]] = defaultdict(list)
    for trial in trials:
        for site in (ALL, trial.site):
            for statistic in (trial.statistic, ALL):
                groups[site, trial.sampler, trial.size, statistic].append(trial)
    return [_summary(key, group) for key, group in groups.items()]


def _summary(key: tuple[str, str, float, str], group: list[SamplingTrial]) -> SamplingSummary:
    counted = [trial for trial in group if trial.truth]
    errors = [abs((t.estimate or 0) - t.truth) / t.truth for t in counted]
    intervals = [(t.low, t.truth, t.high) for t in counted if t.low is not None and t.high]
    hold = sum(low - 1e-9 <= truth <= high + 1e-9 for low, truth, high in intervals)
    single = len({(trial.site, trial.statistic) for trial in group}) == 1
    return SamplingSummary(
        *key,
        group[0].truth if single else None,
        _median([t.estimate for t in group if t.estimate is not None]) if single else None,
        _median(errors),
        statistics.fmean(errors) if errors else None,
        hold / len(counted) if counted else None,
        _median([(high - low) / truth for low, truth, high in intervals]),
        statistics.fmean(trial.pages_saved for trial in group),
        statistics.fmean(trial.bytes_saved for trial in group),
        statistics.fmean(trial.not_recorded_share for trial in group),
    )


def _median(values: list[float]) -> float | None:
    return statistics.median(values) if values else None
