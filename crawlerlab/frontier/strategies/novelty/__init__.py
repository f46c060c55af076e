"""Spends each visit on the link most likely to show something new. See docs/novelty.md.

Links are filed in three trees: by the words of their path, by each parameter's name and the words
of its value, and by their place in the page. A link is worth what the siblings of its
first untried word have brought so far.
"""

import heapq
import math
from collections.abc import Hashable
from itertools import chain, count
from operator import attrgetter
from random import Random

from crawlerlab.frontier.strategies import Strategy
from crawlerlab.frontier.strategies.novelty.traits import (
    Findings,
    News,
    Sketch,
    checksum,
    parameters,
    path_words,
)
from crawlerlab.frontier.strategies.novelty.tree import FiledLink, Traps, WordNode
from crawlerlab.frontier.visits import Candidate, Settled, Source
from crawlerlab.policy import Policy
from crawlerlab.web.page import Page

# What a link offers, against a word that no visit has had yet.
_WORD_KNOWN_ELSEWHERE = 0.5
_NO_NEW_WORD = 0.3

# Scores are logarithms, so each of these weights is an exponent.
_MENTIONS = 0.3
_REPEATS = -0.2
_DRY_STRIKE = -1.25
_BREEDING_STRIKE = -2.5
_TRAP = -100.0  # far more than all the rest together

# These bound the work of a choice, whatever is pending.
_DRAWS_A_REVIEW = 4
_REVIEWS_A_CHOICE = 6

_DRY, _BREEDING = attrgetter("dry_strikes"), attrgetter("breeding_strikes")


class Novelty(Strategy):
    """A bandit over families of links. It demotes look-alikes, and never drops a link."""

    feature: str = "novelty"

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._paths, self._parameters, self._places = WordNode(), WordNode(), WordNode()
        self._findings = Findings()
        self._traps = Traps()
        self._tried_words: set[Hashable] = set()
        self._pending: dict[str, FiledLink] = {}
        self._taken: dict[str, tuple[FiledLink, list[WordNode]]] = {}
        self._queue: list[tuple[float, int, WordNode]] = []
        self._arrivals = count()

    def describe(self, page: Page) -> bytes:
        return Sketch.of(page).pack()

    def add(self, source: Source, settled: Settled | None) -> None:
        if settled is None:
            improved = self._enter(source, {}, None)
        else:
            taken, arms = self._taken.pop(settled.visit.candidate.identity)
            sketch = Sketch.unpack(settled.observation.features.get(self.feature))
            mentioned = self._mention(settled)
            names_before = len(self._parameters.children)
            entered = self._enter(source, sketch.places, taken.family)
            news = self._findings.add(settled.observation, sketch)
            reward = self._reward(settled, news, len(self._parameters.children) - names_before)
            for arm in arms:
                arm.reward += reward
            _count_failures(taken, news, entered)
            self._traps.inspect(taken.candidate.url, entered)
            self._traps.learn(taken, entered, found_structure=news.structures > 0)
            for arm in arms:
                self._review(arm)
            improved = entered + mentioned
        for entry in improved:
            for node, score in self._scores(entry):
                if score > node.score:
                    self._rank(node, score, entry)

    def choose(self) -> Candidate:
        """Take the best link. Scores mostly fall, so only the queue's leaders are reviewed."""
        best_links: dict[WordNode, FiledLink] = {}
        reviews = 0
        while self._queue and reviews < _REVIEWS_A_CHOICE:
            negated, _, node = self._queue[0]
            current = -negated == node.score
            if current and node in best_links:
                break
            heapq.heappop(self._queue)
            if current and (best_link := self._review(node)):
                best_links[node] = best_link
                fell_into_trap = node.score <= -negated + _TRAP / 2
                if not fell_into_trap:  # or a trap that holds all the leaders would be chosen
                    reviews += 1
        return best_links[max(best_links, key=lambda node: node.score)].candidate

    def discard(self, candidate: Candidate) -> None:
        """Count the visit at once, so that a wide window does not fill with one family."""
        entry = self._pending.pop(candidate.identity)
        entry.own_offer.clear()
        nodes = dict.fromkeys(chain(*entry.address, entry.place))
        untried = [node for node in nodes if not node.visits]
        arms = list(dict.fromkeys([entry.family, *(node.parent or node for node in untried)]))
        self._taken[candidate.identity] = entry, arms
        for arm in arms:
            arm.trials += 1
        for node in nodes:
            node.visits += 1
        for node in untried:
            node.links.clear()
            self._tried_words.add(node.word)
        for node in untried:
            self._review(node)

    def _enter(
        self, source: Source, places: dict[int, int], parent_family: WordNode | None
    ) -> list[FiledLink]:
        entries = [FiledLink(candidate, parent_family) for candidate in source.pending.values()]
        for entry in entries:
            link = entry.candidate.link
            self._file(entry, places.get(checksum(link.href), link.kind))
            entry.own_offer.append(entry)
            entry.family.offers.append(entry.own_offer)
            self._pending[entry.candidate.identity] = entry
        return entries

    def _file(self, entry: FiledLink, place: Hashable) -> None:
        """File a link in the three trees."""
        link, url = entry.candidate.link, entry.candidate.url
        path = path_words(url)
        entry.address = [self._paths.file_link(path, entry)]
        entry.address += [self._parameters.file_link(each, entry) for each in parameters(link, url)]
        entry.place = self._places.file_link((place, path[:2]), entry)
        _, *address = dict.fromkeys(chain.from_iterable(entry.address))
        entry.related = [entry.family, *address]

    def _reward(self, settled: Settled, news: News, parameter_names: int) -> float:
        return news.reward(parameter_names)

    def _mention(self, settled: Settled) -> list[FiledLink]:
        """Count a page's links to what is pending. Returns those whose count has doubled."""
        entries = [self._pending[link] for link in settled.links if link in self._pending]
        for entry in entries:
            entry.mentions += 1
        return [entry for entry in entries if entry.mentions.bit_count() == 1]

    def _scores(self, entry: FiledLink) -> list[tuple[WordNode, float]]:
        """List each node that offers the link, with the logarithm of what it is worth there."""
        offers, repeats, has_new_word = [], 1, False
        for branch in entry.address:
            last_tried, word = _last_tried(branch)
            if word is not None:
                known = word in self._tried_words
                has_new_word |= not known
                offers.append((last_tried, _WORD_KNOWN_ELSEWHERE if known else 1))
            repeats *= 1 + last_tried.visits
        last_tried, word = _last_tried(entry.place)
        offers.append((last_tried, _NO_NEW_WORD if word is None else 1))

        # One trap spans many families, so a link of familiar words answers for its address too.
        related = [entry.family] if has_new_word else entry.related
        dry = max(map(_DRY, related))
        breeding = max(_BREEDING(entry.parent_family or entry.family), *map(_BREEDING, related))
        adjustment = (
            _MENTIONS * math.log(entry.mentions)
            + _REPEATS * math.log(repeats)
            + _DRY_STRIKE * dry
            + _BREEDING_STRIKE * breeding
            + _TRAP * self._traps.holds(entry, has_new_word=has_new_word)
        )
        return [(node, math.log(share * node.expectation()) + adjustment) for node, share in offers]

    def _review(self, node: WordNode) -> FiledLink | None:
        """Score a node again, by its best link so far and a few that are drawn at random."""
        drawn = [node.best_link, *(node.draw(self.random) for _ in range(_DRAWS_A_REVIEW))]
        best, best_link = -math.inf, None
        for entry in dict.fromkeys(drawn):
            if entry and entry.own_offer:
                for offering, score in self._scores(entry):
                    if offering is node and score > best:
                        best, best_link = score, entry
        self._rank(node, best, best_link)
        return best_link

    def _rank(self, node: WordNode, score: float, best_link: FiledLink | None) -> None:
        node.score, node.best_link = score, best_link
        if best_link:
            heapq.heappush(self._queue, (-score, next(self._arrivals), node))


def _count_failures(taken: FiledLink, news: News, entered: list[FiledLink]) -> None:
    offered_again = {node for entry in entered for node in entry.related}
    for node in taken.related:
        node.dry = 0 if news.structures or news.text else node.dry + 1
        node.breeding = 0 if news.structures else node.breeding + (node in offered_again)
        node.count_strikes()


def _last_tried(branch: list[WordNode]) -> tuple[WordNode, Hashable]:
    """Return a branch's last tried node, or else its root, and the untried word that follows."""
    for node in branch:
        if not node.visits:
            return node.parent or node, node.word
    return branch[-1], None
