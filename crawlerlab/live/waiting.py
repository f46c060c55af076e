"""What makes a site wait or stop: another entry that is crawling its domain, and its clock."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

DomainLocks = WeakValueDictionary[str, asyncio.Lock]
"""Keeps two entries that land on one party from crawling it at the same time."""


class DomainClaim:
    """Holds the lock of the party that a site crawls. One at a time cannot deadlock."""

    def __init__(self, locks: DomainLocks) -> None:
        self._locks = locks
        self._lock: asyncio.Lock | None = None

    async def move_to(self, party: str) -> None:
        lock = self._locks.setdefault(party, asyncio.Lock())
        if lock is not self._lock:
            self.release()
            await lock.acquire()
            self._lock = lock

    def release(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None


class Clock:
    """Counts the seconds that a site has spent. At `limit_seconds` it raises TimeoutError."""

    def __init__(self, limit_seconds: float | None) -> None:
        self._limit_seconds = limit_seconds
        self._now = asyncio.get_running_loop().time
        self._start = self._now()
        self._timer: asyncio.Timeout | None = None

    def set(self, seconds: float) -> None:
        self._start = self._now() - seconds

    def read(self) -> float:
        seconds = self._now() - self._start
        if self._limit_seconds is not None and seconds > self._limit_seconds:
            raise TimeoutError
        return seconds

    async def within(self, work: Awaitable[T]) -> T:
        if self._limit_seconds is None:
            return await work
        try:
            async with asyncio.timeout_at(self._start + self._limit_seconds) as self._timer:
                return await work
        finally:
            self._timer = None

    @contextmanager
    def stopped(self) -> Iterator[None]:
        seconds = self._now() - self._start
        self._move_deadline(None)
        try:
            yield
        finally:
            self.set(seconds)
            self._move_deadline(self._start + (self._limit_seconds or 0))

    def _move_deadline(self, deadline: float | None) -> None:
        if self._timer and not self._timer.expired():
            self._timer.reschedule(deadline)
