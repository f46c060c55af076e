"""Drives one site's frontier: first with the visits that the run file holds, then with new ones."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from crawlerlab.errors import WorkError
from crawlerlab.fetch.client import Client
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.sitemaps import read_sitemaps
from crawlerlab.fetch.target import Credentials, Target
from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.seen import Seen
from crawlerlab.frontier.site_inputs import MissingInput
from crawlerlab.frontier.visits import Settled, Visit
from crawlerlab.live.visitor import Visitor
from crawlerlab.live.waiting import Clock, DomainClaim, DomainLocks
from crawlerlab.store.coverage import Coverage
from crawlerlab.store.items import VisitItems, itemize
from crawlerlab.store.recording import SiteReader
from crawlerlab.store.site_writer import SiteWriter
from crawlerlab.store.writer import RunWriter
from crawlerlab.web.cookies import Cookie
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import is_web, origin_of

_MOST_TELLING_FAILURES = ("opted_out", "tls", "timeout", "reset", "refused", "network", "ignored")
"""Which error to report when none of a bare domain's URLs answers."""


@dataclass(frozen=True, kw_only=True)
class RunContext:
    """What every site of a run shares."""

    network: Network
    writer: RunWriter
    parties: DomainLocks
    credentials: Credentials
    starts: list[str]
    make_seen: Callable[[], Seen]
    deliver: Callable[[VisitItems], Awaitable[VisitItems]]
    """Takes a visit's items through the pipelines."""
    make_visitor: Callable[[Client, Frontier, Callable[[str], Awaitable[None]]], Visitor] = Visitor
    open_sites: int | None = None
    """The most sites under way at once, if the connections are not what limits them."""


class SiteCrawl:
    def __init__(self, site: SiteReader, surroundings: RunContext) -> None:
        self._site = site
        self._around = surroundings
        self._policy = surroundings.network.policy
        self._writer = SiteWriter(surroundings.writer, site.id)
        self._answers = site.answers()
        self._answers.starts = surroundings.starts
        self._claim = DomainClaim(surroundings.parties)
        self._coverage = Coverage()
        self._fetches: deque[asyncio.Task[tuple[Batch, list[Cookie]]]] = deque()
        self._clock = Clock(self._policy.max_seconds)
        self._moved_to: str | None = None
        target = Target(
            site.entry.urls[0],
            named_by="list" if self._policy.sites else "user",
            credentials=surroundings.credentials,
        )
        self._client = Client(
            surroundings.network, target, self._answers.robots, self._writer.add_robots
        )

    async def run(self) -> None:
        try:
            await self._move_to(party_of(self._site.entry.urls[0]))
            await self._crawl(await self._choose_start_url())
        finally:
            self._client.close()
            self._claim.release()

    async def _move_to(self, party: str) -> None:
        """The wait for another entry's crawl is none of this site's time."""
        with self._clock.stopped():
            await self._claim.move_to(party)

    async def _choose_start_url(self) -> str:
        """The first of a bare domain's URLs whose server answers a request for robots.txt."""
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

    async def _crawl(self, start_url: str) -> None:
        self._writer.begin(start_url, self._answers.starts)
        frontier = Frontier(self._policy, start_url, self._answers, self._around.make_seen())
        visitor = self._around.make_visitor(self._client, frontier, self._move_to)
        try:
            await visitor.anchor_scope(start_url)
            await self._catch_up(frontier, visitor)
            await self._clock.within(visitor.open())
            await self._go_on(frontier, visitor)
            outcome = frontier.close()
        except TimeoutError:
            outcome = frontier.close(out_of_time=True)
        finally:
            for fetch in self._fetches:
                fetch.cancel()
            await visitor.close()
        away = self._moved_to if outcome == "redirected_away" else None
        party = party_of(away) if away else frontier.rules.scope.party
        self._writer.finish(outcome, frontier.skips.drain(), party, detail=away)

    async def _catch_up(self, frontier: Frontier, visitor: Visitor) -> None:
        """Resume: the stored observations lead a new frontier to where the old one was."""
        for stored in self._site.visits():
            frontier.issue()
            while frontier.question:
                await self._answer(frontier.question, frontier)
                frontier.issue()
            visit = frontier.under_way[0] if frontier.under_way else None
            if visit is None or (visit.url, visit.action) != (stored.url, stored.action):
                raise WorkError(
                    f"Cannot resume {self._site.entry.site}: visit {stored.seq} is not the one "
                    "that the policy gives now. If a plug-in has changed, use -a overwrite=true."
                )
            if visit.lands:
                await visitor.anchor_scope(stored.observation.final_url)
            visitor.remember(stored.observation)
            await self._settle(frontier, frontier.rules.apply(Batch.of(stored.observation)))
            self._clock.set(stored.seconds)
            await asyncio.sleep(0)  # the other sites go on meanwhile

    async def _go_on(self, frontier: Frontier, visitor: Visitor) -> None:
        def start(visits: list[Visit]) -> None:
            jar = self._client.jar
            self._fetches.extend(asyncio.create_task(visitor.visit(v, jar)) for v in visits)

        start(list(frontier.under_way))
        while True:
            start(frontier.issue())
            if frontier.question:
                await self._clock.within(self._answer(frontier.question, frontier))
            elif self._fetches:
                batch, cookies = await self._clock.within(self._fetches.popleft())
                seconds = self._clock.read()
                self._client.jar = self._client.jar.merged(cookies)
                settled = await self._settle(frontier, batch)
                items = itemize(self._site.entry.site, settled, self._coverage, seconds)
                items = await self._around.deliver(items)
                self._writer.add_visit(items, batch.observation, frontier.skips.drain())
            else:
                return

    async def _settle(self, frontier: Frontier, batch: Batch) -> Settled:
        if frontier.seen.measure.slow:
            settled = await asyncio.to_thread(frontier.settle, batch)
        else:
            settled = frontier.settle(batch)
        self._coverage.add(batch.observation)
        if settled.visit.lands and batch.observation.hops:
            location = batch.observation.hops[-1].location
            self._moved_to = location if location and is_web(location) else None
        return settled

    async def _answer(self, question: MissingInput, frontier: Frontier) -> None:
        if question.robots_origin:
            await self._client.robots(question.robots_origin)
        else:
            self._answers.sitemaps = await read_sitemaps(self._client, frontier.rules.scope.home)
            self._writer.add_sitemaps(self._answers.sitemaps)
