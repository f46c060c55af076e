"""Repeats Cothey's experiment (2004): each policy crawls from random seed sets of growing size."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crawlerlab.analysis.simulation.corpus import Changes, Corpus, read_corpus
from crawlerlab.analysis.simulation.graph import Discovery, Graph, Web
from crawlerlab.analysis.simulation.reach import Reach, order_is_irrelevant
from crawlerlab.analysis.simulation.workers import run_trials
from crawlerlab.errors import InputError
from crawlerlab.policy import Policy
from crawlerlab.web.urls import host_of

COTHEY: dict[str, Changes] = {
    "path ascent": {"ascend": True},
    "no constraints": {},
    "default port only": {"any_port": False},
    "no queries": {"queries": False},
    **{f"depth up to {depth}": {"max_depth": depth} for depth in (9, 6, 3)},
}
COTHEY_SIZES = range(50, 1001, 50)

LINK_CRAWL, CONTENT_CRAWL, BY_HOST = "link crawl", "content crawl", "link crawl, host by host"

_CONTROL: Changes = {
    **dict.fromkeys(("max_pages", "max_depth", "max_seconds", "fold", "ignore_parameters")),
    **dict.fromkeys(("dive", "ascend", "sitemaps"), False),
    **{"strategy": "bfs", "similarity": "url", "duplicates": "skip", "sample": "none"},
    **{"queries": True, "any_port": True, "topic": None, "seed": 0},
}
"""These options make the control crawler. It keeps the recording's scope, exclusions and robots."""


class PolicyTrial(NamedTuple):
    policy: str
    seed_set_size: int
    trial: int
    source_nodes: int
    cited_nodes: int
    not_recorded_share: float


class PolicySummary(NamedTuple):
    """Holds the means over trials. A standard error is None if there was a single trial."""

    policy: str
    seed_set_size: int
    trials: int
    source_nodes: float
    source_nodes_se: float | None
    cited_nodes: float
    cited_nodes_se: float | None
    cited_per_source: float | None
    cited_per_source_se: float | None
    not_recorded_share: float


@dataclass(frozen=True)
class PolicyStudy:
    corpus: Corpus
    source_nodes: int
    cited_nodes: int
    sizes: list[int]
    control: Policy
    changes: Mapping[str, Changes]
    trials: list[PolicyTrial]
    contrast: list[PolicyTrial]
    """These are the content and link crawls from the largest seed sets."""


def study_policies(
    path: Path,
    policies: Mapping[str, Changes] = COTHEY,
    *,
    shared: Changes | None = None,
    sizes: Sequence[int] = (),
    trials: int = 30,
    workers: int = 1,
) -> PolicyStudy:
    """Run the study. `shared` changes every policy, and a trial's policies share one seed set."""
    control = {**_CONTROL, **(shared or {})}
    corpus = read_corpus(path, [control, *({**control, **own} for own in policies.values())])
    if corpus.kind != "run" or len(corpus.sites) > 1:
        control = {"scope": "all", **control}
    graph = Graph(Web(corpus))
    sizes = _checked_sizes(sizes, len(graph.web.pages))
    chosen = {name: corpus.policy({**control, **own}) for name, own in policies.items()}
    tasks = [(size, trial) for size in sizes for trial in range(trials)]
    crawls = _PolicyCrawls(graph, corpus.policy(control).seed, chosen)
    rows = run_trials("Policies", crawls, tasks, workers)
    crawls.use(_contrasted(corpus, graph.web, control))
    return PolicyStudy(
        corpus=corpus,
        source_nodes=len(graph.web.pages),
        cited_nodes=len(np.unique(graph.cites.indices)),
        sizes=sizes,
        control=corpus.policy(control),
        changes=policies,
        trials=rows,
        contrast=run_trials("Contrast", crawls, tasks[-trials:], workers),
    )


def _checked_sizes(sizes: Sequence[int], pages: int) -> list[int]:
    if max(sizes, default=0) > pages:
        raise InputError(
            f"A seed set cannot have {max(sizes):,} pages: the graph has {pages:,}. "
            "Lower --sizes, or leave it out."
        )
    if sizes or pages >= COTHEY_SIZES[-1]:
        return sorted(set(sizes or COTHEY_SIZES))
    steps = len(COTHEY_SIZES)
    return sorted({math.ceil(pages / 2 * step / steps) for step in range(1, steps + 1)})


def _contrasted(corpus: Corpus, web: Web, control: Changes) -> dict[str, Policy]:
    link = corpus.policy({**control, "similarity": "url", "threshold": None})
    content = corpus.policy({**control, "duplicates": "skip", **corpus.duplicate_test})
    if content.similarity == "exact":
        distinct = {page.features["exact"] for page in web.pages}
        content = link if len(distinct) == len(web.pages) else content
    policies = {LINK_CRAWL: link, CONTENT_CRAWL: content}
    if order_is_irrelevant(link) and len({host_of(page.final_url) for page in web.pages}) > 1:
        policies[BY_HOST] = link
    return policies


_Rules = tuple[Policy, bool]


class _PolicyCrawls:
    """Runs one trial of each policy. Policies that differ only in depth share one search."""

    def __init__(self, graph: Graph, seed: int, policies: Mapping[str, Policy]) -> None:
        self._graph, self._seed = graph, seed
        self._reaches: dict[_Rules, Reach] = {}
        self.use(policies)

    def use(self, policies: Mapping[str, Policy]) -> None:
        """Crawl under these policies from now on. The searches prepared so far are kept."""
        self._policies = policies
        self._names: dict[_Rules, list[str]] = defaultdict(list)
        for name, policy in policies.items():
            if order_is_irrelevant(policy):
                self._names[replace(policy, max_depth=None), name == BY_HOST].append(name)
        for policy, by_host in self._names:
            if (policy, by_host) not in self._reaches:
                self._reaches[policy, by_host] = Reach(self._graph, policy, by_host=by_host)

    def __call__(self, task: tuple[int, int]) -> list[PolicyTrial]:
        size, trial = task
        web = self._graph.web
        random = np.random.default_rng([self._seed, size, trial])
        seeds = random.choice(len(web.pages), size, replace=False).astype(np.int32)
        found: dict[str, Discovery] = {}
        for rules, names in self._names.items():
            depths = [self._policies[name].max_depth for name in names]
            found.update(zip(names, self._reaches[rules].crawl(seeds, depths), strict=True))
        for name, policy in self._policies.items():
            if name not in found:
                found[name] = web.crawl(policy, seeds.tolist(), policy.seed + trial)
        return [PolicyTrial(name, size, trial, *found[name]) for name in self._policies]


def summarise(trials: Iterable[PolicyTrial]) -> list[PolicySummary]:
    groups: dict[tuple[str, int], list[PolicyTrial]] = defaultdict(list)
    for trial in trials:
        groups[trial.policy, trial.seed_set_size].append(trial)
    return [_summary(key, group) for key, group in groups.items()]


def _summary(key: tuple[str, int], group: list[PolicyTrial]) -> PolicySummary:
    sources = _mean_and_error([each.source_nodes for each in group])
    cited = _mean_and_error([each.cited_nodes for each in group])
    ratios = [each.cited_nodes / each.source_nodes for each in group if each.source_nodes]
    ratio, ratio_error = _mean_and_error(ratios) if ratios else (None, None)
    missing = statistics.fmean(each.not_recorded_share for each in group)
    return PolicySummary(*key, len(group), *sources, *cited, ratio, ratio_error, missing)


def _mean_and_error(values: Sequence[float]) -> tuple[float, float | None]:
    error = statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None
    return statistics.fmean(values), error
