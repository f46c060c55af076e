"""Keeps two entries that land on one site from crawling it at the same time."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from weakref import WeakValueDictionary


class DomainLocks:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def lock(self, party: str) -> asyncio.Lock:
        return self._locks.setdefault(party, asyncio.Lock())


class DomainClaim:
    """One site's hold on a party. It holds one at a time, so claims cannot deadlock."""

    def __init__(self, parties: DomainLocks) -> None:
        self._parties = parties
        self._lock: asyncio.Lock | None = None

    async def move_to(self, party: str) -> None:
        lock = self._parties.lock(party)
        if lock is not self._lock:
            self.release()
            await lock.acquire()
            self._lock = lock

    def release(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None


T = TypeVar("T")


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
