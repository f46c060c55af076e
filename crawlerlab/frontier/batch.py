"""A page's links on their way through the rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

from crawlerlab.frontier.observation import Observation
from crawlerlab.web.links import NAVIGATION_KINDS, Link


def identity(url: str | None, action: str | None) -> str:
    """What tells links apart. A web URL holds no space, so the parts can be split again."""
    return f"{url} {action}" if action else url or ""


@dataclass(slots=True)
class Batch:
    observation: Observation
    links: dict[str, Link] = field(default_factory=dict)
    """The links still in the running, by identity, in document order."""
    refused: dict[str, str] = field(default_factory=dict)
    """The reason for each that a rule took out."""

    @classmethod
    def of(cls, observation: Observation) -> Self:
        batch = cls(observation)
        batch.add(link for link in observation.links if link.kind in NAVIGATION_KINDS)
        return batch

    def add(self, links: Iterable[Link]) -> None:
        known = self.links
        for link in links:
            key = identity(link.url, link.action) if link.action else link.url
            if key and key not in known:
                known[key] = link

    def refuse(self, reason_for: Callable[[Link], str | None]) -> None:
        """Take out each link that is given a reason."""
        reasons = {key: why for key, link in self.links.items() if (why := reason_for(link))}
        for key in reasons:
            del self.links[key]
        self.refused.update(reasons)
