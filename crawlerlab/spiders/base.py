"""The base of our spiders, each of which is one coroutine whose requests Scrapy carries."""

import asyncio
import logging
import os
import sys
from collections.abc import AsyncIterator, Awaitable
from typing import TYPE_CHECKING, Any, Self, TypeVar

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from crawlerlab.cli import INTERRUPTED, copy_to_log_file
from crawlerlab.configuration import (
    given_options,
    install_defaults,
    read_http_settings,
    read_work_limits,
    warn_of_unheeded,
)
from crawlerlab.dupefilters import SimilarityDupeFilter
from crawlerlab.errors import CrawlerlabError, InputError, WorkError
from crawlerlab.fetch.connections import check_connections
from crawlerlab.fetch.messages import FetchResult, PendingFetch, header_bytes, read_headers
from crawlerlab.fetch.network import Network
from crawlerlab.isolation import pool
from crawlerlab.isolation.child import return_large_blocks
from crawlerlab.isolation.scheduling import WORKERS
from crawlerlab.middlewares.settling import SettlingMiddleware
from crawlerlab.policy import Policy
from crawlerlab.user_settings import (
    check_components,
    default_header_secrets,
    warn_of_request_middlewares,
)
from crawlerlab.web.challenges import is_challenge
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import is_web, resolve

if TYPE_CHECKING:
    from crawlerlab.browser.chromium import BrowserSetup

logger = logging.getLogger(__name__)

T = TypeVar("T")

STOPPED = "download_stopped"
"""Scrapy's flag for a response whose download was stopped on purpose."""


class TransferError(Exception):
    """A download failed. `result` holds the error, and the status and headers if they arrived."""

    def __init__(self, result: FetchResult) -> None:
        super().__init__(result.error)
        self.result = result


class PacedSpider(Spider):
    """A subclass implements `configure` and `work`, and makes its requests with a `Client`."""

    policy: Policy
    network: Network
    failure: CrawlerlabError | None = None
    """Why the work failed, if it did."""
    interrupted = False
    rendering: "BrowserSetup | None" = None

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        install_defaults(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        """Make the spider. A bad option or input raises `InputError`, before any request."""
        if crawler.settings.frozen:  # only the shell starts its engine before the spider
            raise InputError(f"The shell cannot use the {cls.name} spider. Leave --spider out.")
        spider = super().from_crawler(crawler, *args)
        check_components(crawler.settings, "SPIDER_MIDDLEWARES", [SettlingMiddleware])
        warn_of_request_middlewares(crawler.settings)
        spider.configure(given_options(crawler.settings, kwargs))
        for signal in (signals.spider_error, signals.item_error):
            crawler.signals.connect(spider._note_component_error, signal)
        crawler.signals.connect(spider._close_network, signals.spider_closed)
        return spider

    def configure(self, options: dict[str, object]) -> None:
        """Check the options, and call `connect` with the policy that they give."""
        raise NotImplementedError

    def connect(self, policy: Policy) -> None:
        self.policy = policy
        self.network = Network(policy, read_http_settings(self.crawler.settings, policy))
        self.network.secrets = default_header_secrets(self.crawler.settings)
        check_connections(self.network.http.connections)
        warn_of_unheeded(self.crawler.settings, policy)
        return_large_blocks()
        pool.limits = read_work_limits(self.crawler.settings)
        # This loads the list of suffixes once, for the workers too.
        party_of(url if is_web(url := resolve(policy.url or "") or "") else "http://example.org/")
        pool.start(1 if policy.url else WORKERS)

    def prepare_browser(self) -> "BrowserSetup":
        """Set up the browser, after `connect`. It starts at first use and ends with the spider."""
        from crawlerlab.browser.chromium import BrowserSetup

        self.rendering = self.rendering or BrowserSetup(self.crawler, self.network)
        return self.rendering

    async def work(self, dupefilter: SimilarityDupeFilter) -> None:
        """Do the whole job. The scheduler runs it, and cancels it on Ctrl-C."""
        raise NotImplementedError

    async def start(self) -> AsyncIterator[Any]:
        """Yield nothing, since every request comes from `work`."""
        return
        yield

    def request_for(self, pending: PendingFetch) -> Request:
        """Make Scrapy's request for a fetch whose turn has come."""
        fetch, stats = pending.request, self.crawler.stats
        if fetch.is_probe:
            stats.inc_value("scheduler/probes")
        else:
            stats.inc_value("scheduler/enqueued")
            stats.inc_value("scheduler/dequeued")
        if pending.is_retry:
            stats.inc_value("retry/count")
        headers = {"User-Agent": self.network.http.user_agent, **fetch.headers}
        return Request(
            fetch.url,
            method=fetch.method,
            headers={name: header_bytes(value) for name, value in headers.items()},
            body=fetch.body,
            callback=self.parse if fetch.frontier else self._receive,
            errback=self._receive_failure,
            dont_filter=True,
            meta={"pending_fetch": pending, "verbatim_url": True, "download_slot": "crawlerlab"}
            | ({"dont_cache": True} if fetch.is_probe else {}),
        )

    def read_response(self, response: Response) -> FetchResult:
        headers = headers_of(response)
        return FetchResult(
            response.url,
            response.status,
            headers,
            response.body,
            whole=STOPPED not in response.flags,
            response_seconds=response.meta.get("download_latency"),
            error="blocked" if is_challenge(response.status, headers, response.body) else None,
        )

    async def _receive(self, response: Response) -> AsyncIterator[FetchResult]:
        result, pending = self.read_response(response), response.meta["pending_fetch"]
        if pending.request.reader and result.ok:
            await while_wanted(pending, pending.request.reader(result))
        yield result

    def _receive_failure(self, failure: Failure) -> None:
        """End a failed fetch here, since an errback's output skips the spider middlewares."""
        pending: PendingFetch = failure.request.meta["pending_fetch"]  # type: ignore[attr-defined]
        if isinstance(failure.value, TransferError):
            pending.finish(failure.value.result)
        elif isinstance(failure.value, IgnoreRequest):
            pending.fail("ignored")
        else:
            pending.fail("component")
            failure.raiseException()

    def _note_component_error(self, failure: Failure) -> None:
        self.failure = self.failure or _component_error(failure.value)

    def fail(self, error: BaseException) -> None:
        """Record what ended the work."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, CrawlerlabError):
            self.failure = error
        else:
            logger.error("The crawl stopped on an exception", exc_info=error)
            self.failure = _component_error(error)

    async def _close_network(self, reason: str) -> None:
        self.interrupted = reason == "shutdown"
        self.network.outages.close()
        self.network.resolver.close()
        if self.rendering:
            await self.rendering.browser.close()

    @property
    def exit_status(self) -> int:
        if self.failure:
            return self.failure.exit_status
        return INTERRUPTED if self.interrupted else 0

    def say(self, text: str) -> None:
        """Print for the person, but never into a feed that goes to standard output."""
        feeds = self.settings.getdict("FEEDS")
        taken = any(str(uri).startswith("stdout:") for uri in feeds)
        stream = sys.stderr if taken else sys.stdout
        try:
            print(text, file=stream, flush=True)
        except BrokenPipeError:  # as under `| head`: the reader has left, and the crawl goes on
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        copy_to_log_file(self.settings, text)


async def while_wanted(pending: PendingFetch, reading: Awaitable[T]) -> T | None:
    """Await the reading of an answer, unless its fetch is given up. Scrapy would wait for it."""
    task = asyncio.ensure_future(reading)
    pending.abort = task.cancel
    if pending.result.done():
        task.cancel()
    try:
        return await task
    except asyncio.CancelledError:
        if not pending.result.done():
            raise
    except WorkError as error:
        pending.stop(error)
    return None


def headers_of(response: Response) -> dict[str, str]:
    return read_headers((name, value) for name, own in response.headers.items() for value in own)


def _component_error(error: BaseException | None) -> WorkError:
    return WorkError(f"A component raised {type(error).__name__}; the log has its traceback.")
