"""WebExplor's curiosity (Zheng et al., 2021): Q-learning that rewards rarely taken transitions."""

import heapq
import math
from collections import Counter, OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from random import Random

from crawlerlab.frontier.samplers import template_of
from crawlerlab.frontier.strategies import Strategy
from crawlerlab.frontier.visits import Candidate, Settled, Source
from crawlerlab.policy import Policy

_DISCOUNT = 0.95
_UNTRIED_VALUE = 1 / (1 - _DISCOUNT)
"""The worth of a new transition at every step, which no tried action can exceed."""

_MAX_DULL_VISITS = 5
"""The walk is stuck after this many visits in a row without a new transition."""


@dataclass(slots=True, eq=False)
class _Action:
    """The links of one kind on the pages of one kind."""

    number: int
    value: float = _UNTRIED_VALUE
    taken: int = 0
    outcomes: Counter[Hashable] = field(default_factory=Counter)
    """How often it led to each kind of page."""
    pending: OrderedDict[str, Candidate] = field(default_factory=OrderedDict)


class Curiosity(Strategy):
    """Walks from page to page by the learnt values, and restarts from the rarest action when stuck.

    A URL is visited only once, so it could teach nothing. Pages and links are therefore counted by
    their URL templates, and a duplicate counts as the state that it repeats.
    """

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._actions: dict[Hashable, _Action] = {}
        self._action_of: dict[str, _Action] = {}
        self._page_kinds: dict[int, Hashable] = {}
        self._rarest: list[tuple[int, int, _Action]] = []  # also holds outdated entries
        self._here: dict[_Action, OrderedDict[str, Candidate]] = {}
        self._dull_visits = 0

    def add(self, source: Source, settled: Settled | None) -> None:
        page = self._page_kind(settled) if settled else None
        offered: dict[_Action, OrderedDict[str, Candidate]] = {}
        for identity, candidate in source.pending.items():
            link = candidate.link
            key = page, template_of(candidate.url), link.kind, link.text if link.action else ""
            if (action := self._actions.get(key)) is None:
                action = self._actions[key] = _Action(len(self._actions))
            if not action.pending:
                heapq.heappush(self._rarest, (action.taken, action.number, action))
            self._action_of[identity] = action
            action.pending[identity] = candidate
            offered.setdefault(action, OrderedDict())[identity] = candidate
        if settled:
            self._here = offered
            self._learn(self._action_of.pop(settled.visit.candidate.identity), page)

    def _page_kind(self, settled: Settled) -> Hashable:
        own = template_of(settled.observation.final_url), settled.observation.is_page
        kind = self._page_kinds[settled.duplicate_of] if settled.duplicate_of else own
        return self._page_kinds.setdefault(settled.visit.seq, kind)

    def _learn(self, action: _Action, outcome: Hashable) -> None:
        action.outcomes[outcome] += 1
        times = action.outcomes[outcome]
        future = max((each.value for each in self._here), default=0.0)
        action.value = 1 / math.sqrt(times) + _DISCOUNT * future
        self._dull_visits = 0 if times == 1 else self._dull_visits + 1

    def choose(self) -> Candidate:
        if self._here and self._dull_visits < _MAX_DULL_VISITS:
            weights = [math.exp(action.value) for action in self._here]
            (links,) = self.random.choices(list(self._here.values()), weights)
            return next(iter(links.values()))
        self._dull_visits = 0
        while True:
            taken, _, action = self._rarest[0]
            if action.pending and taken == action.taken:
                return next(iter(action.pending.values()))
            heapq.heappop(self._rarest)

    def discard(self, candidate: Candidate) -> None:
        action = self._action_of[candidate.identity]
        del action.pending[candidate.identity]
        action.taken += 1
        if action.pending:
            heapq.heappush(self._rarest, (action.taken, action.number, action))
        if (links := self._here.get(action)) and links.pop(candidate.identity, None) and not links:
            del self._here[action]
