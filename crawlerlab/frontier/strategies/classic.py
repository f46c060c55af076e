"""Strategies that go by where a link was found, and not by what it might lead to."""

from bisect import bisect_left
from collections import OrderedDict, deque
from operator import attrgetter
from random import Random

from crawlerlab.frontier.strategies import Strategy
from crawlerlab.frontier.visits import Candidate, Settled, Source
from crawlerlab.policy import Policy


class BreadthFirst(Strategy):
    """Takes the first pending link of the oldest state that has any."""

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
    """Takes the first pending link of the newest state that has any."""

    def add(self, source: Source, settled: Settled | None) -> None:
        if source.pending:
            self._sources.appendleft(source)


class RandomBreadthFirst(BreadthFirst):
    """Goes breadth-first, with each state's links shuffled once."""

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
            index = bisect_left(self._open, candidate.source.number, key=attrgetter("number"))
            del self._open[index]


_DEEPEST_LEVEL = 15


class Jaw(Strategy):
    """Goes breadth-first in passes of at most `jaw_width` links a level, like the JAW crawler."""

    max_depth = _DEEPEST_LEVEL

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._levels: list[OrderedDict[str, Candidate]] = [
            OrderedDict() for _ in range(_DEEPEST_LEVEL + 1)
        ]
        self._depth = 0
        self._taken = 0

    def add(self, source: Source, settled: Settled | None) -> None:
        for identity, candidate in source.pending.items():
            self._levels[candidate.depth][identity] = candidate

    def choose(self) -> Candidate:
        while not self._levels[self._depth] or self._taken == self.policy.jaw_width:
            self._depth = (self._depth + 1) % len(self._levels)
            self._taken = 0
        self._taken += 1
        return next(iter(self._levels[self._depth].values()))

    def discard(self, candidate: Candidate) -> None:
        del self._levels[candidate.depth][candidate.identity]


class Dive(Strategy):
    """Goes on from each new state, as the SoK's crawler does. The strategy picks the restarts."""

    def __init__(self, strategy: Strategy) -> None:
        super().__init__(strategy.policy, strategy.random)
        self._strategy = strategy
        self._current: Source | None = None

    def add(self, source: Source, settled: Settled | None) -> None:
        self._strategy.add(source, settled)
        if settled and settled.expanded:
            self._current = source

    def choose(self) -> Candidate:
        if self._current and self._current.pending:
            return self._current.first()
        candidate = self._strategy.choose()
        self._current = candidate.source
        return candidate

    def discard(self, candidate: Candidate) -> None:
        self._strategy.discard(candidate)

    def follows(self, settled: Settled) -> bool:
        return self._strategy.follows(settled)
