"""One tab: it shows the documents that it is given, and reports where they try to go."""

import asyncio
import json
import secrets
from base64 import b64decode
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from time import monotonic
from typing import Any, Self
from urllib.parse import unquote

from playwright.async_api import CDPSession, Page

from crawlerlab.browser.process import quietly
from crawlerlab.browser.recorder import MAX_REQUESTS, Recorder
from crawlerlab.browser.sockets import Message, Socket, read_message
from crawlerlab.browser.traffic import Answer, Traffic, call_of
from crawlerlab.live.messages import Call
from crawlerlab.web.urls import is_web

_KEY = f"_{secrets.token_hex(8)}"
_MARK = f"\n//# sourceURL={_KEY}"
_SCRIPTS = "".join(
    f"{files(__package__).joinpath(name).read_text('utf-8')}({json.dumps(_KEY)});\n"
    for name in ("sockets.js", "probe.js")
)
_ANNOUNCED_NAVIGATION_SECONDS = 2
_MAX_SOCKETS = 30


@dataclass(frozen=True)
class Navigation:
    """A page's wish to load another document."""

    call: Call
    fragment: str


@dataclass(frozen=True)
class Waits:
    quiet_seconds: float
    """For timers and for changes to the DOM."""
    requests_seconds: float
    """For answers. It is counted apart, so that latency does not decide what a page becomes."""


class Tab:
    def __init__(self, page: Page, session: CDPSession, traffic: Traffic, waits: Waits) -> None:
        self.page = page
        self.session = session
        self.recorder = Recorder(page, session, traffic, _KEY)
        self.documents = 0
        self.windows: list[str] = []
        """What the page has tried to open in new windows."""
        self._traffic = traffic
        self._waits = waits
        self._frame_id = ""
        self._document: tuple[str, Answer] | None = None
        self._active = False
        self._requests = 0
        self._tasks: set[asyncio.Task[object]] = set()
        self._wish: asyncio.Future[Navigation] = asyncio.Future()
        self._announced = False
        self._gone: asyncio.Future[None] = asyncio.Future()

    @classmethod
    async def on(cls, page: Page, traffic: Traffic, waits: Waits, *, execution: bool) -> Self:
        session = await page.context.new_cdp_session(page)
        tab = cls(page, session, traffic, waits)
        session.on("Fetch.requestPaused", tab._paused)
        session.on("Page.frameNavigated", tab._committed)
        session.on("Page.frameRequestedNavigation", tab._announce)
        session.on("Page.windowOpen", lambda event: tab.windows.append(event["url"]))
        session.on("Runtime.bindingCalled", tab._socket_message)
        page.on("popup", lambda popup: tab._spawn(quietly(popup.close())))
        page.on("crash", tab._lose)
        page.on("close", tab._lose)
        commands: dict[str, dict[str, Any]] = {
            "Page.enable": {},
            "Page.addScriptToEvaluateOnNewDocument": {"source": _SCRIPTS + _MARK},
            "Runtime.enable": {},
            "Runtime.addBinding": {"name": f"{_KEY}_out"},
            "Debugger.enable": {"maxScriptsCacheSize": 8 * 2**20},
            "Debugger.setBreakpointsActive": {"active": False},
            "Fetch.enable": {},
        }
        if execution:
            commands["Profiler.enable"] = {}
            commands["Profiler.startPreciseCoverage"] = {"callCount": True, "detailed": True}
        for method, parameters in commands.items():
            await session.send(method, parameters)
        tab._frame_id = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        return tab

    def begin(self) -> None:
        self.recorder.begin()
        self.windows = []
        self._requests = 0

    def end(self) -> None:
        """The page gets no more answers."""
        self._active = False
        for task in self._tasks:
            task.cancel()

    async def show(self, url: str, answer: Answer) -> Navigation | None:
        self.end()
        self.documents += 1
        if "#" in url:  # else the tab might only scroll
            await self.session.send("Page.navigate", {"url": "about:blank"})
        self._document = url.partition("#")[0], answer
        self._wish, self._announced = asyncio.Future(), False
        self.recorder.forget_open_requests()
        return await self._unless_it_leaves(self._load(url))

    async def _load(self, url: str) -> None:
        result = await self.session.send("Page.navigate", {"url": url})
        if "errorText" in result:
            raise ConnectionError(result["errorText"])
        await self._settle()

    async def act(self, function: str, *arguments: object) -> Navigation | None:
        """Raises `LookupError` if the page lacks the element."""
        self._wish, self._announced = asyncio.Future(), False

        async def act() -> None:
            if not await self.ask(function, *arguments):
                raise LookupError(function)
            await self._settle()

        await self.session.send("Page.resetNavigationHistory")  # "back" must not reach other visits
        return await self._unless_it_leaves(act())

    async def _unless_it_leaves(self, work: Coroutine[Any, Any, None]) -> Navigation | None:
        task = asyncio.create_task(work)
        ends: list[asyncio.Future[Any]] = [task, self._wish, self._gone]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if self._announced and not self._wish.done():
                await asyncio.wait([self._wish], timeout=_ANNOUNCED_NAVIGATION_SECONDS)
        finally:
            failure = task.exception() if task.done() else None
            task.cancel()
        if self._wish.done():
            return self._wish.result()
        if failure or self._gone.done():
            raise failure or ConnectionError("The tab has gone")
        return None

    async def _settle(self) -> None:
        """Wait for the page and for its requests by turns, until neither has anything new."""
        recorder = self.recorder
        quiet, patience = self._waits.quiet_seconds, self._waits.requests_seconds
        while True:
            before, was_idle = len(recorder.statuses), recorder.idle.is_set()
            quiet -= await self.ask("settle", quiet * 1000) / 1000
            if (was_idle and before == len(recorder.statuses)) or patience <= 0:
                return
            start = monotonic()
            with suppress(TimeoutError):
                await asyncio.wait_for(recorder.idle.wait(), patience)
            patience -= max(monotonic() - start, -quiet, 0.02)
            quiet = max(quiet, 0)

    async def ask(self, function: str, *arguments: object) -> Any:
        """Call a function of probe.js."""
        listed = ", ".join(map(json.dumps, arguments))
        listed = f"getEventListeners, {listed}" if function == "harvest" else listed
        answer = await self.session.send(
            "Runtime.evaluate",
            {
                "expression": f"{_KEY}.{function}({listed}){_MARK}",
                "awaitPromise": True,
                "returnByValue": True,
                "includeCommandLineAPI": function == "harvest",
            },
        )
        if "exceptionDetails" in answer:
            raise LookupError(function)
        return answer["result"].get("value")

    async def screenshot(self) -> bytes:
        taken = await self.session.send("Page.captureScreenshot", {"format": "png"})
        return b64decode(taken["data"])

    def _paused(self, event: Mapping[str, Any]) -> None:
        request, kind = event["request"], event["resourceType"]
        answer = None
        if kind == "Document" and event["frameId"] == self._frame_id:
            if self._document and unquote(request["url"]) == unquote(self._document[0]):
                (_, answer), self._document = self._document, None
            elif self._active and not self._wish.done() and (call := call_of(request)):
                self._wish.set_result(Navigation(call, request.get("urlFragment", "")))
        elif self._active and self._requests < MAX_REQUESTS and not _is_favicon(request, kind):
            self._requests += 1
            self._spawn(self._serve(event))
            return
        self._reply(event["requestId"], answer)

    async def _serve(self, event: Mapping[str, Any]) -> None:
        answer = None
        try:
            answer = await self._traffic.answer(event["request"], event["resourceType"])
        finally:
            self._reply(event["requestId"], answer)

    def _reply(self, request_id: str, answer: Answer | None) -> None:
        async def send() -> None:
            fulfil = {"requestId": request_id, **(answer or {})}
            if not (answer and await quietly(self.session.send("Fetch.fulfillRequest", fulfil))):
                # Any other reason would replace the document with an error page.
                refusal = {"requestId": request_id, "errorReason": "Aborted"}
                await quietly(self.session.send("Fetch.failRequest", refusal))

        _replies.add(task := asyncio.create_task(send()))
        task.add_done_callback(_replies.discard)

    def _socket_message(self, event: Mapping[str, Any]) -> None:
        message, sockets = read_message(event["payload"]), self.recorder.sockets
        if not (message and self._active):
            return

        async def deliver(answer: Message) -> None:
            call = f"{_KEY}_in({json.dumps(message['id'])}, {json.dumps(answer)}){_MARK}"
            parameters = {"expression": call, "contextId": event["executionContextId"]}
            await quietly(self.session.send("Runtime.evaluate", parameters))

        if message["id"] in sockets:
            sockets[message["id"]].post(message)
        elif "open" in message and len(sockets) < _MAX_SOCKETS:
            socket = sockets[message["id"]] = Socket(message["open"], deliver)
            self._spawn(quietly(socket.run(self._traffic, self._cookie_header), seconds=None))

    async def _cookie_header(self, url: str) -> str:
        cookies = await self.page.context.cookies(url)
        return "; ".join(f"{cookie['name']}={cookie['value']}" for cookie in cookies)

    def _committed(self, event: Mapping[str, Any]) -> None:
        frame, urls = event["frame"], self.recorder.frame_urls
        inherits = not is_web(frame["url"])
        urls[frame["id"]] = urls.get(frame.get("parentId"), "") if inherits else frame["url"]
        if frame["id"] == self._frame_id and not inherits and self._document is None:
            self.recorder.recording = self._active = True

    def _announce(self, event: Mapping[str, Any]) -> None:
        """This comes in order with the page's answers, and the request itself may come later."""
        here = event["frameId"] == self._frame_id and event["disposition"] == "currentTab"
        self._announced |= here and self._active and is_web(event["url"])

    def _lose(self, page: Page) -> None:
        if not self._gone.done():
            self._gone.set_result(None)

    def _spawn(self, work: Coroutine[Any, Any, object]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)


_replies: set[asyncio.Task[None]] = set()  # the event loop holds its tasks only weakly


def _is_favicon(request: Mapping[str, Any], kind: str) -> bool:
    """The browser asks for the icon on its own account, at no set time."""
    return kind == "Other" and request["headers"].get("Accept", "").startswith("image/")
