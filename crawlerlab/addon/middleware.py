"""Takes a foreign spider's requests out of its output, and gives them to the frontier as links."""

from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawlerlab.addon.scheduler import RequestScheduler
from crawlerlab.addon.ticket import META_KEY, is_link
from crawlerlab.errors import InputError


class LinkMiddleware:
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
