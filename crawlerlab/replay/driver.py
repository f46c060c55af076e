"""Drives a frontier with a recording in place of the network."""

from collections.abc import Iterator
from dataclasses import replace

from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.site_inputs import RobotsAnswer
from crawlerlab.frontier.visits import Settled, Visit
from crawlerlab.policy import Policy
from crawlerlab.replay.batches import BatchCache
from crawlerlab.replay.site import ReplayedVisit, VisitIndex
from crawlerlab.web.urls import origin_of


class SiteReplay:
    """Iterate it for the settled visits. After the last, `outcome` is known."""

    def __init__(
        self,
        site: VisitIndex,
        policy: Policy,
        starts: list[str] | None = None,
        batches: BatchCache | None = None,
    ) -> None:
        self._site = site
        self._batches = batches
        self._policy = policy
        answers = replace(site.answers, robots={}, sitemaps=None)
        if starts is not None:
            answers.starts = starts
        self.frontier = Frontier(policy, site.start_url, answers)
        self.outcome = "pending"
        self.recorded_seq: int | None = None
        """The recorded visit that answered the latest one."""
        self._milliseconds = 0
        self._landing = False

    @property
    def seconds(self) -> float:
        """The time that the visits so far took when they were recorded."""
        return self._milliseconds / 1000

    def __iter__(self) -> Iterator[Settled]:
        frontier, site = self.frontier, self._site
        while visit := self._next_visit():
            self._landing = visit.lands
            answer = site.answer(visit.url, visit.action, self._hop_refusal)
            milliseconds = self._milliseconds + site.milliseconds(visit.url, visit.action, answer)
            if self._is_too_late(visit, milliseconds):
                self.outcome = frontier.close(out_of_time=True)
                return
            self._milliseconds = milliseconds
            if visit.lands:
                frontier.anchor_scope(answer.observation.final_url)
            self.recorded_seq = answer.seq
            yield frontier.settle(self._batch(answer))
        self.outcome = frontier.close()

    def _is_too_late(self, visit: Visit, milliseconds: int) -> bool:
        limit, site = self._policy.max_seconds, self._site
        if limit is None:
            return False
        if limit == site.cut_at_seconds:  # the recording shows exactly what fitted
            return visit.seq > len(site.routes) or milliseconds > site.total_milliseconds
        return milliseconds / 1000 > limit

    def _next_visit(self) -> Visit | None:
        frontier = self.frontier
        frontier.issue()
        while question := frontier.question:
            if question.robots_origin:
                self._robots(question.robots_origin)
            else:
                frontier.answers.sitemaps = self._site.answers.sitemaps or []
            frontier.issue()
        return frontier.under_way[0] if frontier.under_way else None

    def _robots(self, origin: str) -> RobotsAnswer:
        return self.frontier.answers.robots.setdefault(origin, self._site.robots(origin))

    def _hop_refusal(self, url: str) -> str | None:
        scope = self.frontier.rules.scope
        moves_home = self._landing and (self._policy.follow_away or scope.owns(url))
        if not (moves_home or scope.contains(url)):
            return "redirected_away"
        return self._robots(origin_of(url)).refusal(url) if self._policy.robots == "obey" else None

    def _batch(self, answer: ReplayedVisit) -> Batch:
        if self._batches is None or answer.seq is None:
            return self.frontier.rules.apply(Batch.of(answer.observation))
        return self._batches.apply(self._policy, self.frontier.rules, answer)
