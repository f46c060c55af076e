"""Holds requests until their site may send, so that none waits inside the downloader."""

import asyncio
import heapq
import math
import random
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from crawlerlab.fetch.messages import FetchResult, PendingFetch
from crawlerlab.web.headers import parse_date
from crawlerlab.web.limits import MAX_RETRY_AFTER_SECONDS

if TYPE_CHECKING:
    from crawlerlab.fetch.leases import Leases

_FIRST_BACK_OFF_SECONDS = 0.5
_LONGEST_BACK_OFF_SECONDS = 30.0
_LONGEST_PROBE_GAP_SECONDS = 5.0


@dataclass(frozen=True)
class Pace:
    connections: int
    delay_seconds: float
    """The time from the start of one request to the start of the next."""
    jitter: float = 0.0


@dataclass(frozen=True)
class Throttle:
    """Holds AutoThrottle's settings, under which a site's delay follows its latency."""

    start_seconds: float
    max_seconds: float
    target_concurrency: float


class HostQueue:
    """Holds the requests that share one pace: those of a site, or of an address."""

    def __init__(self, pace: Pace, throttle: Throttle | None = None) -> None:
        self.pace = pace
        self.shared_as: str | None = None
        """The domain or address, if all the sites of a crawl use this queue for it."""
        self._throttle = throttle
        self.least_delay_seconds = 0.0
        """The delay that robots.txt asks for."""
        self.waiting: list[tuple[int, int, PendingFetch]] = []
        self.sending: dict[PendingFetch, float] = {}
        self.listed = False
        self._paused_until = 0.0
        self._last_start = -math.inf
        self._delay_seconds = max(pace.delay_seconds, throttle.start_seconds if throttle else 0)
        self._jitter_factor = 1.0

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, monotonic() + seconds)

    def seconds_to_wait(self) -> float:
        delay = max(self._delay_seconds * self._jitter_factor, self.least_delay_seconds)
        return max(self._paused_until, self._last_start + delay) - monotonic()

    def linger(self) -> None:
        """Stay alive for as long as this queue would hold back the next request of its party."""
        if (wait := self.seconds_to_wait()) > 0:
            asyncio.get_running_loop().call_later(wait, self.seconds_to_wait)

    def start(self, pending: PendingFetch) -> None:
        self.sending[pending] = self._last_start = monotonic()
        self._jitter_factor = 1 + self.pace.jitter * random.uniform(-1, 1)

    def adapt_delay(self, pending: PendingFetch, status: int | None) -> None:
        """Apply AutoThrottle's rule. Errors come quickly, so they never shorten the delay."""
        if self._throttle and status:
            target = (monotonic() - self.sending[pending]) / self._throttle.target_concurrency
            delay = min(max(target, (self._delay_seconds + target) / 2), self._throttle.max_seconds)
            if status == 200 or delay > self._delay_seconds:
                self._delay_seconds = max(delay, self.pace.delay_seconds)


class WaitMark(NamedTuple):
    at: float
    waited_seconds: float


class WaitMeter:
    """Adds up the time that a site waits through no fault of its own.

    That is when none of its requests is under way although its own pace would allow one, and
    whatever its client declares, such as an outage.
    """

    def __init__(self) -> None:
        self.queued: dict[HostQueue, int] = {}
        self.sending = 0
        self._declared = 0
        self._total_seconds = 0.0
        self._since = math.inf

    def seconds(self) -> float:
        return self._total_seconds + max(monotonic() - self._since, 0)

    def update(self) -> None:
        """Take in a change of the site's requests or of its pace."""
        self._total_seconds, self._since = self.seconds(), math.inf
        if self._declared:
            self._since = monotonic()
        elif self.queued and not self.sending:
            own_seconds = min(queue.seconds_to_wait() for queue in self.queued)
            self._since = monotonic() + max(own_seconds, 0)

    def add(self, queue: HostQueue, *, queued: int = 0, sending: int = 0) -> None:
        if number := self.queued.pop(queue, 0) + queued:
            self.queued[queue] = number
        self.sending += sending
        self.update()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._declared += 1
        self.update()
        try:
            yield
        finally:
            self._declared -= 1
            self.update()

    def mark(self) -> WaitMark:
        return WaitMark(monotonic(), self.seconds())

    def count_since(self, mark: WaitMark) -> None:
        """Count all the time since a mark as waiting, in hindsight."""
        self.update()
        self._total_seconds = max(self._total_seconds, mark.waited_seconds + monotonic() - mark.at)


class Pacer:
    """Serves the queues in turn. `wake` is called whenever `next` has something to give."""

    def __init__(self, connections: int, spare_connections: int = 0) -> None:
        self.connections = connections
        self.spare_connections = spare_connections
        self._large: set[PendingFetch] = set()
        self.open_sites = 0
        """A share of the connections is kept for each open site, even while it is idle."""
        self.wake: Callable[[], object] = lambda: None
        self._ready: deque[HostQueue] = deque()
        self._busy: set[HostQueue] = set()
        self.connected: set[PendingFetch] = set()
        self._arrivals = count()
        self._meters: dict[PendingFetch, WaitMeter] = {}
        self._pauses = 0
        self.leases: Leases | None = None
        """With several workers, these say whose turn it is at a shared queue."""

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold back every request but the probes."""
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            for queue in list(self._busy):
                self.consider(queue)

    async def send(
        self, queue: HostQueue, pending: PendingFetch, meter: WaitMeter | None = None
    ) -> FetchResult:
        if meter:
            self._meters[pending] = meter
            meter.add(queue, queued=1)
        heapq.heappush(queue.waiting, (pending.request.seq, next(self._arrivals), pending))
        self._busy.add(queue)
        self.consider(queue)
        try:
            result = await pending.result
            queue.adapt_delay(pending, result.status)
            return result
        finally:
            if pending.abort:
                pending.abort()
            self.release(pending)
            was_sent = queue.sending.pop(pending, None) is not None
            if meter:
                del self._meters[pending]
                meter.add(queue, queued=was_sent - 1, sending=-was_sent)
            self.consider(queue)

    def set_aside(self, pending: PendingFetch) -> None:
        """Count a large download among the spare connections, lest such ones take all the usual."""
        if pending in self.connected and len(self._large) < self.spare_connections:
            self.release(pending)
            self._large.add(pending)

    def release(self, pending: PendingFetch) -> None:
        """Free a connection when its transfer ends, before its answer has been parsed."""
        self._large.discard(pending)
        if pending in self.connected:
            self.connected.remove(pending)
            if self._ready:
                self.wake()

    def next(self) -> PendingFetch | None:
        while self._ready and len(self.connected) < self.connections:
            queue = self._ready.popleft()
            queue.listed = False
            pending = None
            if self.may_send(queue) and queue.seconds_to_wait() <= 0:
                pending = heapq.heappop(queue.waiting)[-1]
                if pending.result.done():  # its visit was cancelled
                    pending = None
                else:
                    queue.start(pending)
                    if self.leases and queue.shared_as:
                        self.leases.note_start(queue.shared_as)
                    self.connected.add(pending)
                    if meter := self._meters.get(pending):
                        meter.add(queue, queued=-1, sending=1)
            self.consider(queue)
            if pending:
                return pending
        return None

    def may_send(self, queue: HostQueue) -> bool:
        if self.leases and queue.shared_as and not self.leases.allows(queue.shared_as):
            return False
        return self.has_work(queue)

    def has_work(self, queue: HostQueue) -> bool:
        return bool(queue.waiting) and (not self._pauses or queue.waiting[0][-1].request.is_probe)

    def consider(self, queue: HostQueue) -> None:
        """Take in a change of a queue, and list it if it may send."""
        while queue.waiting and queue.waiting[0][-1].result.done():
            heapq.heappop(queue.waiting)
        if not queue.waiting and not queue.sending:
            self._busy.discard(queue)
        if self.leases and queue.shared_as:
            self.leases.note_change(queue.shared_as, queue)
        if queue.listed or not self.may_send(queue):
            return
        # A slow site keeps its connections longest, so it would end up holding all of them.
        fair_share = math.ceil(self.connections / max(len(self._busy), self.open_sites))
        if len(queue.sending) < min(queue.pace.connections, fair_share):
            queue.listed = True
            if (wait := queue.seconds_to_wait()) > 0:
                asyncio.get_running_loop().call_later(wait, self._list, queue)
            else:
                self._list(queue)

    def _list(self, queue: HostQueue) -> None:
        self._ready.append(queue)
        self.wake()


def back_off_seconds(attempt: int) -> float:
    return min(_FIRST_BACK_OFF_SECONDS * 2.0 ** min(attempt, 16), _LONGEST_BACK_OFF_SECONDS)


def probe_gap_seconds(rounds: int) -> float:
    """Return the wait before the next probe of something that is down."""
    return min(back_off_seconds(rounds + 1), _LONGEST_PROBE_GAP_SECONDS)


def retry_after_seconds(result: FetchResult) -> float | None:
    """Return how long the whole site asks us to stay away, up to the limit."""
    value = result.headers.get("retry-after", "").strip()
    if result.status not in {429, 503} or not value:
        return None
    if value.isdecimal():
        return min(float(value), MAX_RETRY_AFTER_SECONDS)
    if (until := parse_date(value)) is None:
        return None
    # The server's own clock, where it tells it, is the one that the date was written by.
    since = parse_date(result.headers.get("date", "")) or datetime.now(UTC)
    return min(max((until - since).total_seconds(), 0.0), MAX_RETRY_AFTER_SECONDS)
