"""The last spider middleware, which gives each response back to the visit that waits for it."""

from collections.abc import AsyncIterator

from scrapy.http import Response

from crawlerlab.fetch.messages import FetchResult


class SettlingMiddleware:
    """Ends every request, so that its visit settles whatever a callback or middleware has done."""

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[object]
    ) -> AsyncIterator[object]:
        found = FetchResult(response.url, error="component")
        async for output in result:
            if isinstance(output, FetchResult):
                found = output
            else:
                yield output
        response.meta["pending_fetch"].finish(found)

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        response.meta["pending_fetch"].fail("component")
