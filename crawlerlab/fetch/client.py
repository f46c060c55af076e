"""Makes one site's requests, with their pace, retries, redirects, cookies and robots.txt."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar

from crawlerlab.fetch.messages import FetchRequest, FetchResult, PendingFetch
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.pace import HostQueue, back_off_seconds, retry_after_seconds
from crawlerlab.fetch.target import Target
from crawlerlab.frontier.observation import Hop, HttpResponse, redirect_error
from crawlerlab.frontier.site_inputs import RobotsAnswer
from crawlerlab.web.cookies import Cookie, Jar, parse_cookie
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import MAX_CRAWL_DELAY_SECONDS
from crawlerlab.web.robots import MAX_ROBOTS_BYTES
from crawlerlab.web.urls import is_web, origin_of

RedirectCheck = Callable[[str], Awaitable[str | None]]
"""Says why a redirect to this URL is not followed, or None if it is."""

_ROBOTS_REDIRECTS = 5  # the least that RFC 9309 allows
_TRANSIENT_ERRORS = {"timeout", "reset", "incomplete"}

T = TypeVar("T")


class SingleFlight(Generic[T]):
    """Shares a running task among those who ask for the same key. It does not keep results."""

    def __init__(self, work: Callable[..., Coroutine[Any, Any, T]]) -> None:
        self._work = work
        self._tasks: dict[str, asyncio.Task[T]] = {}

    def start(self, key: str, *more: object) -> "asyncio.Task[T]":
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._work(key, *more))
            self._tasks[key].add_done_callback(lambda _: self._tasks.pop(key))
        return self._tasks[key]

    async def get(self, key: str, *more: object) -> T:
        return await asyncio.shield(self.start(key, *more))

    def cancel(self) -> None:
        for task in self._tasks.values():
            task.cancel()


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
        target.secrets += network.secrets
        self.jar = Jar()
        self._robots = {} if robots is None else robots
        self._on_robots = on_robots
        self._robots_requests = SingleFlight(self._fetch_robots)
        self._queues: dict[str, HostQueue] = {}
        self._site_was_up = False

    async def get(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        cut_at_bytes: int | None = None,
        reader: Callable[[HttpResponse], Awaitable[None]] | None = None,
    ) -> FetchResult:
        """Fetch a URL if robots.txt allows it, follow it anywhere, and keep its cookies."""
        if reason := await self.refusal(url):
            answer = self._robots[origin_of(url)]
            return FetchResult(url, error=answer.error if answer.unreachable else reason)
        request = FetchRequest(url, headers=headers or {}, cut_at_bytes=cut_at_bytes, reader=reader)
        result = await self.follow(request, self.jar, self.refusal)
        self.jar = self.jar.merged(result.cookies)
        return result

    async def follow(
        self,
        request: FetchRequest,
        jar: Jar,
        check_redirect: RedirectCheck | None = None,
        *,
        is_robots: bool = False,
    ) -> FetchResult:
        """Make a request and its redirects, with the cookies of `jar` and of its own hops."""
        http = self.network.http
        # No setting may hide a robots.txt that has moved.
        follow_redirects = http.follow_redirects or is_robots
        max_redirects = max(http.max_redirects, _ROBOTS_REDIRECTS if is_robots else 0)
        hops: list[Hop] = []
        cookies: list[Cookie] = []
        asked: set[tuple[str, str, str | None]] = set()
        while True:
            asked.add((request.method, request.url, jar.header(request.url)))
            result = await self._send(request, jar, cookies)
            result.hops, result.cookies = hops, cookies
            jar = jar.merged(cookies) if cookies else jar
            hop = result.redirect
            if hop is None or not (http.follow_refresh if result.ok else follow_redirects):
                return result
            hops.append(hop)
            location = hop.location or ""
            if is_web(location):
                request = _redirected(request, hop.status, location)
            # The same URL again is no loop if a cookie has been set in between.
            repeats = (request.method, request.url, jar.header(request.url)) in asked
            result.error = redirect_error(hops, max_redirects, repeats=repeats)
            if check_redirect and not result.error:
                result.error = await check_redirect(location)
            if result.error:
                return result

    async def _send(self, request: FetchRequest, jar: Jar, cookies: list[Cookie]) -> FetchResult:
        """Send one hop, with its retries, and append the cookies that they set to `cookies`."""
        if self.network.opted_out(request.url):
            return FetchResult(request.url, error="opted_out")
        queue = await self._queue(request)
        attempt = 0
        while True:
            future: asyncio.Future[FetchResult] = asyncio.get_running_loop().create_future()
            sent = replace(request, headers=self._headers(request, jar))
            pending = PendingFetch(sent, self.target.is_named(request.url), future, attempt > 0)
            pending.secrets = self.target.secrets
            pending.is_trusted = self.target.is_trusted(request.url)
            result = await self.network.pacer.send(queue, pending)
            if self.network.http.cookies and "set-cookie" in result.headers:
                lines = result.headers["set-cookie"].split("\n")
                cookies.extend(filter(None, (parse_cookie(line, request.url) for line in lines)))
                jar = jar.merged(cookies)
            self._site_was_up |= result.status is not None
            pause = retry_after_seconds(result)
            if pause is not None or result.status == 429:
                queue.pause(pause or back_off_seconds(attempt))
            # A server may close an idle connection just as we use it, which is no failure.
            was_stale = result.error == "reset" and pending.trace.reused
            retries = max(self.network.http.retries, was_stale)
            if not self._is_transient(request, result) or attempt >= retries:
                return result
            await asyncio.sleep(back_off_seconds(attempt))
            attempt += 1

    def _is_transient(self, request: FetchRequest, result: FetchResult) -> bool:
        if request.method not in {"GET", "HEAD"} and (result.error or result.status != 429):
            return False  # the server may have acted on it
        if result.error == "refused":
            return self._site_was_up
        if result.error:
            return result.error in _TRANSIENT_ERRORS
        return (result.status or 0) in self.network.http.retry_statuses

    def _headers(self, request: FetchRequest, jar: Jar) -> dict[str, str]:
        headers = dict(request.headers)
        if cookie := jar.header(request.url):
            headers["Cookie"] = cookie
        self.target.add_credentials(request.url, headers)
        if (name := self.network.http.visit_header) and self.target.scope.owns(request.url):
            headers[name] = str(request.seq)
        return headers

    async def _queue(self, request: FetchRequest) -> HostQueue:
        """Find a request's queue. Each site has its own for a CDN, lest a slow one stall all."""
        party, key = party_of(request.url), self.network.queue_key(request.url)
        if key not in self._queues:
            embedded = request.seq and not request.frontier and party != self.target.scope.party
            queue = None if embedded else await self.network.shared_queue(request.url)
            self._queues.setdefault(key, queue or self.network.new_queue(request.url))
            for origin, answer in self._robots.items():
                self._obey_crawl_delay(origin, answer)
        return self._queues[key]

    async def refusal(self, url: str) -> str | None:
        """Say why robots.txt forbids this URL, if it does. The rules are fetched when needed."""
        if self.network.policy.robots == "ignore":
            return None
        return (await self.robots(origin_of(url))).refusal(url)

    async def robots(self, origin: str) -> RobotsAnswer:
        return self._robots.get(origin) or await self._robots_requests.get(origin)

    async def _fetch_robots(self, origin: str) -> RobotsAnswer:
        request = FetchRequest(f"{origin}/robots.txt", cut_at_bytes=MAX_ROBOTS_BYTES + 1)
        result = await self.follow(request, self.jar, is_robots=True)
        answer = RobotsAnswer(result.status, result.error, result.body if result.ok else b"")
        self._robots[origin] = answer
        self._obey_crawl_delay(origin, answer)
        if self._on_robots:
            self._on_robots(origin, answer)
        return answer

    def _obey_crawl_delay(self, origin: str, answer: RobotsAnswer) -> None:
        queue = self._queues.get(self.network.queue_key(origin))
        if queue and self.network.policy.robots == "obey" and answer.rules.crawl_delay_seconds:
            asked = min(answer.rules.crawl_delay_seconds, MAX_CRAWL_DELAY_SECONDS)
            queue.least_delay_seconds = max(queue.least_delay_seconds, asked)

    def close(self) -> None:
        self._robots_requests.cancel()
        for queue in self._queues.values():
            # Keep the queue alive for as long as it would hold back the next client of its party.
            if (wait := queue.seconds_to_wait()) > 0:
                asyncio.get_running_loop().call_later(wait, queue.seconds_to_wait)


def _redirected(request: FetchRequest, status: int, url: str) -> FetchRequest:
    headers = request.headers if origin_of(url) == origin_of(request.url) else {}
    if status in {307, 308} or request.method in {"GET", "HEAD"}:
        return replace(request, url=url, headers=request.headers if request.body else headers)
    headers = {name: value for name, value in headers.items() if name.lower() != "content-type"}
    return replace(request, url=url, method="GET", body=None, headers=headers)
