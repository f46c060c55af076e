"""One site of a foreign spider: a frontier whose links stand for that spider's requests."""

import hashlib
from collections.abc import Sequence
from itertools import count
from time import monotonic

from scrapy import Request

from crawlerlab.frontier.batch import Batch, identity
from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.frontier.visits import Visit
from crawlerlab.policy import Policy
from crawlerlab.web.links import Link
from crawlerlab.web.urls import resolve


class RequestSite:
    def __init__(self, policy: Policy, first: Request) -> None:
        url = resolve(first.url) or first.url
        self.frontier = Frontier(policy, url, SiteInputs())
        self.outcome: str | None = None
        self._requests = {url: first}
        self._observed: dict[int, tuple[Observation, Sequence[Request]]] = {}
        self._repeats = count()
        self._deadline = monotonic() + policy.max_seconds if policy.max_seconds else None

    def add_starts(self, requests: Sequence[Request]) -> None:
        """`start_urls` come with `dont_filter`, which there does not ask for repeats."""
        links, unseen = self._as_links([request.replace(dont_filter=False) for request in requests])
        self.frontier.add_starts(links)
        self._keep(unseen)
        if self.outcome != "time_budget":
            self.outcome = None

    def observe(self, visit: Visit, observation: Observation, requests: Sequence[Request]) -> None:
        """Only the first report of a visit that is still under way counts."""
        if self.frontier.under_way and visit.seq >= self.frontier.under_way[0].seq:
            self._observed.setdefault(visit.seq, (observation, requests))

    def advance(self) -> list[tuple[Visit, Request]]:
        """Settle what can be settled, in order, and return the visits that this lets out."""
        if self.is_over():
            return []
        frontier = self.frontier
        visits = frontier.issue()
        while frontier.under_way and frontier.under_way[0].seq in self._observed:
            self._settle(frontier.under_way[0])
            visits += frontier.issue()
        if not frontier.under_way:
            self.outcome = frontier.close()
        return [(visit, self._requests.pop(visit.candidate.identity)) for visit in visits]

    def is_over(self) -> bool:
        if not self.outcome and self._deadline and monotonic() > self._deadline:
            self.outcome = self.frontier.close(out_of_time=True)
        return self.outcome is not None

    def _settle(self, visit: Visit) -> None:
        observation, requests = self._observed.pop(visit.seq)
        if visit.lands:
            self.frontier.anchor_scope(observation.final_url)
        links, unseen = self._as_links(requests)
        batch = Batch(observation)
        batch.add(links)
        self.frontier.settle(self.frontier.rules.apply(batch))
        self._keep(unseen)

    def _as_links(self, requests: Sequence[Request]) -> tuple[list[Link], dict[str, Request]]:
        links = [self._link_for(request) for request in requests]
        unseen: dict[str, Request] = {}
        for link, request in zip(links, requests, strict=True):
            if (key := identity(link.url, link.action)) not in self.frontier.seen:
                unseen.setdefault(key, request)
        return links, unseen

    def _keep(self, offered: dict[str, Request]) -> None:
        """Keep the requests whose links the frontier has taken."""
        self._requests |= {key: offered[key] for key in offered if key in self.frontier.seen}

    def _link_for(self, request: Request) -> Link:
        url = resolve(request.url) or request.url
        action = None
        if request.dont_filter:
            action = f"repeat {next(self._repeats)}"
        elif request.method != "GET":
            action = f"{request.method} {hashlib.sha256(request.body).hexdigest()}"
        return Link("a", request.url, url, self.frontier.rules.scope.owns(url), action=action)
