"""Leads the further processes of a crawl with `workers`: starts them, and merges their sites.

The command's own process is the first worker. It alone writes the run file and hands out the
sites. `live/share.py` is the other side of each conversation here.
"""

import asyncio
import logging
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from crawlerlab.errors import WorkError
from crawlerlab.fetch.leases import Leases, LeaseTable
from crawlerlab.fetch.outages import MAX_WITNESSES, Origin, Outage
from crawlerlab.files.database import remove_database
from crawlerlab.inputs.sitelists import OptOut
from crawlerlab.live.channel import Channel
from crawlerlab.live.site import RunContext
from crawlerlab.policy import Policy
from crawlerlab.store.parts import part_identity, parts_folder, take_over, take_over_all, take_sites
from crawlerlab.store.recording import SiteReader

logger = logging.getLogger(__name__)

MAX_RESTARTS = 3
"""How often a worker is started again, if it finishes no site in between."""
_STOP_SECONDS = 30
_WORKER = "import gc; gc.set_threshold(300_000); from crawlerlab.worker import main; main()"
"""Importing Scrapy makes many objects, and none is garbage."""

CrawlSite = Callable[[SiteReader], Awaitable[None]]


class Assignment(NamedTuple):
    """What a worker must know beyond the spider, its settings and its arguments."""

    policy: Policy
    opt_out: OptOut | None
    run: Path
    part: Path
    identity: dict[str, object]
    list_hashes: object
    connections: int
    spare_connections: int


@dataclass(eq=False)
class Team:
    """Says how to start workers, and gathers their figures."""

    job: bytes = field(repr=False)
    """The pickled spider, settings and arguments. They hold secrets, so they go down a pipe."""
    count_stat: Callable[[str, int], object]
    visits_made: int = 0

    @asynccontextmanager
    async def working(self, context: RunContext, size: int) -> AsyncIterator[list[CrawlSite]]:
        """Start `size` - 1 processes, and yield for each the function that gives it a site."""
        pacer = context.network.pacer
        in_all = pacer.connections, pacer.spare_connections
        leader = _Leader(self, context)
        own, *others = zip(*(_divide(number, size) for number in in_all), strict=True)
        workers = [_Worker(leader, number, *share) for number, share in enumerate(others, start=2)]
        leader.workers = workers
        pacer.connections, pacer.spare_connections = own
        tasks = [asyncio.create_task(worker.run()) for worker in workers]
        try:
            yield [worker.crawl for worker in workers]
        finally:
            try:
                for worker in workers:
                    worker.stop()
                await asyncio.wait(tasks, timeout=_STOP_SECONDS)
            finally:
                for worker, task in zip(workers, tasks, strict=True):
                    task.cancel()
                    worker.kill()
                if not context.writer.failed:
                    take_over_all(context.writer)
            pacer.connections, pacer.spare_connections = in_all
        for worker in workers:
            if worker.failure:
                raise worker.failure


def _divide(number: int, parts: int) -> list[int]:
    return [len(range(part, number, parts)) for part in range(parts)]


class _Leader:
    """Holds what the workers share: the leases, and the origins that are known to answer.

    Its own process asks for leases like any other, by calls in place of messages.
    """

    def __init__(self, team: Team, context: RunContext) -> None:
        self.team, self.context = team, context
        self.workers: list[_Worker] = []
        self.table = LeaseTable()
        self.witnesses: list[Origin] = []
        network, call_soon = context.network, asyncio.get_running_loop().call_soon

        def to_leases(name: str, *arguments: object) -> None:
            call_soon(getattr(leases, name), *arguments)

        def to_table(name: str, *arguments: object) -> None:
            getattr(self.table, name)(to_leases, *arguments)

        leases = network.pacer.leases = Leases(to_table, network.pacer, network.queues)
        network.outages.on_witness = self.share_witness

    def share_witness(self, origin: Origin) -> None:
        """Tell all of a site that answers, since all of a worker's own may be dead."""
        if origin not in self.witnesses and len(self.witnesses) < MAX_WITNESSES:
            self.witnesses.append(origin)
            self.context.network.outages.recall([origin])
            for worker in self.workers:
                worker.send("witnesses", [origin], True)


class _Worker:
    """Stands for one worker process, and for those that replace it.

    It sends `start`, `crawl` with site ids, `merged` once it has taken those sites over, and
    `stop`. A message from the process, such as `finished`, calls the method `_on_finished`.
    """

    def __init__(self, leader: _Leader, number: int, connections: int, spare: int) -> None:
        self._leader, self._number = leader, number
        self._writer, self._network = leader.context.writer, leader.context.network
        self._part = parts_folder(self._writer.path) / f"worker-{number}.sqlite"
        self._assignment = Assignment(
            self._network.policy,
            self._network.opt_out,
            self._writer.path.resolve(),
            self._part,
            part_identity(self._writer),
            self._writer.lists.hashes,
            connections,
            spare,
        )
        self._process: subprocess.Popen[bytes] | None = None
        self._channel: Channel | None = None
        self._sites: dict[int, asyncio.Future[None]] = {}
        self._unsent: list[int] = []
        self._outages: set[Outage] = set()
        self._restarts = 0
        self._is_stopping = False
        self.failure: Exception | None = None

    async def crawl(self, site: SiteReader) -> None:
        """Return once the run file has the site's outcome."""
        if self.failure:
            raise self.failure
        self._writer.commit()  # the worker reads the site from the file, and it may be new there
        loop = asyncio.get_running_loop()
        self._sites[site.id] = loop.create_future()
        if not self._unsent:
            loop.call_soon(self._send_sites)
        self._unsent.append(site.id)
        await self._sites[site.id]

    def send(self, *message: object) -> None:
        if self._channel:
            self._channel.send(*message)

    def stop(self) -> None:
        self._is_stopping = True
        self.send("stop")

    def kill(self) -> None:
        if self._process and self._channel:
            self._process.kill()
            self._process.wait()
            self._channel.close()
            self._leader.table.drop(self.send)
        self._process = self._channel = None

    async def run(self) -> None:
        try:
            while not self._is_stopping:
                status = await self._serve()
                if not self._is_stopping:
                    self._recover(status)
            if not self._sites:  # all of its shard has been taken, so nothing need check that
                remove_database(self._part)
        except Exception as error:
            self.failure = error
            for site in self._sites.values():
                if not site.done():
                    site.set_exception(error)

    async def _serve(self) -> int:
        """Start a process and answer it until it ends. Return its exit status."""
        process, channel = self._process, self._channel = _start_process()
        self.send("start", self._leader.team.job, self._assignment)
        self.send("witnesses", *self._network.outages.recalled())
        self._unsent = list(self._sites)
        self._send_sites()
        failure = None
        async for name, *arguments in channel.messages():
            if name == "failed":
                failure = WorkError(*arguments)
            elif name in {"ask", "give_back"}:
                getattr(self._leader.table, name)(self.send, *arguments)
            else:
                getattr(self, f"_on_{name}")(*arguments)
        status = await asyncio.to_thread(process.wait)
        self.kill()
        if failure:
            raise failure
        return status

    def _send_sites(self) -> None:
        if self._unsent:
            self.send("crawl", self._unsent)
            self._unsent = []

    def _recover(self, status: int) -> None:
        """Keep what a dead process has committed, so that the next one goes on from there."""
        take_over(self._writer, self._part)
        for outage in list(self._outages):
            self._on_outage_end(outage)
        is_pending = "SELECT 1 FROM site WHERE id = ? AND outcome = 'pending'"
        query = self._writer.connection.execute
        self._note_finished([n for n in self._sites if not query(is_pending, [n]).fetchone()])
        cause = f"signal {-status}" if status < 0 else f"status {status}"
        self._restarts += 1
        if self._restarts > MAX_RESTARTS:
            raise WorkError(
                f"Worker {self._number} ended {self._restarts} times in a row, last with {cause}. "
                "If memory is short, lower workers. Run the same command again to resume."
            )
        logger.warning("Worker %d ended with %s. Starting it again.", self._number, cause)

    def _on_finished(self, site_ids: list[int]) -> None:
        take_sites(self._writer, self._part, site_ids)
        self.send("merged", site_ids)
        self._note_finished(site_ids)

    def _note_finished(self, site_ids: list[int]) -> None:
        for site in map(self._sites.pop, site_ids):
            self._restarts = 0
            if not site.done():
                site.set_result(None)

    def _on_visits(self, count: int) -> None:
        self._leader.team.visits_made += count

    def _on_stats(self, counts: dict[str, int]) -> None:
        for name, count in counts.items():
            self._leader.team.count_stat(name, count)

    def _on_witness(self, origin: Origin) -> None:
        self._leader.share_witness(origin)

    def _on_outage_begin(self, outage: Outage) -> None:
        self._outages.add(outage)
        self._network.outages.on_begin(outage)

    def _on_outage_end(self, outage: Outage) -> None:
        self._outages.remove(outage)
        self._network.outages.on_end(outage)

    def _on_log(self, name: str, level: int, text: str) -> None:
        logging.getLogger(name).log(level, "Worker %d: %s", self._number, text)


def _start_process() -> tuple["subprocess.Popen[bytes]", Channel]:
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # the leader answers Ctrl-C for all
        )
    except OSError as error:
        raise WorkError(f"Cannot start a worker: {error}. Lower workers, and resume.") from None
    assert process.stdout is not None
    assert process.stdin is not None
    return process, Channel(process.stdout, process.stdin)
