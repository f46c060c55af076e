"""Runs the pending sites of a run, a bounded number at a time."""

import asyncio
import gc
from collections import deque
from collections.abc import Iterator

from crawlerlab.fetch.target import Target
from crawlerlab.live.checks import check_targets
from crawlerlab.live.site import RunContext, SiteCrawl
from crawlerlab.store.checks import CheckList
from crawlerlab.store.recording import SiteReader, recorded_sites
from crawlerlab.web.domains import party_of

_LEAST_OPEN_SITES = 256
_SITES_BETWEEN_COLLECTIONS = 250
"""A finished site is old and has cycles, so the collector alone would let many of them pile up."""


class Crawl:
    def __init__(self, surroundings: RunContext) -> None:
        self._around = surroundings
        self._queues: dict[str, deque[SiteReader]] = {}
        self.checks: CheckList | None = None
        self.sites_finished = 0

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            committer = tasks.create_task(self._keep_committing())
            await self._crawl_sites()
            await self._check_targets()
            committer.cancel()
        self._around.writer.finish()

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(self._around.network.http.commit_seconds)
            self._around.writer.commit()

    async def _crawl_sites(self) -> None:
        sites = recorded_sites(self._around.writer.connection, "pending")
        # More than the connections, since a polite site spends most of its time between requests.
        connections = self._around.network.http.connections
        open_sites = self._around.open_sites or max(2 * connections, _LEAST_OPEN_SITES)
        async with asyncio.TaskGroup() as workers:
            for _ in range(open_sites):
                workers.create_task(self._work(sites))

    async def _work(self, sites: Iterator[SiteReader]) -> None:
        """Entries of one party queue behind one worker, so that they do not idle the others."""
        pacer = self._around.network.pacer
        for site in sites:
            party = party_of(site.entry.urls[0])
            if party in self._queues:
                self._queues[party].append(site)
                continue
            queue = self._queues[party] = deque([site])
            pacer.open_sites += 1
            while queue:
                await SiteCrawl(queue.popleft(), self._around).run()
                self.sites_finished += 1
                if self.sites_finished % _SITES_BETWEEN_COLLECTIONS == 0:
                    gc.collect()
            pacer.open_sites -= 1
            del self._queues[party]

    async def _check_targets(self) -> None:
        network, writer = self._around.network, self._around.writer
        policy = network.policy
        if not policy.check_external and not policy.check_resources:
            return
        self.checks = CheckList(
            writer, external=policy.check_external, resources=policy.check_resources
        )
        url = None if policy.sites else next(recorded_sites(writer.connection)).start_url
        home = Target(url, named_by="user", credentials=self._around.credentials) if url else None
        await check_targets(network, self.checks, home)
