"""Sends one HTTP request over aiohttp, under the `network` guard and the size and time limits."""

import socket
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from crawlerlab.errors import WorkError
from crawlerlab.fetch import lenient
from crawlerlab.fetch.bodies import ArrivingBody, BodyBudget, BodyReader, Spool
from crawlerlab.fetch.connections import (
    BoundedConnector,
    HeadersTooLarge,
    IdleConnections,
    idle_limit,
)
from crawlerlab.fetch.failures import current_trace, note_answer, note_failure
from crawlerlab.fetch.messages import (
    FetchRequest,
    FetchResult,
    PendingFetch,
    SendOptions,
    header_bytes,
    read_headers,
)
from crawlerlab.fetch.pace import Pacer
from crawlerlab.fetch.resolver import Resolver
from crawlerlab.fetch.timeouts import FairTimeouts
from crawlerlab.fetch.tls import tls_context
from crawlerlab.web.addresses import is_loopback_host, is_private_host, may_connect
from crawlerlab.web.codings import ACCEPTED, CodingError
from crawlerlab.web.limits import MAX_HEADER_BYTES, MAX_HEADERS
from crawlerlab.web.masking import Secrets
from crawlerlab.web.urls import host_of, is_web, origin_of, target_of

_KEEP_ALIVE_SECONDS = 5  # long enough for the usual delays, short enough not to hoard sockets
_READ_BUFFER_BYTES = 64 * 1024

_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError, EOFError, CodingError)

_may_connect = lru_cache(maxsize=4096)(may_connect)


class Transport:
    """Sends requests. A large body counts against memory until its fetch has a result."""

    def __init__(
        self,
        resolver: Resolver,
        network: str,
        *,
        verify_tls: bool,
        connections: int = 128,
        pacer: Pacer | None = None,
    ) -> None:
        self._pacer = pacer or Pacer(connections)
        self._resolver = resolver
        self._network = network
        self._verify_tls = verify_tls
        self._idle = IdleConnections(idle_limit(connections))
        self._timeouts = FairTimeouts()
        self._bodies = BodyReader(Spool(), BodyBudget())
        # Apart, so that a connection to a private target is never reused for anything else.
        self._sessions: dict[tuple[bool, bool], aiohttp.ClientSession] = {}

    async def send(self, pending: PendingFetch, options: SendOptions) -> FetchResult:
        """Return as much of the response as arrived. A failure is the result's `error`."""
        result = FetchResult(pending.request.url)
        current_trace.set(pending.trace)
        body = None
        try:
            async with self._timeouts.timeout(options.timeout_seconds) as timer:
                pending.abort = lambda: None if timer.expired() else timer.reschedule(0)
                body = await self._send(pending, options, result)
            pending.abort = None
            self._pacer.release(pending)
            if body:  # a wait for memory is no part of the site's answer, and so has no timeout
                await self._bodies.load(body, pending, options, result)
        except HeadersTooLarge as error:
            result.error, result.detail = error.reason, str(error)
        except WorkError as error:
            pending.stop(error)
            result.error = "incomplete"
        except _FAILURES as error:
            note_failure(error, result, pending.trace, options)
        finally:
            pending.abort = None
            if body:
                body.close()
        note_answer(result, pending.trace)
        return result

    async def _send(
        self, pending: PendingFetch, options: SendOptions, result: FetchResult
    ) -> ArrivingBody | None:
        """Fill in the result's status and headers, and return the body if it is to be read."""
        if options.proxy and not is_web(options.proxy):
            pending.trace.fault, result.error = "proxy_setup", "proxy"
            result.detail = f"A {options.proxy.partition(':')[0]}:// proxy is not supported"
            return None
        request = pending.request
        proxy = options.proxy if options.proxy and can_proxy(options.proxy, request.url) else None
        result.error = await self._refusal(pending, proxy)
        if result.error or pending.result.done():
            return None
        pending.trace.proxy = proxy
        if pending.is_trusted and pending.secrets:
            request, options = _with_secrets(request, options, pending.secrets)
        named = pending.named or proxy is not None
        on_large = partial(self._pacer.set_aside, pending)
        headers, route = self._route(request, options, proxy)
        if not lenient.is_needed_for(headers):
            try:
                async with self._session(named=named, probe=request.is_probe).request(
                    request.method,
                    _aiohttp_url(request.url),
                    headers=headers,
                    data=request.body,
                    allow_redirects=False,
                    **route,
                ) as response:
                    if response.status < 100:
                        raise ValueError(f"The answer is not HTTP: status {response.status:03}")
                    result.status = response.status
                    result.headers = read_headers(response.raw_headers)
                    if request.is_probe:
                        return None
                    return await self._bodies.receive(
                        request, options, result, response.content.iter_any(), on_large
                    )
            except aiohttp.ClientResponseError as error:  # the parser has rejected the answer
                if request.method not in {"GET", "HEAD"} or isinstance(
                    error, aiohttp.ClientHttpProxyError
                ):
                    raise
        session = self._session(named=named, probe=True)
        async with lenient.exchange(
            session, _aiohttp_url(request.url), request, headers, route
        ) as reader:
            result.status, result.headers = await lenient.read_head(reader)
            stream = lenient.read_body(reader, request.method, result.status, result.headers)
            return await self._bodies.receive(request, options, result, stream, on_large)

    def _route(
        self, request: FetchRequest, options: SendOptions, proxy: str | None
    ) -> tuple[dict[str, str], dict[str, Any]]:
        """Return the headers to send, and aiohttp's arguments for the proxy and for TLS."""
        headers, secure = options.headers, request.url.startswith("https:")
        route: dict[str, Any] = {"proxy": URL(proxy)} if proxy else {}
        if proxy and options.proxy_authorization:
            route["proxy_headers"] = {"Proxy-Authorization": options.proxy_authorization}
            headers = headers if secure else headers | route["proxy_headers"]
        if secure or (proxy or "").startswith("https:"):
            route["ssl"] = tls_context(verify=self._verify_tls)
        return headers, route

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
            connector = BoundedConnector(
                self._idle,
                limit=0,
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
                timeout=aiohttp.ClientTimeout(total=None),
                max_line_size=MAX_HEADER_BYTES,
                max_field_size=MAX_HEADER_BYTES,
                max_headers=MAX_HEADERS,
                read_bufsize=_READ_BUFFER_BYTES,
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


def can_proxy(proxy: str, url: str) -> bool:
    """Tell whether a proxy can reach a URL. A remote one would take loopback for its own."""
    return is_loopback_host(host_of(proxy)) or not is_loopback_host(host_of(url))


def _aiohttp_url(url: str) -> URL:
    scheme, _, authority = origin_of(url).partition("://")
    # The query rides in the path, because yarl would drop a bare "?".
    return URL.build(scheme=scheme, authority=authority, path=target_of(url), encoded=True)


def _with_secrets(
    request: FetchRequest, options: SendOptions, secrets: Secrets
) -> tuple[FetchRequest, SendOptions]:
    """Put back the secrets that were masked in the page from which a request comes."""
    body = request.body
    if body:
        keep = "" if "urlencoded" in options.headers.get("Content-Type", "") else None
        body = header_bytes(secrets.restore(body.decode(errors="surrogateescape"), keep=keep))
    headers = {name: secrets.restore(value) for name, value in options.headers.items()}
    return replace(request, url=secrets.restore_url(request.url), body=body), replace(
        options, headers=headers
    )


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
