"""Schedules a foreign spider's requests through one frontier for each site that it starts on."""

import inspect
import logging
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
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
from crawlerlab.addon.site import RequestSite
from crawlerlab.errors import InputError
from crawlerlab.fetch.messages import read_headers
from crawlerlab.frontier.components import make_observer
from crawlerlab.frontier.observation import Hop, HttpResponse, Observation
from crawlerlab.frontier.rules import build_chain
from crawlerlab.frontier.visits import Visit
from crawlerlab.policy import Policy
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import host_of, is_web, resolve

logger = logging.getLogger(__name__)

META_KEY = "crawlerlab_ticket"


@dataclass(frozen=True, eq=False)
class Ticket:
    """Ties a spider's request to its visit, through redirects and retries."""

    site: RequestSite
    visit: Visit
    request: Request


def is_link(output: object) -> bool:
    """Say whether the frontier can take it. Scrapy deals with anything else as usual."""
    return isinstance(output, Request) and is_web(resolve(output.url) or "")


def redirect_chain(request: Request) -> Sequence[str]:
    return [resolve(url) or url for url in (*request.meta.get("redirect_urls", ()), request.url)]


class RequestScheduler(BaseScheduler):
    def __init__(self, crawler: Crawler, policy: Policy) -> None:
        self._crawler = crawler
        self._policy = policy
        self._observer = make_observer(policy)
        self._sites: dict[str, RequestSite] = {}
        self._fingerprints: set[bytes] = set()
        self._ready: deque[Request] = deque()
        self._has_warned = False
        self._addon = Addon.of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, Addon.of(crawler).policy)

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

    def report(self, request: Request, response: Response | None, found: Sequence[Request]) -> None:
        """Tell the frontier how a visit ended, and which requests its callback made."""
        ticket: Ticket = request.meta[META_KEY]
        chain = redirect_chain(request)
        observation = self._observe(chain[-1], response)
        observation.hops = [Hop(url, 302, location) for url, location in pairwise(chain)]
        ticket.site.observe(ticket.visit, observation, list(filter(self._is_welcome, found)))
        self._advance(ticket.site)

    def _observe(self, url: str, response: Response | None) -> Observation:
        if response is None:
            return Observation(final_url=url, error="refused")
        headers = read_headers((n, value) for n, own in response.headers.items() for value in own)
        return self._observer.observe(HttpResponse(url, response.status, headers, response.body))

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
        """What an errback yields may go past the spider middlewares, so it is gathered here."""
        request: Request = failure.request  # type: ignore[attr-defined]
        errback = request.meta[META_KEY].request.errback
        found = []
        try:
            result = errback(failure) if errback else failure
            result = await result if inspect.isawaitable(result) else result
            if isinstance(result, Failure):
                self._note_unhandled(request, result)
                return
            is_stream = isinstance(result, AsyncIterator)
            async for output in result if is_stream else as_async_generator(arg_to_iter(result)):
                if is_link(output):
                    found.append(output)
                else:
                    yield output
        finally:
            self.report(request, getattr(failure.value, "response", None), found)

    def _note_unhandled(self, request: Request, failure: Failure) -> None:
        if self._crawler.spider and not isinstance(failure.value, IgnoreRequest):
            self._crawler.spider.logger.error("Error downloading %s: %r", request, failure.value)

    def enqueue_request(self, request: Request) -> bool:
        """Redirects and retries belong to a visit under way, so they go first."""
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
        """Scrapy drops some requests without a word, such as a redirect that leaves the site."""
        for site in self._sites.values():
            for visit in list(site.frontier.under_way):
                site.observe(visit, self._observe(visit.url, None), ())
            self._advance(site)

    def close(self, reason: str) -> None:
        for site in self._sites.values():
            counts = Counter(f"skipped/{why}" for why in site.frontier.skips.drain().values())
            counts.update({"visits": site.frontier.issued, f"sites/{site.outcome or 'pending'}": 1})
            for name, count in counts.items():
                self._crawler.stats.inc_value(f"crawlerlab/{name}", count)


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
        """All start requests are read first, or timing would decide their place in the order."""
        requests: list[Request] = []
        try:
            async for output in start:
                if is_link(output):
                    requests.append(output)
                else:
                    yield output
        finally:
            self._scheduler.start(requests)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        request = response.request
        found: list[Request] = []
        try:
            async for output in result:
                if is_link(output):
                    found.append(output)
                else:
                    yield output
        finally:
            if request and META_KEY in request.meta:
                self._scheduler.report(request, response, found)
            else:
                self._scheduler.start(found)
