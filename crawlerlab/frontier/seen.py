"""Keeps account of the links and pages that a site has shown, and of the links passed over."""

from crawlerlab.frontier.batch import identity
from crawlerlab.frontier.observation import Observation
from crawlerlab.similarity import Measure
from crawlerlab.web.urls import Folding


class Seen:
    """Remembers a site's links and states, and compares new ones by the policy's measure."""

    def __init__(self, measure: Measure, folding: Folding) -> None:
        self.measure = measure
        self._fold = folding
        self._links: set[str] = set()
        self._keys: set[str] = set()
        self._settled: dict[str, int] = {}
        self._states: dict[str, int] = {}

    def __contains__(self, link_identity: str) -> bool:
        return link_identity in self._links

    def claim(self, url: str, action: str | None = None) -> bool:
        """Mark a link as seen, and tell whether it is the first with its key under the measure."""
        self._links.add(identity(url, action))
        key = self._key(url, action)
        unclaimed = key not in self._keys
        self._keys.add(key)
        return unclaimed

    def find_or_add_state(
        self, seq: int, action: str | None, observation: Observation
    ) -> int | None:
        """Return the earlier visit that this one duplicates, or else remember it as new."""
        # What an action brings is not the page that lives at its final URL.
        address = identity(observation.final_url, action)
        if address in self._settled:
            return self._settled[address]
        earlier = self._match(seq, action, observation) if observation.is_page else None
        self._settled[address] = earlier or seq
        return earlier

    def _match(self, seq: int, action: str | None, observation: Observation) -> int | None:
        # A URL measure sees only where a click ends, so a history route is a plain address.
        by_address = not self.measure.feature and (action or "").startswith("click ")
        key = self._key(observation.final_url, None if by_address else action)
        if key in self._states:
            return self._states[key]
        feature = self.measure.feature
        earlier = self.measure.match(observation.features[feature], seq) if feature else None
        if earlier is None:
            self._states[key] = seq
        return earlier

    def _key(self, url: str, action: str | None) -> str:
        address, mark, route = url.partition("#")  # only a rendered hash route has a fragment
        return identity(self.measure.url_key(self._fold(address)) + mark + route, action)


class Skips:
    """Keeps the first reason for each link, and none for a link that was visited."""

    def __init__(self) -> None:
        self._accounted_for: set[str] = set()
        self._fresh: dict[str, str] = {}

    def __len__(self) -> int:
        """Count the reasons that wait for `drain`."""
        return len(self._fresh)

    def add(self, identity: str, reason: str) -> None:
        if identity not in self._accounted_for:
            self._accounted_for.add(identity)
            self._fresh[identity] = reason

    def visited(self, identity: str) -> None:
        self._accounted_for.add(identity)
        self._fresh.pop(identity, None)

    def drain(self) -> dict[str, str]:
        """Return the reasons given since the last call. The store drops a visited link's."""
        fresh, self._fresh = self._fresh, {}
        return fresh
