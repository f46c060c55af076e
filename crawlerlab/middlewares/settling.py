"""The last middleware: it gives each answer back to the visit that waits for it."""

from collections.abc import AsyncIterator

from scrapy.http import Response

from crawlerlab.fetch.messages import FetchResult, PendingFetch
from crawlerlab.frontier.batch import Batch


class SettlingMiddleware:
    """The visit then settles in its turn, whatever a callback or a middleware has done to it."""

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[object]
    ) -> AsyncIterator[object]:
        exchange: PendingFetch = response.meta["exchange"]
        reply: FetchResult | None = None
        batch: Batch | None = None
        async for output in result:
            if isinstance(output, FetchResult):
                reply = output
            elif isinstance(output, Batch):
                batch = output
            else:
                yield output
        if reply:
            reply.batch = batch
            exchange.finish(reply)
        else:
            exchange.fail("component")

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        response.meta["exchange"].fail("component")
