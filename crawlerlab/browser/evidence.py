"""Keeps a visit's requests and responses as evidence, without cookie values or credentials."""

import asyncio
import hashlib
import re
from collections import Counter
from collections.abc import Mapping

from playwright.async_api import CDPSession

from crawlerlab.browser.paused import bytes_of
from crawlerlab.browser.process import quietly
from crawlerlab.browser.requests import LoggedRequest, RequestLog
from crawlerlab.frontier.page_record import KeptResource
from crawlerlab.web.headers import without_secrets

MAX_KEPT_BYTES = 64 * 2**20
"""The most that is kept of one visit. Past it, resources are listed without their bodies."""

# Any other request header may be a credential, of the user's or of the page's.
_HARMLESS = re.compile(
    r"accept(-encoding|-language)?|access-control-request-.*|cache-control|connection|dnt|host"
    r"|content-(length|type)|if-.*|origin|pragma|priority|range|referer|service-worker|upgrade.*"
    r"|sec-(ch-.*|fetch-.*|gpc|purpose)|user-agent|x-requested-with"
)


class Evidence:
    """Gathers the bodies of one visit, each once."""

    def __init__(self, session: CDPSession, log: RequestLog) -> None:
        self._session = session
        self._log = log
        self.begin()
        log.on_finished = self._finished

    def begin(self) -> None:
        self.bodies: dict[str, bytes] = {}
        self._kept_bytes = 0
        self._reading: list[asyncio.Task[bool]] = []

    def keep(self, entry: LoggedRequest, body: bytes) -> None:
        sha512 = hashlib.sha512(body).hexdigest()
        if sha512 not in self.bodies and self._kept_bytes + len(body) <= MAX_KEPT_BYTES:
            self.bodies[sha512] = body
            self._kept_bytes += len(body)
        entry.sha512 = sha512 if sha512 in self.bodies else None

    async def wait(self) -> None:
        """Wait for the bodies that only the page has. They go when it does."""
        await asyncio.gather(*self._reading)

    def resources(self) -> list[KeptResource]:
        log, found = self._log, []
        positions = {entry: place for place, (entry, _) in enumerate(log.rows(), start=1)}
        hops_left = Counter(entry.id for entry in log.entries)
        hops = hops_left.copy()
        for entry in log.entries:
            sent, received = entry.request_headers, entry.response_headers
            # The raw headers name no hop, so they are used only if each hop has them.
            if len(log.raw_requests.get(entry.id, ())) >= hops[entry.id]:
                sent = log.raw_requests[entry.id][-hops_left[entry.id]]
            if len(log.raw_responses.get(entry.id, ())) == hops[entry.id]:
                cookies = log.raw_responses[entry.id][-hops_left[entry.id]].get("set-cookie")
                received = received | ({"set-cookie": cookies} if cookies else {})
            hops_left[entry.id] -= 1
            if entry.status is not None and entry.kind != "websocket":
                seconds = round((entry.ended or entry.started) - entry.started, 3)
                found.append(
                    KeptResource(
                        *(positions.get(entry), entry.url, entry.method, entry.status),
                        *(entry.protocol, entry.started_at, seconds),
                        *(_harmless(sent), without_secrets(received), entry.sha512),
                    )
                )
        return found

    def _finished(self, entry: LoggedRequest) -> None:
        """Ask the page for a body that was streamed to it, or that came from its cache."""
        if entry.size_bytes and not (entry.sha512 or entry.error):
            self._reading.append(asyncio.create_task(quietly(self._read(entry))))

    async def _read(self, entry: LoggedRequest) -> None:
        read = await self._session.send("Network.getResponseBody", {"requestId": entry.id})
        if read["body"]:
            self.keep(entry, bytes_of(read["body"], read))


def _harmless(headers: Mapping[str, str]) -> dict[str, str]:
    """Keep the names of a request's headers and cookies, and the values that are no secret."""
    safe = {}
    for written, value in headers.items():
        name = written.lower()
        if name == "cookie":
            pairs = (pair.partition("=") for pair in value.split("; "))
            safe[name] = "; ".join(f"{key}=" for key, equals, _ in pairs if equals)
        elif not name.startswith((":", "proxy-")) and name != "authorization":
            safe[name] = value if _HARMLESS.fullmatch(name) else ""
    return safe
