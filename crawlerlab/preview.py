"""Holds the two spiders that the dashboard starts, to fetch a page for its preview and picker.

They are not in `spiders/`, because they are no commands for people. Each reads a list of one
watch, and writes `body` and `page.json` beside it.
"""

import asyncio
import base64
import json
import time
from contextlib import closing, suppress
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from crawlerlab.dupefilters import SimilarityDupeFilter
from crawlerlab.errors import WorkError
from crawlerlab.spiders import watch as sweeping
from crawlerlab.watch.content.reader import format_of
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.fetcher import HttpFetcher, failure_of
from crawlerlab.watch.invocation import read_invocation
from crawlerlab.watch.pages import PageChecker
from crawlerlab.watch.store.database import reading
from crawlerlab.watch.store.versions import Archive, PageState
from crawlerlab.watch.watchlist import load
from crawlerlab.web.decoding import decode

if TYPE_CHECKING:
    from playwright.async_api import Route

_WIDTH, _WINDOW_HEIGHT, _GREATEST_HEIGHT = 1200, 800, 12_000
_STYLING_SECONDS = 12
_MOST_IMAGES = 16


class PreviewSpider(sweeping.WatchSpider):
    """Fetches a page as its first check would, and stores nothing in any history."""

    name = "preview"

    def configure(self, options: dict[str, object]) -> None:
        own, policy = read_invocation(options, self.settings)
        self._folder = own.list_path.parent
        (self._watch,) = load(own.list_path).watches
        self.connect(policy)

    async def work(self, dupefilter: SimilarityDupeFilter) -> None:
        with (
            closing(HttpFetcher(self.network, self._render, 1)) as fetcher,
            reading(self._folder / "none.sqlite") as no_history,
        ):
            checker = PageChecker(self._watch, fetcher, Archive(no_history, 0), time.time())
            answer, capture = await checker.fetch(PageState(self._watch.url))
            if capture is None:
                raise WorkError(failure_of(answer))
            picture = await self.draw(capture, fetcher)
        page = {"url": capture.url, "content_type": capture.content_type, "picture": picture}
        (self._folder / "body").write_bytes(capture.body)
        (self._folder / "page.json").write_text(json.dumps(page))

    async def draw(self, capture: Capture, fetcher: HttpFetcher) -> dict[str, Any] | None:
        return None

    def closed(self, reason: str) -> None:
        pass


class PictureSpider(PreviewSpider):
    """Also draws the page with its scripts off, so that it has the elements that a check sees."""

    name = "picture"

    async def draw(self, capture: Capture, fetcher: HttpFetcher) -> dict[str, Any]:
        if format_of(capture) != "html":
            raise WorkError("it is not a web page")
        from crawlerlab.browser.chromium import find_chromium

        chromium = find_chromium(self.settings.get("CRAWLERLAB_CHROMIUM"))
        from playwright.async_api import async_playwright

        options = chromium.launch_options(self.settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS"))
        deadline = asyncio.get_running_loop().time() + _STYLING_SECONDS
        documents, images = [decode(capture.body, capture.content_type)[0]], []

        async def answer(route: "Route") -> None:
            """Serve the page once, and fetch its styles and some images as the watch would."""
            url, kind = route.request.url, route.request.resource_type
            if kind == "document" and documents:
                page = documents.pop()
                return await route.fulfill(body=page, content_type="text/html; charset=utf-8")
            if kind == "image":
                images.append(url)
            if kind == "stylesheet" or (kind == "image" and len(images) <= _MOST_IMAGES):
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        got = await fetcher.get(self._watch, url, {})
                    if not failure_of(got):
                        media = got.headers.get("content-type", "")
                        headers = {"content-type": media, "access-control-allow-origin": "*"}
                        return await route.fulfill(body=got.body, headers=headers)
            return await route.fulfill(status=204)  # A refresh then leaves the page where it is.

        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(**options)
            tab = await browser.new_page(
                java_script_enabled=False,
                offline=True,
                viewport={"width": _WIDTH, "height": _WINDOW_HEIGHT},
            )
            await tab.route("**/*", answer)
            await tab.goto(capture.url)
            script = files("crawlerlab.watch.dashboard").joinpath("elements.js").read_text("utf-8")
            layout: dict[str, Any] = await tab.evaluate(script, _GREATEST_HEIGHT)
            png = await tab.screenshot(
                full_page=True, clip={"x": 0, "y": 0, "width": _WIDTH, "height": layout["height"]}
            )
            await browser.close()
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        return layout | {"width": _WIDTH, "source": source}
