"""Keeps two entries that land on one site from crawling it at the same time."""

import asyncio
from weakref import WeakValueDictionary


class Parties:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def lock(self, party: str) -> asyncio.Lock:
        return self._locks.setdefault(party, asyncio.Lock())


class Claim:
    """One site's hold on a party. It holds one at a time, so claims cannot deadlock."""

    def __init__(self, parties: Parties) -> None:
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
