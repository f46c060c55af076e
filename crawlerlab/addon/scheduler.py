"""Schedules a foreign spider's requests through one frontier for each site that it starts on."""

import hashlib
import inspect
import logging
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from time import monotonic
from typing import Any, Self

from scrapy import Request, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.misc import arg_to_iter
from twisted.python.failure import Failure

from crawlerlab import scrapy_internals
from crawlerlab.addon import Addon
from crawlerlab.configuration import read_work_limits
from crawlerlab.errors import InputError
from crawlerlab.frontier.batch import Batch, identity
from crawlerlab.frontier.frontier import Frontier, make_observer
from crawlerlab.frontier.isolated_observer import IsolatedObserver
from crawlerlab.frontier.observation import Hop, HttpResponse, Observation
from crawlerlab.frontier.rules import LinkRule, build_chain
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.frontier.visits import Visit
from crawlerlab.isolation import pool
from crawlerlab.policy import Policy
from crawlerlab.spiders.base import headers_of
from crawlerlab.web.domains import party_of
from crawlerlab.web.links import Link
from crawlerlab.web.urls import host_of, is_web, resolve

logger = logging.getLogger(__name__)

META_KEY = "crawlerlab_ticket"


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


@dataclass(frozen=True, eq=False)
class Ticket:
    """Ties a spider's request to its visit, through redirects and retries."""

    site: RequestSite
    visit: Visit
    request: Request


def is_link(output: object) -> bool:
    """Say whether the frontier can take it. Scrapy deals with anything else as usual."""
    return isinstance(output, Request) and is_web(resolve(output.url) or "")


async def _without_links(outputs: AsyncIterator[Any], links: list[Request]) -> AsyncIterator[Any]:
    """Yield a spider's output, less the requests for the frontier, which go into `links`."""
    async for output in outputs:
        if is_link(output):
            links.append(output)
        else:
            yield output


class RequestScheduler(BaseScheduler):
    """Sends a foreign spider's requests in the order in which their frontiers issue them."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler, self._addon = crawler, Addon.of(crawler)
        self._policy = self._addon.policy
        self._observer = IsolatedObserver(make_observer(self._policy))
        pool.limits = read_work_limits(crawler.settings)
        self._sites: dict[str, RequestSite] = {}
        self._fingerprints: set[bytes] = set()
        self._ready: deque[Request] = deque()
        self._has_warned = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def start(self, requests: Iterable[Request]) -> None:
        """Take requests that no visit made: the start requests, or those of a `file:` page."""
        by_party: dict[str, list[Request]] = {}
        for request in filter(self._is_welcome, requests):
            self._addon.named_hosts.add(host_of(resolve(request.url) or ""))
            by_party.setdefault(party_of(resolve(request.url) or ""), []).append(request)
        for party, starts in by_party.items():
            if party not in self._sites:
                chain = build_chain(self._policy, self._crawler)
                self._sites[party] = RequestSite(self._policy, starts.pop(0), chain)
            self._sites[party].add_starts(starts)
            self._advance(self._sites[party])

    async def report(
        self, request: Request, response: Response | None, found: Sequence[Request]
    ) -> None:
        """Tell the frontier how a visit ended, and which requests its callback made."""
        ticket: Ticket = request.meta[META_KEY]
        chain = [
            resolve(url) or url for url in (*request.meta.get("redirect_urls", ()), request.url)
        ]
        seen = HttpResponse(chain[-1], error="refused")
        if response is not None:
            seen = HttpResponse(chain[-1], response.status, headers_of(response), response.body)
        observation = await self._observer.observe(seen)
        observation.hops = [Hop(url, 302, location) for url, location in pairwise(chain)]
        ticket.site.observe(ticket.visit, observation, list(filter(self._is_welcome, found)))
        self._advance(ticket.site)

    def _is_welcome(self, request: Request) -> bool:
        """Ask as the engine would, so that an offsite request costs no budget."""
        if request.priority and not self._has_warned:
            self._has_warned = True
            logger.warning("Request.priority has no effect: CRAWLERLAB_STRATEGY sets the order.")
        answers = self._crawler.signals.send_catch_log(
            signals.request_scheduled,
            request=request,
            spider=self._crawler.spider,
            dont_log=IgnoreRequest,
        )
        return not any(isinstance(getattr(a, "value", None), IgnoreRequest) for _, a in answers)

    def _advance(self, site: RequestSite) -> None:
        for visit, request in site.advance():
            meta = {**request.meta, META_KEY: Ticket(site, visit, request)}
            self._ready.append(request.replace(meta=meta, errback=self._errback))
            scrapy_internals.wake(self._crawler.engine)

    async def _errback(self, failure: Failure) -> AsyncIterator[Any]:
        """Call the spider's errback and gather its requests, which skip the spider middlewares."""
        request: Request = failure.request  # type: ignore[attr-defined]
        errback = request.meta[META_KEY].request.errback
        found: list[Request] = []
        try:
            result = errback(failure) if errback else failure
            result = await result if inspect.isawaitable(result) else result
            if isinstance(result, Failure):
                if not isinstance(result.value, IgnoreRequest):
                    logger.error("Error downloading %s: %r", request, result.value)
                return
            if not isinstance(result, AsyncIterator):
                result = as_async_generator(arg_to_iter(result))
            async for output in _without_links(result, found):
                yield output
        finally:
            await self.report(request, getattr(failure.value, "response", None), found)

    def enqueue_request(self, request: Request) -> bool:
        """Take a redirect or a retry. It belongs to a visit under way, so it goes first."""
        if is_link(request) and not request.meta.keys() & {META_KEY, "redirect_urls"}:
            self._addon.named_hosts.add(host_of(resolve(request.url) or ""))  # typed in the shell
        if META_KEY not in request.meta and not request.dont_filter:
            fingerprint = self._crawler.request_fingerprinter.fingerprint(request)
            if fingerprint in self._fingerprints:
                return False
            self._fingerprints.add(fingerprint)
        self._ready.appendleft(request)
        return True

    def next_request(self) -> Request | None:
        while self._ready:
            request = self._ready.popleft()
            if META_KEY not in request.meta or not request.meta[META_KEY].site.is_over():
                return request
        return None

    def has_pending_requests(self) -> bool:
        return bool(self._ready)

    def open(self, spider: object) -> None:
        self._crawler.signals.connect(self._settle_lost_visits, signals.spider_idle)

    def _settle_lost_visits(self) -> None:
        """End the visits that Scrapy dropped without a word, as it does a redirect off the site."""
        for site in self._sites.values():
            for visit in list(site.frontier.under_way):
                site.observe(visit, Observation(final_url=visit.url, error="refused"), ())
            self._advance(site)

    def close(self, reason: str) -> None:
        for site in self._sites.values():
            counts = Counter(f"skipped/{why}" for why in site.frontier.skips.drain().values())
            counts.update({"visits": site.frontier.issued, f"sites/{site.outcome or 'pending'}": 1})
            for name, number in counts.items():
                self._crawler.stats.inc_value(f"crawlerlab/{name}", number)


class RequestCollector:
    """A spider middleware that takes the requests out of a spider's output, for the frontier."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @property
    def _scheduler(self) -> RequestScheduler:
        scheduler = self._crawler.engine.scheduler
        if not isinstance(scheduler, RequestScheduler):
            raise InputError("The add-on brings its own scheduler. Remove the SCHEDULER setting.")
        return scheduler

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        """Read all start requests first, or timing would decide their place in the order."""
        found: list[Request] = []
        try:
            async for output in _without_links(start, found):
                yield output
        finally:
            self._scheduler.start(found)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        found: list[Request] = []
        try:
            async for output in _without_links(result, found):
                yield output
        finally:
            if response.request and META_KEY in response.request.meta:
                await self._scheduler.report(response.request, response, found)
            else:
                self._scheduler.start(found)
