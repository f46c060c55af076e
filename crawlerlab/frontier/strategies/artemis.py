"""Artemis (Artzi et al., 2011): fire the events whose handlers have the most code left to run."""

import heapq
import json
from collections import defaultdict
from itertools import count
from random import Random

from crawlerlab.frontier.strategies import Strategy
from crawlerlab.frontier.visits import Candidate, Settled, Source
from crawlerlab.policy import Policy
from crawlerlab.web.execution import EXECUTED, HANDLERS, UNPLACED, execution_bits

_Handlers = list[tuple[str, int, int]]


class Artemis(Strategy):
    """Takes the click whose handlers have the most characters not yet run; of equals, the oldest.

    A link has no handlers, so without clicks the order is breadth-first.
    """

    wants_execution = True
    wants_handlers = True

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._arrivals = count()
        self._handlers: dict[str, _Handlers] = {}
        self._covered: dict[str, int] = defaultdict(int)  # a bit for each character of a script
        self._heap: list[tuple[int, int, Candidate]] = []  # with scores that may have fallen since

    def add(self, source: Source, settled: Settled | None) -> None:
        features = settled.observation.features if settled else {}
        for script, ran in execution_bits(features.get(EXECUTED, b"{}")):
            self._covered[script] |= ran
        by_selector = json.loads(features.get(HANDLERS, b"{}"))
        for identity, candidate in source.pending.items():
            if candidate.link.kind == "click":
                self._handlers[identity] = by_selector.get(candidate.link.href, [])
            heapq.heappush(self._heap, (-self._unrun(identity), next(self._arrivals), candidate))

    def _unrun(self, identity: str) -> int:
        return sum(
            ((1 << end - start) - 1 & ~(self._covered[script] >> start)).bit_count()
            for script, start, end in self._handlers.get(identity, ())
        )

    def choose(self) -> Candidate:
        while True:
            score, arrival, candidate = self._heap[0]
            if not candidate.pending:
                heapq.heappop(self._heap)
            elif (current := -self._unrun(candidate.identity)) == score:
                return candidate
            else:
                heapq.heapreplace(self._heap, (current, arrival, candidate))

    def discard(self, candidate: Candidate) -> None:
        for script, _, end in self._handlers.pop(candidate.identity, ()):
            if script.startswith(UNPLACED):  # no coverage will come for it, so one firing must do
                self._covered[script] = (1 << end) - 1
