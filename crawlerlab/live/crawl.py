"""Runs the pending sites of a run, a bounded number at a time."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import AsyncExitStack, closing
from functools import partial
from itertools import cycle, islice

from crawlerlab.fetch.outages import MAX_WITNESSES, Origin
from crawlerlab.fetch.target import Target
from crawlerlab.live.checks import check_targets
from crawlerlab.live.listing import Listing
from crawlerlab.live.outage_log import OutageLog
from crawlerlab.live.site import RunContext, crawl_site
from crawlerlab.live.team import CrawlSite, Team
from crawlerlab.store.checks import CheckList
from crawlerlab.store.recording import SiteReader, answering_urls, recorded_sites
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import origin_of

logger = logging.getLogger(__name__)

_LEAST_OPEN_SITES = 256


class Crawl:
    """Crawls a run's pending sites, checks their targets, and commits as it goes."""

    def __init__(self, context: RunContext, listing: Listing, team: Team | None = None) -> None:
        self._context = context
        self.team = team
        self.listing = listing
        self._queues: dict[str, deque[SiteReader]] = {}
        self.checks: CheckList | None = None
        self.sites_finished = 0

    async def run(self) -> None:
        outages = self._context.network.outages
        # A site that fails on a retry has failed before, which is no reason to trouble the others.
        is_retry = self._context.network.policy.retry_failed
        outages.recall(self._earlier_witnesses(), trusted=not is_retry)
        with closing(OutageLog(self._context.writer)) as log:
            outages.on_begin, outages.on_end = log.begin, log.end
            async with asyncio.TaskGroup() as tasks:
                committer = tasks.create_task(self._keep_committing())
                await self._crawl_sites()
                await self._check_targets()
                committer.cancel()
            outages.close()
        self._context.writer.finish()

    def _earlier_witnesses(self) -> Iterator[Origin]:
        """Yield sites that answered before a resume, since those that are left may all be dead."""
        is_list = self._context.network.policy.sites
        for url in answering_urls(self._context.writer.connection, MAX_WITNESSES):
            target = Target(url, named_by="list" if is_list else "user")
            yield Origin(origin_of(url), target.is_named(url))

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(self._context.network.http.commit_seconds)
            self._context.writer.commit()
            if leases := self._context.network.pacer.leases:
                leases.tidy()

    async def _crawl_sites(self) -> None:
        # More than the connections, since a polite site spends most of its time between requests.
        connections = self._context.network.http.connections
        open_sites = self._context.open_sites or max(2 * connections, _LEAST_OPEN_SITES)
        async with AsyncExitStack() as stack:
            processes: list[CrawlSite] = [partial(crawl_site, self._context)]
            if self.team and (size := self._count_workers(open_sites)) > 1:
                processes += await stack.enter_async_context(self.team.working(self._context, size))
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.listing.complete())
                for process in islice(cycle(processes), open_sites):
                    tasks.create_task(self._work(process))

    def _count_workers(self, open_sites: int) -> int:
        """Return how many processes can each have a site and a connection."""
        network = self._context.network
        size = min(network.policy.workers, network.pacer.connections, open_sites)
        if size < network.policy.workers:
            limit = "PLAYWRIGHT_MAX_CONTEXTS" if size == open_sites else "CONCURRENT_REQUESTS"
            logger.warning("Using only %d of the workers, which share %s.", size, limit)
        pending = recorded_sites(self._context.writer.connection, "pending")
        return len(list(islice(pending, size))) if self.listing.is_complete else size

    async def _work(self, process: CrawlSite) -> None:
        """Crawl sites in turn. Entries of one party queue behind one task, to idle no other."""
        while site := await self.listing.next_pending():
            party = party_of(site.entry.urls[0])
            if party in self._queues:
                self._queues[party].append(site)
                continue
            queue = self._queues[party] = deque([site])
            while queue:
                await process(queue.popleft())
                self.sites_finished += 1
            del self._queues[party]

    async def _check_targets(self) -> None:
        network, writer = self._context.network, self._context.writer
        policy = network.policy
        if not (policy.check_external or policy.check_resources or policy.audit):
            return
        self.checks = CheckList(writer, policy, self._context.failed_checks)
        url = None if policy.sites else next(recorded_sites(writer.connection)).start_url
        home = Target(url, named_by="user", credentials=self._context.credentials) if url else None
        await check_targets(network, self.checks, home)
