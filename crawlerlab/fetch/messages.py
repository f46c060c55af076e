"""What a crawl asks of the network, and what comes back."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote_from_bytes

from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.observation import HttpResponse, Observation
from crawlerlab.web.cookies import Cookie, decode_set_cookie
from crawlerlab.web.decoding import may_be_html, media_type
from crawlerlab.web.discovery.following import may_mention
from crawlerlab.web.masking import NO_SECRETS, Secrets
from crawlerlab.web.xml_pages import SVG_TYPE

Wants = Literal["body", "mentions", "html", "status"]
"""Which bodies are needed: all, those in which `discover` may find URLs, pages, or none."""

Fault = Literal[
    "descriptors", "route", "resolver", "proxy", "proxy_login", "proxy_setup", "gateway"
]
"""The part of ours to which a failure points. `gateway` is a 5xx that a proxy may have made."""

_ONE_VALUE_A_LINE = {"set-cookie", "x-robots-tag"}  # their values may hold commas
_FIRST_VALUE_ONLY = {"location", "content-length", "refresh", "retry-after"}


@dataclass(frozen=True, slots=True)
class FetchRequest:
    """Describes one request. Each hop and retry is another."""

    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes | None = field(default=None, repr=False)
    wants: Wants = "body"
    """A large body that is not wanted is not downloaded."""
    cut_at_bytes: int | None = None
    """Keep this much of a larger body, instead of refusing it at `DOWNLOAD_MAXSIZE`."""
    seq: int = 0
    """The visit that it serves, or 0. A site's lowest goes first."""
    frontier: Frontier | None = None
    """Set if the answer is a page to observe for this frontier."""
    document_url: str | None = None
    """The base URL of the page that led here, which is copied to the answer."""
    rendered: "FetchResult | None" = field(default=None, repr=False)
    """Set if a browser already has the answer, which then only passes through the spider."""
    reader: Callable[[HttpResponse], Awaitable[None]] | None = None
    """Is given a 2xx answer while its body still counts against the budget of memory."""
    carrier: "Callable[[PendingFetch, SendOptions], Awaitable[FetchResult | None]] | None" = None
    """Sends it in place of the usual transport, as a browser does, unless it returns None."""
    is_probe: bool = False
    """A probe tests our own network, so it takes a new connection and passes any cache."""

    def wants_body(self, headers: Mapping[str, str]) -> bool:
        """Tell from an answer's headers whether all of its body is needed."""
        if self.wants in {"body", "status"}:
            return self.wants == "body"
        content_type = headers.get("content-type")
        is_read = self.wants == "mentions" and may_mention(self.url, headers)
        return is_read or may_be_html(content_type) or media_type(content_type) == SVG_TYPE


@dataclass(frozen=True, slots=True)
class SendOptions:
    """Says how to send a request, as the settings and the downloader middlewares have decided."""

    headers: dict[str, str] = field(repr=False)
    timeout_seconds: float
    max_bytes: int
    proxy: str | None = None
    proxy_authorization: str | None = field(default=None, repr=False)


@dataclass(slots=True)
class FetchResult(HttpResponse):
    """The response to a `FetchRequest`, with what the client and the spider have added."""

    cookies: list[Cookie] = field(default_factory=list)
    """The cookies that this response and its hops have set."""
    observation: Observation | None = None
    """Set if the spider has observed the response."""
    passed: list[HttpResponse] = field(default_factory=list, repr=False)
    """The answers that redirected to this one, if the policy looks for URLs in them."""


@dataclass(slots=True)
class Trace:
    """What the transport saw of one attempt, from which the client judges whose fault it was."""

    proxy: str | None = field(default=None, repr=False)
    reused: bool = True
    """No new connection was tried."""
    connecting: bool = False
    """A new connection was tried, and has not been made."""
    connect_began_at: float = 0.0
    over_ipv4: bool = False
    connect_errors: list[Exception] = field(default_factory=list)
    answered: bool = False
    """The site itself sent a status, and not a cache, a middleware or a proxy."""
    fault: Fault | None = None


@dataclass(slots=True, eq=False)
class PendingFetch:
    """A request on its way through the scheduler, the downloader and the spider."""

    request: FetchRequest
    named: bool
    """Whether the user named this host as the target, which lets it be private."""
    result: "asyncio.Future[FetchResult]"
    is_retry: bool = False
    secrets: Secrets = NO_SECRETS
    """The user's secrets for this site, which are masked in the answer."""
    is_trusted: bool = False
    """Whether secrets may go to this URL, so that their masks in the request are replaced."""
    waiting: Callable[[], AbstractContextManager[None]] = nullcontext
    """Stops the site's clock, while its answer waits for memory."""
    abort: Callable[[], object] | None = None
    """Set while the download can be broken off."""
    trace: Trace = field(default_factory=Trace)

    def finish(self, result: FetchResult) -> None:
        if not self.result.done():
            self.result.set_result(result)

    def stop(self, error: Exception) -> None:
        """End the whole crawl, for a fault that must not be recorded as the site's."""
        if not self.result.done():
            self.result.set_exception(error)

    def fail(self, error: str) -> None:
        self.finish(FetchResult(self.request.url, error=error))


def keeps_method(method: str, status: int | None) -> bool:
    """Tell whether a redirect is followed with the same method and body, and not with a GET."""
    return status in {307, 308} or method in {"GET", "HEAD"}


def header_bytes(value: str) -> bytes:
    """Encode a header's value, giving a cookie that is not UTF-8 its own bytes again."""
    return value.encode(errors="surrogateescape")


def read_headers(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw:
        name = raw_name.decode("latin-1").lower()
        try:
            value = raw_value.decode()
        except UnicodeDecodeError:
            value = (
                decode_set_cookie(raw_value)
                if name == "set-cookie"
                else raw_value.decode("latin-1")
            )
            if name == "location":  # a browser sends such bytes back as they came
                value = quote_from_bytes(raw_value, bytes(range(0x20, 0x7F)))
        if name not in headers or name == "content-type":
            headers[name] = value
        elif name not in _FIRST_VALUE_ONLY:
            headers[name] += ("\n" if name in _ONE_VALUE_A_LINE else ", ") + value
    return headers
