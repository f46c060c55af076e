"""What one site answered, arranged so that any visit can be looked up."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

from crawlerlab.frontier.batch import identity
from crawlerlab.frontier.observation import Hop, Observation, redirect_error
from crawlerlab.frontier.site_inputs import RobotsAnswer, SiteInputs
from crawlerlab.web.limits import MAX_REDIRECTS

NOT_RECORDED = "not_recorded"

HopRefusal = Callable[[str], str | None]
"""Gives the error of a visit that may not be redirected to a URL."""

_NO_ROBOTS_FILE = RobotsAnswer(404)


class VisitPath(NamedTuple):
    """Where a recorded visit went, and how long it held up its site."""

    url: str
    action: str | None
    hops: list[Hop]
    final_url: str
    error: str | None
    milliseconds: int

    @property
    def stopped(self) -> bool:
        """Whether it ended on a redirect that was not followed."""
        return bool(self.error and self.hops) and self.final_url == self.hops[-1].url


class ReplayedVisit(NamedTuple):
    """What a visit brings in a replay."""

    observation: Observation
    seq: int | None
    """The recorded visit whose final answer this is, if any."""


class VisitIndex:
    """Finds what any visit would bring. `paths` and `load` both go by a recorded visit's `seq`."""

    def __init__(
        self,
        start_url: str,
        inputs: SiteInputs,
        paths: Mapping[int, VisitPath],
        load: Callable[[int], Observation],
        cut_at_seconds: float | None = None,
    ) -> None:
        self.start_url = start_url
        self.inputs = inputs
        self.paths = paths
        self.load = load
        self.cut_at_seconds = cut_at_seconds
        """The `max_seconds` that ended the recording, if one did."""
        self.manifest: Mapping[str, Any] = {}
        """The recording's manifest, for its limit on redirects and its link rules' settings."""
        self.total_milliseconds = sum(path.milliseconds for path in paths.values())
        self._visited: dict[str, int] = {}
        self._arrived: dict[str, int] = {}
        self._stopped: dict[tuple[str, str | None], int] = {}
        self._redirects: dict[str, Hop] = {}
        for seq, path in paths.items():
            self._visited.setdefault(identity(path.url, path.action), seq)
            if path.action is None:  # what an action brings is not what lives at its URL
                self._redirects.update((hop.url, hop) for hop in path.hops)
                if path.stopped:
                    self._stopped.setdefault((path.final_url, path.error), seq)
                elif path.error != NOT_RECORDED:
                    self._arrived.setdefault(path.final_url, seq)

    @classmethod
    def of(cls, start_url: str, observations: Iterable[Observation]) -> Self:
        """Index observations in memory, of a site that has no robots.txt."""
        by_seq = dict(enumerate(observations, start=1))
        paths = {
            seq: VisitPath(
                o.hops[0].url if o.hops else o.final_url, None, o.hops, o.final_url, o.error, 0
            )
            for seq, o in by_seq.items()
        }
        return cls(start_url, SiteInputs(), paths, by_seq.__getitem__)

    def robots(self, origin: str) -> RobotsAnswer:
        """Return an origin's robots.txt. One that was never asked has no recorded pages either."""
        return self.inputs.robots.get(origin, _NO_ROBOTS_FILE)

    def milliseconds(self, url: str, action: str | None, found: ReplayedVisit) -> int:
        """Return how long a visit took, or the site's mean for one that was never made."""
        if seq := self._visited.get(identity(url, action), found.seq):
            return self.paths[seq].milliseconds
        return self.total_milliseconds // max(len(self.paths), 1)

    def replay(self, url: str, action: str | None, refusal: HopRefusal) -> ReplayedVisit:
        """Return what a visit brings if it follows only the redirects that `refusal` allows."""
        seq = self._visited.get(identity(url, action))
        if seq is None:
            return self._walk(url, [], refusal) if action is None else _missing(url, [])
        # Its own chain comes first, since a redirect that sets a cookie answers only once.
        path = self.paths[seq]
        dead_end = path.error in {"redirect_loop", "bad_redirect"}
        for taken, hop in enumerate(path.hops[:-1] if dead_end else path.hops, start=1):
            if error := refusal(hop.location or ""):
                return self._stop(path.hops[:taken], error)
        if path.stopped and not dead_end:
            return self._walk(path.hops[-1].location or "", list(path.hops), refusal)
        return ReplayedVisit(self.load(seq), seq)

    def _walk(self, url: str, hops: list[Hop], refusal: HopRefusal) -> ReplayedVisit:
        """Piece a visit together from the hops and final answers of others."""
        limit = self.manifest.get("limits", {}).get("max_redirects", MAX_REDIRECTS)
        while (seq := self._arrived.get(url)) is None:
            if (hop := self._redirects.get(url)) is None:
                return _missing(url, hops)
            hops.append(hop)
            url = hop.location or ""
            circles = url not in self._arrived and any(url == earlier.url for earlier in hops)
            if error := redirect_error(hops, limit, repeats=circles) or refusal(url):
                return self._stop(hops, error)
        return ReplayedVisit(replace(self.load(seq), hops=hops), seq)

    def _stop(self, hops: list[Hop], error: str) -> ReplayedVisit:
        """End a visit on a redirect, whose headers are known only if a recorded visit did so."""
        url, status, _ = hops[-1]
        if seq := self._stopped.get((url, error)):
            return ReplayedVisit(replace(self.load(seq), hops=hops), seq)
        return ReplayedVisit(
            Observation(final_url=url, status=status, error=error, hops=hops), None
        )


def _missing(url: str, hops: list[Hop]) -> ReplayedVisit:
    return ReplayedVisit(Observation(final_url=url, error=NOT_RECORDED, hops=hops), None)
