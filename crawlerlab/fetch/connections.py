"""aiohttp's connector, with bounds on the idle sockets and on the size of an answer's headers."""

import asyncio
import math
import sys
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection

from crawlerlab.errors import InputError
from crawlerlab.fetch.failures import TracedConnector
from crawlerlab.web.limits import MAX_HEADER_BYTES, LimitError

_MAX_IDLE_SOCKETS = 256
_OTHER_FILES = 64
"""The descriptors that are left for the run file, logs, look-ups and worker processes."""
_SELECT_SOCKETS = 512
"""On Windows, Scrapy's event loop fails if it has to watch more."""


def socket_room() -> int:
    """Return how many sockets the system lets a crawl have open."""
    if sys.platform == "win32":
        room = _SELECT_SOCKETS - _OTHER_FILES
    else:
        import resource

        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        room = sys.maxsize if files == resource.RLIM_INFINITY else files - _OTHER_FILES
    return max(room, 1)


def idle_limit(connections: int) -> int:
    """Return how many idle sockets the system leaves room for, beside the busy ones."""
    return max(0, min(_MAX_IDLE_SOCKETS, socket_room() - connections))


def check_connections(connections: int) -> None:
    """Refuse more connections than this system's event loop can watch."""
    if sys.platform == "win32" and connections > (most := _SELECT_SOCKETS - _OTHER_FILES):
        raise InputError(f"On Windows, CONCURRENT_REQUESTS can be at most {most}. Lower it.")


class HeadersTooLarge(LimitError):
    """An answer's headers are past the limit on their number or their size."""

    def __init__(self) -> None:
        super().__init__("too_large")

    def __str__(self) -> str:
        return f"The headers are too many, or larger than {MAX_HEADER_BYTES // 1024} KiB"


class IdleConnections:
    """Holds the connections that are kept for reuse, and closes the oldest past a limit."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._protocols: dict[ResponseHandler, None] = {}

    def add(self, protocol: ResponseHandler) -> None:
        if protocol.should_close:
            _drop(protocol)
            return
        self._protocols[protocol] = None
        if len(self._protocols) > self._limit:
            self.take(oldest := next(iter(self._protocols)))
            _drop(oldest)

    def take(self, protocol: ResponseHandler) -> None:
        self._protocols.pop(protocol, None)


def _drop(protocol: ResponseHandler) -> None:
    """Close at once. An orderly close of TLS keeps the socket until the server answers."""
    protocol.force_close()
    protocol.abort()


class BoundedConnector(TracedConnector):
    """Makes connections whose headers are bounded, and reports the idle ones to `idle`."""

    def __init__(self, idle: IdleConnections, **options: Any) -> None:
        super().__init__(**options)
        self._idle = idle
        # aiohttp bounds each header and their number, but offers no way to bound their sum.
        self._factory: Any = partial(_BoundedProtocol, loop=asyncio.get_running_loop())

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(req, *args, **kwargs)
        if (protocol := connection.protocol) is not None:
            self._idle.take(protocol)
            connection.add_callback(partial(self._idle.add, protocol))
        return connection

    async def _wrap_create_connection(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("ssl"):  # asyncio would give up after a minute, whatever the user's timeout
            kwargs["ssl_handshake_timeout"] = math.inf
        return await super()._wrap_create_connection(*args, **kwargs)


class _BoundedProtocol(ResponseHandler):
    """Breaks off an answer whose headers together are too large."""

    _head_bytes: int | None = None
    """How much has arrived of an answer whose headers have not ended."""

    def set_response_params(self, **options: Any) -> None:
        self._head_bytes = 0
        super().set_response_params(**options)

    def feed_data(self, data: Any, size: int = 0) -> None:
        message, _ = data
        if message.code >= 200 or message.code == 101:
            self._head_bytes = None
        super().feed_data(data, size)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is None:
            super().data_received(data)
            return
        room = MAX_HEADER_BYTES - self._head_bytes
        self._head_bytes += len(data)
        super().data_received(data[:room])
        if len(data) <= room:
            return
        if self._head_bytes is None:
            super().data_received(data[room:])
        else:
            self._head_bytes = MAX_HEADER_BYTES
            self.abort()
            self.set_exception(HeadersTooLarge())
