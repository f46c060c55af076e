"""The loop of the SoK's crawler, around any strategy."""

from crawlerlab.frontier.strategies.base import Strategy
from crawlerlab.frontier.visits import Candidate, Settled, Source


class Dive(Strategy):
    """A new state becomes current at once; the strategy only picks where to restart."""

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
