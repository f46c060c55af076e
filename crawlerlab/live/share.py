"""Crawls one worker's share of a list: the sites that the leading process hands to it."""

import asyncio
import os
from collections.abc import Callable
from time import monotonic

from crawlerlab.errors import WorkError
from crawlerlab.fetch.leases import Leases
from crawlerlab.fetch.outages import MAX_WITNESSES, Origin
from crawlerlab.fetch.target import Credentials
from crawlerlab.inputs.tracker_lists import TrackerLists
from crawlerlab.live.channel import Channel
from crawlerlab.live.site import RunContext, crawl_site
from crawlerlab.live.team import Assignment
from crawlerlab.store.parts import borrow_sites
from crawlerlab.store.recording import SiteReader, recorded_sites
from crawlerlab.store.writer import RunWriter

_PURGE_SECONDS = 30
_GATHER_SECONDS_A_SITE = 0.002
"""Sites that end close together are merged together. With few under way, none waits long."""


class OpenedPart:
    """Makes a worker's shard. It stands in for the `OpenedRun` of the leading process."""

    def __init__(self, assignment: Assignment) -> None:
        policy = assignment.policy
        lists = TrackerLists(policy.filter_lists, policy.entities)
        if lists.hashes != assignment.list_hashes:
            raise WorkError("filter_lists or entities has changed. Put it back, and resume.")
        self.credentials = Credentials(policy)
        self.starts: list[str] = []
        self.failed_checks: list[str] = []
        self.writer = RunWriter(assignment.part, overwrite=True)
        self.writer.lists = lists
        self.writer.create(assignment.identity, [])


class Share:
    """Answers the leading process, until that says stop."""

    def __init__(
        self,
        context: RunContext,
        assignment: Assignment,
        channel: Channel,
        count_visits: Callable[[], int],
    ) -> None:
        self._writer, self._network = context.writer, context.network
        self._run_path, self._channel = assignment.run, channel
        self._count_visits = count_visits
        self._context = context
        self._tasks: set[asyncio.Task[None]] = set()
        self._finished: list[int] = []
        self._merged: list[int] = []
        self._witnesses: set[Origin] = set()
        pacer, outages = self._network.pacer, self._network.outages
        pacer.connections = assignment.connections
        pacer.spare_connections = assignment.spare_connections
        self._leases = pacer.leases = Leases(channel.send, pacer, self._network.queues)
        outages.on_begin = lambda outage: channel.send("outage_begin", outage)
        outages.on_end = lambda outage: channel.send("outage_end", outage)
        outages.on_witness = self._tell_of_witness

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            self._tasks.add(group.create_task(self._keep_committing()))
            # If the leader dies, this must not outlive it: its run may be resumed at once.
            async for name, *arguments in self._channel.messages(on_end=lambda: os._exit(1)):
                if name == "stop":
                    break
                if name == "crawl":
                    self._begin(group, *arguments)
                elif name == "merged":
                    self._merged += arguments[0]
                elif name == "witnesses":
                    self._network.outages.recall(arguments[0], trusted=arguments[1])
                else:
                    getattr(self._leases, name)(*arguments)
            for task in self._tasks:
                task.cancel()
        self._network.pacer.leases = None
        self._leases.close()

    def _begin(self, group: asyncio.TaskGroup, site_ids: list[int]) -> None:
        borrow_sites(self._writer, self._run_path, site_ids)
        for site_id in site_ids:
            site = next(recorded_sites(self._writer.connection, after=site_id - 1, at_a_time=1))
            self._tasks.add(task := group.create_task(self._crawl_site(site)))
            task.add_done_callback(self._tasks.discard)

    async def _crawl_site(self, site: SiteReader) -> None:
        await crawl_site(self._context, site)
        self._finished.append(site.id)
        if len(self._finished) == 1:
            await asyncio.sleep(min(_GATHER_SECONDS_A_SITE * self._network.pacer.open_sites, 0.5))
            self._writer.commit()
            self._channel.send("finished", self._finished)
            self._finished = []

    async def _keep_committing(self) -> None:
        told, purged_at = 0, monotonic()
        while True:
            await asyncio.sleep(self._network.http.commit_seconds)
            if monotonic() - purged_at > _PURGE_SECONDS:
                self._writer.remove_sites(self._merged)
                self._merged, purged_at = [], monotonic()
            self._writer.commit()
            self._leases.tidy()
            self._channel.send("visits", self._count_visits() - told)
            told = self._count_visits()

    def _tell_of_witness(self, origin: Origin) -> None:
        if origin not in self._witnesses and len(self._witnesses) < MAX_WITNESSES:
            self._witnesses.add(origin)
            self._channel.send("witness", origin)
