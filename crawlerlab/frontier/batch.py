"""The links of one page, on their way through the link rules."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Self

from crawlerlab.frontier.observation import Observation
from crawlerlab.web.discovery.following import is_discovered
from crawlerlab.web.link_list import of_kinds
from crawlerlab.web.links import NAVIGATION_KINDS, Link


def identity(url: str | None, action: str | None) -> str:
    """Return what tells links apart. A web URL holds no space, so the parts can be split again."""
    return f"{url} {action}" if action else url or ""


@dataclass(slots=True)
class Batch:
    """A page's distinct links, divided into those still wanted and those refused."""

    observation: Observation
    links: dict[str, Link] = field(default_factory=dict)
    """The links that no rule has refused, by identity, in document order."""
    refused: dict[str, str] = field(default_factory=dict)
    """The reason for each link that a rule took out."""
    _mentions: dict[str, list[Link]] | None = None

    @classmethod
    def of(
        cls,
        observation: Observation,
        links: Iterable[Link] | None = None,
        discover: Collection[str] = (),
    ) -> Self:
        """Make a batch of `links`, or else of those that a reader of the page could follow.

        After them come those that the sources in `discover` add.
        """
        batch = cls(observation)
        batch.add(of_kinds(observation.links, NAVIGATION_KINDS) if links is None else links)
        if discover:
            batch.add(link for link in observation.links if is_discovered(link, discover))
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

    def keep_any(self, keep: Callable[[Link], bool], reason: str) -> None:
        """Take out each link of which `keep` accepts no mention, as a page may name a URL twice."""
        if self._mentions is None:
            self._mentions = {}
            shown = (link for link in self.observation.links if link.kind in NAVIGATION_KINDS)
            for link in dict.fromkeys([*self.links.values(), *shown]):
                self._mentions.setdefault(identity(link.url, link.action), []).append(link)
        for key, link in list(self.links.items()):
            kept = self._mentions[key] = list(filter(keep, self._mentions.get(key, [link])))
            if kept:
                self.links[key] = kept[0]
            else:
                del self.links[key]
                self.refused[key] = reason
