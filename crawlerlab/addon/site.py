"""One site of a foreign spider: a frontier whose links stand for that spider's requests."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from time import monotonic

from scrapy import Request

from crawlerlab.frontier.batch import Batch, identity
from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.rules import LinkRule
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.frontier.visits import Visit
from crawlerlab.policy import Policy
from crawlerlab.web.links import Link
from crawlerlab.web.urls import resolve


class RequestSite:
    """Gives a site's requests to a frontier as links, and takes them back as they are issued."""

    def __init__(self, policy: Policy, first: Request, chain: Sequence[LinkRule]) -> None:
        url = resolve(first.url) or first.url
        self.frontier = Frontier(policy, url, SiteInputs(), None, chain)
        self.outcome: str | None = None
        self._requests = {url: first}
        self._observed: dict[int, tuple[Observation, Sequence[Request]]] = {}
        self._repeats = count()
        self._deadline = monotonic() + policy.max_seconds if policy.max_seconds else None

    def add_starts(self, requests: Sequence[Request]) -> None:
        """Offer start requests. Their `dont_filter` is Scrapy's habit, and asks for no repeat."""
        unseen: dict[str, Request] = {}
        filtered = (request.replace(dont_filter=False) for request in requests)
        self.frontier.add_starts(self._as_links(filtered, unseen))
        self._keep(unseen)
        if self.outcome != "time_budget":
            self.outcome = None

    def observe(self, visit: Visit, observation: Observation, requests: Sequence[Request]) -> None:
        """Note how a visit ended. Only the first report of one that is still under way counts."""
        if self.frontier.under_way and visit.seq >= self.frontier.under_way[0].seq:
            self._observed.setdefault(visit.seq, (observation, requests))

    def advance(self) -> list[tuple[Visit, Request]]:
        """Settle what can be settled, in order, and return the visits that this lets out."""
        if self.is_over():
            return []
        frontier = self.frontier
        for step in frontier.steps():
            if not (isinstance(step, Visit) and step.seq in self._observed):
                break
            self._settle(*self._observed.pop(step.seq))
        else:
            self.outcome = frontier.close()
        visits = frontier.new_visits()
        return [(visit, self._requests.pop(visit.candidate.identity)) for visit in visits]

    def is_over(self) -> bool:
        if not self.outcome and self._deadline and monotonic() > self._deadline:
            self.outcome = self.frontier.close(out_of_time=True)
        return self.outcome is not None

    def _settle(self, observation: Observation, requests: Sequence[Request]) -> None:
        unseen: dict[str, Request] = {}
        links = self._as_links(requests, unseen)
        self.frontier.settle(observation, lambda rules: rules.apply(Batch.of(observation, links)))
        self._keep(unseen)

    def _as_links(self, requests: Iterable[Request], unseen: dict[str, Request]) -> Iterator[Link]:
        """Yield a link for each request, and note in `unseen` those that are new."""
        for request in requests:
            link = self._link_for(request)
            if (key := identity(link.url, link.action)) not in self.frontier.seen:
                unseen.setdefault(key, request)
            yield link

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
