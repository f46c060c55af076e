"""Times a server's answer, leaving out the time in which we were too busy to read it."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

_TICK_SECONDS = 0.05


class MovingTimeout:
    """Times out at a deadline that may move later. It looks `least_seconds` apart or more."""

    def __init__(self, seconds_left: Callable[[], float], least_seconds: float = 0) -> None:
        self._seconds_left = seconds_left
        self._least_seconds = least_seconds
        self._timer = asyncio.timeout(None)

    async def __aenter__(self) -> asyncio.Timeout:
        self._alarm = asyncio.get_running_loop().call_later(self._seconds_left(), self._check)
        return await self._timer.__aenter__()

    async def __aexit__(self, *raised: Any) -> None:
        self._alarm.cancel()  # which also ends the cycle that would keep the task and its answer
        await self._timer.__aexit__(*raised)

    def _check(self) -> None:
        if (left := self._seconds_left()) > 0:
            seconds = max(left, self._least_seconds)
            self._alarm = asyncio.get_running_loop().call_later(seconds, self._check)
        elif not self._timer.expired():
            self._timer.reschedule(0)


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
            async with MovingTimeout(lambda: deadline - self._time(loop)) as timer:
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
