"""Has a tab request its documents one hop at a time, each when the crawl's client says so.

`Navigator.carry` stands where the transport does in a static crawl. So pace, retries, robots.txt,
scope and the downloader middlewares are the client's, while the request on the wire is Chromium's.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import NamedTuple

from playwright.async_api import CDPSession

from crawlerlab.browser.documents import (
    evaluate,
    has_end_tag,
    headers_to_show,
    is_same_url,
    may_be_cut,
)
from crawlerlab.browser.evidence import Evidence
from crawlerlab.browser.paused import PausedRequest
from crawlerlab.browser.process import Browser, Event, quietly, subscribe
from crawlerlab.browser.proxy import ProxyAccount
from crawlerlab.browser.requests import LoggedRequest, RequestLog, error_of
from crawlerlab.browser.traffic import Upstream, with_headers
from crawlerlab.fetch.bodies import UNWANTED_BYTES
from crawlerlab.fetch.messages import FetchRequest, FetchResult, PendingFetch, SendOptions
from crawlerlab.web.headers import lowered
from crawlerlab.web.urls import is_web, resolve

logger = logging.getLogger(__name__)

_RAW_HEADERS_SECONDS = 2
_BROWSERS_OWN = {"accept", "accept-encoding", "accept-language", "cookie"}


@dataclass(frozen=True)
class Navigation:
    """A page's request to load another document in its tab."""

    request: FetchRequest
    fragment: str = ""


class _WorkerAnswer(NamedTuple):
    """A document that a service worker gave without asking the server."""

    url: str
    status: int
    headers: dict[str, str]


@dataclass
class _Load:
    """The tab's latest navigation, as the browser has told of it."""

    id: str = ""
    url: str = ""
    was_paused: bool = False
    failure: str | None = None
    committed: bool = False


@dataclass
class Navigator:
    """Holds the paused request for a tab's document until the crawl has decided on it."""

    browser: Browser
    session: CDPSession
    frame_id: str
    account: ProxyAccount
    log: RequestLog
    evidence: Evidence | None
    listening: bool = False
    """Unless this is set, the page's attempts to leave are refused."""
    announced: bool = False
    """Whether the page has begun a navigation, whose request may come after it is idle."""
    carried: bool = False
    """Whether the browser made the latest request, and so has its cookies."""
    gone: bool = False
    _held: PausedRequest | _WorkerAnswer | None = None
    _entry: LoggedRequest | None = None
    _load: _Load = field(default_factory=_Load)
    _is_blank: bool = True
    _had_end_tag: bool | None = None
    _fragment: str = ""
    _news: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self._traffic = self.account.traffic
        subscribe(self.session, "Page.frameRequestedNavigation", self._announce)
        subscribe(self.session, "Page.frameNavigated", self._committed)
        subscribe(self.session, "Network.requestWillBeSent", self._begun)
        subscribe(self.session, "Network.responseReceived", self._answered)
        subscribe(self.session, "Network.loadingFailed", self._failed)

    def owns(self, paused: PausedRequest, entry: LoggedRequest) -> bool:
        """Whether a request is for the tab's document. A service worker may make it instead."""
        load = self._load
        by_worker = not (entry.announced or load.was_paused or load.committed)
        entry.is_document_of_tab |= by_worker and is_same_url(paused.url, load.url)
        return entry.is_document_of_tab

    async def hold(self, paused: PausedRequest, entry: LoggedRequest) -> None:
        self._load.was_paused = True
        if paused.failure:
            await paused.deliver()  # only then does the browser say what the failure was
        elif not self.listening or (paused.was_sent and entry is not self._entry):
            await paused.refuse()
        else:
            self._entry = entry
            self._replace_held(paused)

    def lose(self) -> None:
        self.gone = True
        self._news.set()

    def listen(self) -> None:
        """Hold the next request for a document."""
        self.listening, self.announced = True, False

    def prepare(self, fragment: str) -> None:
        """Get ready to carry a request. `fragment` is added if we begin it ourselves."""
        self._fragment, self.carried = fragment, False
        self.listen()

    @property
    def has_fragment(self) -> bool:
        """Whether the latest document was asked for with a fragment."""
        return bool(self._fragment)

    def stay(self) -> None:
        """Refuse the request that is held, and all that follow."""
        self.listening = False
        self._replace_held(None)

    async def next_navigation(self) -> Navigation:
        """Wait until the page asks for another document."""
        while not (held := self._held):
            await self._next_news()
        if isinstance(held, _WorkerAnswer):
            return Navigation(FetchRequest(held.url))
        asked = held.request
        passed_on = ("Content-Type", "Origin", "Referer")
        headers = {name: value for name, value in asked["headers"].items() if name in passed_on}
        request = FetchRequest(held.url, asked["method"], headers, held.request_body or None)
        return Navigation(request, asked.get("urlFragment", ""))

    async def carry(self, pending: PendingFetch, options: SendOptions) -> FetchResult | None:
        """Have the browser send one hop. None leaves it to the transport.

        That happens when no connection could be made, since the transport can tell whose fault
        it is, and for the few requests that a browser cannot be made to repeat.
        """
        self.carried = False
        try:
            async with asyncio.timeout(options.timeout_seconds) as timer:
                pending.abort = lambda: None if timer.expired() else timer.reschedule(0)
                result = await self._exchange(pending, options, FetchResult(pending.request.url))
        except Exception as error:  # a dead driver raises no narrower kind
            logger.debug("A document did not arrive: %s", type(error).__name__)
            is_late = self.carried and isinstance(error, TimeoutError)
            result = FetchResult(pending.request.url, error="timeout" if is_late else "browser")
        finally:
            pending.abort = None
        if result is None or result.error:
            self._replace_held(None)
        self.carried &= result is not None
        if result:
            pending.trace.reused, pending.trace.answered = False, result.status is not None
        return result

    async def show(self, result: FetchResult) -> None:
        """Let the tab have a document, whoever has fetched it, and wait until it is in place."""
        url = self._traffic.unmasked(result.url)
        if not (self._held and is_same_url(self._held.url, url)):
            await self._begin(url)
        held, self._held, load = self._held, None, self._load
        self._had_end_tag = has_end_tag(result.body)
        self.log.forget_open_requests()
        self.listen()
        if isinstance(held, PausedRequest):
            await held.fulfill(200, headers_to_show(result), result.body)
        while not load.committed and load is self._load:
            await self._next_news()

    async def clear(self) -> None:
        """Leave the page for a blank one, as a person would who closed it."""
        self.stay()
        if self._load.id and not self._load.committed:
            await self.session.send("Page.stopLoading")
        while not self._is_blank:
            # By the page itself, since that keeps its process for the next visit.
            await evaluate(self.session, "location.replace('about:blank')")
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    while not self._is_blank:
                        await self._next_news()
        self._load = _Load()

    async def _exchange(
        self, pending: PendingFetch, options: SendOptions, result: FetchResult
    ) -> FetchResult | None:
        request = replace(pending.request, url=self._traffic.unmasked(pending.request.url))
        held = self._held
        self._traffic.note_upstream(request.url, Upstream.of(options))
        if isinstance(held, PausedRequest) and held.is_redirect:
            self._held = None
            await held.deliver()
            await self._arrival()
        if not self._holds_unsent(request):
            if request.method != "GET":
                return None
            await self._begin(request.url)
        held, self.carried = self._held, True
        if held and not is_same_url(held.url, request.url):  # a service worker has redirected it
            result.status, result.headers = 307, {"location": held.url}
            return result
        if isinstance(held, _WorkerAnswer):
            result.status, result.headers = held.status, held.headers
            return result
        if held and self._entry:
            entry, self._held, sent_at = self._entry, None, monotonic()
            cookies_seen = len(self.log.raw_responses[entry.id])
            await held.send(self._headers(held, request, options), pause_again=True)
            await self._arrival()
            if isinstance(held := self._held, PausedRequest) and held.status:
                await self._read_head(held, entry, cookies_seen, result)
                await self._read_body(held, entry, request, options, result)
                was_dropped = self.account.dropped_since(result.url, sent_at)
                unsure = held.status == 407 or may_be_cut(
                    result, was_dropped=was_dropped, expects_end_tag=self._had_end_tag
                )
                return None if unsure and request.method == "GET" else result
        return self._failure(result)

    def _failure(self, result: FetchResult) -> FetchResult | None:
        """Describe a request that got no response. The page may also have called it off."""
        failure = self._load.failure
        if not failure or "UNSAFE_PORT" in failure or self.account.failure_of(result.url):
            return None
        error = error_of(failure)
        result.error, result.detail = error if error in {"tls", "timeout"} else "reset", failure
        return result

    def _holds_unsent(self, request: FetchRequest) -> bool:
        held = self._held
        if isinstance(held, PausedRequest) and held.was_sent:
            return False
        return held is not None and is_same_url(held.url, request.url)

    async def _begin(self, url: str) -> None:
        await self.clear()
        self.listen()
        self.browser.spawn(
            quietly(self.session.send("Page.navigate", {"url": url + self._fragment}))
        )
        await self._arrival()

    def _headers(
        self, held: PausedRequest, request: FetchRequest, options: SendOptions
    ) -> dict[str, str]:
        """Add to the browser's headers what the crawl and the downloader middlewares have set."""
        own, http = held.request["headers"], self._traffic.network.http
        added = {n: value for n, value in options.headers.items() if n.lower() not in _BROWSERS_OWN}
        if added.get("User-Agent") == http.user_agent:
            del added["User-Agent"]
        ours = request.headers.get("Cookie", "").split("; ")
        extra = [pair for pair in options.headers.get("Cookie", "").split("; ") if pair not in ours]
        if any(extra):
            added["Cookie"] = "; ".join(filter(None, [own.get("Cookie"), *extra]))
        if self._traffic.asks_again(request.url):  # a visit must reach the server
            added.setdefault("Cache-Control", "no-cache")
        return self._traffic.headers_for(request.url, with_headers(own, added))

    async def _read_head(
        self, held: PausedRequest, entry: LoggedRequest, seen: int, result: FetchResult
    ) -> None:
        """Take the status and the headers. Only the raw ones, which come apart, have cookies."""
        result.status, result.headers = held.status, dict(held.headers)
        raw = self.log.raw_responses[entry.id]
        with suppress(TimeoutError):
            async with asyncio.timeout(_RAW_HEADERS_SECONDS if entry.announced else 0):
                while len(raw) <= seen:
                    self.log.changed.clear()
                    await self.log.changed.wait()
        if len(raw) > seen and "set-cookie" in raw[-1]:
            result.headers["set-cookie"] = raw[-1]["set-cookie"]

    async def _read_body(
        self,
        held: PausedRequest,
        entry: LoggedRequest,
        request: FetchRequest,
        options: SendOptions,
        result: FetchResult,
    ) -> None:
        wanted = request.wants_body(held.headers)
        limit = options.max_bytes if wanted else UNWANTED_BYTES
        if held.is_redirect or (held.declared_bytes or 0) > limit:
            result.whole = held.is_redirect and not held.declared_bytes
        else:
            result.body, result.whole = await held.read_body(limit)
            if held.is_cut(result.body):
                result.error = "incomplete"
        if wanted and not (result.whole or held.is_redirect):
            result.body, result.error = b"", "too_large"
        if self.evidence and result.body and result.whole and not result.error:
            self.evidence.keep(entry, result.body)
        self.log.end(entry)

    async def _arrival(self) -> None:
        while not (self._held or self._load.failure):
            await self._next_news()

    async def _next_news(self) -> None:
        if self.gone:
            raise ConnectionError("The tab has gone")
        self._news.clear()
        await self._news.wait()

    def _replace_held(self, held: PausedRequest | _WorkerAnswer | None) -> None:
        if isinstance(self._held, PausedRequest):
            self.browser.spawn(self._held.refuse())
        self._held = held
        self._news.set()

    def _announce(self, event: Event) -> None:
        here = event["frameId"] == self.frame_id and event["disposition"] == "currentTab"
        self.announced |= here and is_web(event["url"])

    def _begun(self, event: Event) -> None:
        if event.get("type") == "Document" and event.get("frameId") == self.frame_id:
            self._load = _Load(event["requestId"], resolve(event["request"]["url"]) or "")
            self._news.set()

    def _answered(self, event: Event) -> None:
        load, response = self._load, event["response"]
        if event["requestId"] == load.id and self.listening and not load.was_paused:
            headers = lowered(response["headers"].items())
            self._replace_held(_WorkerAnswer(load.url, response["status"], headers))

    def _failed(self, event: Event) -> None:
        if event["requestId"] == self._load.id:
            self._load.failure = event["errorText"]
            self._news.set()

    def _committed(self, event: Event) -> None:
        if (frame := event["frame"])["id"] == self.frame_id:
            self._is_blank = frame["url"] == "about:blank"
            self._load.committed |= frame["loaderId"] == self._load.id
            self._news.set()
