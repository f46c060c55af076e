"""Holds a page's WebSockets for it, under the same guard as every other request."""

import asyncio
import json
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

import aiohttp

from crawlerlab.browser.traffic import Traffic
from crawlerlab.fetch.messages import FetchRequest, FetchResult, PendingFetch, SendOptions
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.transport import Transport
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.urls import host_of, is_web, resolve

Message = dict[str, Any]

_ABNORMAL = 1006


class _Handshake(Transport):
    """A transport that opens a WebSocket and leaves it open as `socket`."""

    def __init__(self, network: Network, protocols: list[str]) -> None:
        verify_tls = network.http.verify_tls
        super().__init__(network.resolver, network.policy.network, verify_tls=verify_tls)
        self._protocols = protocols
        self.socket: aiohttp.ClientWebSocketResponse[Any] | None = None

    async def _send(self, pending: PendingFetch, options: SendOptions, result: FetchResult) -> None:
        url = pending.request.url
        proxy = None if is_loopback_host(host_of(url)) else options.proxy
        result.error = await self._refusal(pending, proxy)
        if result.error or pending.result.done():
            return
        login = {"Proxy-Authorization": options.proxy_authorization or ""}
        session = self._session(named=pending.named or proxy is not None)
        session.trace_configs.append(_no_redirects())
        self.socket = await session.ws_connect(
            url,
            protocols=self._protocols,
            headers=options.headers,
            proxy=proxy,
            proxy_headers=login if proxy and options.proxy_authorization else None,
            max_msg_size=options.max_bytes,
        )
        result.status = 101


def _no_redirects() -> aiohttp.TraceConfig:
    """Refuse redirects as a browser does here, since one could lead to a forbidden address."""

    async def refuse(*_: object) -> None:
        raise aiohttp.ClientError("A WebSocket was redirected")

    trace = aiohttp.TraceConfig()
    trace.on_request_redirect.append(refuse)
    trace.freeze()
    return trace


class Socket:
    """One WebSocket of a page. `deliver` passes a message to sockets.js."""

    def __init__(self, opening: Mapping[str, Any], deliver: Callable[[Message], Awaitable[object]]):
        self.url: str = opening["url"]
        self.status: int | None = None
        self._opening = opening
        self._deliver = deliver
        self.outbox: asyncio.Queue[Message] = asyncio.Queue()

    async def run(self, traffic: Traffic, cookies: Callable[[str], Awaitable[str]]) -> None:
        """Connect, and relay messages until either side closes or the visit ends."""
        handshake = _Handshake(traffic.network, self._opening["protocols"])
        url = resolve(f"http{self.url.removeprefix('ws')}")
        code = _ABNORMAL
        try:
            if url and is_web(url) and await traffic.allows(url):
                headers = {"Origin": self._opening["origin"], "Cookie": await cookies(url)}
                headers = {name: value for name, value in headers.items() if value}
                await traffic.send(FetchRequest(url, headers=headers, carrier=handshake.send))
            if socket := handshake.socket:
                self.status = 101
                await self._deliver({"protocol": socket.protocol or ""})
                await self._relay(socket)
                code = socket.close_code or 1000
        finally:
            await handshake.close()
        await self._deliver({"code": code})

    async def _relay(self, socket: "aiohttp.ClientWebSocketResponse[Any]") -> None:
        sender = asyncio.create_task(self._send_all(socket))
        try:
            async for message in socket:
                if isinstance(message.data, str):
                    await self._deliver({"text": message.data})
                elif isinstance(message.data, bytes):
                    await self._deliver({"bytes": b64encode(message.data).decode()})
        finally:
            sender.cancel()

    async def _send_all(self, socket: "aiohttp.ClientWebSocketResponse[Any]") -> None:
        with suppress(aiohttp.ClientError, OSError, ValueError, TypeError, KeyError):
            while "close" not in (message := await self.outbox.get()):
                if "text" in message:
                    await socket.send_str(message["text"])
                else:
                    await socket.send_bytes(b64decode(message["bytes"]))
        await socket.close()


def read_message(payload: str) -> Message | None:
    """Parse a message from sockets.js, or return None if the page has tampered with it."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        message: Message = json.loads(payload)
        if "open" in message:
            opening = message["open"]
            message["open"] = {name: str(opening[name]) for name in ("url", "origin")}
            message["open"]["protocols"] = list(map(str, opening["protocols"]))
        if isinstance(message["id"], str):
            return message
    return None
