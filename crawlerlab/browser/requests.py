"""The log of one visit's requests, a row a hop.

Two sources feed it, in no set order. The page's `Network` events know initiators, and what never
left the browser. The paused requests include those of workers, and of a page that has gone.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import monotonic

from playwright.async_api import CDPSession

from crawlerlab.browser.paused import PausedRequest
from crawlerlab.browser.process import Event, subscribe
from crawlerlab.browser.proxy import ProxyAccount
from crawlerlab.frontier.page_record import Subrequest
from crawlerlab.store.format import now
from crawlerlab.web.decoding import media_type
from crawlerlab.web.headers import lowered
from crawlerlab.web.limits import MAX_URL_LENGTH
from crawlerlab.web.request_bodies import outline_of
from crawlerlab.web.urls import as_http, is_web, resolve

MAX_REQUESTS = 2_000
"""The most requests that a page may make in one visit. Further ones fail, and are not recorded."""

_NOT_AWAITED = {"media", "eventsource", "ping", "websocket", "prefetch", "preflight"}
_UNREAD_SECONDS = 1
_ERRORS = {
    "tls": ("CERT", "SSL"),
    "timeout": ("TIMED_OUT",),
    "incomplete": ("CONTENT_LENGTH", "INCOMPLETE", "DECODING"),
    "reset": ("CONNECTION", "EMPTY_RESPONSE", "INVALID_HTTP", "HTTP2", "RESPONSE_HEADERS"),
}


def error_of(text: str) -> str:
    """Turn Chromium's `net::ERR_…` into our word for it or, if there is none, into its own."""
    ours = (word for word, signs in _ERRORS.items() if any(sign in text for sign in signs))
    return next(ours, text.removeprefix("net::ERR_").lower() or "failed")


@dataclass(eq=False)
class LoggedRequest:
    """What is known so far of one hop."""

    id: str
    url: str
    method: str
    kind: str
    frame_id: str
    after_consent: bool
    previous: "LoggedRequest | None"
    frame: str | None = None
    initiator: str | None = None
    status: int | None = None
    error: str | None = None
    size_bytes: int | None = None
    protocol: str | None = None
    final_url: str | None = None
    """The URL of the response, if a cache has skipped the redirects to it."""
    request_headers: dict[str, str] = field(default_factory=dict)
    response_headers: dict[str, str] = field(default_factory=dict)
    body_type: str | None = None
    body_outline: str | None = None
    sha512: str | None = None
    started_at: str = field(default_factory=now)
    started: float = field(default_factory=monotonic)
    ended: float | None = None
    is_document_of_tab: bool = False
    announced: bool = False
    """Whether the page has told of it. It tells nothing of a worker's requests."""
    answered_in_page: bool = False
    paused: bool = False
    blocked: bool = False
    """Whether the browser itself refused it, as for a content security policy."""
    received_bytes: int = 0

    @property
    def content_type(self) -> str | None:
        return media_type(self.response_headers.get("content-type"))


class RequestLog:
    """Joins what the two sources say of each request, and knows which are still open."""

    def __init__(self, session: CDPSession, main_frame_id: str, account: ProxyAccount) -> None:
        self._main_frame_id = main_frame_id
        self._account = account
        self._traffic = account.traffic
        self.frames: dict[str, str] = {}
        self._parents: dict[str, str] = {}
        self.idle = asyncio.Event()
        self.changed = asyncio.Event()
        """Set whenever a request ends or its raw headers arrive."""
        self.on_finished: Callable[[LoggedRequest], None] = lambda request: None
        self.begin()
        self.is_open = False
        for name, handler in {
            "Page.frameAttached": self._frame_attached,
            "Page.frameNavigated": self._frame_navigated,
            "Network.requestWillBeSent": self._announced,
            "Network.responseReceived": self._answered,
            "Network.dataReceived": self._received,
            "Network.loadingFinished": self._finished,
            "Network.loadingFailed": self._failed,
            "Network.requestWillBeSentExtraInfo": self._raw_request,
            "Network.responseReceivedExtraInfo": self._raw_response,
            "Network.webSocketCreated": self._socket_created,
            "Network.webSocketHandshakeResponseReceived": self._socket_answered,
            "Network.webSocketFrameError": self._socket_failed,
        }.items():
            subscribe(session, name, handler)

    def begin(self) -> None:
        self.is_open = True
        """Between visits, every request is refused."""
        self.is_leaving = False
        self.overflowed = False
        self.entries: list[LoggedRequest] = []
        self.raw_requests: defaultdict[str, list[dict[str, str]]] = defaultdict(list)
        self.raw_responses: defaultdict[str, list[dict[str, str]]] = defaultdict(list)
        """The headers as they were on the wire, for each hop of a request's id."""
        self.frames.clear()
        self.frames[self._main_frame_id] = ""
        self._parents.clear()
        self._hops: dict[str, list[LoggedRequest]] = {}
        self._dropped: set[str] = set()
        self._by_pause: dict[str, LoggedRequest] = {}
        self._open: set[LoggedRequest] = set()
        self.idle.set()

    def forget_open_requests(self) -> None:
        self._open.clear()
        self.idle.set()

    def end(self, entry: LoggedRequest, error: str | None = None) -> None:
        entry.error, entry.ended = entry.error or error, entry.ended or monotonic()
        self._open.discard(entry)
        self.changed.set()
        if not self._open:
            self.idle.set()

    def note_pause(self, paused: PausedRequest) -> LoggedRequest | None:
        """Return the entry of a paused request, or None if it is not to be sent."""
        event = paused.event
        if paused.was_sent:
            if entry := self._by_pause.get(paused.id):
                entry.status, entry.response_headers = paused.status, paused.headers
            return entry
        previous = self._by_pause.get(event.get("redirectedRequestId", ""))
        request_id = previous.id if previous else event.get("networkId", paused.id)
        # A pause does not tell the two apart, and workers mostly use the newer.
        kind = "Fetch" if event["resourceType"] == "XHR" else event["resourceType"]
        if entry := self._entry(request_id, paused.request, kind, event["frameId"], "paused"):
            entry.request_headers = paused.request["headers"]
            self._by_pause[paused.id] = entry
            if paused.request.get("hasPostData"):
                content_type = lowered(entry.request_headers.items()).get("content-type")
                entry.body_type = media_type(content_type) or ""
                entry.body_outline = outline_of(content_type, paused.request_body)
        return entry

    def rows(self) -> Iterator[tuple[LoggedRequest, Subrequest]]:
        # A stack names a script by the URL that was asked for, and not by the one that served it.
        served_from = {
            hops[0].url: hops[-1].final_url or hops[-1].url
            for hops in self._hops.values()
            if hops[0].kind == "script"
        }
        for each in self.entries:
            if each.is_document_of_tab:
                continue
            frame = each.frame
            if each.kind == "document":  # it is made for the document that holds the frame
                parent = self._parents.get(each.frame_id, self._main_frame_id)
                frame = self.frames.get(parent) or frame
            initiator = each.initiator or _web_url(each.request_headers.get("Referer")) or frame
            unanswered = each.status is None and not each.error
            row = Subrequest(
                each.url,
                each.method,
                each.kind,
                each.status,
                self._traffic.is_foreign(as_http(each.url)),
                served_from.get(initiator or "", initiator),
                frame,
                each.previous.url if each.previous else None,
                "unfinished" if unanswered else each.error,
                each.size_bytes,
                each.content_type,
                each.after_consent,
                body_type=each.body_type,
                body_outline=each.body_outline,
            )
            yield each, row

    def _entry(
        self, request_id: str, request: Event, kind: str, frame_id: str, source: str
    ) -> LoggedRequest | None:
        """Find the hop that the other source has told of, or add it."""
        url, method = _web_url(request["url"]), request["method"]
        if _is_favicon(request, kind):  # only its pause shows what it is
            self._drop(request_id)
        if not (url and self.is_open) or request_id in self._dropped:
            return None
        hops = self._hops.get(request_id, [])
        alike = (each for each in hops if (each.url, each.method) == (url, method))
        entry = next((each for each in alike if not getattr(each, source)), None)
        if entry is None:
            of_tab = kind == "Document" and frame_id == self._main_frame_id
            if len(self.entries) >= MAX_REQUESTS and not of_tab:
                self.overflowed = True
                return None
            previous = hops[-1] if hops and hops[-1].url != url else None
            after_consent = self._traffic.after_consent
            entry = LoggedRequest(
                request_id, url, method, kind.lower(), frame_id, after_consent, previous
            )
            entry.is_document_of_tab, entry.frame = of_tab, self.frames.get(frame_id) or None
            self._hops.setdefault(request_id, []).append(entry)
            self.entries.append(entry)
            if entry.kind not in _NOT_AWAITED and not of_tab:
                self._open.add(entry)
                self.idle.clear()
        setattr(entry, source, True)
        return entry

    def _drop(self, request_id: str) -> None:
        self._dropped.add(request_id)
        for entry in self._hops.pop(request_id, ()):
            self.entries.remove(entry)
            self.end(entry)

    def _latest(self, event: Event) -> LoggedRequest | None:
        hops = reversed(self._hops.get(event["requestId"], ()))
        return next((each for each in hops if each.announced), None)

    def _frame_attached(self, event: Event) -> None:
        self._parents[event["frameId"]] = event["parentFrameId"]
        self.frames[event["frameId"]] = self.frames.get(event["parentFrameId"], "")

    def _frame_navigated(self, event: Event) -> None:
        """Note a frame's URL. One without an address of its own goes by its parent's."""
        frame = event["frame"]
        if url := _web_url(frame["url"]):
            self.frames[frame["id"]] = url

    def _announced(self, event: Event) -> None:
        previous, frame_id = self._latest(event), event.get("frameId", "")
        if previous and "redirectResponse" in event:
            self._note_response(previous, event["redirectResponse"])
            self.end(previous)
        if frame_id:
            self.frames.setdefault(frame_id, "")
        kind = event.get("type", "Other")
        if entry := self._entry(event["requestId"], event["request"], kind, frame_id, "announced"):
            entry.kind = kind.lower()
            entry.request_headers = entry.request_headers or event["request"]["headers"]
            entry.initiator = previous.initiator if previous else _initiator(event["initiator"])
            entry.frame = _web_url(event["documentURL"]) or entry.frame
            if entry.kind in _NOT_AWAITED:
                self._stop_awaiting(entry)

    def _note_response(self, entry: LoggedRequest, response: Event) -> None:
        entry.status, entry.protocol = response["status"], response.get("protocol")
        entry.response_headers = entry.response_headers or lowered(response["headers"].items())
        entry.answered_in_page = True

    def _answered(self, event: Event) -> None:
        if entry := self._latest(event):
            self._note_response(entry, event["response"])
            if (url := _web_url(event["response"]["url"])) != entry.url:
                entry.final_url = url
            control = entry.response_headers.get("cache-control", "")
            if entry.kind == "fetch" and "no-store" in control:  # unread, it would never finish
                loop = asyncio.get_running_loop()
                loop.call_later(_UNREAD_SECONDS, self._stop_awaiting_unread, entry)

    def _stop_awaiting_unread(self, entry: LoggedRequest) -> None:
        if not entry.received_bytes:
            self.end(entry)

    def _stop_awaiting(self, entry: LoggedRequest) -> None:
        self._open.discard(entry)
        if not self._open:
            self.idle.set()

    def _received(self, event: Event) -> None:
        if entry := self._latest(event):
            entry.received_bytes += event["dataLength"]
            limit = self._traffic.network.http.max_body_bytes
            if entry.received_bytes > limit:
                self._account.cut(entry.url, limit)
                self.end(entry, "too_large")

    def _finished(self, event: Event) -> None:
        if entry := self._latest(event):
            entry.size_bytes = entry.received_bytes or entry.size_bytes or 0
            self.end(entry)
            self.on_finished(entry)

    def _failed(self, event: Event) -> None:
        if entry := self._latest(event):
            reason = event.get("blockedReason", "")
            entry.blocked = reason in {"csp", "mixed-content"} and not entry.paused
            if entry.blocked or "corsErrorStatus" in event:
                self.end(entry, reason.replace("-", "_") or "cors")
            elif event.get("canceled") and (
                entry.status or entry.kind == "ping" or self.is_leaving
            ):
                self._stop_awaiting(entry)  # the page does not want the body
            else:
                self.end(entry, self.failure_of(entry) or error_of(event["errorText"]))

    def failure_of(self, entry: LoggedRequest) -> str | None:
        """Say why the proxy made no connection for a request, if that is why it failed."""
        return None if entry.status else self._account.failure_of(as_http(entry.url))

    def _raw_request(self, event: Event) -> None:
        if event["requestId"] in self._hops or len(self.raw_requests) < MAX_REQUESTS:
            self.raw_requests[event["requestId"]].append(event["headers"])

    def _raw_response(self, event: Event) -> None:
        known = event["requestId"] in self._hops or len(self.raw_responses) < MAX_REQUESTS
        if known and event["statusCode"] != 407:
            self.raw_responses[event["requestId"]].append(lowered(event["headers"].items()))
            self.changed.set()

    def _socket_created(self, event: Event) -> None:
        request = {"url": as_http(event["url"]), "method": "GET", "headers": {}}
        frame_id = self._main_frame_id
        if entry := self._entry(event["requestId"], request, "WebSocket", frame_id, "announced"):
            entry.url = f"ws{entry.url.removeprefix('http')}"
            entry.initiator = _initiator(event.get("initiator", {}))

    def _socket_answered(self, event: Event) -> None:
        if entry := self._latest(event):
            self._note_response(entry, event["response"])
            self.end(entry)

    def _socket_failed(self, event: Event) -> None:
        if (entry := self._latest(event)) and entry.status != 101:
            self.end(entry, self.failure_of(entry) or "refused")


def _initiator(initiator: Event) -> str | None:
    """Return the innermost script with a URL, or else the document or stylesheet."""
    stack = initiator.get("stack")
    while stack:
        if url := next(filter(None, (_web_url(call["url"]) for call in stack["callFrames"])), None):
            return url
        stack = stack.get("parent")
    return _web_url(initiator.get("url"))


def _web_url(written: str | None) -> str | None:
    url = written and written.startswith("http") and resolve(written)
    return url[:MAX_URL_LENGTH] if url and is_web(url) else None


def _is_favicon(request: Event, kind: str) -> bool:
    """Whether a request is for the icon, which the browser fetches by itself at no set time."""
    wants_image = request.get("headers", {}).get("Accept", "").startswith("image/")
    # The page's own event comes before the browser has added that header.
    return kind == "Other" and (wants_image or request["url"].endswith("/favicon.ico"))
