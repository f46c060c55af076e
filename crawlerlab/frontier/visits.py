"""The things that a frontier hands to its strategy and to its driver."""

from collections import OrderedDict
from dataclasses import dataclass, field

from crawlerlab.frontier.observation import Observation
from crawlerlab.web.links import Link


@dataclass(slots=True, eq=False)
class Source:
    """Where links came from: a settled visit, or the start URLs or sitemaps."""

    number: int
    """Counts a site's sources, oldest first."""
    seq: int | None
    """The visit; None for start URLs and sitemaps."""
    parent: "Source | None"
    pending: "OrderedDict[str, Candidate]" = field(default_factory=OrderedDict)
    """The links that it offered first and that still wait, by identity."""

    def first(self) -> "Candidate":
        return next(iter(self.pending.values()))


@dataclass(slots=True, eq=False)
class Candidate:
    """A link that has entered the frontier."""

    identity: str
    url: str
    link: Link
    depth: int
    source: Source

    @property
    def pending(self) -> bool:
        return self.identity in self.source.pending


class SitemapCandidate(Candidate):
    """An internal URL of a sitemap. There may be a million, so its link is made on demand."""

    __slots__ = ()

    def __init__(self, url: str, source: Source) -> None:
        self.identity = self.url = url
        self.depth, self.source = 0, source

    @property
    def link(self) -> Link:  # type: ignore[override]
        return Link("sitemap", self.url, self.url, True)


@dataclass(slots=True, eq=False)
class Visit:
    """A link taken from the frontier."""

    seq: int
    candidate: Candidate

    @property
    def url(self) -> str:
        return self.candidate.url

    @property
    def action(self) -> str | None:
        return self.candidate.link.action

    @property
    def lands(self) -> bool:
        """Whether this is the visit to the site's first URL, which anchors its scope."""
        return self.candidate.source.number == 0


@dataclass(slots=True)
class Settled:
    """A visit with its observation and its verdict."""

    visit: Visit
    observation: Observation
    duplicate_of: int | None
    links: dict[str, Link]
    """The links that passed the rules, whether seen before or not, by identity."""
    expanded: bool
    """Whether its links are followed: a state, or a duplicate under `duplicates=follow`."""
