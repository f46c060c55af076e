"""Intercepts every request of a tab, and fulfils it, reports it as a navigation, or refuses it."""

import asyncio
import json
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from playwright.async_api import CDPSession, Page

from crawlerlab.browser.documents import KEY, MARK
from crawlerlab.browser.process import quietly
from crawlerlab.browser.recorder import MAX_REQUESTS, Recorder
from crawlerlab.browser.sockets import Message, Socket, read_message
from crawlerlab.browser.traffic import Fulfillment, Traffic, request_of
from crawlerlab.fetch.messages import FetchRequest
from crawlerlab.web.urls import is_web

_MAX_SOCKETS = 30


@dataclass(frozen=True)
class Navigation:
    """A page's request to load another document in its tab."""

    request: FetchRequest
    fragment: str = ""


class Interceptor:
    """Serves a page's requests from the arrival of a document that we gave it until `pause`."""

    def __init__(
        self, page: Page, session: CDPSession, frame_id: str, traffic: Traffic, recorder: Recorder
    ) -> None:
        self._page = page
        self._session = session
        self._frame_id = frame_id
        self._traffic = traffic
        self._recorder = recorder
        self._document: tuple[str, Fulfillment] | None = None
        self._open = False
        self._requests = 0
        self._serving: set[asyncio.Task[object]] = set()
        self._responding: set[asyncio.Task[object]] = set()
        self.watch_for_navigation()
        session.on("Fetch.requestPaused", self._paused)
        session.on("Page.frameNavigated", self._committed)
        session.on("Page.frameRequestedNavigation", self._announce)
        session.on("Runtime.bindingCalled", self._socket_message)
        page.on("popup", lambda popup: _spawn(quietly(popup.close()), self._responding))

    def watch_for_navigation(self) -> None:
        self.navigation: asyncio.Future[Navigation] = asyncio.Future()
        self.navigation_announced = False

    def expect(self, url: str, fulfillment: Fulfillment) -> None:
        """Fulfil the tab's next request for this document with what we have already fetched."""
        self._document = url.partition("#")[0], fulfillment
        self._requests = 0
        self.watch_for_navigation()

    def pause(self) -> None:
        self._open = False
        for task in self._serving:
            task.cancel()

    def _paused(self, event: Mapping[str, Any]) -> None:
        request, kind = event["request"], event["resourceType"]
        fulfillment = None
        if kind == "Document" and event["frameId"] == self._frame_id:
            if self._document and unquote(request["url"]) == unquote(self._document[0]):
                (_, fulfillment), self._document = self._document, None
            elif self._open and not self.navigation.done() and (wanted := request_of(request)):
                self.navigation.set_result(Navigation(wanted, request.get("urlFragment", "")))
        elif self._open and self._requests < MAX_REQUESTS and not _is_favicon(request, kind):
            self._requests += 1
            _spawn(self._serve(event), self._serving)
            return
        _spawn(self._respond(event["requestId"], fulfillment), self._responding)

    async def _serve(self, event: Mapping[str, Any]) -> None:
        fulfillment = None
        try:
            fulfillment = await self._traffic.fulfill(event["request"], event["resourceType"])
        finally:
            _spawn(self._respond(event["requestId"], fulfillment), self._responding)

    async def _respond(self, request_id: str, fulfillment: Fulfillment | None) -> None:
        send, request = self._session.send, {"requestId": request_id}
        if not (fulfillment and await quietly(send("Fetch.fulfillRequest", request | fulfillment))):
            # Any other reason would replace the document with an error page.
            await quietly(send("Fetch.failRequest", request | {"errorReason": "Aborted"}))

    def _committed(self, event: Mapping[str, Any]) -> None:
        frame, urls = event["frame"], self._recorder.frame_urls
        if not is_web(frame["url"]):
            if "parentId" in frame:
                urls[frame["id"]] = urls.get(frame["parentId"], "")
            return
        urls[frame["id"]] = frame["url"]
        if frame["id"] == self._frame_id and self._document is None:
            self._recorder.recording = self._open = True

    def _announce(self, event: Mapping[str, Any]) -> None:
        """Note that a navigation has begun, since its request may come after the page is idle."""
        here = event["frameId"] == self._frame_id and event["disposition"] == "currentTab"
        self.navigation_announced |= here and self._open and is_web(event["url"])

    def _socket_message(self, event: Mapping[str, Any]) -> None:
        message, sockets = read_message(event["payload"]), self._recorder.sockets
        if not (message and self._open):
            return

        async def deliver(incoming: Message) -> None:
            script = f"{KEY}_in({json.dumps(message['id'])}, {json.dumps(incoming)}){MARK}"
            parameters = {"expression": script, "contextId": event["executionContextId"]}
            await quietly(self._session.send("Runtime.evaluate", parameters))

        if message["id"] in sockets:
            sockets[message["id"]].outbox.put_nowait(message)
        elif "open" in message and len(sockets) < _MAX_SOCKETS:
            socket = sockets[message["id"]] = Socket(message["open"], deliver)
            _spawn(socket.run(self._traffic, self._cookie_header), self._serving)

    async def _cookie_header(self, url: str) -> str:
        asking = asyncio.ensure_future(self._page.context.cookies(url))
        cookies = asking.result() if await quietly(asking) else []
        return "; ".join(f"{cookie['name']}={cookie['value']}" for cookie in cookies)


def _spawn(work: Coroutine[Any, Any, object], tasks: set[asyncio.Task[object]]) -> None:
    tasks.add(task := asyncio.create_task(work))
    task.add_done_callback(tasks.discard)


def _is_favicon(request: Mapping[str, Any], kind: str) -> bool:
    """Whether a request is for the icon, which the browser fetches by itself at no set time."""
    return kind == "Other" and request["headers"].get("Accept", "").startswith("image/")
