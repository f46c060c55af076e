"""Strategies that choose a source and take its links in order."""

from bisect import bisect_left
from collections import deque
from random import Random

from crawlerlab.frontier.strategies.base import Strategy
from crawlerlab.frontier.visits import Candidate, Settled, Source
from crawlerlab.policy import Policy


class BreadthFirst(Strategy):
    """The first pending link of the oldest state that has any."""

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._sources: deque[Source] = deque()

    def add(self, source: Source, settled: Settled | None) -> None:
        if source.pending:
            self._sources.append(source)

    def choose(self) -> Candidate:
        while not self._sources[0].pending:
            self._sources.popleft()
        return self._sources[0].first()


class DepthFirst(BreadthFirst):
    """The first pending link of the newest state that has any."""

    def add(self, source: Source, settled: Settled | None) -> None:
        if source.pending:
            self._sources.appendleft(source)


class RandomBreadthFirst(BreadthFirst):
    """Breadth-first, with each state's links shuffled once."""

    def add(self, source: Source, settled: Settled | None) -> None:
        if settled:
            order = list(source.pending)
            self.random.shuffle(order)
            for identity in order:
                source.pending.move_to_end(identity)
        super().add(source, settled)


class RandomState(Strategy):
    """Draws a state with pending links, and takes them all before it draws again."""

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._open: list[Source] = []
        self._current: Source | None = None

    def add(self, source: Source, settled: Settled | None) -> None:
        if source.pending:
            self._open.append(source)

    def choose(self) -> Candidate:
        if self._current is None or not self._current.pending:
            self._current = self.random.choice(self._open)
        return self._current.first()

    def discard(self, candidate: Candidate) -> None:
        if not candidate.source.pending:
            del self._open[bisect_left(self._open, candidate.source.number, key=_number)]


def _number(source: Source) -> int:
    return source.number
