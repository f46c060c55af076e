"""Fetches for the checks with the crawler's own client: robots.txt, pace, retries and guard."""

import json
from collections.abc import Hashable, Mapping
from contextlib import suppress

from crawlerlab.live.client import Client
from crawlerlab.live.credentials import Credentials
from crawlerlab.live.messages import Call, Reply
from crawlerlab.live.network import Network
from crawlerlab.live.target import Target
from crawlerlab.policy import Policy
from crawlerlab.watch.fetching import Answer
from crawlerlab.watch.options import Watch
from crawlerlab.web.decoding import is_html
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page
from crawlerlab.web.urls import is_web, origin_of

_MOST_REFRESHES = 3
_LARGEST_REFRESHING_PAGE_BYTES = 4096


class Crawler:
    def __init__(self, network: Network) -> None:
        self.obeys_robots = network.policy.robots == "obey"
        self._network = network
        self._clients: dict[Hashable, Client] = {}

    async def get(
        self, watch: Watch, url: str, headers: Mapping[str, str], *, render: bool = False
    ) -> Answer:
        client = self._client_for(watch)
        # What the user named may move anywhere. A link of a site may not lead the crawl off it.
        party = None if url == watch.url else party_of(url)
        reply = await _fetch(client, url.partition("#")[0], headers, party)
        for _ in range(_MOST_REFRESHES):
            if not (target := _refresh_target(reply)) or party not in (None, party_of(target)):
                break
            reply = await _fetch(client, target, {}, party)
        return Answer(reply.url, reply.status, reply.error, reply.headers, reply.body)

    def _client_for(self, watch: Watch) -> Client:
        """Watches share robots.txt and cookies only if they would send the same credentials."""
        key = (origin_of(watch.url), watch.headers)
        if key not in self._clients:
            credentials = Credentials(Policy(headers=json.dumps(dict(watch.headers))))
            target = Target(watch.url, named_by="user", credentials=credentials)
            self._clients[key] = Client(self._network, target)
        return self._clients[key]

    def close(self) -> None:
        for client in self._clients.values():
            client.close()


async def _fetch(client: Client, url: str, headers: Mapping[str, str], party: str | None) -> Reply:
    async def judge(hop: str) -> str | None:
        return "redirected_away" if party_of(hop) != party else await client.refusal(hop)

    if party is None or await client.refusal(url):
        return await client.get(url, headers)
    reply = await client.follow(Call(url, headers=headers), client.jar, judge)
    client.jar = client.jar.merged(reply.cookies)
    return reply


def _refresh_target(reply: Reply) -> str | None:
    """Where a page that is only a signpost points."""
    content_type = reply.headers.get("content-type")
    is_signpost = len(reply.body) <= _LARGEST_REFRESHING_PAGE_BYTES and (
        "refresh" in reply.headers or b"refresh" in reply.body.lower()
    )
    if reply.ok and is_signpost and is_html(content_type, reply.body):
        with suppress(LimitError):
            url = Page(reply.url, reply.body, content_type).refresh_url(
                reply.headers.get("refresh")
            )
            return url if url and is_web(url) else None
    return None
