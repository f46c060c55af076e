"""A request that the browser has paused, before it is sent or when its response has begun."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

from crawlerlab.browser.process import Browser, Event
from crawlerlab.fetch.messages import read_headers
from crawlerlab.web.headers import content_length, decoded_length, is_redirect
from crawlerlab.web.urls import resolve

_TRANSFER_HEADERS = {"content-encoding", "content-length", "transfer-encoding", "connection"}
_READ_BYTES = 2**20


class PausedRequest:
    """Reads one pause of the DevTools `Fetch` domain, and ends it."""

    def __init__(self, browser: Browser, event: Event) -> None:
        self._browser = browser
        self.event = event
        self.id: str = event["requestId"]
        self.request: Mapping[str, Any] = event["request"]
        self.url = resolve(self.request["url"]) or ""
        self.status: int | None = event.get("responseStatusCode")
        self.failure: str | None = event.get("responseErrorReason")
        self.was_sent = self.status is not None or self.failure is not None
        lines = event.get("responseHeaders", ())
        self.headers = read_headers(
            (line["name"].encode(errors="replace"), line["value"].encode(errors="replace"))
            for line in lines
        )
        """The headers of the response."""
        self._was_streamed = False

    @property
    def request_body(self) -> bytes:
        parts = self.request.get("postDataEntries", ())
        return b"".join(b64decode(part.get("bytes", "")) for part in parts)

    @property
    def declared_bytes(self) -> int | None:
        return content_length(self.headers)

    @property
    def is_redirect(self) -> bool:
        return is_redirect(self.status, self.headers)

    @property
    def body_bytes(self) -> int | None:
        """The size of the decoded body, if the headers tell it."""
        return decoded_length(self.headers)

    def is_cut(self, body: bytes) -> bool:
        return self.status not in {204, 304} and len(body) < (self.body_bytes or 0)

    async def send(self, headers: Mapping[str, str], *, pause_again: bool) -> None:
        """Let the request go. The headers hold for this hop alone."""
        changes: dict[str, Any] = {"interceptResponse": pause_again}
        if headers != self.request["headers"]:
            changes["headers"] = [{"name": name, "value": value} for name, value in headers.items()]
        await self._call("continueRequest", **changes)

    async def read_body(self, limit: int) -> tuple[bytes, bool]:
        """Read the decoded body up to a limit, and say whether that is all of it."""
        if self.body_bytes is not None and self.body_bytes <= limit:
            read = await self._call("getResponseBody")
            return bytes_of(read["body"], read), True
        self._was_streamed = True
        handle = (await self._call("takeResponseBodyAsStream"))["stream"]
        body, ended = bytearray(), False
        while not ended and len(body) <= limit:
            read = await self._browser.send("IO.read", handle=handle, size=_READ_BYTES)
            body += bytes_of(read["data"], read)
            ended = read["eof"]
        await self._browser.send("IO.close", handle=handle)
        return bytes(body[:limit]), len(body) <= limit

    async def deliver(self, body: bytes = b"") -> None:
        """Let the response through. `body` is what `read_body` gave, if it was called."""
        if self._was_streamed:
            await self.fulfill(self.status or 200, self.headers, body)
        else:
            await self._call("continueRequest")

    async def fulfill(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        """Answer the request ourselves. Cookies are left out, since they are stored already."""
        lines = [
            {"name": name, "value": line}
            for name, value in headers.items()
            if name not in _TRANSFER_HEADERS and name != "set-cookie" and " " not in name
            for line in value.split("\n")
            if line.replace("\t", "").isprintable()
        ]
        await self._call(
            "fulfillRequest",
            responseCode=status,
            responsePhrase=self.event.get("responseStatusText") or "OK",
            responseHeaders=lines,
            body=b64encode(body).decode(),
        )

    async def refuse(self) -> None:
        await self._browser.refuse(self.event)

    async def _call(self, method: str, **parameters: Any) -> dict[str, Any]:
        return await self._browser.send(f"Fetch.{method}", requestId=self.id, **parameters)


def bytes_of(text: str, read: Mapping[str, Any]) -> bytes:
    """Return the bytes of a body, which the browser sends as text or in Base64."""
    return b64decode(text) if read.get("base64Encoded") else text.encode(errors="surrogatepass")
