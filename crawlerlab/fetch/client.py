"""Makes one site's requests, with their pace, retries, redirects, cookies and robots.txt."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from time import monotonic

from crawlerlab.fetch.failures import blame_proxy, is_sign_of_life
from crawlerlab.fetch.messages import FetchRequest, FetchResult, PendingFetch, Trace, keeps_method
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.outages import Origin
from crawlerlab.fetch.pace import (
    HostQueue,
    WaitMark,
    WaitMeter,
    back_off_seconds,
    probe_gap_seconds,
    retry_after_seconds,
)
from crawlerlab.fetch.single_flight import SingleFlight
from crawlerlab.fetch.target import Target
from crawlerlab.frontier.observation import Hop, HttpResponse, redirect_error
from crawlerlab.frontier.site_inputs import RobotsAnswer
from crawlerlab.web.cookies import Cookie, Jar, parse_cookie
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import MAX_CRAWL_DELAY_SECONDS
from crawlerlab.web.robots import MAX_ROBOTS_BYTES
from crawlerlab.web.urls import is_web, origin_of

logger = logging.getLogger(__name__)

RedirectCheck = Callable[[str], Awaitable[str | None]]
"""Says why a redirect to this URL is not followed, or None if it is."""

_REDIRECT_BODY_BYTES = 2**20
_ROBOTS_REDIRECTS = 5  # the least that RFC 9309 allows
_TRANSIENT_ERRORS = {"timeout", "reset", "incomplete"}
_TRANSFER_ERRORS = {*_TRANSIENT_ERRORS, "dns", "tls", "refused", "proxy"}
_OWN_FAULTS = {"descriptors", "proxy"}
MAX_EXCUSES = 3
"""How often one request is made afresh after an outage."""
_HOLD_SECONDS = 60
"""How long a site that was up is given to come back."""


class Client:
    """Fetches for one site, whose cookies, robots.txt files and host queues it holds."""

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
        self._answered: set[str] = set()
        self._absences = SingleFlight(self._wait_for_return)
        self.lost: dict[str, RobotsAnswer] = {}
        """The origins that were up and went away for good, with how their last probe ended."""
        self.waits = WaitMeter()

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
            error = answer.error if answer.unreachable else reason
            return FetchResult(url, error=error, detail=answer.detail)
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
        passed: list[HttpResponse] = []
        asked: set[tuple[str, str, str | None]] = set()
        while True:
            asked.add((request.method, request.url, jar.header(request.url)))
            result = await self._send(request, jar, cookies)
            result.hops, result.cookies, result.passed = hops, cookies, passed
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
                if result.error == "unreachable" and origin_of(location) in self._robots:
                    result.detail = self._robots[origin_of(location)].detail
            if result.error:
                return result
            if "headers" in self.network.policy.discover:
                body = result.body[:_REDIRECT_BODY_BYTES]
                passed.append(HttpResponse(result.url, result.status, result.headers, body))
            del result  # its body no longer counts against the budget of memory

    async def _send(self, request: FetchRequest, jar: Jar, cookies: list[Cookie]) -> FetchResult:
        """Send one hop, with its retries, and append the cookies that they set to `cookies`.

        If they all fail in an outage, or while the site is away, they start afresh after it.
        """
        if self.network.opted_out(request.url):
            return FetchResult(request.url, error="opted_out")
        queue, origin = await self._queue(request), origin_of(request.url)
        attempts = retries = excuses = 0
        began = self.waits.mark()
        while True:
            if origin in self._absences:
                await self._absences.get(origin)
            if last := self.lost.get(origin):
                return FetchResult(request.url, error=last.error, detail=last.detail)
            result, trace = await self._attempt(request, queue, jar, is_retry=attempts > 0)
            attempts += 1
            if retries and self.network.outages.troubled_at >= began.at:
                self.waits.count_since(began)
            if self.network.http.cookies and "set-cookie" in result.headers:
                lines = result.headers["set-cookie"].split("\n")
                cookies.extend(filter(None, (parse_cookie(line, request.url) for line in lines)))
                jar = jar.merged(cookies)
            pause = retry_after_seconds(result)
            if pause is not None or result.status == 429:
                queue.pause(pause or back_off_seconds(retries))
                self.waits.update()
            if self._should_retry(request, result, trace, retries):
                del result  # its body no longer counts against the budget of memory
                await asyncio.sleep(back_off_seconds(retries))
                retries += 1
                continue
            if result.error not in _TRANSFER_ERRORS and not trace.fault:
                return result
            if request.carrier and result.status is None and self.target.scope.owns(origin):
                # A browser does not say whether it was a route, the resolver or the proxy.
                probed, seen = await self.network.probe(self._origin(origin))
                trace.fault, result.detail = seen.fault, result.detail or probed.detail
            excused = await self._is_excused(origin, result, trace, began)
            excused |= attempts == 1 and self._may_have_met_a_short_outage(result, began)
            # The bound is for a page that itself brings its server down each time.
            excuses += trace.fault not in _OWN_FAULTS
            if not (excused and excuses <= MAX_EXCUSES and _may_repeat(request, result, trace)):
                return self._conclude(origin, result, trace, attempts)
            retries, began = 0, self.waits.mark()

    async def _attempt(
        self, request: FetchRequest, queue: HostQueue, jar: Jar, *, is_retry: bool
    ) -> tuple[FetchResult, Trace]:
        future: asyncio.Future[FetchResult] = asyncio.get_running_loop().create_future()
        sent = replace(request, headers=self._headers(request, jar))
        pending = PendingFetch(sent, self.target.is_named(request.url), future, is_retry)
        pending.waiting = self.waits.waiting
        pending.secrets = self.target.secrets
        pending.is_trusted = self.target.is_trusted(request.url)
        result = await self.network.pacer.send(queue, pending, self.waits)
        self._site_was_up |= result.status is not None
        if pending.trace.answered:
            is_news = not pending.trace.reused or origin_of(request.url) not in self._answered
            witness = self._note_own(request.url) if is_news else None
            self.network.outages.note_answer(pending.trace, witness)
        elif result.error in {"refused", "reset"} and origin_of(request.url) in self._answered:
            self.network.outages.note_lost_connection()
        return result, pending.trace

    def recall(self, url: str) -> None:
        """Learn from a stored answer that an origin was up."""
        self._site_was_up = True
        if origin_of(url) not in self._answered and (origin := self._note_own(url)):
            self.network.outages.recall([origin])

    def _note_own(self, url: str) -> Origin | None:
        """Note that an origin was up. Return it if it is the site's own, and so may be probed."""
        self._answered.add(origin := origin_of(url))
        return self._origin(origin) if self.target.scope.owns(url) else None

    def _origin(self, origin: str) -> Origin:
        return Origin(origin, self.target.is_named(origin))

    def _should_retry(
        self, request: FetchRequest, result: FetchResult, trace: Trace, retries: int
    ) -> bool:
        # A server may close an idle connection just as we use it, which is no failure.
        was_stale = result.error == "reset" and trace.reused
        if retries >= max(self.network.http.retries, was_stale):
            return False
        if request.method not in {"GET", "HEAD"} and (result.error or result.status != 429):
            return False  # the server may have acted on it
        if result.error in {"refused", "proxy", "dns"}:
            return trace.fault == "resolver" or (self._site_was_up and result.error != "dns")
        if result.error:
            return result.error in _TRANSIENT_ERRORS
        return (result.status or 0) in self.network.http.retry_statuses

    async def _is_excused(
        self, origin: str, result: FetchResult, trace: Trace, began: WaitMark
    ) -> bool:
        """Tell whether a failure was not this URL's own, once its cause has passed."""
        if await self._was_ours(origin, result, trace, began):
            return True
        was_up = origin in self._answered and self.target.scope.owns(origin)
        if trace.answered or not was_up or self.network.policy.outage_seconds is None:
            return False
        was_away = origin not in self.lost and await self._absences.get(origin)
        # It connects now, so a failure to connect has passed too.
        unconnected = trace.connecting or result.error in {"dns", "refused"}
        return origin not in self.lost and (was_away or unconnected)

    def _may_have_met_a_short_outage(self, result: FetchResult, began: WaitMark) -> bool:
        """Tell whether a refusal, which gets no retry from a site that was never up, needs one."""
        is_judged = result.error == "refused" and self.network.policy.outage_seconds is not None
        return is_judged and self.network.outages.lost_connection_around(began.at)

    async def met_outage(self, url: str, errors: set[str | None], began: WaitMark) -> bool:
        """Tell whether a rendered page's own requests failed in an outage, once that is over."""
        if not errors & _TRANSFER_ERRORS:
            return False
        origin = origin_of(url)
        if "dns" in errors and await self._was_ours(
            origin, FetchResult(url, error="dns"), Trace(), began
        ):
            return True
        return await self._was_ours(origin, FetchResult(url, error="refused"), Trace(), began)

    async def _was_ours(
        self, origin: str, result: FetchResult, trace: Trace, began: WaitMark
    ) -> bool:
        with self.waits.waiting():
            ours = await self.network.outages.excuses(self._origin(origin), result, trace, began.at)
        if ours:
            self.waits.count_since(began)
        return ours

    async def _wait_for_return(self, origin: str) -> bool:
        """Probe an origin that was up until it answers, and tell whether it was away.

        One that stays away while our own network works is put into `lost`.
        """
        hold_seconds = min(_HOLD_SECONDS, self.network.policy.outage_seconds or 0)
        deadline, rounds = monotonic() + hold_seconds, 0
        while True:
            began = self.waits.mark()
            result, trace = await self.network.probe(self._origin(origin))
            if is_sign_of_life(result, trace):
                return rounds > 0
            if monotonic() >= deadline:
                if not await self._was_ours(origin, result, trace, began):
                    break
                deadline = monotonic() + hold_seconds
            await asyncio.sleep(min(probe_gap_seconds(rounds), deadline - monotonic()))
            rounds += 1
        if trace.fault == "gateway":
            blame_proxy(result.status, result, trace.proxy or "")
        logger.warning("%s was up, but has gone away (%s).", origin, result.detail)
        self.lost[origin] = RobotsAnswer(None, result.error, detail=result.detail)
        return True

    def _conclude(
        self, origin: str, result: FetchResult, trace: Trace, attempts: int
    ) -> FetchResult:
        """Complete the account of a failure that stands."""
        if trace.fault == "gateway" and origin not in self._answered:
            blame_proxy(result.status, result, trace.proxy or "")
        if result.detail and attempts > 1:
            result.detail += f" ({attempts} attempts)"
        return result

    def _headers(self, request: FetchRequest, jar: Jar) -> dict[str, str]:
        headers = dict(request.headers)
        if cookie := jar.header(request.url):
            headers["Cookie"] = cookie
        self.add_user_headers(request.url, headers, request.seq)
        return headers

    def add_user_headers(self, url: str, headers: dict[str, str], seq: int) -> None:
        """Add the user's credentials and the visit header, if the URL may have them."""
        self.target.add_credentials(url, headers)
        if (name := self.network.http.visit_header) and self.target.scope.owns(url):
            headers[name] = str(seq)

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

    async def ask_for_robots(self, origin: str) -> RobotsAnswer:
        """Fetch an origin's robots.txt and take up its delay. The caller keeps the answer."""
        request = FetchRequest(f"{origin}/robots.txt", cut_at_bytes=MAX_ROBOTS_BYTES + 1)
        result = await self.follow(request, self.jar, is_robots=True)
        body = result.body if result.ok else b""
        answer = RobotsAnswer(result.status, result.error, body, result.detail)
        answer = await self.network.robots_budget.keep(answer)
        self._obey_crawl_delay(origin, answer)
        return answer

    async def _fetch_robots(self, origin: str) -> RobotsAnswer:
        answer = self._robots[origin] = await self.ask_for_robots(origin)
        if self._on_robots:
            self._on_robots(origin, answer)
        return answer

    def _obey_crawl_delay(self, origin: str, answer: RobotsAnswer) -> None:
        queue = self._queues.get(self.network.queue_key(origin))
        if queue and self.network.policy.robots != "ignore" and answer.rules.crawl_delay_seconds:
            asked = min(answer.rules.crawl_delay_seconds, MAX_CRAWL_DELAY_SECONDS)
            queue.least_delay_seconds = max(queue.least_delay_seconds, asked)

    def close(self) -> None:
        self._robots_requests.cancel()
        self._absences.cancel()
        for queue in self._queues.values():
            queue.linger()


def _may_repeat(request: FetchRequest, result: FetchResult, trace: Trace) -> bool:
    """Tell whether a request is safe to send again, or cannot have reached the server."""
    return request.method in {"GET", "HEAD"} or trace.connecting or result.error == "dns"


def _redirected(request: FetchRequest, status: int, url: str) -> FetchRequest:
    headers = request.headers if origin_of(url) == origin_of(request.url) else {}
    if keeps_method(request.method, status):
        return replace(request, url=url, headers=request.headers if request.body else headers)
    headers = {name: value for name, value in headers.items() if name.lower() != "content-type"}
    return replace(request, url=url, method="GET", body=None, headers=headers)
