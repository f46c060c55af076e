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
"""A response in the form that the browser takes: the arguments of `Fetch.fulfillRequest`."""

_PACE = Pace(connections=6, delay_seconds=0)  # of each origin, as in any browser
_CACHED_KINDS = {"Script", "Stylesheet", "Image", "Font"}
_CACHE_BYTES = 32 * 2**20
_KNOWN_SCRIPTS = 5_000
_ENDLESS_KINDS = {"Media", "EventSource"}
_TRANSFER_HEADERS = {"content-encoding", "content-length", "transfer-encoding", "connection"}


class Traffic:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.network = client.network
        self._http = client.network.http
        self.logging_in = False
        """While this is set, robots.txt is not consulted, since the user asked for the login."""
        self.forbids: Callable[[FetchRequest], bool] = lambda request: False
        self._seq = 0
        self._queues: dict[str, HostQueue] = {}
        self._cache: OrderedDict[tuple[str, str | None], Fulfillment] = OrderedDict()
        self._cached_bytes = 0
        self.scripts: OrderedDict[str, Script] = OrderedDict()
        """The fetched scripts by URL, hashed as they came over the wire, as in a static crawl."""

    def begin(self, seq: int) -> None:
        self._seq = seq
        self._queues = {}

    async def fulfill(self, paused: Mapping[str, Any], kind: str) -> Fulfillment | None:
        """Fetch one hop of a request that the browser paused. None means refused or failed."""
        request = request_of(paused)
        if request is None or kind in _ENDLESS_KINDS or not await self.allows(request.url):
            return None
        if kind not in _CACHED_KINDS and not self.logging_in and self.forbids(request):
            return None
        key = request.url, request.headers.get("Origin")
        cacheable = request.method == "GET" and kind in _CACHED_KINDS
        if cacheable and key in self._cache:
            self._cache.move_to_end(key)
            return self._cache[key]
        result = await self.send(request)
        if result.status is None or result.error not in {None, "blocked"}:
            return None
        if not self._http.cookies:
            result.headers.pop("set-cookie", None)
        for_worker = kind == "Other" and "script" in result.headers.get("content-type", "")
        if result.ok and (kind == "Script" or for_worker):
            self.scripts[request.url] = hash_script(request.url, result.body)
            if len(self.scripts) > _KNOWN_SCRIPTS:
                self.scripts.popitem(last=False)
        fulfillment = fulfillment_of(result.status, result.headers, result.body)
        if cacheable and _may_be_reused(result):
            self._keep(key, fulfillment)
        return fulfillment

    async def allows(self, url: str) -> bool:
        """Whether a page may load a URL. Of robots.txt files, only the site's own applies."""
        client = self._client
        if client.network.opted_out(url):
            return False
        applies = client.target.scope.owns(url) and not self.logging_in
        return not (applies and await client.refusal(url))

    async def send(self, request: FetchRequest) -> FetchResult:
        target, headers = self._client.target, dict(request.headers)
        if not self._http.cookies:
            headers.pop("Cookie", None)
        target.add_credentials(request.url, headers)
        if self._http.visit_header and target.scope.owns(request.url):
            headers[self._http.visit_header] = str(self._seq)
        pending = PendingFetch(
            replace(request, headers=headers, seq=self._seq),
            target.is_named(request.url),
            asyncio.get_running_loop().create_future(),
        )
        queue = self._queues.setdefault(origin_of(request.url), HostQueue(_PACE))
        return await self._client.network.pacer.send(queue, pending)

    def _keep(self, key: tuple[str, str | None], fulfillment: Fulfillment) -> None:
        if key not in self._cache:
            self._cache[key] = fulfillment
            self._cached_bytes += _weight(fulfillment)
        while self._cached_bytes > _CACHE_BYTES:
            self._cached_bytes -= _weight(self._cache.popitem(last=False)[1])


def request_of(paused: Mapping[str, Any]) -> FetchRequest | None:
    """Convert a request that the browser paused, or return None if its URL is not usable."""
    url = resolve(paused["url"])
    if not url or not is_web(url) or len(url) > MAX_URL_LENGTH:
        return None
    headers = {name.title(): value for name, value in paused["headers"].items()}
    parts = [b64decode(part.get("bytes", "")) for part in paused.get("postDataEntries", ())]
    return FetchRequest(url, paused["method"], headers, b"".join(parts) or None)


def fulfillment_of(status: int, headers: Mapping[str, str], body: bytes) -> Fulfillment:
    lines = [
        {"name": name, "value": line}
        for name, value in headers.items()
        for line in value.split("\n")
        if name not in _TRANSFER_HEADERS and line.replace("\t", "").isprintable()
    ]
    return {
        "responseCode": status,
        "responsePhrase": "OK" if status == 200 else "-",  # required for a status it does not know
        "responseHeaders": lines,
        "body": b64encode(body).decode(),
    }


def _may_be_reused(result: FetchResult) -> bool:
    control = result.headers.get("cache-control", "").lower()
    personal = "set-cookie" in result.headers or "cookie" in result.headers.get("vary", "").lower()
    return result.status == 200 and not (personal or "no-store" in control or "no-cache" in control)


def _weight(fulfillment: Fulfillment) -> int:
    return len(fulfillment["body"]) + 4_096  # headers and the URL count too
