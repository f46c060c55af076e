"""Loads a URL, acts on the page, and reads what it has become.

Every top-level document goes through `Client.follow`, though the browser sends each hop. A page's
own navigation is held and comes back here as a hop, so scope, robots.txt and pace are judged in
one place.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from crawlerlab.browser import documents
from crawlerlab.browser.browsing import Activity, Browsing, Equipment
from crawlerlab.browser.context import SiteContext
from crawlerlab.browser.events import Firing, read_control, values_for
from crawlerlab.browser.navigator import Navigation
from crawlerlab.browser.process import Browser
from crawlerlab.browser.tab import Tab, waits_of
from crawlerlab.errors import WorkError
from crawlerlab.fetch.client import Client, RedirectCheck
from crawlerlab.fetch.forms import page_maker
from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.fetch.refresh import refresh_target
from crawlerlab.frontier.observation import Hop, HttpResponse
from crawlerlab.frontier.observer import Clickable, Rendering
from crawlerlab.frontier.page_record import PostedDocument
from crawlerlab.isolation import isolated
from crawlerlab.web.decoding import is_html, media_type
from crawlerlab.web.domains import party_of
from crawlerlab.web.headers import lowered
from crawlerlab.web.limits import LimitError
from crawlerlab.web.links import Link, link_text
from crawlerlab.web.page import Page
from crawlerlab.web.request_bodies import outline_of
from crawlerlab.web.urls import origin_of, resolve

logger = logging.getLogger(__name__)

MAX_CLICKABLES = 500
"""The most clickable elements that are recorded for a page."""

Instruction = tuple[Any, ...]
"""A function of probe.js, with its arguments."""
Step = Instruction | Firing | Callable[[Page], Instruction | None]
"""An instruction, or a function that makes one from the page and gives None if its form is gone."""

_LEAVING_SECONDS = 10
_OPENING_SECONDS = 180
"""The time allowed for opening a tab, which may have to wait for the browser to start twice."""


class Extras(NamedTuple):
    """What to record beyond the DOM, scripts, requests and cookie names."""

    equipment: Equipment = Equipment()
    screenshot: bool = False
    listeners: bool = False
    execution: bool = False
    handlers: bool = False


class _TabError(Exception):
    """The tab has failed and must be discarded. `reason` becomes the visit's error."""

    def __init__(self, reason: str, *, retry: bool) -> None:
        self.reason, self.retry = reason, retry


@dataclass
class _Attempt:
    """The state of one attempt at a visit. A second attempt may follow if the tab fails."""

    request: FetchRequest
    check_redirect: RedirectCheck
    result: FetchResult
    hops: list[Hop] = field(default_factory=list)
    passed: list[HttpResponse] = field(default_factory=list)
    posts: list[PostedDocument] = field(default_factory=list)
    requested: list[tuple[str, str, str | None]] = field(default_factory=list)
    """The method, URL and cookies of each document so far. The same three again make a loop."""
    tab: Tab | None = None
    shown: bool = False
    posted: bool = False
    address: str = ""
    """The page's URL before the last step, or empty if no step was taken."""


class Renderer:
    """Renders the pages of one site, one at a time."""

    def __init__(self, browser: Browser, client: Client, extras: Extras) -> None:
        self.context = SiteContext(browser, client, execution=extras.execution)
        self.browsing = Browsing(client.network.policy, extras.equipment, self.context)
        self.form_page: FetchResult | None = None
        """The page from which the last load sent its last form, which a refusal may not show."""
        self._client = client
        self._extras = extras
        self._http = client.network.http
        waits = waits_of(client.network)
        self._deadline_seconds = (
            self._http.timeout_seconds + waits.quiet_seconds + waits.requests_seconds
        )

    async def load(
        self, request: FetchRequest, check_redirect: RedirectCheck, steps: Sequence[Step] = ()
    ) -> FetchResult:
        """Load a URL and take the steps. A 2xx page gets its DOM as the body, and `rendering`."""
        self.context.traffic.seq, self.form_page = request.seq, None
        for last_try in (False, True):
            attempt = _Attempt(request, check_redirect, FetchResult(request.url))
            try:
                await self._load_and_act(attempt, steps)
                await self._finish(attempt)
                break
            except _TabError as error:
                await self.context.discard_tab()
                attempt.result.error = error.reason
                if last_try or attempt.posted or not error.retry:
                    break
        attempt.result.hops, attempt.result.passed = attempt.hops, attempt.passed
        attempt.result.posts = attempt.posts
        return self._client.target.secrets.mask(attempt.result)

    async def _load_and_act(self, attempt: _Attempt, steps: Sequence[Step]) -> None:
        url, mark, fragment = attempt.request.url.partition("#")
        navigation = await self._fetch(attempt, replace(attempt.request, url=url), mark + fragment)
        await self._follow(attempt, navigation)
        if attempt.tab:
            await self._browse(attempt, self.browsing.on_arrival(attempt.tab.page))
        for step in steps:
            if not (attempt.shown and attempt.tab):
                return
            attempt.hops, attempt.passed, attempt.posts, attempt.requested = [], [], [], []
            async with self._in_browser(attempt):
                href = await attempt.tab.call_probe("address")
                attempt.address = documents.address(href, attempt.result)
                navigation = await self._act(attempt, attempt.tab, step)
            await self._follow(attempt, navigation)
            await self._browse(attempt, self.browsing.after_step())
        await self._browse(attempt, self.browsing.before_leaving())
        while attempt.shown and attempt.tab:
            async with self._in_browser(attempt):
                await self._snapshot(attempt, attempt.tab)
            body, headers = attempt.result.body, attempt.result.headers
            may_refresh = headers.get("refresh") or b'http-equiv="refresh"' in body.lower()
            target = await refresh_target(attempt.result) if may_refresh else None  # not yet due
            if not (target and await self._follow(attempt, Navigation(FetchRequest(target)))):
                return

    async def _browse(self, attempt: _Attempt, activities: Sequence[Activity]) -> None:
        """Run each activity to its end, and follow the navigations that it causes."""
        for activity in activities:
            if not (attempt.shown and attempt.tab):
                return
            attempt.requested, shown = [], asyncio.Event()  # an answer may reload the page
            work = asyncio.create_task(activity.run(attempt.tab.page, shown))
            try:
                while attempt.shown and not work.done():
                    shown.set()
                    async with self._in_browser(attempt, activity.seconds + self._deadline_seconds):
                        navigation = await attempt.tab.wait_for(work)
                    shown.clear()
                    await self._follow(attempt, navigation)
            finally:
                work.cancel()
                await asyncio.gather(work, return_exceptions=True)

    async def _act(self, attempt: _Attempt, tab: Tab, step: Step) -> Navigation | None:
        if isinstance(step, Firing):
            return await self._fire(attempt, tab, step)
        instruction = step if isinstance(step, tuple) else None
        if callable(step):
            body = documents.encoded(await tab.call_probe("markup"), attempt.result)
            self.form_page = replace(attempt.result, url=attempt.address, body=body)
            work = partial(_instruction_for, step, page_maker(self.form_page))
            instruction = await isolated(work, party_of(attempt.address), len(body))
        if instruction is None:
            raise LookupError("step")
        attempt.posted |= instruction[0] != "click"
        return await tab.act(*instruction)

    async def _fire(self, attempt: _Attempt, tab: Tab, firing: Firing) -> Navigation | None:
        event, _, selector = firing.step
        values = []
        if fields := await tab.call_probe("fields", event, selector):
            work = partial(values_for, fields, firing.seed)  # it reads the page's patterns
            values = await isolated(work, party_of(attempt.address), 0)
        wait_milliseconds = self._client.network.policy.wait_seconds * 1000
        return await tab.act("fire", *firing.step, values, wait_milliseconds)

    async def _follow(self, attempt: _Attempt, navigation: Navigation | None) -> bool:
        """Follow the page's navigation and any further ones. Return False if the page stays."""
        moved = False
        while navigation:
            request, result = navigation.request, attempt.result
            async with self._in_browser(attempt):
                await self.context.pull_cookies()
            here, posts = result.url.partition("#")[0], request.method != "GET"
            repeats = self._loop_key(request) in attempt.requested
            if repeats and request.url == here:
                break  # a page that reloads itself stays as it is
            moved = True
            if not (posts and attempt.address and not attempt.hops):  # else it is the step itself
                attempt.hops.append(Hop(here, result.status or 200, request.url))
            loops = repeats or len(attempt.requested) > self._http.max_redirects
            if refusal := "redirect_loop" if loops else await attempt.check_redirect(request.url):
                result.error, result.rendering, attempt.shown = refusal, None, False
                break
            headers = dict(request.headers)
            if origin_of(request.url) == origin_of(attempt.request.url):
                headers |= attempt.request.headers
            attempt.posted |= posts
            attempt.posts += [_outlined(request)] if posts else []
            request = replace(
                request, headers=headers, wants=attempt.request.wants, seq=attempt.request.seq
            )
            navigation = await self._fetch(attempt, request, navigation.fragment)
        if attempt.tab:
            attempt.tab.navigator.stay()
        return moved

    def _loop_key(self, request: FetchRequest) -> tuple[str, str, str | None]:
        return request.method, request.url, self._client.jar.header(request.url)

    async def _fetch(
        self, attempt: _Attempt, request: FetchRequest, fragment: str
    ) -> Navigation | None:
        """Get a document and, if it is a page, show it."""
        async with self._in_browser(attempt, _OPENING_SECONDS):
            tab = await self.context.tab()
        if tab is not attempt.tab:
            attempt.tab = tab
            tab.begin_visit()
            async with self._in_browser(attempt):
                await self.browsing.begin(tab.page)
        client, navigator = self._client, tab.navigator
        attempt.requested.append(self._loop_key(request))
        navigator.prepare(fragment)
        url = client.target.secrets.mask(request.url)  # the page itself may have chosen it
        request = replace(request, url=url, carrier=navigator.carry)
        result = attempt.result = await client.follow(request, client.jar, attempt.check_redirect)
        attempt.hops += result.hops
        attempt.passed += result.passed
        if result.error == "browser":
            raise _TabError("browser", retry=True)
        attempt.shown = result.ok and is_html(result.headers.get("content-type"), result.body)
        async with self._in_browser(attempt):
            if not navigator.carried:
                client.jar = client.jar.merged(result.cookies)
                await self.context.tab()
            return await tab.show(result) if attempt.shown else None

    async def _finish(self, attempt: _Attempt) -> None:
        """Leave the page, and add to the record what is complete only then."""
        if (tab := attempt.tab) is None:
            return
        context, rendering = self.context, attempt.result.rendering
        try:
            async with self._in_browser(attempt, _LEAVING_SECONDS):
                await tab.drain()
                names = await context.pull_cookies()
            if rendering and not attempt.address:  # else what the steps stored has been undone
                rendering.cookie_names, rendering.stored_cookies = names, context.storage.cookies()
                rendering.storage_names = context.storage.names()
        except _TabError:  # the page has been read, and only the next needs another tab
            await context.discard_tab()
        if rendering:
            rendering.requests = [row for _, row in tab.log.rows()]
            if tab.evidence:
                rendering.resources = tab.evidence.resources()
                rendering.resource_bodies = tab.evidence.bodies
        await context.end_visit()

    async def _snapshot(self, attempt: _Attempt, tab: Tab) -> None:
        extras, result, scope = self._extras, attempt.result, self._client.target.scope
        await tab.recorder.stop()
        limit = MAX_CLICKABLES if extras.listeners else 0
        found = await tab.call_probe("snapshot", limit, self._client.network.policy.forms)
        result.url = documents.address(found["address"], result)
        served, result.body = result.body, documents.encoded(found["html"], result)
        if len(result.body) + len(found["shadows"]) > self._http.max_body_bytes:
            raise LimitError("too_large")
        result.rendering = Rendering(
            scripts=tab.recorder.scripts(scope),
            script_redirects=tab.recorder.redirects,
            cookie_names=await self.context.pull_cookies(),
            stored_cookies=self.context.storage.cookies(),
            storage_names=self.context.storage.names(),
            quiet=tab.is_quiet,
            screenshot=await tab.screenshot() if extras.screenshot else None,
            execution=await tab.recorder.execution() if extras.execution else None,
            listeners=[(str(a), str(b), str(c)) for a, b, c in found.get("listeners", ())]
            if extras.listeners
            else None,
            clickables=[
                *(Clickable(str(at), str(text), str(at)) for at, text in found.get("clicks", ())),
                *map(read_control, found.get("controls") or ()),
            ],
            framed_links=[
                Link(kind, href, url, scope.owns(url), link_text(text), rel or None)
                for kind, href, absolute, text, rel in found["links"]
                if (url := resolve(absolute))
            ],
            windows=tab.recorder.windows[:MAX_CLICKABLES],
            moved=result.url != attempt.address,
            shadow_markup=found["shadows"],
            served=served if self._client.network.policy.discover else b"",
        )
        if extras.handlers:
            selectors = [
                each.selector
                for each in result.rendering.clickables
                if " >>> " not in each.selector
            ]
            result.rendering.handlers = await tab.recorder.handlers(selectors)
        if attempt.address:  # only now, since the cookies that a click sets are a finding
            await tab.call_probe("restoreStorage")
            await self.context.pull_cookies()

    @asynccontextmanager
    async def _in_browser(
        self, attempt: _Attempt, seconds: float | None = None
    ) -> AsyncIterator[None]:
        """Limit the time of work in the browser, and turn its failures into a `_TabError`."""
        try:
            async with asyncio.timeout(seconds or self._deadline_seconds):
                yield
        except TimeoutError:
            raise _TabError("timeout", retry=not attempt.shown) from None
        except LimitError as error:
            raise _TabError(error.reason, retry=False) from None
        except WorkError:
            raise
        except Exception as error:  # a dead driver raises no narrower kind
            logger.debug("The browser failed on %s: %s", attempt.request.url, type(error).__name__)
            raise _TabError("browser", retry=not isinstance(error, LookupError)) from None


def _outlined(request: FetchRequest) -> PostedDocument:
    content_type = lowered(request.headers.items()).get("content-type")
    outline = outline_of(content_type, request.body or b"")
    return PostedDocument(request.url, media_type(content_type), outline)


def _instruction_for(
    step: Callable[[Page], Instruction | None], make_page: Callable[[], Page]
) -> Instruction | None:
    return step(make_page())
