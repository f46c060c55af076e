"""What makes a site wait or stop: another entry that is crawling its domain, and its clock."""

import asyncio
from collections.abc import Awaitable
from contextlib import ExitStack
from time import monotonic
from typing import TypeVar
from weakref import WeakValueDictionary

from crawlerlab.fetch.leases import Leases
from crawlerlab.fetch.pace import WaitMeter
from crawlerlab.fetch.timeouts import MovingTimeout

_LEAST_CHECK_SECONDS = 0.02

T = TypeVar("T")

DomainLocks = WeakValueDictionary[str, asyncio.Lock]
"""Keeps two entries that land on one party from crawling it at the same time."""


class DomainClaim:
    """Holds the lock of the party that a site crawls. One at a time cannot deadlock."""

    def __init__(self, locks: DomainLocks, leases: Leases | None = None) -> None:
        self._locks = locks
        self._leases = leases
        self._party: str | None = None
        self._held = ExitStack()

    async def move_to(self, party: str) -> None:
        if party == self._party:
            return
        self.release()
        lock = self._locks.setdefault(party, asyncio.Lock())
        with ExitStack() as stack:
            await lock.acquire()
            stack.callback(lock.release)
            if self._leases:
                await self._leases.take_domain(party)
                stack.callback(self._leases.leave_domain, party)
            self._party, self._held = party, stack.pop_all()

    def release(self) -> None:
        self._party = None
        self._held.close()


class Clock:
    """Counts a site's seconds, less its `waits`. At `limit_seconds` it raises TimeoutError."""

    def __init__(self, limit_seconds: float | None, waits: WaitMeter) -> None:
        self._limit_seconds = limit_seconds
        self._waits = waits
        self.set(0)

    def set(self, seconds: float) -> None:
        self._start = monotonic() - self._waits.seconds() - seconds
        self._last_read = seconds

    def read(self) -> float:
        # Time may be found to be a wait in hindsight, but what has been recorded stands.
        self._last_read = max(self._last_read, self._elapsed())
        if self._limit_seconds is not None and self._last_read > self._limit_seconds:
            raise TimeoutError
        return self._last_read

    def _elapsed(self) -> float:
        return monotonic() - self._waits.seconds() - self._start

    async def within(self, work: Awaitable[T]) -> T:
        if (limit_seconds := self._limit_seconds) is None:
            return await work
        async with MovingTimeout(lambda: limit_seconds - self._elapsed(), _LEAST_CHECK_SECONDS):
            return await work
