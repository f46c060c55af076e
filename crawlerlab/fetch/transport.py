"""Sends one HTTP request over aiohttp, under the `network` guard and the size and time limits."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from functools import cache, lru_cache, partial
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from crawlerlab.fetch import lenient
from crawlerlab.fetch.failures import TracedConnector, current_trace, note_answer, note_failure
from crawlerlab.fetch.messages import (
    FetchRequest,
    FetchResult,
    PendingFetch,
    SendOptions,
    read_headers,
)
from crawlerlab.fetch.resolver import Resolver
from crawlerlab.web.addresses import is_loopback_host, is_private_host, may_connect
from crawlerlab.web.codings import ACCEPTED, CodingError, undo_codings
from crawlerlab.web.decoding import may_be_html
from crawlerlab.web.urls import host_of, is_web, origin_of, port_of, target_of

_CONNECT_SECONDS = 15
_KEEP_ALIVE_SECONDS = 5  # long enough for the usual delays, short enough not to hoard sockets
_MAX_HEADER_BYTES = 64 * 1024
_UNWANTED_BYTES = 128 * 1024
"""An unwanted body up to this size is read all the same, since that keeps the connection."""

_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError, EOFError, CodingError)

_may_connect = lru_cache(maxsize=4096)(may_connect)


class Transport:
    def __init__(self, resolver: Resolver, network: str, *, verify_tls: bool) -> None:
        self._resolver = resolver
        self._network = network
        self._verify_tls = verify_tls
        # Apart, so that a connection to a private target is never reused for anything else.
        self._sessions: dict[tuple[bool, bool], aiohttp.ClientSession] = {}

    async def send(self, pending: PendingFetch, options: SendOptions) -> FetchResult:
        """Return as much of the response as arrived. A failure is the result's `error`."""
        result = FetchResult(pending.request.url)
        current_trace.set(pending.trace)
        try:
            async with asyncio.timeout(options.timeout_seconds) as timer:
                pending.abort = lambda: None if timer.expired() else timer.reschedule(0)
                await self._send(pending, options, result)
        except _FAILURES as error:
            note_failure(error, result, pending.trace, options)
        finally:
            pending.abort = None
        note_answer(result, pending.trace)
        return result

    async def _send(self, pending: PendingFetch, options: SendOptions, result: FetchResult) -> None:
        request, proxy = pending.request, _proxy_for(pending.request.url, options.proxy)
        if proxy and not is_web(proxy):
            pending.trace.fault, result.error = "proxy_setup", "refused"
            result.detail = f"A {proxy.partition(':')[0]}:// proxy is not supported"
            return
        result.error = await self._refusal(pending, proxy)
        if result.error or pending.result.done():
            return
        pending.trace.proxy = proxy
        session = self._session(named=pending.named or proxy is not None, probe=request.is_probe)
        scheme, _, authority = origin_of(request.url).partition("://")
        # The query rides in the path, because yarl would drop a bare "?".
        url = URL.build(
            scheme=scheme, authority=authority, path=target_of(request.url), encoded=True
        )
        headers, proxy_headers = options.headers, None
        if proxy and options.proxy_authorization:
            proxy_headers = {"Proxy-Authorization": options.proxy_authorization}
            headers = headers if scheme == "https" else headers | proxy_headers
        try:
            async with session.request(
                request.method,
                url,
                headers=headers,
                data=request.body,
                allow_redirects=False,
                proxy=proxy,
                proxy_headers=proxy_headers,
            ) as response:
                result.status, result.headers = response.status, read_headers(response.raw_headers)
                await _receive(
                    request, options, result, response.headers, response.content.iter_any()
                )
        except aiohttp.ClientResponseError:  # the parser has rejected the answer
            if proxy or request.method != "GET":
                raise
            await self._send_leniently(pending, options, result)

    async def _send_leniently(
        self, pending: PendingFetch, options: SendOptions, result: FetchResult
    ) -> None:
        url, host = pending.request.url, host_of(pending.request.url)
        addresses = await self._resolver.addresses(host)
        allowed = [a for a in addresses if _may_connect(a, self._network, pending.named)]
        if not allowed:
            raise PermissionError(host)
        secure = url.startswith("https:")
        reader, writer = await asyncio.open_connection(
            allowed[0],
            port_of(url) or (443 if secure else 80),
            ssl=_tls_context(self._verify_tls) if secure else None,
            server_hostname=host.strip("[]") if secure else None,
        )
        try:
            writer.write(lenient.request_head(url, options.headers))
            result.status, result.headers = await lenient.read_head(reader)
            body = lenient.read_body(reader, result.headers)
            await _receive(pending.request, options, result, result.headers, body)
        finally:
            writer.transport.abort()

    async def _refusal(self, pending: PendingFetch, proxy: str | None) -> str | None:
        """Name the error if the host is forbidden. `_open_socket` enforces the guard."""
        if not is_web(pending.request.url):
            return "network"
        host = host_of(pending.request.url)
        if proxy and self._network != "local" and not is_private_host(host):
            return None  # the proxy resolves the name, and the user chose the proxy
        addresses = await self._resolver.look_up(host)
        allowed = any(_may_connect(a, self._network, pending.named) for a in addresses)
        return None if allowed else "network"

    def _session(self, *, named: bool, probe: bool = False) -> aiohttp.ClientSession:
        if (named, probe) not in self._sessions:
            connector = TracedConnector(
                limit=0,
                ssl=self._verify_tls,
                resolver=_ConnectorResolver(self._resolver),
                use_dns_cache=False,
                force_close=probe,
                keepalive_timeout=None if probe else _KEEP_ALIVE_SECONDS,
                socket_factory=partial(_open_socket, self._network, named),
            )
            self._sessions[named, probe] = aiohttp.ClientSession(
                connector=connector,
                auto_decompress=False,
                headers={"Accept-Encoding": ACCEPTED},
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
                max_line_size=_MAX_HEADER_BYTES,
                max_field_size=_MAX_HEADER_BYTES,
            )
            # aiohttp would repeat a dropped request unseen, which doubles the stated attempts.
            self._sessions[named, probe]._retry_connection = False
        return self._sessions[named, probe]

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()


def _open_socket(network: str, named: bool, address_info: tuple[Any, ...]) -> socket.socket:
    family, kind, protocol, _, (address, *_) = address_info
    if not _may_connect(address, network, named):
        raise PermissionError(f"network={network} forbids {address}")
    return socket.socket(family, kind, protocol)


def _proxy_for(url: str, proxy: str | None) -> str | None:
    """Bypass a remote proxy for a loopback URL, which it would take to mean its own machine."""
    if proxy and is_loopback_host(host_of(url)) and not is_loopback_host(host_of(proxy)):
        return None
    return proxy


@cache
def _tls_context(verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


async def _receive(
    request: FetchRequest,
    options: SendOptions,
    result: FetchResult,
    headers: Mapping[str, str],
    stream: AsyncIterator[bytes],
) -> None:
    """Read as much of the body as the request wants and the limit allows."""
    is_html = may_be_html(headers.get("content-type"))
    wanted = request.wants == "body" or (request.wants == "html" and is_html)
    cut_at = request.cut_at_bytes if wanted else _UNWANTED_BYTES
    limit = cut_at or options.max_bytes
    length = headers.get("content-length", "")
    too_long = request.method != "HEAD" and length.isdecimal() and float(length) > limit
    if too_long and not (wanted and cut_at):
        result.whole = False
    else:
        chunks, size = [], 0
        async for chunk in stream:
            chunks.append(chunk[: limit - size])
            if (size := size + len(chunk)) > limit:
                break
        body, whole = b"".join(chunks), size <= limit
        if coding := headers.get("content-encoding"):
            body, whole = undo_codings(body, coding, limit, whole=whole)
        result.body, result.whole = body, whole
    if not result.whole and not cut_at:
        result.body, result.error = b"", "too_large"


class _ConnectorResolver(AbstractResolver):
    """Adapts our resolver to aiohttp."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if not (addresses := await self._resolver.look_up(host)):
            raise socket.gaierror(socket.EAI_NONAME, "the name does not resolve")
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address in addresses
        ]

    async def close(self) -> None:
        pass
