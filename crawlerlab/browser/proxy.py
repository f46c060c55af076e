"""The proxy on loopback through which Chromium makes every connection.

It resolves names and applies the address guard, and then copies bytes, so TLS and HTTP/2 are
between the browser and the server. Only a WebSocket's TLS ends here: see sockets.py. Each site
has a password of its own, which says whose rules apply. Chromium keeps a connection for one
origin, so responses need no parsing.
"""

import asyncio
import re
import secrets
import ssl
from asyncio import StreamReader, StreamWriter
from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from time import monotonic
from typing import NamedTuple, Self

from crawlerlab.browser.sockets import HANDSHAKE_RECORD, SocketKey, SocketTls, is_for_socket
from crawlerlab.browser.traffic import Traffic, Upstream
from crawlerlab.fetch.tls import tls_context
from crawlerlab.web.addresses import is_private_host, may_connect
from crawlerlab.web.urls import host_of, is_web, origin_of, port_of, resolve

_CHUNK_BYTES = 256 * 1024
_MAX_HEAD_BYTES = 16 * _CHUNK_BYTES
_CONNECT_SECONDS = 15
_NEXT_ADDRESS_SECONDS = 3
_END_OF_HEAD = b"\r\n\r\n"
_AS_IS = "surrogateescape"
_ASK_FOR_PASSWORD = (
    b"HTTP/1.1 407 Proxy Authentication Required\r\n"
    b'Proxy-Authenticate: Basic realm="crawlerlab"\r\n'
    b"Content-Length: 0\r\nConnection: close\r\n\r\n"
)
_FAILURES = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)

_Read = Callable[[int], Awaitable[bytes]]


class _NoConnectionError(OSError):
    """A connection was forbidden or could not be made. The argument is one of `ERRORS`."""


class _Head(NamedTuple):
    """The head of a request, with the names and the order of its headers as they came."""

    method: str
    target: str
    headers: dict[str, str]

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        first, *lines = raw.removesuffix(_END_OF_HEAD).decode(errors=_AS_IS).split("\r\n")
        method, target, _ = first.split(" ")
        pairs = (line.partition(":") for line in lines)
        return cls(method, target, {name: value.strip() for name, _, value in pairs})

    def __bytes__(self) -> bytes:
        lines = "".join(f"\r\n{name}: {value}" for name, value in self.headers.items())
        return f"{self.method} {self.target} HTTP/1.1{lines}".encode(errors=_AS_IS) + _END_OF_HEAD


@dataclass(eq=False)
class _Connection:
    """A connection to a server, whose answers are copied to the browser."""

    authority: tuple[str, int]
    reader: StreamReader
    writer: StreamWriter
    upstream: Upstream | None
    received_bytes: int = 0


@dataclass(eq=False)
class ProxyAccount:
    """One site's use of the proxy."""

    traffic: Traffic
    password: str = field(default_factory=secrets.token_hex, repr=False)
    failures: dict[tuple[str, int], str] = field(default_factory=dict)
    """Why the last connection to a host and port was not made."""
    connections: set[_Connection] = field(default_factory=set)
    dropped_at: dict[tuple[str, int], float] = field(default_factory=dict)
    """When a server last ended a connection."""

    def dropped_since(self, url: str, moment: float) -> bool:
        return self.dropped_at.get(_authority(url), -inf) >= moment

    def failure_of(self, url: str) -> str | None:
        return self.failures.get(_authority(url))

    def cut(self, url: str, past_bytes: int) -> None:
        """Drop the connections to a URL's server that have brought more than so many bytes."""
        for each in self.connections:
            if each.authority == _authority(url) and each.received_bytes > past_bytes:
                each.writer.transport.abort()


class GuardProxy:
    """An HTTP proxy that serves only those who have an account."""

    USER = "crawlerlab"

    def __init__(self) -> None:
        self.socket_key = SocketKey()
        self._accounts: dict[str, ProxyAccount] = {}
        self._server: asyncio.Server | None = None
        self._clients: set[StreamWriter] = set()

    async def start(self) -> int:
        """Listen, unless it does already, and return the port."""
        self._server = self._server or await asyncio.start_server(
            self._serve, "127.0.0.1", 0, limit=_MAX_HEAD_BYTES, backlog=1024
        )
        return int(self._server.sockets[0].getsockname()[1])

    def admit(self, account: ProxyAccount) -> None:
        self._accounts[self._authorization(account)] = account

    def dismiss(self, account: ProxyAccount) -> None:
        self._accounts.pop(self._authorization(account), None)
        for connection in account.connections:
            connection.writer.transport.abort()

    def close(self) -> None:
        if self._server:
            self._server.close()
        for client in self._clients:
            client.transport.abort()

    def _authorization(self, account: ProxyAccount) -> str:
        return "Basic " + b64encode(f"{self.USER}:{account.password}".encode()).decode()

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        self._clients.add(writer)
        # Python 3.11 logs an error for each handler that is cancelled when the loop ends.
        with suppress(*_FAILURES, asyncio.CancelledError):
            async with asyncio.timeout(60):
                head = await _read_head(reader)
            if account := self._accounts.get(head.headers.get("Proxy-Authorization", "")):
                await _Relay(account, self.socket_key, reader, writer).run(head)
            else:
                writer.write(_ASK_FOR_PASSWORD)
                async with asyncio.timeout(_CONNECT_SECONDS):  # unread data would reset it
                    while await reader.read(_CHUNK_BYTES):
                        pass
        self._clients.discard(writer)
        writer.close()


class _Relay:
    """Serves one connection of the browser."""

    def __init__(
        self, account: ProxyAccount, key: SocketKey, reader: StreamReader, writer: StreamWriter
    ) -> None:
        self._key = key
        self._tls: SocketTls | None = None
        self._account = account
        self._traffic = account.traffic
        self._reader, self._writer = reader, writer

    async def run(self, head: _Head) -> None:
        tunnels = head.method == "CONNECT"
        url = resolve(f"https://{head.target}/" if tunnels else head.target)
        if not url or not is_web(url):
            return
        authority = _authority(url)
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                server = await self._connect(url, tunnels=tunnels)
        except _FAILURES as error:
            reason = "timeout" if isinstance(error, TimeoutError) else "refused"
            known = isinstance(error, _NoConnectionError)
            self._account.failures[authority] = str(error) if known else reason
            return  # without a word, since an error page would pass for the server's
        self._account.failures.pop(authority, None)
        self._account.connections.add(server)
        answers = asyncio.create_task(self._copy_answers(server))
        try:
            await (self._tunnel(server) if tunnels else self._forward(head, url, server))
        finally:
            answers.cancel()
            self._account.connections.discard(server)
            server.writer.close()

    async def _connect(self, url: str, *, tunnels: bool) -> _Connection:
        """Connect to the URL's server, or to the user's proxy, if the guard allows it."""
        traffic, (host, port) = self._traffic, _authority(url)
        if traffic.network.opted_out(url):
            raise _NoConnectionError("opted_out")
        upstream, rule = traffic.upstream(url), traffic.network.policy.network
        allowed = []
        # The user's proxy resolves names itself, and the user chose it.
        if not upstream or rule == "local" or is_private_host(host):
            if not (addresses := await traffic.network.resolver.addresses(host)):
                raise _NoConnectionError("network" if rule == "local" else "dns")
            allowed = [each for each in addresses if may_connect(each, rule, traffic.is_named(url))]
            if not allowed:
                raise _NoConnectionError("network")
        if upstream:
            streams = await self._connect_upstream(upstream, f"{host}:{port}" if tunnels else None)
        else:
            streams = await _open_first(allowed, port)
        return _Connection((host, port), *streams, upstream)

    async def _connect_upstream(
        self, upstream: Upstream, tunnel_to: str | None
    ) -> tuple[StreamReader, StreamWriter]:
        network, (host, port) = self._traffic.network, _authority(upstream.url)
        addresses = await network.resolver.addresses(host)
        allowed = [each for each in addresses if may_connect(each, network.policy.network, True)]
        reader, writer = await _open_first(allowed, port)
        try:
            if upstream.url.startswith("https:"):
                await writer.start_tls(ssl.create_default_context(), server_hostname=host)
            if tunnel_to:
                headers = {"Host": tunnel_to, **upstream.headers}
                writer.write(bytes(_Head("CONNECT", tunnel_to, headers)))
                if not re.match(rb"HTTP/\S+ 2", await reader.readuntil(_END_OF_HEAD)):
                    raise _NoConnectionError("refused")
        except BaseException:
            writer.close()
            raise
        return reader, writer

    async def _copy_answers(self, server: _Connection) -> None:
        try:
            while chunk := await server.reader.read(_CHUNK_BYTES):
                server.received_bytes += len(chunk)
                await _write(self._writer, self._tls.encrypt(chunk) if self._tls else chunk)
            self._writer.close()
        except OSError:
            self._writer.transport.abort()
        self._account.dropped_at[server.authority] = monotonic()

    async def _tunnel(self, server: _Connection) -> None:
        self._writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        chunk = await self._reader.readexactly(1)
        read: _Read = self._reader.read
        if chunk == HANDSHAKE_RECORD:
            chunk += await self._reader.readexactly(4)  # the version, and then the length
            chunk += await self._reader.readexactly(int.from_bytes(chunk[3:]))
            if is_for_socket(chunk):
                self._tls = SocketTls(self._key, chunk, self._reader, self._writer)
                read = self._tls.read
                chunk = await self._open_socket(server, b"", read)
        elif chunk == b"G":
            chunk = await self._open_socket(server, chunk, read)
        while chunk:
            await _write(server.writer, chunk)
            chunk = await read(_CHUNK_BYTES)

    async def _open_socket(self, server: _Connection, raw: bytes, read: _Read) -> bytes:
        """Read a WebSocket's handshake. Return what to send for it, or nothing if it is refused."""
        while _END_OF_HEAD not in raw:
            if len(raw) > _MAX_HEAD_BYTES or not (more := await read(_CHUNK_BYTES)):
                return b""
            raw += more
        raw, _, rest = raw.partition(_END_OF_HEAD)
        head, (host, port), traffic = _Head.parse(raw), server.authority, self._traffic
        url = resolve(f"{'https' if self._tls else 'http'}://{host}:{port}{head.target}")
        # Chromium also falls back on HTTP/1.1 if a server asks for it. That request was paused.
        if head.headers.get("Upgrade") == "websocket":
            if not url or await traffic.refusal(url, "GET", "websocket"):
                return b""
            head = head._replace(headers=traffic.headers_for(url, head.headers))
        if self._tls:
            context = tls_context(verify=traffic.network.http.verify_tls)
            await server.writer.start_tls(context, server_hostname=host.strip("[]"))
        return bytes(head) + rest

    async def _forward(self, head: _Head, url: str, server: _Connection) -> None:
        """Pass on plain requests as the browser would have sent them without a proxy."""
        while origin_of(resolve(head.target) or "about:") == origin_of(url):
            headers = {
                "Connection" if name == "Proxy-Connection" else name: value
                for name, value in head.headers.items()
                if name != "Proxy-Authorization"
            }
            if server.upstream:
                sent = head._replace(headers=headers | server.upstream.headers)
            else:
                sent = _Head(head.method, "/" + head.target.split("/", 3)[-1], headers)
            await _write(server.writer, bytes(sent))
            left = int(headers.get("Content-Length", 0))
            while left > 0:
                await _write(server.writer, await self._reader.readexactly(min(left, _CHUNK_BYTES)))
                left -= _CHUNK_BYTES
            head = await _read_head(self._reader)


def _authority(url: str) -> tuple[str, int]:
    return host_of(url), port_of(url) or (443 if url.startswith("https:") else 80)


async def _read_head(reader: StreamReader) -> _Head:
    return _Head.parse(await reader.readuntil(_END_OF_HEAD))


async def _write(writer: StreamWriter, data: bytes) -> None:
    writer.write(data)
    await writer.drain()


async def _open_first(addresses: list[str], port: int) -> tuple[StreamReader, StreamWriter]:
    """Connect to the first address that answers. Only the last is given all the time there is."""
    if not addresses:
        raise _NoConnectionError("refused")
    for address in addresses[:-1]:
        with suppress(OSError):
            async with asyncio.timeout(_NEXT_ADDRESS_SECONDS):
                return await asyncio.open_connection(address, port, limit=_CHUNK_BYTES)
    return await asyncio.open_connection(addresses[-1], port, limit=_CHUNK_BYTES)
