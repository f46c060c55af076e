"""One site's requests, with their pace, retries, redirects, cookies and robots.txt."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from crawlerlab.fetch.messages import FetchRequest, FetchResult, PendingFetch
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.pace import HostQueue
from crawlerlab.fetch.retries import back_off_seconds, is_transient, retry_after_seconds
from crawlerlab.fetch.single_flight import SingleFlight
from crawlerlab.fetch.target import Target
from crawlerlab.frontier.observation import Hop, redirect_error
from crawlerlab.frontier.site_inputs import RobotsAnswer
from crawlerlab.web.cookies import Cookie, Jar, parse_cookie
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import MAX_CRAWL_DELAY_SECONDS
from crawlerlab.web.robots import MAX_ROBOTS_BYTES
from crawlerlab.web.urls import is_web, origin_of

RedirectCheck = Callable[[str], Awaitable[str | None]]
"""Says why a redirect to this URL is not followed, or None if it is."""


class Client:
    def __init__(
        self,
        network: Network,
        target: Target,
        robots: dict[str, RobotsAnswer] | None = None,
        on_robots: Callable[[str, RobotsAnswer], None] | None = None,
    ) -> None:
        self.network = network
        self.target = target
        self.jar = Jar()
        self._robots = {} if robots is None else robots
        self._on_robots = on_robots
        self._robots_requests = SingleFlight(self._fetch_robots)
        self._lanes: dict[str, HostQueue] = {}
        self._site_was_up = False

    async def get(
        self, url: str, headers: Mapping[str, str] | None = None, cut_at_bytes: int | None = None
    ) -> FetchResult:
        """Fetch a URL if robots.txt allows it, follow it anywhere, and keep its cookies."""
        if reason := await self.refusal(url):
            answer = self._robots[origin_of(url)]
            return FetchResult(url, error=answer.error if answer.unreachable else reason)
        call = FetchRequest(url, headers=headers or {}, cut_at_bytes=cut_at_bytes)
        reply = await self.follow(call, self.jar, self.refusal)
        self.jar = self.jar.merged(reply.cookies)
        return reply

    async def follow(
        self, call: FetchRequest, jar: Jar, judge: RedirectCheck | None = None
    ) -> FetchResult:
        """Make a call and its redirects, with the cookies of `jar` and of its own hops."""
        hops: list[Hop] = []
        cookies: list[Cookie] = []
        asked: set[tuple[str, str, str | None]] = set()
        while True:
            asked.add((call.method, call.url, jar.header(call.url)))
            reply = await self._send(call, jar, cookies)
            reply.hops, reply.cookies = hops, cookies
            jar = jar.merged(cookies) if cookies else jar
            if (hop := reply.redirect) is None:
                return reply
            hops.append(hop)
            location = hop.location or ""
            if is_web(location):
                call = _redirected(call, hop.status, location)
            # The same URL again is no loop if a cookie has been set in between.
            repeats = (call.method, call.url, jar.header(call.url)) in asked
            reply.error = redirect_error(hops, self.network.http.max_redirects, repeats=repeats)
            if judge and not reply.error:
                reply.error = await judge(location)
            if reply.error:
                return reply

    async def _send(self, call: FetchRequest, jar: Jar, cookies: list[Cookie]) -> FetchResult:
        """One hop with its retries. What they set is appended to `cookies`."""
        if self.network.opted_out(call.url):
            return FetchResult(call.url, error="opted_out")
        lane = await self._lane(call)
        attempt = 0
        while True:
            future: asyncio.Future[FetchResult] = asyncio.get_running_loop().create_future()
            sent = replace(call, headers=self._headers(call, jar))
            exchange = PendingFetch(sent, self.target.is_named(call.url), future, attempt > 0)
            reply = await self.network.pacer.send(lane, exchange)
            if self.network.http.cookies and "set-cookie" in reply.headers:
                lines = reply.headers["set-cookie"].split("\n")
                cookies.extend(filter(None, (parse_cookie(line, call.url) for line in lines)))
                jar = jar.merged(cookies)
            self._site_was_up |= reply.status is not None
            pause = retry_after_seconds(reply)
            if pause is not None or reply.status == 429:
                lane.pause(pause or back_off_seconds(attempt))
            transient = is_transient(call, reply, site_was_up=self._site_was_up)
            if not transient or attempt == self.network.http.retries:
                return reply
            await asyncio.sleep(back_off_seconds(attempt))
            attempt += 1

    def _headers(self, call: FetchRequest, jar: Jar) -> dict[str, str]:
        headers = dict(call.headers)
        if cookie := jar.header(call.url):
            headers["Cookie"] = cookie
        self.target.add_credentials(call.url, headers)
        if (name := self.network.http.visit_header) and self.target.scope.owns(call.url):
            headers[name] = str(call.seq)
        return headers

    async def _lane(self, call: FetchRequest) -> HostQueue:
        """A page's third parties are paced for each site apart, or one slow CDN would stall all."""
        party = party_of(call.url)
        if party not in self._lanes:
            embedded = call.seq and not call.frontier and party != self.target.scope.party
            lane = None if embedded else await self.network.shared_lane(call.url)
            self._lanes.setdefault(party, lane or self.network.new_lane(call.url))
            for origin, answer in self._robots.items():
                self._obey_crawl_delay(origin, answer)
        return self._lanes[party]

    async def refusal(self, url: str) -> str | None:
        """Why robots.txt forbids this URL, waiting for the rules if need be."""
        if self.network.policy.robots == "ignore":
            return None
        return (await self.robots(origin_of(url))).refusal(url)

    async def robots(self, origin: str) -> RobotsAnswer:
        return self._robots.get(origin) or await self._robots_requests.get(origin)

    async def _fetch_robots(self, origin: str) -> RobotsAnswer:
        call = FetchRequest(f"{origin}/robots.txt", cut_at_bytes=MAX_ROBOTS_BYTES + 1)
        reply = await self.follow(call, self.jar)
        answer = RobotsAnswer(reply.status, reply.error, reply.body if reply.ok else b"")
        self._robots[origin] = answer
        self._obey_crawl_delay(origin, answer)
        if self._on_robots:
            self._on_robots(origin, answer)
        return answer

    def _obey_crawl_delay(self, origin: str, answer: RobotsAnswer) -> None:
        lane = self._lanes.get(party_of(origin))
        if lane and self.network.policy.robots == "obey" and answer.rules.crawl_delay_seconds:
            asked = min(answer.rules.crawl_delay_seconds, MAX_CRAWL_DELAY_SECONDS)
            lane.least_delay_seconds = max(lane.least_delay_seconds, asked)

    def close(self) -> None:
        self._robots_requests.cancel()
        for lane in self._lanes.values():
            # Keep the lane alive for as long as it would hold back the next client of its party.
            if (wait := lane.seconds_to_wait()) > 0:
                asyncio.get_running_loop().call_later(wait, lane.seconds_to_wait)


def _redirected(call: FetchRequest, status: int, url: str) -> FetchRequest:
    headers = call.headers if origin_of(url) == origin_of(call.url) else {}
    if status in {307, 308} or call.method in {"GET", "HEAD"}:
        return replace(call, url=url, headers=call.headers if call.body else headers)
    headers = {name: value for name, value in headers.items() if name.lower() != "content-type"}
    return replace(call, url=url, method="GET", body=None, headers=headers)
