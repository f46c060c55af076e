"""Joins a corpus into one web, to crawl through the frontier or to search as sparse matrices."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crawlerlab.analysis.simulation.corpus import Corpus
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.rules import Scope, folders_above
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.policy import Policy
from crawlerlab.replay.driver import BatchCache, SiteReplay
from crawlerlab.replay.site import NOT_RECORDED, VisitIndex, VisitPath
from crawlerlab.web.domains import party_of
from crawlerlab.web.links import NAVIGATION_KINDS, Link
from crawlerlab.web.urls import is_web, origin_of, without_port

Matrix = Any


class Discovery(NamedTuple):
    """Counts what one crawl found."""

    source_nodes: int
    """These are the HTML pages whose links it read."""
    cited_nodes: int
    """These are the distinct targets, of any kind, that those pages name."""
    not_recorded_share: float
    """This is a share of the URLs that it asked for on the recorded sites."""


class Web:
    """Presents a corpus as one site, which a crawl can enter from any set of seed pages."""

    def __init__(self, corpus: Corpus) -> None:
        self.site = _join(list(corpus.sites.values()))
        pages: dict[str, Observation] = {}
        for seq in self.site.paths:
            if (observation := self.site.load(seq)).is_page:
                pages.setdefault(observation.final_url, observation)
        self.pages = [pages[url] for url in sorted(pages, key=lambda url: (without_port(url), url))]
        """They are sorted, so that seeds depend neither on a file's order nor on a free port."""
        has_gaps = corpus.kind != "edge list"  # there, a target without links is a mere target
        self.parties = frozenset(map(party_of, pages) if has_gaps else ())
        self._batches: dict[Policy, BatchCache] = {}

    def crawl(self, policy: Policy, seeds: Sequence[int], seed: int) -> Discovery:
        """Crawl from the `pages` that `seeds` index. `seed` is for the policy's random choices."""
        batches = self._batches.setdefault(policy, BatchCache())
        # The empty root page is a visit too, so the budget grows by one.
        policy = replace(policy, seed=seed, max_pages=policy.max_pages and policy.max_pages + 1)
        starts = [self.pages[index].final_url for index in seeds]
        sources: set[str] = set()
        cited: set[str | None] = set()
        asked = missing = 0
        for settled in SiteReplay(self.site, policy, starts, batches):
            observation = settled.observation
            if settled.expanded:
                sources.add(observation.final_url)
                cited.update([link.url for link in observation.links])
            if observation.error != NOT_RECORDED:
                asked += not settled.visit.lands
            elif party_of(observation.final_url) in self.parties:
                asked += 1
                missing += 1
        return Discovery(len(sources), len(cited - {None}), missing / max(asked, 1))


def _join(sites: list[VisitIndex]) -> VisitIndex:
    """Join sites under an empty first page that anchors the scope, so that all seeds fare alike."""
    first = next(site for site in sites if site.paths)
    home = first.paths[1].final_url
    anchor = first.start_url if origin_of(first.start_url) == origin_of(home) else home
    root = f"{anchor.partition('#')[0]}#seeds"
    routes = {1: VisitPath(root, None, [], root, None, 0)}
    observations = {1: Observation(final_url=root, status=204)}
    answers = SiteInputs(sitemaps=[file for site in sites for file in site.inputs.sitemaps or []])
    for site in sites:
        answers.robots.update(site.inputs.robots)
        for seq, route in site.paths.items():
            if route.action is None:  # a click or a POST cannot be a seed, or be cited
                observation = site.load(seq)
                if any(link.action for link in observation.links):
                    plain = [link for link in observation.links if not link.action]
                    observation = replace(observation, links=plain)
                observations[len(routes) + 1] = observation
                routes[len(routes) + 1] = route
    joined = VisitIndex(root, answers, routes, observations.__getitem__)
    joined.manifest = first.manifest
    return joined


class Destinations(NamedTuple):
    """Says where the request for each URL ends, which no constraint on links affects."""

    links: dict[str, Link]
    """These URLs are in scope and allowed, and do not lead off the recorded sites."""
    ends: Matrix
    """Each URL's row marks the page that it ends on."""
    missing: NDArray[np.bool_]


class Graph:
    """Holds a web's links as matrices with a row per page and a column per URL, pages first."""

    def __init__(self, web: Web) -> None:
        self.web = web
        self.ids = {page.final_url: index for index, page in enumerate(web.pages)}
        self._destinations: dict[tuple[str, str, int], Destinations] = {}
        self.cites = self.matrix([link.url for link in p.links if link.url] for p in web.pages)
        self.offers = self.matrix(
            [link.url for link in page.links if link.url and link.kind in NAVIGATION_KINDS]
            for page in web.pages
        )

    def matrix(self, rows: Iterable[Sequence[str]]) -> Matrix:
        """Build a matrix from each row's URLs. A URL that is new gets the next column."""
        ids = self.ids
        columns = [[ids.setdefault(url, len(ids)) for url in row] for row in rows]
        starts = np.cumsum([0, *map(len, columns)])
        indices = np.fromiter(chain.from_iterable(columns), np.int32, starts[-1])
        matrix = sparse.csr_array(
            (np.ones(len(indices), np.float32), indices, starts.astype(np.int32)),
            shape=(len(columns), len(ids)),
        )
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def folders(self) -> Matrix:
        """Each row marks the folders above one of the URLs that are known so far."""
        return self.matrix(list(folders_above(u)) if is_web(u) else [] for u in list(self.ids))

    def scope(self, policy: Policy) -> Scope:
        return Scope(policy.scope, self.web.site.start_url, self.web.site.start_url)

    def destinations(self, policy: Policy) -> Destinations:
        key = (policy.scope, policy.robots, len(self.ids))
        if key not in self._destinations:
            self._destinations[key] = self._request_all(policy)
        return self._destinations[key]

    def _request_all(self, policy: Policy) -> Destinations:
        web, scope = self.web, self.scope(policy)

        def refusal(url: str) -> str | None:
            if not scope.contains(url):
                return "redirected_away"
            return (
                web.site.robots(origin_of(url)).refusal(url) if policy.robots != "ignore" else None
            )

        links, starts, ends = {}, [], []
        missing = np.zeros(len(self.ids), np.bool_)
        for url, column in self.ids.items():
            if refusal(url):
                continue
            answer = web.site.replay(url, None, refusal).observation
            if answer.is_page:
                starts.append(column)
                ends.append(self.ids[answer.final_url])
            elif answer.error == NOT_RECORDED:
                if not (web.parties and party_of(answer.final_url) in web.parties):
                    continue
                missing[column] = True
            links[url] = Link("a", url, url, True)
        shape = (len(self.ids), len(web.pages))
        matrix = sparse.csr_array((np.ones(len(starts)), (starts, ends)), shape)
        return Destinations(links, matrix, missing)
