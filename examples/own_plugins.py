"""A strategy and a similarity measure, chosen by import path.

PYTHONPATH=examples crawlerlab crawl measure \
    -a strategy=own_plugins.ShortestFirst -a similarity=own_plugins.SameTitle
"""

import heapq

from crawlerlab.frontier.strategies import Strategy
from crawlerlab.similarity import Measure


class ShortestFirst(Strategy):
    """Visits the shortest pending URL."""

    def __init__(self, policy, random):
        super().__init__(policy, random)
        self.heap = []

    def add(self, source, settled):
        for identity, candidate in source.pending.items():
            heapq.heappush(self.heap, (len(candidate.url), identity, candidate))

    def choose(self):
        while not self.heap[0][-1].pending:
            heapq.heappop(self.heap)
        return self.heap[0][-1]


class SameTitle(Measure):
    """Calls a page a duplicate of the first one with its title."""

    feature = "title"

    def __init__(self, threshold=None):
        super().__init__(threshold)
        self.states = {}

    def fingerprint(self, page):
        return (page.title or "").encode()

    def match(self, fingerprint, seq):
        first = self.states.setdefault(fingerprint, seq)
        return None if first == seq else first
