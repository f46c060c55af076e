"""What one site answered, arranged so that any visit can be looked up."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

from crawlerlab.frontier.batch import identity
from crawlerlab.frontier.observation import Hop, Observation
from crawlerlab.frontier.site_inputs import RobotsAnswer, SiteInputs
from crawlerlab.web.limits import MAX_REDIRECTS, MAX_URL_LENGTH
from crawlerlab.web.urls import is_web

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
    observation: Observation
    seq: int | None
    """The recorded visit whose final answer this is, if any."""


class VisitIndex:
    """`routes` are by `seq`, and `load` gives the observation of a `seq`."""

    def __init__(
        self,
        start_url: str,
        answers: SiteInputs,
        routes: Mapping[int, VisitPath],
        load: Callable[[int], Observation],
        cut_at_seconds: float | None = None,
    ) -> None:
        self.start_url = start_url
        self.answers = answers
        self.routes = routes
        self.load = load
        self.cut_at_seconds = cut_at_seconds
        """The `max_seconds` that ended the recording, if one did."""
        self.total_milliseconds = sum(route.milliseconds for route in routes.values())
        self._visited: dict[str, int] = {}
        self._arrived: dict[str, int] = {}
        self._stopped: dict[tuple[str, str | None], int] = {}
        self._redirects: dict[str, Hop] = {}
        for seq, route in routes.items():
            self._visited.setdefault(identity(route.url, route.action), seq)
            if route.action is None:  # what an action brings is not what lives at its URL
                self._redirects.update((hop.url, hop) for hop in route.hops)
                if route.stopped:
                    self._stopped.setdefault((route.final_url, route.error), seq)
                elif route.error != NOT_RECORDED:
                    self._arrived.setdefault(route.final_url, seq)

    @classmethod
    def of(cls, start_url: str, observations: Iterable[Observation]) -> Self:
        """A recording held in memory, of a site that has no robots.txt."""
        by_seq = dict(enumerate(observations, start=1))
        routes = {
            seq: VisitPath(
                o.hops[0].url if o.hops else o.final_url, None, o.hops, o.final_url, o.error, 0
            )
            for seq, o in by_seq.items()
        }
        return cls(start_url, SiteInputs(), routes, by_seq.__getitem__)

    def robots(self, origin: str) -> RobotsAnswer:
        """An origin that the recording never asked has no pages in it: they show as missing."""
        return self.answers.robots.get(origin, _NO_ROBOTS_FILE)

    def milliseconds(self, url: str, action: str | None, answer: ReplayedVisit) -> int:
        """How long a visit took; the site's mean for one that was never made."""
        if seq := self._visited.get(identity(url, action), answer.seq):
            return self.routes[seq].milliseconds
        return self.total_milliseconds // max(len(self.routes), 1)

    def answer(self, url: str, action: str | None, refusal: HopRefusal) -> ReplayedVisit:
        """What a visit would bring, if it follows only the redirects that `refusal` allows."""
        seq = self._visited.get(identity(url, action))
        if seq is None:
            return self._walk(url, [], refusal) if action is None else _missing(url, [])
        # Its own chain comes first, since a redirect that sets a cookie answers only once.
        route = self.routes[seq]
        dead_end = route.error in {"redirect_loop", "bad_redirect"}
        for taken, hop in enumerate(route.hops[:-1] if dead_end else route.hops, start=1):
            if error := refusal(hop.location or ""):
                return self._stop(route.hops[:taken], error)
        if route.stopped and not dead_end:
            return self._walk(route.hops[-1].location or "", list(route.hops), refusal)
        return ReplayedVisit(self.load(seq), seq)

    def _walk(self, url: str, hops: list[Hop], refusal: HopRefusal) -> ReplayedVisit:
        """Piece a visit together from the hops and final answers of others."""
        while (seq := self._arrived.get(url)) is None:
            if (hop := self._redirects.get(url)) is None:
                return _missing(url, hops)
            hops.append(hop)
            url = hop.location or ""
            if not is_web(url) or len(url) > MAX_URL_LENGTH:
                return self._stop(hops, "bad_redirect")
            circles = url not in self._arrived and any(url == earlier.url for earlier in hops)
            if circles or len(hops) > MAX_REDIRECTS:
                return self._stop(hops, "redirect_loop")
            if error := refusal(url):
                return self._stop(hops, error)
        return ReplayedVisit(replace(self.load(seq), hops=hops), seq)

    def _stop(self, hops: list[Hop], error: str) -> ReplayedVisit:
        """The headers of a redirect are known only where a recorded visit ended on it."""
        url, status, _ = hops[-1]
        if seq := self._stopped.get((url, error)):
            return ReplayedVisit(replace(self.load(seq), hops=hops), seq)
        return ReplayedVisit(
            Observation(final_url=url, status=status, error=error, hops=hops), None
        )


def _missing(url: str, hops: list[Hop]) -> ReplayedVisit:
    return ReplayedVisit(Observation(final_url=url, error=NOT_RECORDED, hops=hops), None)
