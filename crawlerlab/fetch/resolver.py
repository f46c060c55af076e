"""Looks up host names in threads, and caches their addresses."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.domains import is_address

_CACHE_SECONDS = 300
_MAX_CACHED_HOSTS = 4096
_THREADS = 64  # a dead name server holds a thread for many seconds


class Resolver:
    def __init__(self, network: str) -> None:
        self._looks_up = network != "local"
        self._cache: dict[str, tuple[float, list[str]]] = {}
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="dns")

    async def addresses(self, host: str) -> list[str]:
        """Return the host's addresses: none if it is unknown or `network=local` bars a look-up."""
        if is_address(host):
            return [host.strip("[]")]
        if is_loopback_host(host):
            return ["127.0.0.1", "::1"]
        if not self._looks_up:
            return []
        expires, addresses = self._cache.get(host, (0.0, []))
        if expires < monotonic():
            loop = asyncio.get_running_loop()
            addresses = await loop.run_in_executor(self._threads, _look_up, host)
            if len(self._cache) >= _MAX_CACHED_HOSTS:
                del self._cache[next(iter(self._cache))]
            self._cache[host] = monotonic() + _CACHE_SECONDS, addresses
        return addresses

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _look_up(host: str, tries: int = 2) -> list[str]:
    try:
        found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        return _look_up(host, tries - 1) if error.errno == socket.EAI_AGAIN and tries > 1 else []
    return list(dict.fromkeys(str(address[0]) for *_, address in found))
