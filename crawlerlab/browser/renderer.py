"""Loads a URL, acts on the page, and reads what it has become.

Every top-level document is fetched by `Client.follow` and then shown. A page's own navigation is
stopped and comes back here as a hop, so scope, robots.txt and pace are judged in one place.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from crawlerlab.browser import documents
from crawlerlab.browser.context import SiteContext, waits_of
from crawlerlab.browser.interceptor import Navigation
from crawlerlab.browser.process import Browser
from crawlerlab.browser.tab import Tab
from crawlerlab.errors import WorkError
from crawlerlab.fetch.client import Client, RedirectCheck
from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.frontier.observation import Hop
from crawlerlab.frontier.rendering import Rendering
from crawlerlab.web.decoding import is_html
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page
from crawlerlab.web.urls import origin_of

logger = logging.getLogger(__name__)

MAX_CLICKABLES = 500
"""Of one page."""

Instruction = tuple[Any, ...]
"""A function of probe.js, with its arguments."""
Step = Instruction | Callable[[Page], Instruction | None]
"""One that must read the page first gives None if it does not find its form."""

_PASSED_ON = {"Content-Type", "Origin", "Referer"}
_OPENING_SECONDS = 180
"""For a tab, which may have to wait for the browser to start twice."""


class Extras(NamedTuple):
    """What to record beyond the DOM, scripts, requests and cookie names."""

    screenshot: bool = False
    listeners: bool = False
    execution: bool = False


class _TabError(Exception):
    def __init__(self, reason: str, *, retry: bool) -> None:
        self.reason, self.retry = reason, retry


@dataclass
class _Attempt:
    """One attempt at a visit."""

    call: FetchRequest
    judge: RedirectCheck
    reply: FetchResult
    hops: list[Hop] = field(default_factory=list)
    asked: list[tuple[str, str, str | None]] = field(default_factory=list)
    """Method, URL and cookies: the same again is a loop."""
    tab: Tab | None = None
    shown: bool = False
    posted: bool = False
    address: str = ""
    """Before the last step."""


class Renderer:
    """Serves one site, one page at a time."""

    def __init__(self, browser: Browser, client: Client, extras: Extras) -> None:
        self.context = SiteContext(browser, client, execution=extras.execution)
        self._client = client
        self._extras = extras
        self._http = client.network.http
        waits = waits_of(client.network)
        self._deadline_seconds = (
            self._http.timeout_seconds + waits.quiet_seconds + waits.requests_seconds
        )

    async def load(
        self, call: FetchRequest, judge: RedirectCheck, steps: Sequence[Step] = ()
    ) -> FetchResult:
        """For a 2xx HTML page, the body is the rendered DOM, and `rendering` is set."""
        self.context.traffic.begin(call.seq)
        for last_try in (False, True):
            trip = _Attempt(call, judge, FetchResult(call.url))
            try:
                await self._travel(trip, steps)
                await self.context.rest()
                break
            except _TabError as error:
                await self.context.discard_tab()
                trip.reply.error = error.reason
                if last_try or trip.posted or not error.retry:
                    break
        trip.reply.hops = trip.hops
        return trip.reply

    async def _travel(self, trip: _Attempt, steps: Sequence[Step]) -> None:
        url, mark, fragment = trip.call.url.partition("#")
        await self._follow(
            trip, await self._fetch(trip, replace(trip.call, url=url), mark + fragment)
        )
        for step in steps:
            if not (trip.shown and trip.tab):
                return
            trip.hops, trip.asked = [], []
            async with self._in_browser(trip):
                trip.address = documents.address(await trip.tab.ask("address"), trip.reply)
                wish = await self._act(trip, trip.tab, step)
            await self._follow(trip, wish)
        while trip.shown and trip.tab:
            async with self._in_browser(trip):
                await self._harvest(trip, trip.tab)
            if not (target := documents.refresh_target(trip.reply)):
                return
            if not await self._follow(trip, Navigation(FetchRequest(target))):
                return

    async def _act(self, trip: _Attempt, tab: Tab, step: Step) -> Navigation | None:
        instruction = step if isinstance(step, tuple) else None
        if callable(step):
            body = documents.encoded(await tab.ask("markup"), trip.reply)
            instruction = step(Page(trip.address, body, trip.reply.headers.get("content-type")))
        if instruction is None:
            raise LookupError("step")
        trip.posted |= instruction[0] != "click"
        return await tab.act(*instruction)

    async def _follow(self, trip: _Attempt, wish: Navigation | None) -> bool:
        """Go where the page wants, and on from there. False if it stays."""
        moved = False
        while wish:
            call, reply = wish.call, trip.reply
            async with self._in_browser(trip):
                await self.context.pull_cookies()
            posts = call.method != "GET"
            repeats = (call.method, call.url, self._client.jar.header(call.url)) in trip.asked
            if repeats and call.url == reply.url.partition("#")[0]:
                break  # a page that reloads itself stays as it is
            moved = True
            if not (posts and trip.address and not trip.hops):  # else it is the step itself
                trip.hops.append(Hop(reply.url.partition("#")[0], reply.status or 200, call.url))
            loops = repeats or len(trip.asked) > self._http.max_redirects
            if refusal := "redirect_loop" if loops else await trip.judge(call.url):
                reply.error, reply.rendering, trip.shown = refusal, None, False
                break
            headers = {name: value for name, value in call.headers.items() if name in _PASSED_ON}
            if origin_of(call.url) == origin_of(trip.call.url):
                headers |= trip.call.headers
            trip.posted |= posts
            call = replace(call, headers=headers, wants=trip.call.wants, seq=trip.call.seq)
            wish = await self._fetch(trip, call, wish.fragment)
        return moved

    async def _fetch(self, trip: _Attempt, call: FetchRequest, fragment: str) -> Navigation | None:
        """Get a document and, if it is a page, show it."""
        client = self._client
        trip.asked.append((call.method, call.url, client.jar.header(call.url)))
        reply = trip.reply = await client.follow(call, client.jar, trip.judge)
        client.jar = client.jar.merged(reply.cookies)
        trip.hops += reply.hops
        trip.shown = reply.ok and is_html(reply.headers.get("content-type"), reply.body)
        if not trip.shown:
            return None
        async with self._in_browser(trip, _OPENING_SECONDS):
            tab = await self.context.tab()
        if tab is not trip.tab:
            trip.tab = tab
            tab.recorder.begin()
        async with self._in_browser(trip):
            answer = documents.answer_to_show(reply, cookies=self._http.cookies)
            return await tab.show(reply.url + fragment, answer)

    async def _harvest(self, trip: _Attempt, tab: Tab) -> None:
        extras, reply, scope = self._extras, trip.reply, self._client.target.scope
        await tab.recorder.stop()
        found = await tab.ask("harvest", MAX_CLICKABLES if extras.listeners else 0)
        reply.url = documents.address(found["address"], reply)
        reply.body = documents.encoded(found["html"], reply)
        if len(reply.body) > self._http.max_body_bytes:
            raise LimitError("too_large")
        reply.rendering = Rendering(
            scripts=tab.recorder.scripts(scope),
            requests=tab.recorder.requests(scope),
            cookie_names=await self.context.pull_cookies(),
            screenshot=await tab.screenshot() if extras.screenshot else None,
            execution=await tab.recorder.execution() if extras.execution else None,
            listeners=[(str(a), str(b), str(c)) for a, b, c in found.get("listeners", ())]
            if extras.listeners
            else None,
            clickables=[(str(selector), str(text)) for selector, text in found.get("clicks", ())],
            windows=tab.recorder.windows[:MAX_CLICKABLES],
            moved=reply.url != trip.address,
        )
        if trip.address:  # only now, since the cookies that a click sets are a finding
            await tab.ask("restoreStorage")
            await self.context.pull_cookies()

    @asynccontextmanager
    async def _in_browser(
        self, trip: _Attempt, seconds: float | None = None
    ) -> AsyncIterator[None]:
        """Nothing that a page does to the browser costs more than its visit."""
        try:
            async with asyncio.timeout(seconds or self._deadline_seconds):
                yield
        except TimeoutError:
            # If the document never arrived, the one before it is to blame.
            arrived = trip.tab is not None and bool(trip.tab.recorder.frame_urls)
            raise _TabError("timeout", retry=not arrived) from None
        except LimitError as error:
            raise _TabError(error.reason, retry=False) from None
        except WorkError:
            raise
        except Exception as error:  # a dead driver raises no narrower kind
            logger.debug("The browser failed on %s: %s", trip.call.url, type(error).__name__)
            raise _TabError("browser", retry=not isinstance(error, LookupError)) from None
