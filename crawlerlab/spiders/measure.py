"""`crawlerlab crawl measure`: crawl one site or a list under a stated policy, into a run file."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from scrapy.http import Response

from crawlerlab import scrapy_internals
from crawlerlab.configuration import chosen_settings, read_policy
from crawlerlab.dupefilters import SimilarityDupeFilter
from crawlerlab.errors import InputError, WorkError
from crawlerlab.fetch.messages import FetchResult
from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.components import checked, make_observer
from crawlerlab.live.crawl import Crawl
from crawlerlab.live.opening import OpenedRun
from crawlerlab.live.site import RunContext
from crawlerlab.live.summary import closing_summary, no_page_message, opening_lines
from crawlerlab.live.targets import move_password
from crawlerlab.live.visitor import Visitor
from crawlerlab.live.waiting import DomainLocks
from crawlerlab.spiders.base import PacedSpider
from crawlerlab.store.items import VisitItems
from crawlerlab.store.reader import Run, read_totals
from crawlerlab.store.staging import Staging
from crawlerlab.web.decoding import is_html
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page

if TYPE_CHECKING:
    from crawlerlab.fetch.login import Access

__all__ = ["MeasureSpider"]

logger = logging.getLogger(__name__)


class MeasureSpider(PacedSpider):
    name = "measure"

    defaults: ClassVar[Mapping[str, Any]] = {}
    """Values of options, which a preset, a setting or `-a` overrides."""

    crawl: Crawl | None = None
    visits_made = 0
    _access: "Access | None" = None

    def measure(self, page: Page) -> Mapping[str, Any]:
        """Override this to record values of your own for each page. They must suit JSON."""
        return {}

    def configure(self, options: dict[str, object]) -> None:
        if self.start_urls and not options.keys() & {"url", "sites"}:
            if isinstance(self.start_urls, str) or len(self.start_urls) > 1:
                raise InputError("start_urls takes a list of one URL. For more: sites or starts.")
            options = {**options, "url": self.start_urls[0]}
        policy = read_policy(self.settings, move_password(options), self.defaults)
        if not policy.url and not policy.sites:
            if type(self).start is not PacedSpider.start:  # as under `fetch --spider`
                raise InputError(f"The {self.name} spider ignores start(). Give it -a url=URL.")
            policy = read_policy(self.settings, {"network": "local", **options}, self.defaults)
        self.connect(checked(policy))
        self.staging = Staging()
        self._observer = make_observer(self.policy)
        folder = Path(self.settings.get("CRAWLERLAB_RUNS_FOLDER", "runs"))
        notes: dict[str, object] = {"settings": chosen_settings(self.settings)}
        if self.policy.login or self.policy.storage_state:
            from crawlerlab.fetch.login import Access

            self._access = Access(self.policy)
        if self.policy.render:
            notes["browser"] = self.prepare_browser().notes
        self.job = OpenedRun(self.name, self.policy, self.network.http, folder, **notes)
        for entry in self.job.bad_entries:
            logger.warning("%s, line %s: %s", self.policy.sites, entry.line, entry.problem)
        for line in opening_lines(self.job):
            self.say(line)

    async def work(self, dupefilter: SimilarityDupeFilter) -> None:
        if self.job.has_work:
            surroundings = RunContext(
                network=self.network,
                writer=self.job.writer,
                parties=DomainLocks(),
                credentials=self.job.credentials,
                starts=self.job.starts,
                make_seen=dupefilter.open_site,
                deliver=self._deliver,
                make_visitor=partial(self._visitor_class(), access=self._access),
                open_sites=self.rendering.open_sites if self.rendering else None,
            )
            self.crawl = Crawl(surroundings)
            await self.crawl.run()

    def _visitor_class(self) -> Callable[..., Visitor]:
        if self.rendering is None:
            return Visitor
        from crawlerlab.browser.visitor import BrowserVisitor

        return partial(BrowserVisitor, browser=self.rendering.browser)

    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[FetchResult | Batch]:
        """Parse a page once, and yield its observation with the links as one batch."""
        reply = self.reply_to(response)
        if reply.ok and is_html(reply.headers.get("content-type"), reply.body):
            call = response.meta["exchange"].call
            party = call.frontier.rules.scope.party
            reply.rendering = call.rendered and call.rendered.rendering
            try:
                if self._observer.slow:
                    yield await asyncio.to_thread(self._observe, reply, party)
                else:
                    yield self._observe(reply, party)
            except LimitError as error:
                reply.error = error.reason
        yield reply

    def _observe(self, reply: FetchResult, party: str) -> Batch:
        page = Page(reply.url, reply.body, reply.headers.get("content-type"), party)
        reply.refresh_url = page.refresh_url(reply.headers.get("refresh"))
        if reply.rendering:
            reply.rendering.inform(page)
        observation = self._observer.observe(page, reply.headers.get("x-robots-tag"))
        if reply.rendering:
            reply.rendering.complete(observation, keep_screenshot=self.policy.screenshots)
        observation.measurements = dict(self.measure(page))
        return Batch.of(observation)

    async def _deliver(self, items: VisitItems) -> VisitItems:
        for item in items:
            await scrapy_internals.process_item(self.crawler.engine, item)
        self.visits_made += 1
        return self.staging.take(items.page.site, items.page.seq)

    def _harvest_rate(self) -> float | None:
        if not self.policy.topic:
            return None
        from crawlerlab.analysis.metrics import harvest_rate

        with Run(self.job.writer.path) as run:
            return harvest_rate(run)

    def closed(self, reason: str) -> None:
        writer = self.job.writer
        try:
            if not writer.failed:
                writer.commit()
                totals = read_totals(writer.connection)
                (depth,) = writer.connection.execute("SELECT max(depth) FROM visit").fetchone()
                self.crawler.stats.set_value("request_depth_max", depth or 0)
                self.say(closing_summary(writer, self.policy, totals, self._harvest_rate()))
                if writer.manifest["end"] and not totals.succeeded and totals.outcomes:
                    self.failure = self.failure or WorkError(no_page_message(writer, self.policy))
        except WorkError as error:
            self.fail(error)
        finally:
            self.job.close()
