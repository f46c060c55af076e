"""Times a server's answer, leaving out the time in which we were too busy to read it."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

_TICK_SECONDS = 0.05


@asynccontextmanager
async def moving_timeout(
    seconds_left: Callable[[], float], least_seconds: float = 0
) -> AsyncIterator[asyncio.Timeout]:
    """Time out at a deadline that may move later. It is looked at `least_seconds` apart or more."""
    loop = asyncio.get_running_loop()
    alarm: asyncio.TimerHandle

    def check() -> None:
        nonlocal alarm
        if (left := seconds_left()) > 0:
            alarm = loop.call_later(max(left, least_seconds), check)
        elif not timer.expired():
            timer.reschedule(0)

    async with asyncio.timeout(None) as timer:
        alarm = loop.call_later(seconds_left(), check)
        try:
            yield timer
        finally:
            alarm.cancel()


class FairTimeouts:
    """Makes timeouts that grow by as long as the event loop has been behind meanwhile."""

    def __init__(self) -> None:
        self._late_seconds = 0.0
        self._running = 0
        self._tick_due: float | None = None

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[asyncio.Timeout]:
        loop = asyncio.get_running_loop()
        if self._tick_due is None:
            self._start_tick(loop)
        deadline = self._time(loop) + seconds
        self._running += 1
        try:
            async with moving_timeout(lambda: deadline - self._time(loop)) as timer:
                yield timer
        finally:
            self._running -= 1

    def _time(self, loop: asyncio.AbstractEventLoop) -> float:
        """Read a clock that stands still while a tick is overdue."""
        return min(loop.time(), self._tick_due or math.inf) - self._late_seconds

    def _start_tick(self, loop: asyncio.AbstractEventLoop) -> None:
        self._tick_due = loop.time() + _TICK_SECONDS
        loop.call_at(self._tick_due, self._tick, loop, self._tick_due)

    def _tick(self, loop: asyncio.AbstractEventLoop, due: float) -> None:
        self._late_seconds += max(loop.time() - due, 0)
        self._tick_due = None
        if self._running:
            self._start_tick(loop)
