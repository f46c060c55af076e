"""The queue that best-first strategies share."""

import heapq
from itertools import count
from random import Random

from crawlerlab.frontier.strategies.base import Strategy
from crawlerlab.frontier.visits import Candidate, Source
from crawlerlab.policy import Policy

_Entry = tuple[float, int, Candidate]


class BestFirst(Strategy):
    """Takes the pending link with the highest score, and of equals the oldest."""

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._arrivals = count()
        self._entries: dict[str, _Entry] = {}
        self._heap: list[_Entry] = []  # also holds outdated entries, which `choose` drops

    def enter(self, source: Source, score: float) -> None:
        for identity, candidate in source.pending.items():
            entry = self._entries[identity] = (-score, next(self._arrivals), candidate)
            heapq.heappush(self._heap, entry)

    def raise_score(self, identity: str, score: float) -> None:
        """Does nothing if the link is not pending, or has a higher score."""
        entry = self._entries.get(identity)
        if entry and score > -entry[0]:
            entry = self._entries[identity] = (-score, entry[1], entry[2])
            heapq.heappush(self._heap, entry)
            if len(self._heap) > 4 * len(self._entries):
                self._heap = list(self._entries.values())
                heapq.heapify(self._heap)

    def choose(self) -> Candidate:
        while (entry := self._heap[0]) is not self._entries.get(entry[2].identity):
            heapq.heappop(self._heap)
        return entry[2]

    def discard(self, candidate: Candidate) -> None:
        del self._entries[candidate.identity]
