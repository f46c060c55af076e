"""`crawlerlab crawl measure`: crawl one site or a list under a stated policy, into a run file."""

import inspect
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from scrapy import signals
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlerlab import scrapy_internals
from crawlerlab.configuration import read_policy
from crawlerlab.dupefilters import SimilarityDupeFilter
from crawlerlab.errors import InputError, WorkError
from crawlerlab.fetch.messages import FetchResult
from crawlerlab.frontier.frontier import Frontier, checked, make_observer
from crawlerlab.frontier.isolated_observer import IsolatedObserver
from crawlerlab.frontier.rules import build_chain
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.live.crawl import Crawl
from crawlerlab.live.opening import OpenedRun, find_run_of_first_release
from crawlerlab.live.site import RunContext
from crawlerlab.live.summary import closing_summary, no_page_message, opening_lines
from crawlerlab.live.targets import CONSENT_DEMO, move_password
from crawlerlab.live.visitor import Visitor
from crawlerlab.live.waiting import DomainLocks
from crawlerlab.pipelines import PIPELINES
from crawlerlab.pipelines.base import current_visit
from crawlerlab.policy import Policy
from crawlerlab.policy_file import with_policy_file
from crawlerlab.settings import ITEM_PIPELINES
from crawlerlab.spiders.base import PacedSpider, while_wanted
from crawlerlab.spiders.teamwork import make_team
from crawlerlab.store.format import versions
from crawlerlab.store.reader import RunReader, read_totals
from crawlerlab.store.visit_writer import VisitWriter
from crawlerlab.user_settings import check_components, chosen_settings
from crawlerlab.web.page import Page

if TYPE_CHECKING:
    from crawlerlab.fetch.login import Access

__all__ = ["MeasureSpider"]

logger = logging.getLogger(__name__)

_IGNORED_BY_FIRST_RELEASE = {"DEPTH_LIMIT", "URLLENGTH_LIMIT"}


class MeasureSpider(PacedSpider):
    """Crawls into a run file. Subclass it to add measurements or to change the defaults."""

    name = "measure"

    defaults: ClassVar[Mapping[str, Any]] = {}
    """Values of options, which a preset, a setting or `-a` overrides."""

    crawl: Crawl | None = None
    visits_made = 0
    _pipeline_failure: WorkError | None = None
    _access: "Access | None" = None

    def measure(self, page: Page) -> Mapping[str, Any]:
        """Override this to record values of your own for each page. They must suit JSON."""
        return {}

    def configure(self, options: dict[str, object]) -> None:
        self._options = options = with_policy_file(options)
        if self.start_urls and not options.keys() & {"url", "sites", "folder"}:
            if isinstance(self.start_urls, str) or len(self.start_urls) > 1:
                raise InputError("start_urls takes a list of one URL. For more: sites or starts.")
            options = {**options, "url": self.start_urls[0]}
        failures: dict[str, bool] = {}
        if options.get("recheck"):
            from crawlerlab.analysis.issue_changes import read_recheck

            options, failures = read_recheck(options)
        options = move_password(options)
        policy = read_policy(self.settings, options, self.defaults)
        if policy.is_demo or policy.sites == CONSENT_DEMO:
            if type(self).start is not PacedSpider.start:  # as under `fetch --spider`
                raise InputError(f"The {self.name} spider ignores start(). Give it -a url=URL.")
            options = {"network": "local", **options}
            policy = read_policy(self.settings, options, self.defaults)
        settings = chosen_settings(self.settings)
        limits = sorted(settings.keys() & _IGNORED_BY_FIRST_RELEASE)
        if limits and (earlier := self._policy_of_first_release(options, limits)):
            policy, settings = earlier, {n: text for n, text in settings.items() if n not in limits}
        self.connect(checked(policy))
        check_components(self.settings, "ITEM_PIPELINES", PIPELINES)
        self._has_only_our_pipelines = self.settings.getdict("ITEM_PIPELINES") == ITEM_PIPELINES
        feeds = self.settings.getdict("FEEDS").values()
        if policy.items == "all" and any(
            f.get("format") == "csv" and not f.get("item_classes") for f in feeds
        ):
            logger.warning("A CSV feed gets four items a visit. For one row, add -a items=pages.")
        self.crawler.signals.connect(self._note_item_error, signals.item_error)
        is_own = getattr(self.measure, "__func__", None) is not MeasureSpider.measure
        observer = make_observer(self.policy, self.measure if is_own else None)
        self._observer = IsolatedObserver(observer)
        # A plug-in, which is named by its import path, may steer by anything that is observed.
        self._is_built_in = "." not in self.policy.strategy + self.policy.sample.partition(":")[0]
        notes: dict[str, object] = {"settings": settings}
        listed = ("__main__", "crawlerlab.", *self.settings.getlist("SPIDER_MODULES"))
        if not self.__module__.startswith(listed):  # only `runspider` can find it again
            notes["spider_file"] = getattr(inspect.getmodule(self), "__file__", None)
        if self.policy.login or self.policy.storage_state:
            from crawlerlab.fetch.login import Access

            self._access = Access(self.policy)
        if self.policy.render:
            rendering = self.prepare_browser()
            notes |= {
                "browser": rendering.notes,
                "versions": versions() | rendering.equipment.versions,
            }
        self._open(failures, notes)

    def _policy_of_first_release(
        self, options: Mapping[str, object], limits: list[str]
    ) -> Policy | None:
        """Return the policy without these settings, if it resumes a run that they never shaped."""
        policy = checked(read_policy(self.settings, options, self.defaults, ignored=limits))
        if (path := find_run_of_first_release(self.name, policy, self._runs_folder)) is None:
            return None
        logger.warning(
            "Release 1.0 began %s and ignored %s, so the rest of that run does too.",
            path,
            " and ".join(limits),
        )
        return replace(policy, out=policy.out or str(path))

    @property
    def _runs_folder(self) -> Path:
        return Path(self.settings.get("CRAWLERLAB_RUNS_FOLDER", "runs"))

    def _open(self, failures: Mapping[str, bool], notes: dict[str, object]) -> None:
        self._team = make_team(self.crawler, self.policy, self._options)
        self.opened = OpenedRun(
            self.name, self.policy, self.network.http, self._runs_folder, failures, **notes
        )
        for line in opening_lines(self.opened):
            self.say(line)

    async def work(self, dupefilter: SimilarityDupeFilter) -> None:
        if self.opened.has_work:
            self.crawl = Crawl(self._context(dupefilter), self.opened.listing, self._team)
            await self.crawl.run()

    def _context(self, dupefilter: SimilarityDupeFilter) -> RunContext:
        return RunContext(
            network=self.network,
            writer=self.opened.writer,
            domain_locks=DomainLocks(),
            credentials=self.opened.credentials,
            starts=self.opened.starts,
            failed_checks=self.opened.failed_checks,
            make_frontier=partial(self._make_frontier, dupefilter),
            deliver=self._deliver,
            make_visitor=partial(self._visitor_class(), access=self._access),
            open_sites=self.rendering.open_sites if self.rendering else None,
        )

    def _visitor_class(self) -> Callable[..., Visitor]:
        if self.rendering is None:
            return Visitor
        from crawlerlab.browser.visitor import BrowserVisitor

        return partial(
            BrowserVisitor, browser=self.rendering.browser, equipment=self.rendering.equipment
        )

    def _make_frontier(
        self, dupefilter: SimilarityDupeFilter, start_url: str, inputs: SiteInputs
    ) -> Frontier:
        chain = build_chain(self.policy, self.crawler)
        return Frontier(self.policy, start_url, inputs, dupefilter.open_site(), chain)

    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[FetchResult]:
        """Observe a response once, and yield it with its observation."""
        result, pending = self.read_response(response), response.meta["pending_fetch"]
        request = pending.request
        result.rendering = request.rendered and request.rendered.rendering
        result.document_url, result.seq = request.document_url, request.seq
        party = request.frontier.rules.scope.party
        result.observation = await while_wanted(pending, self._observer.observe(result, party))
        yield result

    async def _deliver(self, visit: VisitWriter) -> None:
        """Send a visit's items through the pipelines, which write its rows, and to the feeds."""
        visit.takes_edits = self._is_built_in
        visit.as_one_row = self.policy.items == "pages"
        pipelines = PIPELINES[:1] if visit.as_one_row else PIPELINES
        if self._has_only_our_pipelines and not scrapy_internals.watches_items(self.crawler):
            # Nobody would see the items, which cost a tenth of a fast crawl's time.
            visit.finish()
            self.crawler.stats.inc_value("item_scraped_count", len(pipelines))
            self.visits_made += 1
            return
        for pipeline in pipelines:
            token = current_visit.set(visit)
            await scrapy_internals.process_item(self.crawler.engine, pipeline.make_item(visit))
            current_visit.reset(token)
            if visit.failure:
                raise visit.failure
            if self._pipeline_failure and not visit.id:
                raise self._pipeline_failure  # the visit is made again on resume
        self.visits_made += 1

    def _note_item_error(self, failure: Failure) -> None:
        self._pipeline_failure = WorkError(
            f"A pipeline raised {type(failure.value).__name__}; the log has its traceback. "
            "Repair it, then run the same command again to resume."
        )

    def _harvest_rate(self) -> float | None:
        if not self.policy.topic:
            return None
        from crawlerlab.analysis.metrics import harvest_rate

        with RunReader(self.opened.writer.path) as run:
            return harvest_rate(run)

    def closed(self, reason: str) -> None:
        writer = self.opened.writer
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
            self.opened.close()
