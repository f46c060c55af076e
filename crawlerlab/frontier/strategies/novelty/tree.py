"""The trees in which `novelty` files links, and the traps that it detects among them."""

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
    """A word that links have in common. It is a bandit's arm for its untried children."""

    parent: "WordNode | None" = None
    word: Hashable = None
    children: "dict[Hashable, WordNode]" = field(default_factory=dict)

    visits: int = 0
    """The visits to links that pass through this node. A node without any is *untried*."""
    links: "list[FiledLink]" = field(default_factory=list)
    """While it is untried, the links that pass through it. All of them are still pending."""
    offers: "list[list[FiledLink]]" = field(default_factory=list)
    """The `links` of its children, so a child's is empty once it has been tried."""

    trials: int = 0
    """The visits that took one of its offers."""
    reward: float = 0.0
    """The sum of those visits' rewards, each from 0 to 1."""
    dry: int = 0
    """The latest visits through it in a row that showed neither new structure nor new text."""
    breeding: int = 0
    """The visits since it last showed new structure that brought yet more links through it."""

    dry_strikes: float = 0
    breeding_strikes: float = 0

    score: float = -math.inf
    best_link: "FiledLink | None" = None
    """The best of its links when it was last reviewed. `score` is that link's."""

    def file_link(self, words: Iterable[Hashable], entry: "FiledLink") -> "list[WordNode]":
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
        """Return a trial's mean reward. The parent's counts as one more; a root starts at 1."""
        prior = self.parent.expectation() if self.parent else 1.0
        return (self.reward + prior) / (self.trials + 1)

    def count_strikes(self) -> None:
        """Turn failures into strikes. The first is free, and past rewards excuse more."""
        forgiven = max(1, 2 * self.reward)
        self.dry_strikes = min(max(self.dry - forgiven, 0), _MOST_STRIKES)
        self.breeding_strikes = min(max(self.breeding - forgiven, 0), _MOST_STRIKES)

    def draw(self, random: Random) -> "FiledLink | None":
        """Draw one of the offers at random, and then one of its links."""
        while self.offers:
            index = int(random.random() * len(self.offers))
            if links := self.offers[index]:
                return links[int(random.random() * len(links))]
            self.offers[index] = self.offers[-1]
            self.offers.pop()
        return None


@dataclass(slots=True, eq=False)
class FiledLink:
    """A link, with its branches in the three trees."""

    candidate: Candidate
    parent_family: WordNode | None
    """The family of the link that led to it."""
    address: list[list[WordNode]] = field(default_factory=list)
    """The branch of its path, and one for each parameter."""
    place: list[WordNode] = field(default_factory=list)
    """The branch of its place in the page, and then of the section of the site it points to."""
    related: list[WordNode] = field(default_factory=list)
    """The nodes of its family and address, less the host, which says nothing of a page's kind."""
    own_offer: "list[FiledLink]" = field(default_factory=list)
    """Holds the link while it is pending. Its family offers this, so that any link can be drawn."""
    mentions: int = 1
    """The number of pages that link to it."""

    dated: bool = False
    filter: str = ""
    """What it adds to the address of its page, if it keeps all of that."""
    filters_beside: Container[str] = ()
    """If it is a filter, these are all the filters that its page offers."""

    @property
    def family(self) -> WordNode:
        return self.place[-1]


_MAX_IDLE_VISITS = 3
"""The visits in a row without new structure after which a suspect counts as a trap."""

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
    """Detects calendars and facets by their addresses, since their pages may pass for content.

    The suspects are all dated links together, and each family of links that acts as a facet.
    """

    def __init__(self) -> None:
        self._idle_visits: Counter[Hashable] = Counter()

    def inspect(self, page_url: str, entries: list[FiledLink]) -> None:
        """Mark those new links of a page that hold a date or add a filter to its address."""
        own = _parts(page_url)
        filters: set[str] = set()
        for entry in entries:
            entry.dated = is_date(entry.candidate.url)
            if (parts := _parts(entry.candidate.url)) > own:
                entry.filter, entry.filters_beside = "&".join(sorted(parts - own)), filters
                filters.add(entry.filter)

    def learn(self, taken: FiledLink, entered: list[FiledLink], *, found_structure: bool) -> None:
        """Count a visit against its suspects. A facet offers its parent's other filters again."""
        suspects: set[Hashable] = {e.family for e in entered if e.filter in taken.filters_beside}
        if suspects or found_structure:
            suspects.add(taken.family)
        if taken.dated:
            suspects.add(_CALENDAR)
        for suspect in suspects:
            self._idle_visits[suspect] = 0 if found_structure else self._idle_visits[suspect] + 1

    def holds(self, entry: FiledLink, *, has_new_word: bool) -> bool:
        """Whether a link is in a trap. A date beside a new word is taken for an article's."""
        if entry.dated and not has_new_word and self._idle_visits[_CALENDAR] >= _MAX_IDLE_VISITS:
            return True
        return self._idle_visits[entry.family] >= _MAX_IDLE_VISITS
