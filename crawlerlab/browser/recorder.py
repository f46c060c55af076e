"""Records the requests that a tab makes, and the scripts that it really runs."""

import asyncio
from collections.abc import Mapping
from typing import Any

from playwright.async_api import CDPSession, Page, Request, Response

from crawlerlab.browser.documents import KEY
from crawlerlab.browser.handlers import locate_handlers
from crawlerlab.browser.process import quietly
from crawlerlab.browser.sockets import Socket
from crawlerlab.browser.traffic import Traffic
from crawlerlab.frontier.page_record import Subrequest
from crawlerlab.frontier.rules import Scope
from crawlerlab.web.limits import MAX_SCRIPTS, MAX_URL_LENGTH
from crawlerlab.web.scripts import Range, Script, encode_execution, executed_ranges, hash_script
from crawlerlab.web.urls import is_web, resolve

MAX_REQUESTS = 2_000
"""The most requests that a page may make in one visit. Further ones fail, and are not recorded."""

_KNOWN_SOURCES = 5_000
_NOT_AWAITED = {"media", "eventsource", "ping", "websocket"}


class Recorder:
    def __init__(self, page: Page, session: CDPSession, traffic: Traffic) -> None:
        self._session = session
        self._traffic = traffic
        self._sources: dict[str, Script] = {}  # by V8's hash
        self.idle = asyncio.Event()
        self.begin()
        page.on("request", self._requested)
        page.on("response", self._answered)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._ended)
        page.on("worker", lambda worker: self._workers.append(worker.url))
        session.on("Page.windowOpen", lambda event: self.windows.append(event["url"]))
        session.on("Debugger.scriptParsed", self._parsed)

    def begin(self) -> None:
        self.recording = False
        """Set once the visit's first document has replaced the last visit's."""
        self.frame_urls: dict[str, str] = {}
        self.windows: list[str] = []
        self.sockets: dict[str, Socket] = {}
        self.statuses: dict[Request, int | None] = {}
        self._navigated = False
        self._open: set[Request] = set()
        self._workers: list[str] = []
        self._parsed_scripts: dict[str, Mapping[str, Any]] = {}
        self._lookups: dict[str, asyncio.Task[bool]] = {}
        if len(self._sources) > _KNOWN_SOURCES:
            self._sources.clear()
        self.idle.set()

    def forget_open_requests(self) -> None:
        self._open.clear()
        self.idle.set()

    def _requested(self, request: Request) -> None:
        if request.is_navigation_request() and request.frame.parent_frame is None:
            self._navigated = True
        elif self._navigated and is_web(request.url) and len(self.statuses) < MAX_REQUESTS:
            self.statuses[request] = None
            if request.resource_type not in _NOT_AWAITED:
                self._open.add(request)
                self.idle.clear()

    def _answered(self, response: Response) -> None:
        if (request := response.request) in self.statuses:
            self.statuses[request] = response.status
            if request.resource_type == "fetch":  # it never finishes if nobody reads the body
                self._ended(request)

    def _ended(self, request: Request) -> None:
        self._open.discard(request)
        if not self._open:
            self.idle.set()

    def _parsed(self, event: Mapping[str, Any]) -> None:
        name = event.get("embedderName", "")
        in_page = event.get("executionContextAuxData", {}).get("isDefault")
        ours = event["url"] == KEY or name.startswith("chrome")
        if not (self.recording and in_page and event.get("length")) or ours:
            return
        if len(self._parsed_scripts) < MAX_SCRIPTS:
            self._parsed_scripts[event["scriptId"]] = event
            known = event["hash"] in self._sources or event["hash"] in self._lookups
            if not known and resolve(name) not in self._traffic.scripts:
                # At once, since a navigation takes the source with it.
                self._lookups[event["hash"]] = asyncio.create_task(quietly(self._look_up(event)))

    async def _look_up(self, event: Mapping[str, Any]) -> None:
        found = await self._session.send(
            "Debugger.getScriptSource", {"scriptId": event["scriptId"]}
        )
        source = found["scriptSource"].encode(errors="replace")
        self._sources[event["hash"]] = hash_script(None, source)

    async def stop(self) -> None:
        self.recording = self._navigated = False
        await asyncio.gather(*self._lookups.values())

    def requests(self, scope: Scope) -> list[Subrequest]:
        rows = [(r.url, r.method, r.resource_type, status) for r, status in self.statuses.items()]
        rows += [(each.url, "GET", "websocket", each.status) for each in self.sockets.values()]
        return [
            Subrequest(url[:MAX_URL_LENGTH], method, kind, status, not scope.owns(_as_http(url)))
            for written, method, kind, status in rows
            for url in [resolve(written) or written]
        ]

    def scripts(self, scope: Scope) -> list[Script]:
        """List inline scripts as they ran, then external ones by URL, since their order varies."""
        asked = {
            url: status
            for request, status in self.statuses.items()
            if request.resource_type == "script" and (url := resolve(request.url))
        }
        inline, external = [], []
        for event in self._parsed_scripts.values():
            url = resolve(event.get("embedderName", ""))
            source = self._sources.get(event["hash"], Script(None, None, None, False))
            if url and (url in asked or url in self._traffic.scripts):
                script = self._traffic.scripts.get(url, source)
                external.append(script._replace(url=url, third_party=not scope.owns(url)))
            elif source.sha512:
                frame = self.frame_urls.get(event["executionContextAuxData"].get("frameId"), "")
                script = source._replace(third_party=is_web(frame) and not scope.owns(frame))
                inline.append((frame, script))
        workers = [url for url in map(resolve, self._workers) if url and is_web(url)]
        failed = [url for url, status in asked.items() if status is None or status >= 400]
        for url in (*workers, *failed):
            script = Script(url, None, None, False)
            script = script if url in failed else self._traffic.scripts.get(url, script)
            external.append(script._replace(third_party=not scope.owns(url)))
        inline.sort(key=lambda pair: pair[0])
        return [script for _, script in inline] + sorted(external, key=lambda each: each.url or "")

    async def execution(self) -> bytes:
        """Return the code that has run since the last call, and reset V8's counts."""
        ranges: dict[str, list[Range]] = {}
        for script in (await self._session.send("Profiler.takePreciseCoverage"))["result"]:
            if event := self._parsed_scripts.get(script["scriptId"]):
                ranges.setdefault(event["hash"][:16], []).extend(
                    executed_ranges(
                        (block["startOffset"], block["endOffset"], block["count"] > 0)
                        for function in script["functions"]
                        for block in function["ranges"]
                    )
                )
        return encode_execution(ranges)

    async def handlers(self, selectors: list[str]) -> bytes:
        return await locate_handlers(self._session, self._parsed_scripts, selectors)


def _as_http(url: str) -> str:
    return f"http{url[2:]}" if url.startswith("ws") else url
