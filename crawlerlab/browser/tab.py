"""One tab: it shows the documents that it is given, and reports where they try to go."""

import asyncio
import json
from base64 import b64decode
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, Self

from playwright.async_api import CDPSession, Page

from crawlerlab.browser.documents import KEY, MARK, injected_scripts
from crawlerlab.browser.interceptor import Interceptor, Navigation
from crawlerlab.browser.recorder import Recorder
from crawlerlab.browser.traffic import Fulfillment, Traffic
from crawlerlab.fetch.network import Network

_ANNOUNCED_NAVIGATION_SECONDS = 2
_LEAST_ROUND_SECONDS = 0.02
_LONGEST_WAIT_FOR_REQUESTS_SECONDS = 5.0


@dataclass(frozen=True)
class Waits:
    """How long a page is given to settle."""

    quiet_seconds: float
    """The longest wait for timers and for changes to the DOM."""
    requests_seconds: float
    """The longest wait for responses, counted apart so that latency does not change the page."""


def waits_of(network: Network) -> Waits:
    requests_seconds = min(_LONGEST_WAIT_FOR_REQUESTS_SECONDS, network.http.timeout_seconds)
    return Waits(network.policy.wait_seconds, requests_seconds)


class Tab:
    def __init__(self, page: Page, session: CDPSession, frame_id: str, traffic: Traffic) -> None:
        self.page = page
        self.recorder = Recorder(page, session, traffic)
        self.interceptor = Interceptor(page, session, frame_id, traffic, self.recorder)
        self.documents = 0
        self._session = session
        self._waits = waits_of(traffic.network)
        self._gone: asyncio.Future[None] = asyncio.Future()
        page.on("crash", self._lose)
        page.on("close", self._lose)

    @classmethod
    async def on(cls, page: Page, traffic: Traffic, *, execution: bool) -> Self:
        session = await page.context.new_cdp_session(page)
        frame_id = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        tab = cls(page, session, frame_id, traffic)
        commands: dict[str, dict[str, Any]] = {
            "Page.enable": {},
            "Page.addScriptToEvaluateOnNewDocument": {"source": injected_scripts()},
            "Runtime.enable": {},
            "Runtime.addBinding": {"name": f"{KEY}_out"},
            "Debugger.enable": {"maxScriptsCacheSize": 8 * 2**20},
            "Debugger.setBreakpointsActive": {"active": False},
            "Fetch.enable": {},
        }
        if execution:
            commands["Profiler.enable"] = {}
            commands["Profiler.startPreciseCoverage"] = {"callCount": True, "detailed": True}
        for method, parameters in commands.items():
            await session.send(method, parameters)
        return tab

    async def show(self, url: str, fulfillment: Fulfillment) -> Navigation | None:
        self.interceptor.pause()
        self.documents += 1
        if "#" in url:  # else the tab might only scroll
            await self._session.send("Page.navigate", {"url": "about:blank"})
        self.interceptor.expect(url, fulfillment)
        self.recorder.forget_open_requests()
        return await self._unless_it_leaves(self._load(url))

    async def _load(self, url: str) -> None:
        result = await self._session.send("Page.navigate", {"url": url})
        if "errorText" in result:
            raise ConnectionError(result["errorText"])
        await self._settle()

    async def act(self, function: str, *arguments: object) -> Navigation | None:
        """Act on the page through probe.js. Raises `LookupError` if it lacks the element."""

        async def act() -> None:
            if not await self.call_probe(function, *arguments):
                raise LookupError(function)
            await self._settle()

        await self._session.send("Page.resetNavigationHistory")  # "back" must not reach old visits
        self.interceptor.watch_for_navigation()
        return await self._unless_it_leaves(act())

    async def _unless_it_leaves(self, work: Coroutine[Any, Any, None]) -> Navigation | None:
        task, navigation = asyncio.create_task(work), self.interceptor.navigation
        ends: list[asyncio.Future[Any]] = [task, navigation, self._gone]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if self.interceptor.navigation_announced and not navigation.done():
                await asyncio.wait([navigation], timeout=_ANNOUNCED_NAVIGATION_SECONDS)
        finally:
            failure = task.exception() if task.done() else None
            task.cancel()
        if navigation.done():
            return navigation.result()
        if failure or self._gone.done():
            raise failure or ConnectionError("The tab has gone")
        return None

    async def _settle(self) -> None:
        """Wait for the page and for its requests by turns, until neither has anything new."""
        recorder = self.recorder
        quiet, requests_seconds = self._waits.quiet_seconds, self._waits.requests_seconds
        while True:
            before, was_idle = len(recorder.statuses), recorder.idle.is_set()
            quiet -= await self.call_probe("settle", quiet * 1000) / 1000
            if (was_idle and before == len(recorder.statuses)) or requests_seconds <= 0:
                return
            start = monotonic()
            with suppress(TimeoutError):
                await asyncio.wait_for(recorder.idle.wait(), requests_seconds)
            requests_seconds -= max(monotonic() - start, -quiet, _LEAST_ROUND_SECONDS)
            quiet = max(quiet, 0)

    async def call_probe(self, function: str, *arguments: object) -> Any:
        """Call a function of probe.js."""
        listed = ", ".join(map(json.dumps, arguments))
        listed = f"getEventListeners, {listed}" if function == "snapshot" else listed
        answer = await self._session.send(
            "Runtime.evaluate",
            {
                "expression": f"{KEY}.{function}({listed}){MARK}",
                "awaitPromise": True,
                "returnByValue": True,
                "includeCommandLineAPI": function == "snapshot",
            },
        )
        if "exceptionDetails" in answer:
            raise LookupError(function)
        return answer["result"].get("value")

    async def screenshot(self) -> bytes:
        taken = await self._session.send("Page.captureScreenshot", {"format": "png"})
        return b64decode(taken["data"])

    def _lose(self, page: Page) -> None:
        if not self._gone.done():
            self._gone.set_result(None)
