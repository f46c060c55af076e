"""Strategies that score each link and take the best: by importance, or by the `topic`."""

import heapq
from itertools import count
from random import Random

from crawlerlab.errors import InputError
from crawlerlab.frontier.strategies import Strategy
from crawlerlab.frontier.topic import RELEVANT, Relevance, Topic
from crawlerlab.frontier.visits import Candidate, Settled, Source
from crawlerlab.policy import Policy
from crawlerlab.web.page import Page

_HeapItem = tuple[float, int, Candidate]


class BestFirst(Strategy):
    """Takes the pending link with the highest score, and of equals the oldest."""

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._arrivals = count()
        self._entries: dict[str, _HeapItem] = {}
        self._heap: list[_HeapItem] = []  # also holds outdated entries, which `choose` drops

    def enter(self, source: Source, score: float) -> None:
        for identity, candidate in source.pending.items():
            entry = self._entries[identity] = (-score, next(self._arrivals), candidate)
            heapq.heappush(self._heap, entry)

    def raise_score(self, identity: str, score: float) -> None:
        """Raise a link's score, unless the link is not pending or already has a higher one."""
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


_DAMPING = 0.85


class PageRank(BestFirst):
    """Estimates importance online, after OPIC (Abiteboul, Preda and Cobena, 2003).

    A visited page shares its cash equally among its links, and the richest link goes next. Each URL
    starts with PageRank's 1 − d, or the cash would dwindle to nothing down a long path. A page pays
    once: what it receives after its visit is not passed on.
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


_DECAY = 0.5
_ANCHOR_WEIGHT = 0.8
_INHERITED_WEIGHT = 0.5


class Focused(BestFirst):
    """Scores a link by the page nearest to the topic that offers it. Start URLs go first."""

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        if not policy.topic:
            raise InputError(
                f"strategy={policy.strategy} needs a topic. Add -a topic='some words'."
            )
        self._topic = Topic(policy.topic)
        self.feature = self._topic.feature

    def describe(self, page: Page) -> bytes:
        return self._topic.describe(page)

    def add(self, source: Source, settled: Settled | None) -> None:
        self.enter(source, 0.0 if settled else 1.0)
        if settled and settled.expanded:
            relevance = Relevance.unpack(settled.observation.features[self._topic.feature])
            self._score_links(settled, relevance)

    def _score_links(self, settled: Settled, relevance: Relevance) -> None:
        for identity in settled.links:
            self.raise_score(identity, relevance.page)


class Shark(Focused):
    """Shark-Search (Hersovici et al., 1998): inherited score, anchor text and its context.

    The paper gives up a path after some irrelevant pages. Here such links only sink in the queue.
    """

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._inherited: dict[str, float] = {}

    def _score_links(self, settled: Settled, relevance: Relevance) -> None:
        own = self._inherited.get(settled.visit.candidate.identity, 0.0)
        inherited = _DECAY * (relevance.page if relevance.page >= RELEVANT else own)
        for identity in settled.links:
            anchor, context = relevance.links.get(identity, (0.0, 0.0))
            nearby = _ANCHOR_WEIGHT * anchor + (1 - _ANCHOR_WEIGHT) * (1.0 if anchor else context)
            self.raise_score(
                identity, _INHERITED_WEIGHT * inherited + (1 - _INHERITED_WEIGHT) * nearby
            )
            if inherited > self._inherited.get(identity, 0.0):
                self._inherited[identity] = inherited


_FISH_LIFE = 3


class Fish(Focused):
    """Fish-Search (De Bra and Post, 1994): the links of relevant pages first, while paths live.

    A path dies at its third irrelevant page in a row. Another path may still offer its links.
    """

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._lives: dict[str, int] = {}

    def add(self, source: Source, settled: Settled | None) -> None:
        # What no page offered, such as a start URL, begins a path.
        if not (settled and settled.expanded):
            self._lives.update(dict.fromkeys(source.pending, _FISH_LIFE))
        super().add(source, settled)

    def _life_after(self, settled: Settled) -> int:
        """Return how many irrelevant pages the path may still meet."""
        if Relevance.unpack(settled.observation.features[self._topic.feature]).page >= RELEVANT:
            return _FISH_LIFE
        return self._lives[settled.visit.candidate.identity] - 1

    def follows(self, settled: Settled) -> bool:
        return not settled.expanded or self._life_after(settled) > 0

    def _score_links(self, settled: Settled, relevance: Relevance) -> None:
        life = self._life_after(settled)
        for identity in settled.links:
            self.raise_score(identity, float(life == _FISH_LIFE))
            if life > self._lives.get(identity, 0):
                self._lives[identity] = life
