"""The browser that all sites share. It starts when first needed, and again if it dies.

This module alone uses names that scrapy-playwright does not promise to keep.
"""

import asyncio
import logging
from collections.abc import Awaitable
from typing import Any

from playwright.async_api import Page
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy_playwright.handler import ScrapyPlaywrightDownloadHandler

from crawlerlab.browser.chromium import Chromium
from crawlerlab.errors import WorkError

logger = logging.getLogger(__name__)

_START_SECONDS = 60
_CLOSE_SECONDS = 15


class Browser:
    def __init__(self, crawler: Crawler, chromium: Chromium) -> None:
        self._crawler = crawler
        self._chromium = chromium
        self._handler: Any = None
        self._lock = asyncio.Lock()

    async def open_page(self, context: str, options: dict[str, Any]) -> Page:
        """Open a page in the named context, which is made with `options` if it is new."""
        meta = {"playwright_context": context, "playwright_context_kwargs": options}
        async with self._lock:
            for _ in range(2):
                try:
                    async with asyncio.timeout(_START_SECONDS):
                        # A launch that is cancelled halfway would leave its processes behind.
                        opening = asyncio.ensure_future(self._open(Request("about:", meta=meta)))
                        return await _finished_even_if_cancelled(opening)
                except Exception as error:  # a dead driver raises no narrower kind
                    cause = str(error).partition("\n")[0] or type(error).__name__
                    await self._stop()
        raise WorkError(f"Chromium ({self._chromium.path}) does not start: {cause}")

    async def _open(self, request: Request) -> Page:
        if self._handler is None:
            self._handler = ScrapyPlaywrightDownloadHandler.from_crawler(self._crawler)
            config = self._handler.config
            config.launch_options = self._chromium.launch_options(config.launch_options)
            config.browser_type_name = "chromium"
            config.cdp_url = config.connect_url = None  # another's browser would have a network
            await self._handler._launch()
        page: Page = await self._handler._create_page(request, self._crawler.spider)
        return page

    async def close(self) -> None:
        async with self._lock:
            await self._stop()

    async def _stop(self) -> None:
        handler, self._handler = self._handler, None
        if handler and not await quietly(handler.close()) and hasattr(handler, "browser_provider"):
            await quietly(handler.browser_provider.close())  # the driver kills what it started


async def _finished_even_if_cancelled(opening: "asyncio.Future[Page]") -> Page:
    try:
        return await asyncio.shield(opening)
    except asyncio.CancelledError:
        await quietly(opening)
        raise


async def quietly(work: Awaitable[object]) -> bool:
    """Await work that may fail or hang if the browser has gone. Return whether it was done."""
    try:
        async with asyncio.timeout(_CLOSE_SECONDS):
            await work
    except Exception as error:
        logger.debug("The browser did not respond: %s", type(error).__name__)
        return False
    return True
