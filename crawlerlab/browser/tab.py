"""One tab: it shows documents, waits for them to settle, and reports where they try to go."""

import asyncio
import json
from base64 import b64decode
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, Self

from playwright.async_api import CDPSession, Page

from crawlerlab.browser.documents import KEY, MARK, evaluate, injected_scripts
from crawlerlab.browser.evidence import Evidence
from crawlerlab.browser.interceptor import Interceptor
from crawlerlab.browser.navigator import Navigation, Navigator
from crawlerlab.browser.process import Browser, quietly
from crawlerlab.browser.proxy import ProxyAccount
from crawlerlab.browser.recorder import Recorder
from crawlerlab.browser.requests import RequestLog
from crawlerlab.fetch.messages import FetchResult
from crawlerlab.fetch.network import Network

_ANNOUNCED_NAVIGATION_SECONDS = 2
_BEACON_SECONDS = 2
_CALLS_TO_INITIATOR = 4
"""How many asynchronous calls are traced back. An image is requested after its script has run."""
_LEAST_ROUND_SECONDS = 0.02
_MAX_DECLARED_ROOTS = 500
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
    """A page of the browser, with all that watches it."""

    def __init__(
        self,
        browser: Browser,
        page: Page,
        session: CDPSession,
        target: dict[str, str],
        account: ProxyAccount,
    ) -> None:
        network, frame_id = account.traffic.network, target["targetId"]
        self.page = page
        self.session = session
        self.log = RequestLog(session, frame_id, account)
        self.evidence = Evidence(session, self.log) if network.policy.keep_bodies else None
        self.navigator = Navigator(browser, session, frame_id, account, self.log, self.evidence)
        self.interceptor = Interceptor(self.navigator, target["browserContextId"], self.evidence)
        self.recorder = Recorder(session, self.log, self.interceptor.scripts)
        self.documents = 0
        self.is_quiet = True
        """False if the page was still loading or changing when the last wait ended."""
        self._waits = waits_of(network)
        self._has_pointer = False
        page.on("crash", lambda _: self.navigator.lose())
        page.on("close", lambda _: self.navigator.lose())
        page.on("popup", lambda popup: browser.spawn(quietly(popup.close())))

    @classmethod
    async def on(
        cls, browser: Browser, page: Page, account: ProxyAccount, *, execution: bool
    ) -> Self:
        session = await page.context.new_cdp_session(page)
        target = (await session.send("Target.getTargetInfo"))["targetInfo"]
        tab = cls(browser, page, session, target, account)
        scripts = injected_scripts(all_events=account.traffic.network.policy.acts_in_all_ways)
        buffers = {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0}
        commands: dict[str, dict[str, Any]] = {
            "Page.enable": {},
            "Page.addScriptToEvaluateOnNewDocument": {"source": scripts},
            "Network.enable": {"maxPostDataSize": 1, **({} if tab.evidence else buffers)},
            "DOMStorage.enable": {},
            "Debugger.enable": {"maxScriptsCacheSize": 8 * 2**20},
            "Debugger.setBreakpointsActive": {"active": False},
            "Debugger.setAsyncCallStackDepth": {"maxDepth": _CALLS_TO_INITIATOR},
        }
        if execution:
            commands["Profiler.enable"] = {}
            commands["Profiler.startPreciseCoverage"] = {"callCount": True, "detailed": True}
        for method, parameters in commands.items():
            await session.send(method, parameters)
        return tab

    def begin_visit(self) -> None:
        self.interceptor.workers.clear()
        for part in (self.log, self.recorder, self.evidence):
            if part:
                part.begin()

    async def show(self, result: FetchResult) -> Navigation | None:
        self.documents += 1
        self.recorder.recording = True
        await self.navigator.show(result)
        return await self._unless_it_leaves(self._arrive(result))

    async def _arrive(self, result: FetchResult) -> None:
        await self._settle()
        if self.navigator.has_fragment and await self.call_probe("announceRoute"):
            await self._settle()
        if b"shadowrootmode" in result.body.lower():
            await self._note_declared_roots()

    async def _note_declared_roots(self) -> None:
        """Give the probe the shadow roots that markup declares. No script can find a closed one."""
        send = self.session.send
        await send("DOM.enable")
        # The nested form of the tree fails on a deep page.
        nodes = (await send("DOM.getFlattenedDocument", {"depth": -1, "pierce": True}))["nodes"]
        roots = (root for node in nodes for root in node.get("shadowRoots", ()))
        declared = [root for root in roots if root["shadowRootType"] != "user-agent"]
        closed = [root for root in declared if root["shadowRootType"] == "closed"]
        note = f"function () {{ {KEY}.noteRoot(this) }}{MARK}\n"
        for root in (closed or declared[:1])[:_MAX_DECLARED_ROOTS]:  # it finds the open ones itself
            found = await send("DOM.resolveNode", {"backendNodeId": root["backendNodeId"]})
            call = {"objectId": found["object"]["objectId"], "functionDeclaration": note}
            await send("Runtime.callFunctionOn", call)
        await send("DOM.disable")

    async def drain(self) -> None:
        """Leave the page, and wait for what it sends as it goes. Nothing is sent after that."""
        log = self.log
        if self.evidence:
            await self.evidence.wait()
        before, log.is_leaving = len(log.entries), True
        await self.navigator.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(_BEACON_SECONDS):
                while any(
                    each.ended is None and (each.kind == "ping" or position >= before)
                    for position, each in enumerate(log.entries)
                ):
                    log.changed.clear()
                    await log.changed.wait()
        log.is_open = False
        if self._has_pointer:  # or it would hover over the next visit's page
            await self._move_pointer({"x": -1, "y": -1})
            self._has_pointer = False

    async def _move_pointer(self, place: dict[str, float]) -> None:
        self._has_pointer = True
        move = {"type": "mouseMoved", "x": place["x"], "y": place["y"]}
        await self.session.send("Input.dispatchMouseEvent", move)

    async def act(self, function: str, *arguments: object) -> Navigation | None:
        """Act on the page through probe.js. Raises `LookupError` if it lacks the element."""

        async def act() -> None:
            if not (done := await self.call_probe(function, *arguments)):
                raise LookupError(function)
            if isinstance(done, dict):
                await self._move_pointer(done)
                for kind in ("mousePressed", "mouseReleased") if done.pop("presses", False) else ():
                    press = {"type": kind, "button": "left", "clickCount": 1, **done}
                    await self.session.send("Input.dispatchMouseEvent", press)
            await self._settle()

        await self.session.send("Page.resetNavigationHistory")  # "back" must not reach old visits
        self.navigator.listen()
        return await self._unless_it_leaves(act())

    async def wait_for(self, work: asyncio.Task[None]) -> Navigation | None:
        """Wait for work on the page, which goes on if the page tries to leave."""

        async def wait() -> None:
            await asyncio.shield(work)
            await self._settle()

        self.navigator.listen()
        return await self._unless_it_leaves(wait())

    async def _unless_it_leaves(self, work: Coroutine[Any, Any, None]) -> Navigation | None:
        task = asyncio.create_task(work)
        navigation = asyncio.create_task(self.navigator.next_navigation())
        try:
            await asyncio.wait([task, navigation], return_when=asyncio.FIRST_COMPLETED)
            if self.navigator.announced and not navigation.done():
                await asyncio.wait([navigation], timeout=_ANNOUNCED_NAVIGATION_SECONDS)
        finally:
            failure = task.exception() if task.done() else None
            task.cancel()
            navigation.cancel()
        if navigation.done():
            return navigation.result()
        self.navigator.stay()
        if failure:
            raise failure
        return None

    async def _settle(self) -> None:
        """Wait for the page and for its requests by turns, until neither has anything new."""
        log, wait = self.log, self._waits.quiet_seconds
        quiet, requests_seconds = wait, self._waits.requests_seconds
        while True:
            before, was_idle = len(log.entries), log.idle.is_set()
            settled = await self.call_probe("settle", quiet * 1000, wait * 1000)
            quiet -= settled["milliseconds"] / 1000
            has_loaded = was_idle and before == len(log.entries) and not settled["deferring"]
            if has_loaded or requests_seconds <= 0:
                self.is_quiet = has_loaded and not (settled["changing"] or log.overflowed)
                return
            start = monotonic()
            with suppress(TimeoutError):
                await asyncio.wait_for(log.idle.wait(), requests_seconds)
            requests_seconds -= max(monotonic() - start, -quiet, _LEAST_ROUND_SECONDS)
            quiet = max(quiet, 0)

    async def call_probe(self, function: str, *arguments: object) -> Any:
        """Call a function of probe.js."""
        listed = ", ".join(map(json.dumps, arguments))
        needs_listeners = function in {"snapshot", "announceRoute"}
        listed = f"getEventListeners, {listed}" if needs_listeners else listed
        answer = await evaluate(
            self.session,
            f"{KEY}.{function}({listed})",
            awaitPromise=True,
            returnByValue=True,
            includeCommandLineAPI=needs_listeners,
        )
        if "exceptionDetails" in answer:
            raise LookupError(function)
        return answer["result"].get("value")

    async def screenshot(self) -> bytes:
        taken = await self.session.send("Page.captureScreenshot", {"format": "png"})
        return b64decode(taken["data"])
