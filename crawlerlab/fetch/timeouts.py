"""Times a server's answer, leaving out the time in which we were too busy to read it."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_TICK_SECONDS = 0.05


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
        alarm: asyncio.TimerHandle

        def check() -> None:
            nonlocal alarm
            if (left := deadline - self._time(loop)) > 0:
                alarm = loop.call_later(left, check)
            elif not timer.expired():
                timer.reschedule(0)

        async with asyncio.timeout(None) as timer:
            alarm = loop.call_later(seconds, check)
            self._running += 1
            try:
                yield timer
            finally:
                self._running -= 1
                alarm.cancel()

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
