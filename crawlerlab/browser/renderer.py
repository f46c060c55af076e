"""Loads a URL, acts on the page, and reads what it has become.

Every top-level document is fetched by `Client.follow` and then shown. A page's own navigation is
stopped and comes back here as a hop, so scope, robots.txt and pace are judged in one place.
"""

import asyncio
import codecs
import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import unquote

from crawlerlab.browser.context import Context, waits_of
from crawlerlab.browser.process import Browser
from crawlerlab.browser.tab import Navigation, Tab
from crawlerlab.browser.traffic import answer_of
from crawlerlab.errors import WorkError
from crawlerlab.frontier.observation import Hop
from crawlerlab.live.client import Client, Judge
from crawlerlab.live.messages import Call, Reply
from crawlerlab.live.rendering import Rendering
from crawlerlab.web.decoding import decode, is_html, media_type
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page
from crawlerlab.web.routes import with_fragment
from crawlerlab.web.urls import origin_of, resolve

logger = logging.getLogger(__name__)

MAX_CLICKABLES = 500
"""Of one page."""

Instruction = tuple[Any, ...]
"""A function of probe.js, with its arguments."""
Step = Instruction | Callable[[Page], Instruction | None]
"""One that must read the page first gives None if it does not find its form."""

_PASSED_ON = {"Content-Type", "Origin", "Referer"}
_NOT_SHOWN = {"content-disposition", "refresh", "link", "report-to", "nel"}


class Extras(NamedTuple):
    """What to record beyond the DOM, scripts, requests and cookie names."""

    screenshot: bool = False
    listeners: bool = False
    execution: bool = False


class _TabError(Exception):
    def __init__(self, reason: str, *, retry: bool) -> None:
        self.reason, self.retry = reason, retry


@dataclass
class _Trip:
    """One attempt at a visit."""

    call: Call
    judge: Judge
    reply: Reply
    hops: list[Hop] = field(default_factory=list)
    asked: set[tuple[str, str | None]] = field(default_factory=set)
    tab: Tab | None = None
    shown: bool = False
    posted: bool = False
    address: str = ""
    """Before the last step."""


class Renderer:
    """Serves one site, one page at a time."""

    def __init__(self, browser: Browser, client: Client, extras: Extras) -> None:
        self.context = Context(browser, client, execution=extras.execution)
        self._client = client
        self._extras = extras
        self._manners = client.network.manners
        waits = waits_of(client.network)
        self._deadline_seconds = (
            self._manners.timeout_seconds + waits.quiet_seconds + waits.requests_seconds
        )

    async def load(self, call: Call, judge: Judge, steps: Sequence[Step] = ()) -> Reply:
        """For a 2xx HTML page, the body is the rendered DOM, and `rendering` is set."""
        self.context.traffic.begin(call.seq)
        for last_try in (False, True):
            trip = _Trip(call, judge, Reply(call.url))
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

    async def _travel(self, trip: _Trip, steps: Sequence[Step]) -> None:
        url, mark, fragment = trip.call.url.partition("#")
        await self._follow(
            trip, await self._fetch(trip, replace(trip.call, url=url), mark + fragment)
        )
        for step in steps:
            if not (trip.shown and trip.tab):
                return
            trip.hops, trip.asked = [], set()
            async with self._in_browser(trip):
                trip.address = self._address(trip, await trip.tab.ask("address"))
                wish = await self._act(trip, trip.tab, step)
            await self._follow(trip, wish)
        while trip.shown and trip.tab:
            async with self._in_browser(trip):
                await self._harvest(trip, trip.tab)
            if not (target := _refresh_target(trip.reply)):
                return
            if not await self._follow(trip, Navigation(Call(target), "")):
                return

    async def _act(self, trip: _Trip, tab: Tab, step: Step) -> Navigation | None:
        instruction = step if isinstance(step, tuple) else None
        if callable(step):
            body = _encoded(await tab.ask("markup"), trip.reply)
            instruction = step(Page(trip.address, body, trip.reply.headers.get("content-type")))
        if instruction is None:
            raise LookupError("step")
        trip.posted |= instruction[0] != "click"
        return await tab.act(*instruction)

    async def _follow(self, trip: _Trip, wish: Navigation | None) -> bool:
        """Go where the page wants, and on from there. False if it stays."""
        moved = False
        while wish:
            call, reply = wish.call, trip.reply
            async with self._in_browser(trip):
                await self.context.pull_cookies()
            posts = call.method != "GET"
            repeats = not posts and (call.url, self._client.jar.header(call.url)) in trip.asked
            if repeats and call.url == reply.url.partition("#")[0]:
                break  # a page that reloads itself stays as it is
            moved = True
            if not (posts and trip.address and not trip.hops):  # else it is the step itself
                trip.hops.append(Hop(reply.url.partition("#")[0], reply.status or 200, call.url))
            loops = repeats or len(trip.asked) > self._manners.max_redirects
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

    async def _fetch(self, trip: _Trip, call: Call, fragment: str) -> Navigation | None:
        """Get a document and, if it is a page, show it."""
        client = self._client
        tag = f"{call.url} {len(trip.asked)}" if call.method != "GET" else call.url
        trip.asked.add((tag, client.jar.header(call.url)))
        reply = trip.reply = await client.follow(call, client.jar, trip.judge)
        client.jar = client.jar.merged(reply.cookies)
        trip.hops += reply.hops
        trip.shown = reply.ok and is_html(reply.headers.get("content-type"), reply.body)
        if not trip.shown:
            return None
        async with self._in_browser(trip, self._deadline_seconds + 180):
            tab = await self.context.tab()
        if tab is not trip.tab:
            trip.tab = tab
            tab.begin()
        async with self._in_browser(trip):
            answer = answer_of(200, self._headers_to_show(reply), reply.body)
            return await tab.show(reply.url + fragment, answer)

    def _headers_to_show(self, reply: Reply) -> Mapping[str, str]:
        headers = {name: value for name, value in reply.headers.items() if name not in _NOT_SHOWN}
        if not media_type(headers.get("content-type")):
            headers["content-type"] = "text/html"
        if not self._manners.cookies:
            headers.pop("set-cookie", None)
        return headers

    async def _harvest(self, trip: _Trip, tab: Tab) -> None:
        extras, reply, scope = self._extras, trip.reply, self._client.target.scope
        await tab.recorder.stop()
        found = await tab.ask("harvest", MAX_CLICKABLES if extras.listeners else 0)
        reply.url = self._address(trip, found["address"])
        reply.body = _encoded(found["html"], reply)
        if len(reply.body) > self._manners.max_body_bytes:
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
            windows=tab.windows[:MAX_CLICKABLES],
            moved=reply.url != trip.address,
        )

    def _address(self, trip: _Trip, href: str) -> str:
        """The browser spells a few characters otherwise than we do, and that is no move."""
        fetched, url = trip.reply.url.partition("#")[0], resolve(href) or ""
        if not url.startswith(f"{origin_of(fetched)}/"):
            raise LookupError("address")
        return with_fragment(fetched if unquote(url) == unquote(fetched) else url, href)

    @asynccontextmanager
    async def _in_browser(self, trip: _Trip, seconds: float | None = None) -> AsyncIterator[None]:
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


def _encoded(html: str, reply: Reply) -> bytes:
    """In the page's own encoding if possible, since its links and forms depend on that."""
    content_type = reply.headers.get("content-type")
    _, encoding = decode(reply.body, content_type)
    body = html.encode(encoding, "xmlcharrefreplace")
    return body if decode(body, content_type)[1] == encoding else codecs.BOM_UTF8 + html.encode()


def _refresh_target(reply: Reply) -> str | None:
    """Where a refresh that is not yet due will lead."""
    header = reply.headers.get("refresh")
    if not header and b'http-equiv="refresh"' not in reply.body.lower():
        return None
    try:
        page = Page(reply.url, reply.body, reply.headers.get("content-type"))
    except LimitError:
        return None
    target = page.refresh_url(header)
    return target if target and target.startswith(("http://", "https://")) else None


async def render(
    browser: Browser, client: Client, url: str, headers: Mapping[str, str], *, screenshot: bool
) -> Reply:
    """As `Client.get`, but a page comes back rendered, from a context of its own."""
    if await client.refusal(url):
        return await client.get(url)
    renderer = Renderer(browser, client, Extras(screenshot=screenshot))
    try:
        return await renderer.load(Call(url, headers=headers), client.refusal)
    finally:
        await renderer.context.close()
