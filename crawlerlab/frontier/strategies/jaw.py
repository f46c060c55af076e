"""The order of the JAW crawler: breadth-first, in passes of limited width."""

from collections import OrderedDict
from random import Random

from crawlerlab.frontier.strategies.base import Strategy
from crawlerlab.frontier.visits import Candidate, Settled, Source
from crawlerlab.policy import Policy

_DEEPEST_LEVEL = 15


class Jaw(Strategy):
    """A pass takes at most `jaw_width` links a level; the next starts at the shallowest rest."""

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
