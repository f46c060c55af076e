"""Decides on each request of a tab and of its site's workers, before it is sent."""

from collections import OrderedDict

from crawlerlab.browser.evidence import Evidence
from crawlerlab.browser.navigator import Navigator
from crawlerlab.browser.paused import PausedRequest
from crawlerlab.browser.process import Event
from crawlerlab.browser.requests import LoggedRequest
from crawlerlab.web.limits import MAX_URL_LENGTH
from crawlerlab.web.scripts import Script, hash_script

_KNOWN_SCRIPTS = 5_000
_WHOLE_KINDS = {"script", "stylesheet", "image", "font", "document"}
"""Nothing is lost if the page gets these at once, and not as they arrive."""
_TOLD_BY_PAGE = {"stylesheet", "image", "font", "media"}
"""The page tells how these end, so their responses need no second pause."""


class Interceptor:
    """Refuses what the crawl forbids, adds its credentials, and reads scripts as they arrive."""

    def __init__(self, navigator: Navigator, context_id: str, evidence: Evidence | None) -> None:
        self.context_id = context_id
        self.account = navigator.account
        self.frames = navigator.log.frames
        self.scripts: OrderedDict[str, Script] = OrderedDict()
        """The fetched scripts by URL, hashed as they came over the wire, as in a static crawl."""
        self.workers: set[str] = set()
        self._versions: dict[str, tuple[str | None, ...]] = {}
        self._navigator = navigator
        self._log = navigator.log
        self._traffic = navigator.account.traffic
        self._evidence = evidence

    async def decide(self, event: Event) -> None:
        paused = PausedRequest(self._navigator.browser, event)
        entry = self._log.note_pause(paused)
        if entry is None:
            await paused.refuse()
        elif self._navigator.owns(paused, entry):
            await self._navigator.hold(paused, entry)
        elif paused.was_sent:
            await self._receive(paused, entry)
        else:
            await self._send(paused, entry)

    async def _send(self, paused: PausedRequest, entry: LoggedRequest) -> None:
        traffic = self._traffic
        refusal = await traffic.refusal(paused.url, entry.method, entry.kind)
        if refusal or len(paused.url) > MAX_URL_LENGTH:
            self._log.end(entry, refusal or "too_long")
            return await paused.refuse()
        by_worker = entry.frame_id in self.workers
        pause_again = by_worker or self._log.is_leaving or entry.kind not in _TOLD_BY_PAGE
        headers = traffic.headers_for(paused.url, paused.request["headers"])
        return await paused.send(headers, pause_again=pause_again or bool(self._evidence))

    async def _receive(self, paused: PausedRequest, entry: LoggedRequest) -> None:
        limit, body = self._traffic.network.http.max_body_bytes, b""
        too_large = (paused.declared_bytes or 0) > limit and entry.kind != "media"
        if self._wants_body(paused, entry) and not too_large:
            body, whole = await paused.read_body(limit)
            too_large = not whole
            if whole and not paused.is_cut(body):
                self._note_body(entry, body)
        if too_large and entry.method != "HEAD":
            self._log.end(entry, "too_large")
            return await paused.refuse()
        if entry.size_bytes is None:
            entry.size_bytes = paused.body_bytes
        # The page may not tell how these end. A worker's first script ends in the worker.
        untold = (
            not entry.announced or self._log.is_leaving or entry.kind in {"script", "other", "ping"}
        )
        if paused.failure and untold:
            self._log.end(entry, self._log.failure_of(entry) or _failure(paused, entry))
        elif untold or paused.is_redirect:
            self._log.end(entry)
        return await paused.deliver(body)

    def _wants_body(self, paused: PausedRequest, entry: LoggedRequest) -> bool:
        if paused.failure or paused.is_redirect or entry.method == "HEAD":
            return False
        if not self._evidence and _version(entry) == self._versions.get(entry.url):
            return False  # the same response again, from the browser's cache
        is_whole = entry.kind in _WHOLE_KINDS or paused.declared_bytes is not None
        return is_script(entry) or bool(self._evidence and is_whole and entry.kind != "media")

    def _note_body(self, entry: LoggedRequest, body: bytes) -> None:
        entry.size_bytes = len(body)
        if self._evidence:
            self._evidence.keep(entry, body)
        if is_script(entry):
            self.scripts[entry.url] = hash_script(entry.url, body)
            self.scripts.move_to_end(entry.url)
            self._versions.pop(entry.url, None)
            if entry.response_headers.keys() & {"etag", "last-modified"}:
                self._versions[entry.url] = _version(entry)
            if len(self.scripts) > _KNOWN_SCRIPTS:
                self._versions.pop(self.scripts.popitem(last=False)[0], None)


def is_script(entry: LoggedRequest) -> bool:
    """Whether a response is a script. The kind of a worker's is `other`."""
    for_worker = entry.kind == "other" and "script" in (entry.content_type or "")
    return 200 <= (entry.status or 0) < 300 and (entry.kind == "script" or for_worker)


def _version(entry: LoggedRequest) -> tuple[str | None, ...]:
    names = ("date", "etag", "last-modified", "content-length")
    return tuple(map(entry.response_headers.get, names))


def _failure(paused: PausedRequest, entry: LoggedRequest) -> str | None:
    """Name a failure of which the page will not tell. The pause knows only its rough kind."""
    if entry.announced:
        return None
    return "timeout" if paused.failure == "TimedOut" else "failed"
