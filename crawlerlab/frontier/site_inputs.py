"""What a site said besides its pages. It is stored, so that resume and replay need no network."""

from dataclasses import dataclass, field
from functools import cached_property

from crawlerlab.frontier.observer import AGENT
from crawlerlab.web.robots import Robots
from crawlerlab.web.urls import path_of


@dataclass(frozen=True)
class RobotsAnswer:
    """How the request for an origin's robots.txt ended."""

    status: int | None
    error: str | None = None
    body: bytes = b""
    detail: str | None = None
    lenient: bool = True
    """False for an answer that release 1.0 stored, whose visits went by a stricter reading."""

    @cached_property
    def rules(self) -> Robots:
        return Robots.parse(self.body, AGENT, lenient=bool(self.lenient))

    @property
    def unreachable(self) -> bool:
        """Whether the origin did not speak HTTP at all."""
        return self.status is None

    @property
    def is_clear(self) -> bool:
        """Whether the origin gave its rules, or said that it has none."""
        if self.status is None or self.status >= 500 or self.status == 429:
            return False
        return self.error is None or self.status >= 300

    def refusal(self, url: str) -> str | None:
        """Say why `url` may not be fetched, by RFC 9309 section 2.3.1, or None if it may."""
        if self.status is None:
            return self.error if self.error in {"opted_out", "ignored"} else "unreachable"
        if not self.is_clear:
            return "robots"
        return None if self.rules.allows(url) or path_of(url) == "/robots.txt" else "robots"


@dataclass(frozen=True)
class RobotsRevision:
    """A later answer for an origin: its rules have changed, or it has gone away."""

    after_seq: int
    """It holds for every visit after this one."""
    origin: str
    answer: RobotsAnswer


@dataclass(frozen=True)
class SitemapFile:
    url: str
    status: int | None
    error: str | None
    urls: list[str]
    """The pages that it lists, in file order."""


@dataclass
class SiteInputs:
    """What a frontier needs of a site besides its pages. The driver fills it in when asked."""

    starts: list[str] = field(default_factory=list)
    """The start URLs that follow the first."""
    robots: dict[str, RobotsAnswer] = field(default_factory=dict)
    """The answer for robots.txt of each origin that has been asked."""
    sitemaps: list[SitemapFile] | None = None
    """None until they have been read."""
    revisions: list[RobotsRevision] = field(default_factory=list)
    """Later answers for robots.txt, in order. The frontier puts each into `robots` when due."""


@dataclass(frozen=True)
class MissingInput:
    """What a frontier waits for: an origin's robots.txt, or else the sitemaps."""

    robots_origin: str | None = None


PAUSE = MissingInput()
"""Nothing is missing, but the frontier's `turn_seconds` are over. Tell it apart with `is`."""
