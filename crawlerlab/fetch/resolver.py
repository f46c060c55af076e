"""Looks up host names in threads, and caches their addresses."""

import asyncio
import socket
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from time import monotonic

from crawlerlab.fetch.failures import is_unknown_name
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.domains import is_address

_CACHE_SECONDS = 300
_TROUBLE_SECONDS = 0.25
"""How long a look-up that broke is remembered: less than the wait before a retry."""
_MAX_CACHED_HOSTS = 4096
_THREADS = 64  # a dead name server holds a thread for many seconds


class Resolver:
    """Resolves names for the whole crawl. Under `network=local` it asks no name server."""

    def __init__(self, network: str) -> None:
        self._looks_up = network != "local"
        self._cache: dict[str, tuple[float, list[str] | OSError]] = {}
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="dns")
        self.known_names: deque[str] = deque(maxlen=4)
        """The latest names that had an address."""
        self.unknown_names: deque[str] = deque(maxlen=1)
        """The latest name that was clearly said to have none."""

    def needs_look_up(self, host: str) -> bool:
        return self._looks_up and not is_address(host) and not is_loopback_host(host)

    async def addresses(self, host: str) -> list[str]:
        """Return the host's addresses, or none if the look-up fails or `network=local` bars it."""
        with suppress(OSError):
            return await self.look_up(host)
        return []

    async def look_up(self, host: str) -> list[str]:
        """Return the host's addresses, or raise the system's `OSError`."""
        if is_address(host):
            return [host.strip("[]")]
        if is_loopback_host(host):
            return ["127.0.0.1", "::1"]
        if not self._looks_up:
            return []
        expires, found = self._cache.get(host, (0.0, []))
        if expires < monotonic():
            found = await asyncio.get_running_loop().run_in_executor(self._threads, _look_up, host)
            if len(self._cache) >= _MAX_CACHED_HOSTS:
                del self._cache[next(iter(self._cache))]
            broke = isinstance(found, OSError) and not is_unknown_name(found)
            names = self.unknown_names if isinstance(found, OSError) else self.known_names
            if not broke and host not in names:
                names.append(host)
            self._cache[host] = monotonic() + (_TROUBLE_SECONDS if broke else _CACHE_SECONDS), found
        if isinstance(found, OSError):
            raise copy(found)  # the cached one would gather tracebacks
        return found

    def forget(self, host: str) -> None:
        self._cache.pop(host, None)

    def forget_failures(self) -> None:
        self._cache = {h: entry for h, entry in self._cache.items() if isinstance(entry[1], list)}

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _look_up(host: str) -> list[str] | OSError:
    try:
        found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        return error.with_traceback(None)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))
