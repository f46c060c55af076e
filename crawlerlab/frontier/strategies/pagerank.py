"""Best-first by importance, estimated online (after Abiteboul, Preda and Cobena's OPIC, 2003)."""

from random import Random

from crawlerlab.frontier.strategies.best_first import BestFirst
from crawlerlab.frontier.visits import Settled, Source
from crawlerlab.policy import Policy

_DAMPING = 0.85


class PageRank(BestFirst):
    """A visited page shares its cash equally among its links, and the richest link goes next.

    Each URL starts with PageRank's 1 − d, or the cash would dwindle to nothing down a long path.
    A page pays once: what it receives after its visit is not passed on.
    """

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._cash: dict[str, float] = {}

    def add(self, source: Source, settled: Settled | None) -> None:
        start = 1 - _DAMPING if settled else 1.0
        self._cash.update(dict.fromkeys(source.pending, start))
        self.enter(source, start)
        if settled is None:
            return
        own = settled.visit.candidate.identity
        cash = self._cash.pop(own)
        targets = [link for link in settled.links if link != own] if settled.expanded else []
        for identity in targets:
            if identity in self._cash:
                self._cash[identity] += _DAMPING * cash / len(targets)
                self.raise_score(identity, self._cash[identity])
