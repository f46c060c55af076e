"""Many healthy sites on one server that can be stopped, and a machine whose network can break."""

import asyncio
import errno
import os
import re
import socket
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from crawlerlab.fetch import outages
from tests.support.servers import free_port

BROKEN_MACHINE = {"EXTENSIONS": '{"tests.support.faults.BrokenMachine": 0}'}
"""The settings that put a crawl on the `BrokenMachine`."""

_REQUEST = re.compile(rb"GET (\S+) .*?\r\nHost: ([^:\r]+)", re.DOTALL)


class Impatient:
    """An extension that shortens the wait for the server of a one-site crawl."""

    def __init__(self):
        outages._RESTART_SECONDS = 0.3


class BrokenMachine:
    """An extension that stands in for the system's resolver and routes, inside the crawl's process.

    No name is looked up: each is 127.0.0.1, unless its first word is one of `NAMES`. While the
    folder holds a file `route`, `resolver` or `lies`, that fault is on. With `blip`, the second
    connection alone has no route. With `restart`, the third and the fourth are refused.
    """

    NAMES = {
        "unknown": socket.EAI_NONAME,
        "lame": socket.EAI_AGAIN,
        "ipv6": ["::1"],
        "double": ["127.0.0.1", "127.0.0.2"],
    }

    def __init__(self):
        connect, connects = socket.socket.connect, count(1)

        def connect_if_routed(self, address):
            if Path("restart").exists() and next(connects) in {3, 4}:
                raise OSError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
            is_blip = Path("blip").exists() and next(connects) == 2
            if is_blip or address[0] in {"::1", "127.0.0.2"} or Path("route").exists():
                raise OSError(errno.ENETUNREACH, os.strerror(errno.ENETUNREACH))
            connect(self, address)

        socket.socket.connect, socket.getaddrinfo = connect_if_routed, self._look_up

    def _look_up(self, host, port, *arguments, **options):
        found = self.NAMES.get(re.split(r"[-.]", os.fsdecode(host))[0], ["127.0.0.1"])
        if Path("lies").exists() or (found == socket.EAI_NONAME and not Path("resolver").exists()):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        if Path("resolver").exists() or found == socket.EAI_AGAIN:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        return [(0, socket.SOCK_STREAM, 0, "", (address, port)) for address in found]


@contextmanager
def fault(folder, name):
    """Breaks a part of the `BrokenMachine` of the crawl that runs in a folder."""
    Path(folder, name).touch()
    try:
        yield
    finally:
        Path(folder, name).unlink()


class Farm:
    """Serves a tree of `pages` under any name, and notes when each host asked."""

    def __init__(self, pages, *, latency=0.0, keep_alive=True):
        self.port, self.pages, self.latency, self.keep_alive = (
            free_port(),
            pages,
            latency,
            keep_alive,
        )
        self.arrivals = defaultdict(list)
        self.requests = 0
        self.connections = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._call(self._listen())

    def urls(self, count, domain="localhost"):
        return [f"http://s{number}.{domain}:{self.port}/" for number in range(count)]

    def wait_for(self, requests):
        deadline = time.monotonic() + 240
        while self.requests < requests:
            assert time.monotonic() < deadline, f"only {self.requests} requests came"
            time.sleep(0.005)

    @contextmanager
    def stopped(self):
        """Drops every connection, and refuses new ones until the block ends."""
        self._call(self._stop())
        try:
            yield
        finally:
            self._call(self._listen())

    @contextmanager
    def silent(self):
        """Answers nothing that arrives during the block, like a network that drops packets."""
        latency, self.latency = self.latency, 3600
        try:
            yield
        finally:
            self.latency = latency

    def close(self):
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def answer(self, target):
        number = int(target[1:] or 0) if "." not in target else self.pages
        children = range(2 * number + 1, min(2 * number + 3, self.pages))
        body = f"<title>{number}</title><p>A page" + "".join(
            f'<a href="/{n}">on</a>' for n in children
        )
        head = f"Content-Type: text/html\r\nContent-Length: {len(body)}\r\n"
        head += "" if self.keep_alive else "Connection: close\r\n"
        return f"HTTP/1.1 {200 if number < self.pages else 404} X\r\n{head}\r\n{body}".encode()

    def _call(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _listen(self):
        self._server = await self._loop.create_server(
            lambda: _FarmConnection(self), "127.0.0.1", self.port, backlog=4096
        )

    async def _stop(self):
        self._server.close()
        await asyncio.sleep(0.01)  # for those that were just accepted
        for transport in list(self.connections):
            transport.abort()
        await asyncio.sleep(0)


class _FarmConnection(asyncio.Protocol):
    def __init__(self, farm):
        self._farm = farm

    def connection_made(self, transport):
        self._transport = transport
        self._farm.connections.add(transport)

    def connection_lost(self, error):
        self._farm.connections.discard(self._transport)

    def data_received(self, data):
        farm = self._farm
        target, host = (part.decode() for part in _REQUEST.match(data).groups())
        farm.arrivals[host].append(time.monotonic())
        farm.requests += 1
        asyncio.get_running_loop().call_later(farm.latency, self._write, farm.answer(target))

    def _write(self, answer):
        if not self._transport.is_closing():
            self._transport.write(answer)
