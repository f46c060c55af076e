"""A tree of what links have in common. Each node is a bandit's arm for its untried children."""

import math
import re
from collections import Counter
from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass, field
from random import Random
from urllib.parse import unquote

from crawlerlab.frontier.visits import Candidate
from crawlerlab.web.urls import target_of

_MOST_STRIKES = 4


@dataclass(slots=True, eq=False)
class WordNode:
    parent: "WordNode | None" = None
    word: Hashable = None
    children: "dict[Hashable, WordNode]" = field(default_factory=dict)

    visits: int = 0
    """Of links that pass through it. A node without any is *untried*."""
    links: "list[FiledLink]" = field(default_factory=list)
    """While it is untried, the links that pass through it. All of them are still pending."""
    offers: "list[list[FiledLink]]" = field(default_factory=list)
    """The `links` of its children, so a child's is empty once it has been tried."""

    trials: int = 0
    """The visits that took one of its offers."""
    reward: float = 0.0
    """What they brought, from 0 to 1 each."""
    dry: int = 0
    """The latest visits through it in a row that showed neither new structure nor new text."""
    breeding: int = 0
    """The visits since it last showed new structure that brought yet more links through it."""

    dry_strikes: float = 0
    breeding_strikes: float = 0

    score: float = -math.inf
    champion: "FiledLink | None" = None
    """The best of its links when it was last reviewed; `score` is that link's."""

    def grow(self, words: Iterable[Hashable], entry: "FiledLink") -> "list[WordNode]":
        """File a link under these words, and return the nodes on its way below this one."""
        node, branch = self, []
        for word in words:
            if (child := node.children.get(word)) is None:
                child = node.children[word] = WordNode(node, word)
                node.offers.append(child.links)
            if not child.visits:
                child.links.append(entry)
            branch.append(node := child)
        return branch

    def expectation(self) -> float:
        """The mean reward of a trial. The parent's counts as one more, and a root starts at 1."""
        prior = self.parent.expectation() if self.parent else 1.0
        return (self.reward + prior) / (self.trials + 1)

    def count_strikes(self) -> None:
        """One failure is chance, and a node that has paid before is forgiven more."""
        forgiven = max(1, 2 * self.reward)
        self.dry_strikes = min(max(self.dry - forgiven, 0), _MOST_STRIKES)
        self.breeding_strikes = min(max(self.breeding - forgiven, 0), _MOST_STRIKES)

    def draw(self, random: Random) -> "FiledLink | None":
        """An offer at random, and then one of its links."""
        while self.offers:
            index = int(random.random() * len(self.offers))
            if links := self.offers[index]:
                return links[int(random.random() * len(links))]
            self.offers[index] = self.offers[-1]
            self.offers.pop()
        return None


@dataclass(slots=True, eq=False)
class FiledLink:
    """A link, filed in the tree."""

    candidate: Candidate
    origin: WordNode | None
    """The family of the link that led to it."""
    address: list[list[WordNode]] = field(default_factory=list)
    """The branch of its path, and one for each parameter."""
    place: list[WordNode] = field(default_factory=list)
    """The branch of its place in the page, and then of the section of the site it points to."""
    kin: list[WordNode] = field(default_factory=list)
    """Its family and its address, less the host, which says nothing of the kind of page."""
    alone: "list[FiledLink]" = field(default_factory=list)
    """Itself while it is pending: an offer of its family, so that every link can be drawn."""
    mentions: int = 1
    """The pages that link to it."""

    dated: bool = False
    filter: str = ""
    """What it adds to the address of its page, if it keeps all of that."""
    filters_beside: Container[str] = ()
    """If it is a filter, all those of its page."""

    @property
    def family(self) -> WordNode:
        return self.place[-1]

    def nodes(self) -> dict[WordNode, None]:
        return {node: None for branch in (*self.address, self.place) for node in branch}


_PATIENCE = 3
"""The visits in a row that a suspect gets to show new structure."""

_CALENDAR = "calendar"
_NUMBERS = re.compile(r"\d+")
_YEAR = re.compile(r"(19|20)\d\d(\d\d){0,2}")  # with its month and day, if they are run together
_UNIT_OF_TIME = re.compile(r"(?<![a-z])(calendar|year|month|week|day|date)[=/]-?\d")
_PARTS = re.compile(r"[^/?&]+")


def is_date(url: str) -> bool:
    """Whether an address counts units of time, or its numbers are a date and no record's id."""
    target = unquote(target_of(url)).lower()
    if _UNIT_OF_TIME.search(target):
        return True
    numbers = _NUMBERS.findall(target)
    long = [number for number in numbers if len(number) > 2]
    return bool(long) and all(map(_YEAR.fullmatch, long)) and sum(map(len, numbers)) > 4


def _parts(url: str) -> set[str]:
    return set(_PARTS.findall(target_of(url)))


class Traps:
    """The suspects are all dated links together, and each family of links that acts as a facet."""

    def __init__(self) -> None:
        self._idle_visits: Counter[Hashable] = Counter()

    def inspect(self, page_url: str, entries: list[FiledLink]) -> None:
        """Note the signs on the new links of a page."""
        own = _parts(page_url)
        filters: set[str] = set()
        for entry in entries:
            entry.dated = is_date(entry.candidate.url)
            if (parts := _parts(entry.candidate.url)) > own:
                entry.filter, entry.filters_beside = "&".join(sorted(parts - own)), filters
                filters.add(entry.filter)

    def learn(self, taken: FiledLink, entered: list[FiledLink], *, paid: bool) -> None:
        """A facet narrows a page, and the result offers the other filters of that page again."""
        suspects: set[Hashable] = {e.family for e in entered if e.filter in taken.filters_beside}
        if suspects or paid:
            suspects.add(taken.family)
        if taken.dated:
            suspects.add(_CALENDAR)
        for suspect in suspects:
            self._idle_visits[suspect] = 0 if paid else self._idle_visits[suspect] + 1

    def holds(self, entry: FiledLink, *, has_new_word: bool) -> bool:
        """A date beside a new word is an article's."""
        if entry.dated and not has_new_word and self._idle_visits[_CALENDAR] >= _PATIENCE:
            return True
        return self._idle_visits[entry.family] >= _PATIENCE
