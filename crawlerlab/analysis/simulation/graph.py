"""A web as sparse matrices."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crawlerlab.analysis.simulation.web import Web
from crawlerlab.frontier.rules import folders_above
from crawlerlab.frontier.scope import Scope
from crawlerlab.policy import Policy
from crawlerlab.replay import NOT_RECORDED
from crawlerlab.web.domains import party_of
from crawlerlab.web.links import NAVIGATION_KINDS, Link
from crawlerlab.web.urls import is_web, origin_of

Matrix = Any


class Destinations(NamedTuple):
    """Where requests end, which the constraints on links do not affect."""

    links: dict[str, Link]
    """The URLs that are in scope and open, but for those that lead off the recorded sites."""
    ends: Matrix
    """For each URL, the page that it ends on."""
    missing: NDArray[np.bool_]


class Graph:
    """Rows are the web's pages. Columns are URLs: the pages' own first, in the same order."""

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
        """A URL that is new gets the next column."""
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
        """For each URL that is known so far, the folders above it."""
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
            return web.site.robots(origin_of(url)).refusal(url) if policy.robots == "obey" else None

        links, starts, ends = {}, [], []
        missing = np.zeros(len(self.ids), np.bool_)
        for url, column in self.ids.items():
            if refusal(url):
                continue
            answer = web.site.answer(url, None, refusal).observation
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
