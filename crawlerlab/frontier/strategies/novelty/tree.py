"""A tree of what links have in common. Each node is a bandit's arm for its untried children."""

import math
from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass, field
from random import Random

from crawlerlab.frontier.visits import Candidate

_MOST_STRIKES = 4


@dataclass(slots=True, eq=False)
class Node:
    parent: "Node | None" = None
    word: Hashable = None
    children: "dict[Hashable, Node]" = field(default_factory=dict)

    visits: int = 0
    """Of links that pass through it. A node without any is *untried*."""
    links: "list[Entry]" = field(default_factory=list)
    """While it is untried, the links that pass through it. All of them are still pending."""
    offers: "list[list[Entry]]" = field(default_factory=list)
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
    champion: "Entry | None" = None
    """The best of its links when it was last reviewed; `score` is that link's."""

    def grow(self, words: Iterable[Hashable], entry: "Entry") -> "list[Node]":
        """File a link under these words, and return the nodes on its way below this one."""
        node, branch = self, []
        for word in words:
            if (child := node.children.get(word)) is None:
                child = node.children[word] = Node(node, word)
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

    def draw(self, random: Random) -> "Entry | None":
        """An offer at random, and then one of its links."""
        while self.offers:
            index = int(random.random() * len(self.offers))
            if links := self.offers[index]:
                return links[int(random.random() * len(links))]
            self.offers[index] = self.offers[-1]
            self.offers.pop()
        return None


@dataclass(slots=True, eq=False)
class Entry:
    """A link, filed in the tree."""

    candidate: Candidate
    origin: Node | None
    """The family of the link that led to it."""
    address: list[list[Node]] = field(default_factory=list)
    """The branch of its path, and one for each parameter."""
    place: list[Node] = field(default_factory=list)
    """The branch of its place in the page, and then of the section of the site it points to."""
    kin: list[Node] = field(default_factory=list)
    """Its family and its address, less the host, which says nothing of the kind of page."""
    alone: "list[Entry]" = field(default_factory=list)
    """Itself while it is pending: an offer of its family, so that every link can be drawn."""
    mentions: int = 1
    """The pages that link to it."""

    dated: bool = False
    filter: str = ""
    """What it adds to the address of its page, if it keeps all of that."""
    filters_beside: Container[str] = ()
    """If it is a filter, all those of its page."""

    @property
    def family(self) -> Node:
        return self.place[-1]

    def nodes(self) -> dict[Node, None]:
        return {node: None for branch in (*self.address, self.place) for node in branch}
