"""Lets a site do long work, such as taking in a million URLs, while the other sites go on."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import TypeVar

from crawlerlab.fetch.sitemaps import FetchedSitemap
from crawlerlab.frontier.site_inputs import SitemapFile

T = TypeVar("T")

TURN_SECONDS = 0.01
"""The longest that a site works without a pause, since each request needs a dozen turns."""

_BYTES_A_LINK = 500  # in the frontier and the writer, besides its characters
_SITEMAP_BYTES = 700 * 10**6
_SMALL_BYTES = 10**6
_KEPT_FREE_BYTES = 100 * 10**6


async def in_turns(work: Iterable[object]) -> None:
    """Run a generator to its end, and let the other sites go on at each of its yields."""
    for _ in work:
        await asyncio.sleep(0)


async def in_background(work: Callable[[], T]) -> T:
    """Do work that cannot be cut up in a thread, for which the program does not wait on Ctrl-C."""
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(done)


class SitemapBudget:
    """Bounds the memory that the sitemaps of all open sites take in their frontiers.

    A site waits until its own fit, and holds its share until it ends. Each leaves room for smaller
    ones, and the smallest never wait.
    """

    def __init__(self, limit_bytes: int = _SITEMAP_BYTES) -> None:
        self._limit_bytes = limit_bytes
        self._shares: dict[object, int] = {}
        self._released = asyncio.Event()

    async def acquire(self, site: object, sitemaps: Sequence[FetchedSitemap]) -> None:
        size = sum(
            each.content.pages * _BYTES_A_LINK + each.content.characters for each in sitemaps
        )
        if size > _SMALL_BYTES:
            needed = size + min(size, _KEPT_FREE_BYTES)
            while self._shares and sum(self._shares.values()) + needed > self._limit_bytes:
                await self._released.wait()
            self._shares[site] = size

    def charge(self, site: object, sitemaps: Sequence[SitemapFile]) -> None:
        """Count the sitemaps of a resumed site, which are in memory already."""
        self._shares[site] = sum(
            len(each.urls) * _BYTES_A_LINK + sum(map(len, each.urls)) for each in sitemaps
        )

    def release(self, site: object) -> None:
        if self._shares.pop(site, None) is not None:
            self._released.set()
            self._released.clear()
