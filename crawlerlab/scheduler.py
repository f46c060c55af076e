"""Holds the scheduler, which runs the spider's frontiers and hands Scrapy their requests."""

import asyncio
import logging
from collections import deque
from typing import Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import build_from_crawler, load_object
from twisted.internet.defer import Deferred

from crawlerlab import scrapy_internals
from crawlerlab.dupefilters import SimilarityDupeFilter
from crawlerlab.errors import InputError, WorkError
from crawlerlab.spiders.base import PacedSpider

logger = logging.getLogger(__name__)

work_ended = object()
"""This signal is sent when the spider's work has ended and before the spider is closed."""

_SHUTDOWN_POLL_SECONDS = 0.2
_REPLACED = (
    "A downloader middleware replaced a request with another, whose answer would be recorded under"
    " the wrong URL. It may change headers and meta, or return a response. Repair it, and resume."
)


class FrontierScheduler(BaseScheduler):
    """Holds visits, hops and retries, and makes each a `Request` only when its site may send."""

    def __init__(
        self, crawler: Crawler, spider: PacedSpider, dupefilter: SimilarityDupeFilter
    ) -> None:
        self._crawler = crawler
        self._spider = spider
        self._dupefilter = dupefilter
        self._pacer = spider.network.pacer
        self._returned: deque[Request] = deque()
        self._task: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not isinstance(crawler.spider, PacedSpider):
            raise InputError(
                "This scheduler serves crawlerlab's own spiders. Subclass MeasureSpider, or add "
                "crawlerlab.addon.Addon to ADDONS."
            )
        dupefilter = build_from_crawler(load_object(crawler.settings["DUPEFILTER_CLASS"]), crawler)
        return cls(crawler, crawler.spider, dupefilter)

    def open(self, spider: Spider) -> None:
        self._pacer.wake = self._wake
        self._crawler.signals.connect(self._start, signals.engine_started)

    def close(self, reason: str) -> Deferred[None] | None:
        return deferred_from_coro(self._join())

    def has_pending_requests(self) -> bool:
        return self._task is None or not self._task.done()

    def enqueue_request(self, request: Request) -> bool:
        """Take back a request that a downloader middleware has replaced. Refuse any other."""
        pending = request.meta.get("pending_fetch")
        if pending and not pending.result.done():
            fetch = pending.request
            if (request.url, request.method, request.body) == (
                fetch.url,
                fetch.method,
                fetch.body or b"",
            ):
                self._returned.append(request)
                return True
            pending.stop(WorkError(_REPLACED))
        if not pending and not self._crawler.stats.get_value("scheduler/refused"):
            logger.warning("Only the frontier makes requests; dropping %s and its like", request)
        self._crawler.stats.inc_value("scheduler/refused")
        return False

    def next_request(self) -> Request | None:
        if self._returned:
            return self._returned.popleft()
        pending = self._pacer.next()
        return self._spider.request_for(pending) if pending else None

    def _wake(self) -> None:
        scrapy_internals.wake(self._crawler.engine)

    def _start(self) -> None:
        scrapy_internals.lift_download_limit(self._crawler.engine)
        scrapy_internals.skip_queues(self._crawler.engine)
        scrapy_internals.skip_unheard_signals(self._crawler)
        self._task = asyncio.ensure_future(self._supervise())
        self._task.add_done_callback(lambda _: self._wake())

    async def _supervise(self) -> None:
        """Run the spider's work, and cancel it on Ctrl-C or when an outage lasts too long."""
        work = asyncio.ensure_future(self._spider.work(self._dupefilter))
        outages = self._spider.network.outages
        while not work.done():
            await asyncio.wait([work], timeout=_SHUTDOWN_POLL_SECONDS)
            if self._crawler.stats.get_value("scheduler/refused"):
                self._stop_lost_fetches()
            must_end = outages.failure or scrapy_internals.is_closing(self._crawler.engine)
            if must_end and not work.cancelling():
                work.cancel()
        self._crawler.signals.send_catch_log(work_ended)
        if error := outages.failure if work.cancelled() else work.exception():
            self._spider.fail(error)

    def _stop_lost_fetches(self) -> None:
        """Find the fetches whose request a middleware has swapped, which would wait for ever."""
        held = [*scrapy_internals.requests_in_progress(self._crawler.engine), *self._returned]
        for pending in self._pacer.connected - {each.meta.get("pending_fetch") for each in held}:
            pending.stop(WorkError(_REPLACED))

    async def _join(self) -> None:
        if self._task:
            await self._task
