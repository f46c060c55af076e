"""`crawlerlab crawl watch`: check the watches that are due, send their alerts, and exit."""

from contextlib import ExitStack, closing

from crawlerlab import scrapy_internals
from crawlerlab.dupefilters import SimilarityDupeFilter
from crawlerlab.errors import InputError, WorkError, require
from crawlerlab.fetch.client import Client, RedirectCheck
from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.spiders.base import PacedSpider


class WatchSpider(PacedSpider):
    name = "watch"

    def configure(self, options: dict[str, object]) -> None:
        require("rapidfuzz", extra="watch", purpose="Watching")
        from crawlerlab.files.database import BusyError
        from crawlerlab.watch import reading  # noqa: F401 (the workers inherit it)
        from crawlerlab.watch.invocation import read_invocation
        from crawlerlab.watch.schedule import requested
        from crawlerlab.watch.store.database import writing
        from crawlerlab.watch.watchlist import load

        own, policy = read_invocation(options, self.settings)
        self._list = load(own.list_path)
        if not self._list.watches:
            raise InputError(f"{own.list_path} has no watch. Add [[watch]], and below it a url.")
        self._recheck = requested(self._list, own.recheck)
        self.connect(policy)
        active = (watch for watch in self._list.watches if not watch.paused)
        if any(watch.needs_browser for watch in (*self._recheck, *active)):
            self.prepare_browser()
        self._resources = ExitStack()
        self._history = None
        try:
            opened = writing(own.history_path, wait_seconds=own.queue_seconds)
            self._history = self._resources.enter_context(opened)
        except BusyError:  # Under cron this is routine, and no failure.
            self.say(f"Another sweep is using {own.history_path}. Leaving the checks to it.")

    async def work(self, dupefilter: SimilarityDupeFilter) -> None:
        from crawlerlab.watch.fetcher import HttpFetcher
        from crawlerlab.watch.sweep import Sweep

        if self._history is None:
            return
        tabs = self.rendering.open_sites if self.rendering else 1
        fetcher = HttpFetcher(self.network, self._render, tabs)
        with self._resources, closing(fetcher):
            sweep = Sweep(self._history, self._list, fetcher, self.policy.network)
            tally = await sweep.run(self._recheck)
        for change in tally.changes:
            await scrapy_internals.process_item(self.crawler.engine, change)
        self.say(str(tally))
        if tally.crashed:
            raise WorkError(f"{tally.crashed} checks raised an exception; the log has each one.")
        # An outage is a finding, and has its one alert. A list that never worked is a failure.
        if tally.checked and not (tally.has_pages or fetcher.was_answered):
            raise WorkError("No watch has given a page yet. The log has the reason for each.")

    async def _render(
        self, client: Client, url: str, judge: RedirectCheck, screenshot: bool
    ) -> FetchResult:
        from crawlerlab.browser.renderer import Extras, Renderer

        renderer = Renderer(self.prepare_browser().browser, client, Extras(screenshot=screenshot))
        try:
            return await renderer.load(FetchRequest(url), judge)
        finally:
            await renderer.context.close()

    def closed(self, reason: str) -> None:
        self._resources.close()
