"""Why links were not visited."""


class Skips:
    """Keeps the first reason for each link, and none for a link that was visited."""

    def __init__(self) -> None:
        self._accounted_for: set[str] = set()
        self._fresh: dict[str, str] = {}

    def add(self, identity: str, reason: str) -> None:
        if identity not in self._accounted_for:
            self._accounted_for.add(identity)
            self._fresh[identity] = reason

    def visited(self, identity: str) -> None:
        self._accounted_for.add(identity)
        self._fresh.pop(identity, None)

    def drain(self) -> dict[str, str]:
        """The reasons given since the last call. The store drops one when its link is visited."""
        fresh, self._fresh = self._fresh, {}
        return fresh
