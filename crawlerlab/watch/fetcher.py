"""Fetches watched pages with the crawler's own client, so its robots.txt, pace and guard apply."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence

from crawlerlab.fetch.client import Client, RedirectCheck
from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.outages import Origin
from crawlerlab.fetch.refresh import refresh_target
from crawlerlab.fetch.target import Credentials, Target
from crawlerlab.policy import Policy
from crawlerlab.watch.options import Watch
from crawlerlab.web.calls import FORM
from crawlerlab.web.decoding import is_html
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import origin_of

_REASONS = {
    "robots": "robots.txt closes it, or answers with a server error",
    "unreachable": "the server cannot be reached",
    "refused": "the server cannot be reached",
    "proxy": "the proxy did not connect to the server",
    "reset": "the connection was dropped",
    "dns": "the host name does not resolve",
    "tls": "the certificate or the TLS handshake failed",
    "timeout": "the server did not answer in time",
    "incomplete": "the body is cut short",
    "error_page": "the answer looks like an error page; if it is none, set expect",
    "blocked": "the answer is a bot challenge",
    "network": "the network option forbids the address",
    "ignored": "one of your downloader middlewares ignored the request",
    "too_large": "the body is past the size limit",
}

Render = Callable[[Client, str, RedirectCheck, bool], Awaitable[FetchResult]]
"""Loads a URL in the browser. The last argument asks for a screenshot."""

_LEAST_SITES_FOR_AN_OUTAGE = 3
"""If fewer sites are watched, their being down is what the user wants to hear of."""
_FORM_HEADERS = {"Content-Type": FORM}
_MOST_REFRESHES = 3
_LARGEST_REFRESHING_PAGE_BYTES = 4096


def is_gone(result: FetchResult) -> bool:
    return result.status in (404, 410) and not result.error


def failure_of(result: FetchResult) -> str | None:
    """Say why a response is not the whole document, or return None if it is."""
    if result.error:
        return _REASONS.get(result.error, f"the request failed ({result.error})")
    return None if result.status in (200, 203) else f"the server answered {result.status}"


class HttpFetcher:
    """Fetches for all the watches of a sweep, with or without a browser."""

    def __init__(self, network: Network, render: Render, tabs: int) -> None:
        self.obeys_robots = network.policy.robots != "ignore"
        self.was_answered = False
        self._network = network
        self._render = render
        self._tabs = asyncio.Semaphore(tabs)
        self._clients: dict[Hashable, Client] = {}
        self._turns: defaultdict[Client, asyncio.Lock] = defaultdict(asyncio.Lock)

    def recall(self, working: Sequence[Watch]) -> None:
        """Learn which watches worked when last checked. If all fail now, the fault is ours."""
        by_party = {party_of(watch.url): Origin(origin_of(watch.url), True) for watch in working}
        trusted = len(by_party) >= _LEAST_SITES_FOR_AN_OUTAGE
        self._network.outages.recall(by_party.values(), trusted=trusted)

    async def get(
        self, watch: Watch, url: str, headers: Mapping[str, str], *, render: bool = False
    ) -> FetchResult:
        """Fetch a URL for a watch. A fault of the site or the network is returned, not raised."""
        client, document = self._client_for(watch), url.partition("#")[0]

        async def refusal(hop: str) -> str | None:
            """Let the watch's own URL redirect anywhere, but a link only within its site."""
            stays = url == watch.url or party_of(hop) == party_of(url)
            return await client.refusal(hop) if stays else "redirected_away"

        if await client.refusal(document):
            result = await client.get(document)  # Sends nothing, and gives the reason.
        elif render:
            async with self._turns[client], self._tabs:  # A client's jar mirrors one tab at a time.
                result = await self._render(client, url, refusal, watch.needs_screenshot)
        else:
            request = FetchRequest(document, headers=headers)
            if watch.method == "post":  # The watch's own headers win over this type.
                request = FetchRequest(document, "POST", _FORM_HEADERS, watch.body.encode())
            result = await _fetch(client, request, refusal)
        self.was_answered |= result.status is not None
        return result

    def _client_for(self, watch: Watch) -> Client:
        """Find a watch's client. Watches share one only if they would send the same credentials."""
        key = (origin_of(watch.url), watch.headers)
        if key not in self._clients:
            credentials = Credentials(Policy(headers=json.dumps(dict(watch.headers))))
            target = Target(watch.url, named_by="user", credentials=credentials)
            self._clients[key] = Client(self._network, target)
        return self._clients[key]

    def close(self) -> None:
        for client in self._clients.values():
            client.close()


async def _fetch(client: Client, request: FetchRequest, refusal: RedirectCheck) -> FetchResult:
    for _ in range(_MOST_REFRESHES + 1):
        result = await client.follow(request, client.jar, refusal)
        client.jar = client.jar.merged(result.cookies)
        target = await _refresh_target(result) if client.network.http.follow_refresh else None
        if not target or await refusal(target):
            break
        request = FetchRequest(target)
    return result


async def _refresh_target(result: FetchResult) -> str | None:
    """Return the URL that a small page redirects to with a refresh header or meta element."""
    content_type = result.headers.get("content-type")
    may_refresh = len(result.body) <= _LARGEST_REFRESHING_PAGE_BYTES and (
        "refresh" in result.headers or b"refresh" in result.body.lower()
    )
    if result.ok and may_refresh and is_html(content_type, result.body):
        return await refresh_target(result)
    return None
