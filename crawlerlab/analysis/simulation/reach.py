"""Replaces a crawl by a search in a sparse matrix, where only the set of reached pages matters.

`Web.crawl` is the slow, obvious twin, and a property test holds the two equal.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from crawlerlab.analysis.simulation.graph import Discovery, Graph, Matrix
from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.rules import Constraints
from crawlerlab.policy import LINK_RULES, Policy
from crawlerlab.web.links import Link
from crawlerlab.web.urls import host_of

Indexes = NDArray[np.int32]

_EXHAUSTIVE = {"bfs", "rndbfs", "dfs", "rndstate", "pagerank", "focused", "shark"}


def order_is_irrelevant(policy: Policy) -> bool:
    """Tell whether a crawl reaches the same pages in any order that the policy can give."""
    by_level = policy.strategy in {"bfs", "rndbfs"} and not policy.dive
    return (
        policy.strategy in _EXHAUSTIVE
        and (policy.max_depth is None or by_level)
        and (policy.similarity, policy.sample, policy.link_rules) == ("url", "none", LINK_RULES)
        and not (policy.max_pages or policy.max_seconds or policy.sitemaps or policy.discover)
        and not (policy.fold or policy.ignore_parameters)
    )


class Reach:
    """Finds the pages that a policy reaches. With `by_host`, no link between hosts is followed."""

    def __init__(self, graph: Graph, policy: Policy, *, by_host: bool = False) -> None:
        self._graph, self._policy = graph, policy
        self._scope = graph.scope(policy)
        pages = len(graph.web.pages)
        asks = self._asks()
        links, ends, self._missing = graph.destinations(policy)
        allowed = self._allowed(links)
        self._may_start = allowed[:pages] > 0
        follows = [not (page.nofollow and policy.robots != "ignore") for page in graph.web.pages]
        asks = _diagonal(follows) @ asks @ _diagonal(allowed)
        if by_host:
            names = [host_of(url) if url in links else "" for url in graph.ids]
            numbers = {name: number for number, name in enumerate(set(names))}
            hosts, asks = np.array([numbers[name] for name in names]), asks.tocoo()
            asks.data[hosts[asks.row] != hosts[asks.col]] = 0
        self._asks_for = sparse.csr_array(asks)
        self._asks_for.eliminate_zeros()
        steps = sparse.csr_array(self._asks_for @ ends)
        # One more row leads to the seeds, so that a single search starts from them all.
        self._starts = np.append(steps.indptr, steps.nnz).astype(np.int32)
        self._steps = np.append(steps.indices, np.zeros(pages)).astype(np.int32)
        self._ones = np.ones(len(self._steps))

    def _asks(self) -> Matrix:
        """Mark the URLs that each page offers or that ascent adds, before any constraint."""
        graph = self._graph
        folders = graph.folders if self._policy.ascend else None
        asks = graph.offers.copy()
        if folders is not None:
            pages, known = asks.shape[0], folders.shape[0]
            asks.resize(pages, known)
            in_scope = [self._scope.contains(url) for url in list(graph.ids)[:known]]
            above = (asks @ _diagonal(in_scope) + sparse.eye_array(pages, known)) @ folders
            asks.resize(above.shape)
            asks = sparse.csr_array(asks + above)
        asks.resize(asks.shape[0], len(graph.ids))
        return asks

    def _allowed(self, links: dict[str, Link]) -> NDArray[np.float32]:
        batch = Batch(Observation(final_url=self._scope.home), dict(links))
        Constraints(self._policy, self._scope.home).apply(batch)
        allowed = np.zeros(len(self._graph.ids), np.float32)
        allowed[[self._graph.ids[url] for url in batch.links]] = 1
        return allowed

    def crawl(self, seeds: Indexes, depths: Iterable[int | None]) -> Iterator[Discovery]:
        """Yield what a crawl finds under each depth limit, all from one search."""
        seeds = seeds[self._may_start[seeds]]
        order, parents = self._search(seeds)
        for depth in depths:
            inner, reached = _within(parents, depth)
            cited = self._columns(self._graph.cites, order[1:reached])
            share = 0.0
            if self._missing.any():
                asked = self._columns(self._asks_for, order[1:inner])
                asked[seeds] = True
                share = self._missing[asked].mean() if asked.any() else 0.0
            yield Discovery(reached - 1, int(np.count_nonzero(cited)), float(share))

    def _search(self, seeds: Indexes) -> tuple[Indexes, Indexes]:
        """Return the pages in breadth-first order after the extra row, and each parent's place."""
        root, end = len(self._may_start), self._starts[-2] + len(seeds)
        self._steps[self._starts[-2] : end], self._starts[-1] = seeds, end
        steps = sparse.csr_array(
            (self._ones[:end], self._steps[:end], self._starts), shape=(root + 1, root + 1)
        )
        order, parents = breadth_first_order(steps, root)
        positions = np.empty(root + 1, np.int32)
        positions[order] = np.arange(len(order))
        return order, positions[parents[order[1:]]]

    @staticmethod
    def _columns(matrix: Matrix, rows: Indexes) -> NDArray[np.bool_]:
        chosen = np.zeros(matrix.shape[0], matrix.dtype)
        chosen[rows] = 1
        return np.asarray(matrix.T @ chosen > 0)


def _within(parents: Indexes, depth: int | None) -> tuple[int, int]:
    """Find where the pages above a depth end in the order of a search, and where those at it do."""
    if depth is None:
        return len(parents) + 1, len(parents) + 1
    inner = reached = 1
    for _ in range(min(depth, len(parents)) + 1):
        inner, reached = reached, 1 + int(np.searchsorted(parents, reached))
    return inner, reached


def _diagonal(values: Any) -> Matrix:
    return sparse.diags_array(np.asarray(values, np.float32), format="csr")
