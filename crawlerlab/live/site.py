"""Drives one site's frontier: first with the visits that the run file holds, then with new ones."""

import asyncio
import gc
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from time import monotonic

from crawlerlab.errors import WorkError
from crawlerlab.fetch.client import Client
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.sitemaps import read_sitemaps
from crawlerlab.fetch.target import Credentials, Target
from crawlerlab.frontier.frontier import SLICE_LINKS, Frontier
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.site_inputs import (
    PAUSE,
    MissingInput,
    RobotsAnswer,
    RobotsRevision,
    SiteInputs,
    SitemapFile,
)
from crawlerlab.frontier.visits import Settled, Visit
from crawlerlab.live.turns import TURN_SECONDS, SitemapBudget, in_background, in_turns
from crawlerlab.live.visitor import Visitor
from crawlerlab.live.waiting import Clock, DomainClaim, DomainLocks
from crawlerlab.store.recording import RecordedVisit, SiteReader
from crawlerlab.store.site_writer import SiteWriter
from crawlerlab.store.visit_writer import VisitWriter
from crawlerlab.store.writer import RunWriter
from crawlerlab.web.cookies import Cookie
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import origin_of

_MOST_TELLING_FAILURES = (
    "opted_out",
    "tls",
    "timeout",
    "reset",
    "refused",
    "proxy",
    "network",
    "ignored",
)
"""Which error to report when none of a bare domain's URLs answers."""
_MANY_LINKS = 10 * SLICE_LINKS
_ROBOTS_LIFETIME_SECONDS = 24 * 3600  # RFC 9309, section 2.4
_SITES_BETWEEN_COLLECTIONS = 250
"""A finished site is old and has cycles, so the collector alone would let many of them pile up."""


@dataclass(frozen=True, kw_only=True)
class RunContext:
    """What every site of a run shares."""

    network: Network
    writer: RunWriter
    domain_locks: DomainLocks
    credentials: Credentials
    starts: list[str]
    make_frontier: Callable[[str, SiteInputs], Frontier]
    deliver: Callable[[VisitWriter], Awaitable[None]]
    """Takes a visit's items through the pipelines."""
    make_visitor: Callable[[Client, Frontier, Callable[[str], Awaitable[None]]], Visitor] = Visitor
    open_sites: int | None = None
    """The most sites under way at once, if the connections are not what limits them."""
    failed_checks: list[str] = field(default_factory=list)
    """The site's own targets that `recheck` checks again, and does not visit."""
    sitemap_budget: SitemapBudget = field(default_factory=SitemapBudget)
    finished_sites: Iterator[int] = field(default_factory=lambda: count(1))


async def crawl_site(context: RunContext, site: SiteReader) -> None:
    """Crawl a site in this process, until it has its outcome."""
    context.network.pacer.open_sites += 1
    while not await SiteCrawl(site, context).run():
        pass
    context.network.pacer.open_sites -= 1
    if next(context.finished_sites) % _SITES_BETWEEN_COLLECTIONS == 0:
        gc.collect()


class SiteCrawl:
    """Crawls one entry of a run, or resumes it."""

    def __init__(self, site: SiteReader, context: RunContext) -> None:
        self._site = site
        self._context = context
        self._policy = context.network.policy
        self._writer = SiteWriter(context.writer, site.id, site.entry.site)
        self._inputs = site.inputs()
        self._inputs.starts = context.starts
        # The frontier must ask for them, so that it can be given them in turns.
        self._stored_sitemaps, self._inputs.sitemaps = self._inputs.sitemaps, None
        self._claim = DomainClaim(context.domain_locks, context.network.pacer.leases)
        self._fetches: deque[asyncio.Task[tuple[Observation, list[Cookie]]]] = deque()
        target = Target(
            site.entry.urls[0],
            named_by="list" if self._policy.sites else "user",
            credentials=context.credentials,
        )
        self._client = Client(context.network, target, self._inputs.robots, self._writer.add_robots)
        self._clock = Clock(self._policy.max_seconds, self._client.waits)
        self._progress_at = monotonic()
        self._stored_origins = list(self._inputs.robots)
        self._robots_expire_at = monotonic() + _ROBOTS_LIFETIME_SECONDS

    async def run(self) -> bool:
        """Tell whether the site has its outcome. If not, a new `SiteCrawl` must resume it."""
        try:
            stored, budget = self._inputs.robots, self._context.network.robots_budget
            with self._client.waits.waiting():
                for origin in self._stored_origins:
                    stored[origin] = await budget.keep(stored[origin])
            await self._move_to(party_of(self._site.entry.urls[0]))
            return await self._crawl(await self._choose_start_url())
        finally:
            self._client.close()
            self._claim.release()
            self._context.sitemap_budget.release(self)

    async def _move_to(self, party: str) -> None:
        """Wait until no other entry is crawling a party. That is none of this site's time."""
        with self._client.waits.waiting():
            await self._claim.move_to(party)

    async def _choose_start_url(self) -> str:
        """Return the first of a bare domain's URLs whose server answers for robots.txt."""
        urls = self._site.entry.urls
        failed: dict[str | None, str] = {}
        for url in urls if len(urls) > 1 else ():
            try:
                answer = await self._clock.within(self._client.robots(origin_of(url)))
            except TimeoutError:
                return url
            if not answer.unreachable:
                return url
            failed.setdefault(answer.error, url)
        return next((failed[e] for e in _MOST_TELLING_FAILURES if e in failed), urls[0])

    async def _crawl(self, start_url: str) -> bool:
        self._writer.begin(start_url, self._inputs.starts)
        frontier = self._context.make_frontier(start_url, self._inputs)
        frontier.turn_seconds = TURN_SECONDS
        visitor = self._context.make_visitor(self._client, frontier, self._move_to)
        try:
            await visitor.anchor_scope(start_url)
            for stored in self._site.visits():
                await self._repeat(stored, frontier, visitor)
            await self._renew_robots(frontier, self._stored_origins)
            await self._clock.within(visitor.open())
            while await self._next_visit(frontier, visitor):
                await self._record(frontier)
                if monotonic() > self._robots_expire_at:
                    await self._renew_robots(frontier, list(self._inputs.robots))
                self._give_up_lost_origins(frontier)
            out_of_time = False
        except TimeoutError:
            out_of_time = True
        finally:
            for fetch in self._fetches:
                fetch.cancel()
            await visitor.close()
        outages, party = self._context.network.outages, frontier.rules.scope.party
        if out_of_time and await outages.excuses_silence(party, self._progress_at):
            return False
        close = partial(frontier.close, out_of_time=out_of_time)
        listed = sum(len(file.urls) for file in self._inputs.sitemaps or ())
        outcome = await in_background(close) if listed > _MANY_LINKS else close()
        await self._write_many_skips(frontier)
        self._writer.close(frontier, outcome)
        return True

    async def _next_visit(self, frontier: Frontier, visitor: Visitor | None) -> Visit | None:
        """Return the visit that must settle next. A `visitor` begins each visit that is issued."""
        for step in frontier.steps():
            if visitor:
                visits = (visitor.visit(visit, self._client.jar) for visit in frontier.new_visits())
                self._fetches.extend(map(asyncio.create_task, visits))
            if isinstance(step, Visit):
                return step
            await self._supply(step, frontier)
        return None

    async def _repeat(self, stored: RecordedVisit, frontier: Frontier, visitor: Visitor) -> None:
        """Settle a stored visit again, which leads the new frontier to where the old one was."""
        visit = await self._next_visit(frontier, None)
        if visit is None or (visit.url, visit.action) != (stored.url, stored.action):
            raise WorkError(
                f"Cannot resume {self._site.entry.site}: visit {stored.seq} is not the one that "
                "the policy gives now. If a plug-in or middleware has changed, put it back, or "
                "use -a overwrite=true."
            )
        if visit.lands:
            await visitor.anchor_scope(stored.observation.final_url)
        if stored.observation.status is not None:
            self._client.recall(stored.observation.final_url)
        visitor.remember(visit, stored.observation)
        await _settle(frontier, stored.observation)
        self._writer.coverage.add(stored.observation)
        self._clock.set(stored.seconds)
        await asyncio.sleep(0)  # the other sites go on meanwhile

    async def _record(self, frontier: Frontier) -> None:
        """Wait for the oldest visit, settle it, and have its rows written."""
        observation, cookies = await self._clock.within(self._fetches.popleft())
        seconds, self._progress_at = self._clock.read(), monotonic()
        self._client.jar = self._client.jar.merged(cookies)
        settled = await _settle(frontier, observation)
        await self._write_many_skips(frontier)
        visit = VisitWriter(self._writer, settled, seconds, frontier.skips.drain())
        await self._context.deliver(visit)
        visit.finish()

    async def _write_many_skips(self, frontier: Frontier) -> None:
        if len(frontier.skips) > _MANY_LINKS:
            await in_turns(self._writer.skip_work(frontier.skips.drain()))

    async def _renew_robots(self, frontier: Frontier, origins: list[str]) -> None:
        """Ask for robots.txt again. Where no clear answer comes, the old rules stand."""
        self._robots_expire_at = monotonic() + _ROBOTS_LIFETIME_SECONDS
        known = self._inputs.robots | {each.origin: each.answer for each in self._inputs.revisions}
        for origin in origins if self._policy.robots != "ignore" else ():
            if (old := known[origin]).unreachable:
                continue
            self._client.recall(origin)
            with self._client.waits.waiting():
                new = await self._client.ask_for_robots(origin)
            is_same = old.is_clear and old.body == new.body and old.rules == new.rules
            if new.is_clear and not new.error and not is_same:
                self._revise(frontier, origin, new)
        self._give_up_lost_origins(frontier)

    def _give_up_lost_origins(self, frontier: Frontier) -> None:
        """Have the links to an origin that went away skipped, and not fail one by one."""
        for origin, answer in self._client.lost.items():
            if all(each.answer is not answer for each in self._inputs.revisions):
                self._revise(frontier, origin, answer)

    def _revise(self, frontier: Frontier, origin: str, answer: RobotsAnswer) -> None:
        """Put a new answer in force. The frontier will issue the visits under way again."""
        revision = RobotsRevision(frontier.settled, origin, answer)
        self._inputs.revisions.append(revision)
        self._writer.add_revision(len(self._inputs.revisions), revision)
        while self._fetches:
            self._fetches.pop().cancel()

    async def _supply(self, missing: MissingInput, frontier: Frontier) -> None:
        if missing is PAUSE:
            await asyncio.sleep(0)
        elif missing.robots_origin:
            await self._clock.within(self._client.robots(missing.robots_origin))
        else:
            self._inputs.sitemaps = await self._get_sitemaps(frontier.rules.scope.home)
            *slices, last = frontier.sitemap_work()
            await in_turns(piece() for piece in slices)
            if len(slices) > 1:
                await in_background(last)
            else:
                last()

    async def _get_sitemaps(self, home: str) -> list[SitemapFile]:
        """Read and record the sitemaps, unless they are stored, once there is memory for them."""
        budget = self._context.sitemap_budget
        if (files := self._stored_sitemaps) is not None:
            budget.charge(self, files)
            return files
        reading = read_sitemaps(self._client, home, is_in_list=bool(self._policy.sites))
        fetched = await self._clock.within(reading)
        with self._client.waits.waiting():
            await budget.acquire(self, fetched)
        files = []
        for each in fetched:
            files.append(each.unpack())
            await asyncio.sleep(0)
        await in_turns(self._writer.sitemap_work(files))
        return files


async def _settle(frontier: Frontier, observation: Observation) -> Settled:
    if frontier.seen.measure.slow:
        return await asyncio.to_thread(frontier.settle, observation)
    return frontier.settle(observation)
