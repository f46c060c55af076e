"""FeedEx (Milani Fard and Mesbah, 2013): go on from the state that differs most from the rest."""

from collections import Counter, deque
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.strategies import Strategy
from crawlerlab.frontier.visits import Candidate, Settled, Source
from crawlerlab.policy import Policy
from crawlerlab.similarity import DistanceMeasure, load_measure
from crawlerlab.web.execution import EXECUTED, execution_bits

_PATH_WEIGHT = 0.5
_DISTANCE_WEIGHT = 0.3
_COMPARED_STATES = 20
"""A state's distance is taken to this many states on either side, since one can take a second."""


@dataclass(slots=True, eq=False)
class _State:
    """A node in the tree of discovery. It is open while it has pending links."""

    number: int
    source: Source
    parent: "_State | None"
    length: int
    """The number of states on the path from the root to this one."""
    branches: dict["_State", int] = field(default_factory=dict)
    """The length of the shortest open path through each child, and its own if it is open."""
    length_counts: Counter[int] = field(default_factory=Counter)
    """How many of the branches have each length."""

    def two_shortest(self) -> list[int]:
        return [
            n for n in sorted(self.length_counts)[:2] for _ in range(min(self.length_counts[n], 2))
        ][:2]

    def set_branch(self, branch: "_State", length: int | None) -> bool:
        """Set or remove a branch's length, and return whether the two shortest have changed."""
        before = self.two_shortest()
        if branch in self.branches:
            self.length_counts -= Counter([self.branches.pop(branch)])
        if length is not None:
            self.branches[branch] = length
            self.length_counts[length] += 1
        return self.two_shortest() != before

    def path_diversity(self) -> float:
        """Return 1 − the greatest path similarity, 2k/(n₁+n₂), of this open state to another."""
        greatest, branch = 0.0, self
        fork: _State | None = self
        while fork and 2 * (fork.length - 1) / (self.length + fork.length) > greatest:
            others = fork.two_shortest()
            if fork.branches[branch] in others:
                others.remove(fork.branches[branch])
            if others:
                greatest = max(greatest, 2 * (fork.length - 1) / (self.length + others[0]))
            branch, fork = fork, fork.parent
        return 1 - greatest


class FeedEx(Strategy):
    """Takes the first pending link of the state with the highest 1.0·C + 0.5·P + 0.3·D.

    C is the script code that it added, as a share of all so far; P is how far its path differs from
    the other open states'; D is the measure's distance to the nearest state, at most 1.
    """

    wants_execution = True

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._measure = load_measure(policy.similarity)(policy.threshold)
        self._starts: deque[Source] = deque()
        self._states: list[_State] = []
        self._by_source: dict[Source, _State] = {}
        self._recent: deque[tuple[int, Any]] = deque(maxlen=_COMPARED_STATES)
        self._covered: dict[str, int] = {}
        self._total_code = 0
        self._terms = np.zeros((3, 64))
        """It holds the added code, P and D of each state. A closed state's P is minus infinity."""

    def add(self, source: Source, settled: Settled | None) -> None:
        if settled is None:
            self._starts.append(source)
            return
        added = self._new_code(settled.observation)
        self._total_code += added
        if not settled.expanded and not source.pending:
            return
        parent = self._by_source.get(source.parent) if source.parent else None
        state = _State(len(self._states), source, parent, parent.length + 1 if parent else 1)
        self._states.append(state)
        self._by_source[source] = state
        if state.number == self._terms.shape[1]:
            self._terms = np.hstack([self._terms, np.zeros_like(self._terms)])
        self._terms[:, state.number] = added, -np.inf, self._distance(state.number, settled)
        if source.pending:
            self._set_open(state, is_open=True)

    def choose(self) -> Candidate:
        while self._starts:
            if self._starts[0].pending:
                return self._starts[0].first()
            self._starts.popleft()
        code, path, distance = self._terms[:, : len(self._states)]
        scores = code / (self._total_code or 1) + _PATH_WEIGHT * path + _DISTANCE_WEIGHT * distance
        return self._states[int(scores.round(12).argmax())].source.first()

    def discard(self, candidate: Candidate) -> None:
        if not candidate.source.pending and (state := self._by_source.get(candidate.source)):
            self._set_open(state, is_open=False)

    def _new_code(self, observation: Observation) -> int:
        """Count the characters that first ran or, without a browser, the bytes of new scripts."""
        if EXECUTED not in observation.features:
            sizes = {s.sha512: s.bytes or 0 for s in observation.scripts if s.sha512}
            new = sizes.keys() - self._covered.keys()
            self._covered.update(dict.fromkeys(new, 0))
            return sum(sizes[script] for script in new)
        added = 0
        for script, ran in execution_bits(observation.features[EXECUTED]):
            before = self._covered.get(script, 0)
            self._covered[script] = before | ran
            added += (ran & ~before).bit_count()
        return added

    def _distance(self, number: int, settled: Settled) -> float:
        """Return a new state's D, and lower the D of the states that it is now nearest to."""
        measure, nearest = self._measure, 1.0
        if settled.duplicate_of is not None:
            return 0.0
        if isinstance(measure, DistanceMeasure) and measure.feature and settled.expanded:
            new = measure.load(settled.observation.features[measure.feature])
            theirs = self._terms[2]
            for other, state in self._recent:
                distance = measure.distance(new, state, max(nearest, theirs[other]))
                nearest, theirs[other] = min(nearest, distance), min(theirs[other], distance)
            self._recent.append((number, new))
        return nearest

    def _set_open(self, state: _State, *, is_open: bool) -> None:
        """Open or close a state, and update P below the highest fork that this has changed."""
        self._terms[1, state.number] = -np.inf
        highest = branch = state
        fork: _State | None = state
        length = state.length if is_open else None
        while fork and fork.set_branch(branch, length):
            highest = fork if fork.parent else highest  # the first state is common to all paths
            length = min(fork.length_counts, default=None)
            branch, fork = fork, fork.parent
        below = [highest]
        while below:
            node = below.pop()
            if node in node.branches:  # it is open
                self._terms[1, node.number] = node.path_diversity()
            below += [child for child in node.branches if child is not node]
