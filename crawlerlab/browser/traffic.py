"""Makes the requests of a site's pages for them, under the rules of the crawl."""

import asyncio
from base64 import b64decode, b64encode
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from crawlerlab.fetch.client import Client
from crawlerlab.fetch.messages import FetchRequest, FetchResult, PendingFetch
from crawlerlab.fetch.pace import HostQueue, Pace
from crawlerlab.web.limits import MAX_URL_LENGTH
from crawlerlab.web.scripts import Script, hash_script
from crawlerlab.web.urls import is_web, origin_of, resolve

Fulfillment = dict[str, Any]
"""The arguments of `Fetch.fulfillRequest`."""

_PACE = Pace(connections=6, delay_seconds=0)  # of each origin, as in any browser
_CACHED_KINDS = {"Script", "Stylesheet", "Image", "Font"}
_CACHE_BYTES = 32 * 2**20
_KNOWN_SCRIPTS = 5_000
_ENDLESS_KINDS = {"Media", "EventSource"}
_DESCRIBE_THE_WIRE = {"content-encoding", "content-length", "transfer-encoding", "connection"}


class Traffic:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.network = client.network
        self._http = client.network.http
        self.logging_in = False
        """The user asked for that, so robots.txt is not consulted meanwhile."""
        self.forbids: Callable[[FetchRequest], bool] = lambda call: False
        self._seq = 0
        self._lanes: dict[str, HostQueue] = {}
        self._cache: OrderedDict[tuple[str, str | None], Fulfillment] = OrderedDict()
        self._cached_bytes = 0
        self.scripts: OrderedDict[str, Script] = OrderedDict()
        """By URL. The bytes as they came are hashed, as in a static crawl."""

    def begin(self, seq: int) -> None:
        self._seq = seq
        self._lanes = {}

    async def answer(self, request: Mapping[str, Any], kind: str) -> Fulfillment | None:
        """None if the request is refused or fails. After a redirect, the browser asks again."""
        call = request_of(request)
        if call is None or kind in _ENDLESS_KINDS or not await self.allows(call.url):
            return None
        if kind not in _CACHED_KINDS and not self.logging_in and self.forbids(call):
            return None
        key = call.url, call.headers.get("Origin")
        cacheable = call.method == "GET" and kind in _CACHED_KINDS
        if cacheable and key in self._cache:
            self._cache.move_to_end(key)
            return self._cache[key]
        reply = await self.send(call)
        if reply.status is None or reply.error not in {None, "blocked"}:
            return None
        if not self._http.cookies:
            reply.headers.pop("set-cookie", None)
        for_worker = kind == "Other" and "script" in reply.headers.get("content-type", "")
        if reply.ok and (kind == "Script" or for_worker):
            self.scripts[call.url] = hash_script(call.url, reply.body)
            if len(self.scripts) > _KNOWN_SCRIPTS:
                self.scripts.popitem(last=False)
        answer = fulfillment_of(reply.status, reply.headers, reply.body)
        if cacheable and _may_be_reused(reply):
            self._keep(key, answer)
        return answer

    async def allows(self, url: str) -> bool:
        """Only the site's own robots.txt applies to what its pages load."""
        client = self._client
        if client.network.opted_out(url):
            return False
        applies = client.target.scope.owns(url) and not self.logging_in
        return not (applies and await client.refusal(url))

    def _headers_for(self, url: str, given: Mapping[str, str]) -> dict[str, str]:
        target, headers = self._client.target, dict(given)
        if not self._http.cookies:
            headers.pop("Cookie", None)
        target.add_credentials(url, headers)
        if self._http.visit_header and target.scope.owns(url):
            headers[self._http.visit_header] = str(self._seq)
        return headers

    async def send(self, call: FetchRequest) -> FetchResult:
        headers = self._headers_for(call.url, call.headers)
        exchange = PendingFetch(
            replace(call, headers=headers, seq=self._seq),
            self._client.target.is_named(call.url),
            asyncio.get_running_loop().create_future(),
        )
        lane = self._lanes.setdefault(origin_of(call.url), HostQueue(_PACE))
        return await self._client.network.pacer.send(lane, exchange)

    def _keep(self, key: tuple[str, str | None], answer: Fulfillment) -> None:
        if key not in self._cache:
            self._cache[key] = answer
            self._cached_bytes += _weight(answer)
        while self._cached_bytes > _CACHE_BYTES:
            self._cached_bytes -= _weight(self._cache.popitem(last=False)[1])


def request_of(request: Mapping[str, Any]) -> FetchRequest | None:
    """None unless it is a request for a usable web URL."""
    url = resolve(request["url"])
    if not url or not is_web(url) or len(url) > MAX_URL_LENGTH:
        return None
    headers = {name.title(): value for name, value in request["headers"].items()}
    parts = [b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ())]
    return FetchRequest(url, request["method"], headers, b"".join(parts) or None)


def fulfillment_of(status: int, headers: Mapping[str, str], body: bytes) -> Fulfillment:
    lines = [
        {"name": name, "value": line}
        for name, value in headers.items()
        for line in value.split("\n")
        if name not in _DESCRIBE_THE_WIRE and line.replace("\t", "").isprintable()
    ]
    return {
        "responseCode": status,
        "responsePhrase": "OK" if status == 200 else "-",  # required for a status it does not know
        "responseHeaders": lines,
        "body": b64encode(body).decode(),
    }


def _may_be_reused(reply: FetchResult) -> bool:
    control = reply.headers.get("cache-control", "").lower()
    personal = "set-cookie" in reply.headers or "cookie" in reply.headers.get("vary", "").lower()
    return reply.status == 200 and not (personal or "no-store" in control or "no-cache" in control)


def _weight(answer: Fulfillment) -> int:
    return len(answer["body"]) + 4_096  # headers and the URL count too
