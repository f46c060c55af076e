"""Holds requests until their site may send, so that none waits inside the downloader."""

import asyncio
import heapq
import math
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from time import monotonic

from crawlerlab.fetch.messages import FetchResult, PendingFetch


@dataclass(frozen=True)
class Pace:
    connections: int
    delay_seconds: float
    """From the start of one request to the start of the next."""
    jitter: float = 0.0


class HostQueue:
    """The requests that share one pace: those of a site, or of an address."""

    def __init__(self, pace: Pace) -> None:
        self.pace = pace
        self.least_delay_seconds = 0.0
        """Raised by Crawl-delay."""
        self.waiting: list[tuple[int, int, PendingFetch]] = []
        self.sending: set[PendingFetch] = set()
        self.listed = False
        self._paused_until = 0.0
        self._last_start = -math.inf
        self._delay_seconds = 0.0

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, monotonic() + seconds)

    def seconds_to_wait(self) -> float:
        delay = max(self._delay_seconds, self.least_delay_seconds)
        return max(self._paused_until, self._last_start + delay) - monotonic()

    def start(self, exchange: PendingFetch) -> None:
        self.sending.add(exchange)
        self._last_start = monotonic()
        self._delay_seconds = self.pace.delay_seconds * (
            1 + self.pace.jitter * random.uniform(-1, 1)
        )


class Pacer:
    """Serves the lanes in turn. `wake` is called whenever `next` has something to give."""

    def __init__(self, connections: int) -> None:
        self.connections = connections
        self.open_sites = 0
        """Each has a share kept for it, also at a moment when it has no request."""
        self.wake: Callable[[], object] = lambda: None
        self._ready: deque[HostQueue] = deque()
        self._busy: set[HostQueue] = set()
        self._connected: set[PendingFetch] = set()
        self._arrivals = count()

    async def send(self, lane: HostQueue, exchange: PendingFetch) -> FetchResult:
        heapq.heappush(lane.waiting, (exchange.call.seq, next(self._arrivals), exchange))
        self._busy.add(lane)
        self._consider(lane)
        try:
            return await exchange.reply
        finally:
            if exchange.abort:
                exchange.abort()
            self.release(exchange)
            lane.sending.discard(exchange)
            self._consider(lane)

    def release(self, exchange: PendingFetch) -> None:
        """Its transfer has ended, so another site may send while its answer is being read."""
        if exchange in self._connected:
            self._connected.remove(exchange)
            if self._ready:
                self.wake()

    def next(self) -> PendingFetch | None:
        while self._ready and len(self._connected) < self.connections:
            lane = self._ready.popleft()
            lane.listed = False
            exchange = None
            if lane.waiting and lane.seconds_to_wait() <= 0:
                exchange = heapq.heappop(lane.waiting)[-1]
                if exchange.reply.done():  # its visit was cancelled
                    exchange = None
                else:
                    lane.start(exchange)
                    self._connected.add(exchange)
            self._consider(lane)
            if exchange:
                return exchange
        return None

    def _consider(self, lane: HostQueue) -> None:
        while lane.waiting and lane.waiting[0][-1].reply.done():
            heapq.heappop(lane.waiting)
        if not lane.waiting and not lane.sending:
            self._busy.discard(lane)
        if lane.listed or not lane.waiting:
            return
        # A slow site keeps its connections longest, so it would end up holding all of them.
        fair_share = math.ceil(self.connections / max(len(self._busy), self.open_sites))
        if len(lane.sending) < min(lane.pace.connections, fair_share):
            lane.listed = True
            if (wait := lane.seconds_to_wait()) > 0:
                asyncio.get_running_loop().call_later(wait, self._list, lane)
            else:
                self._list(lane)

    def _list(self, lane: HostQueue) -> None:
        self._ready.append(lane)
        self.wake()
