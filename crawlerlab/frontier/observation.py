"""A response, and the observation to which it is reduced. Only the latter is settled and stored."""

import hashlib
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import not_
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from crawlerlab.frontier.page_record import (
    KeptResource,
    PostedDocument,
    StorageName,
    StoredCookie,
    Subrequest,
)
from crawlerlab.web.decoding import media_type
from crawlerlab.web.headers import decoded_length, is_redirect, without_secrets
from crawlerlab.web.limits import MAX_URL_LENGTH
from crawlerlab.web.link_list import column_of
from crawlerlab.web.links import Link
from crawlerlab.web.scripts import Script
from crawlerlab.web.urls import is_web, port_of, resolve

if TYPE_CHECKING:
    from crawlerlab.frontier.facts import PageFacts
    from crawlerlab.frontier.observer import Rendering


def body_digest(url: str, body: bytes) -> bytes:
    """Hash a body, to tell whether it changed between runs. Its own port does not count."""
    if port := port_of(url):
        body = body.replace(b":%d" % port, b"")
    return hashlib.sha1(body, usedforsecurity=False).digest()[:8]


class Hop(NamedTuple):
    """A redirect or refresh: `url` answered with `status` and pointed at `location`."""

    url: str
    status: int
    location: str | None


def redirect_error(hops: Sequence[Hop], limit: int, *, repeats: bool) -> str | None:
    """Say why the last of these hops leads nowhere. `repeats` means that it was asked before."""
    location = hops[-1].location
    if not (location and is_web(location) and len(location) <= MAX_URL_LENGTH):
        return "bad_redirect"
    return "redirect_loop" if repeats or len(hops) > limit else None


@dataclass(slots=True)
class HttpResponse:
    """How a request ended, whether it was made live, by a browser, or read from an archive."""

    url: str
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    """Names are in lower case."""
    body: bytes = field(default=b"", repr=False)
    whole: bool = True
    """False if we stopped the download on purpose."""
    error: str | None = None
    """One of `vocabulary.ERRORS`."""
    hops: list[Hop] = field(default_factory=list)
    """The redirects that led here."""
    refresh_url: str | None = None
    """Where a refresh leads. `Observer.observe` finds that out."""
    rendering: "Rendering | None" = None
    detail: str | None = None
    """The cause of `error`, in the system's own words."""
    response_seconds: float | None = None
    """The time from sending the request to the end of the body."""
    document_url: str | None = None
    """The base URL of the page that led here, which a script's relative URLs go by."""
    posts: list[PostedDocument] = field(default_factory=list)
    seq: int = 0
    """The visit that it serves, or 0."""

    @property
    def ok(self) -> bool:
        return self.error is None and self.status is not None and 200 <= self.status < 300

    @property
    def redirect(self) -> Hop | None:
        """The hop that this response asks for, by its `Location` or by a refresh."""
        if self.error or self.status is None:
            return None
        if is_redirect(self.status, self.headers):
            return Hop(self.url, self.status, resolve(self.headers["location"], self.url))
        return Hop(self.url, self.status, self.refresh_url) if self.refresh_url else None


class ConsentAnswer(NamedTuple):
    """How an attempt to answer a consent banner ended."""

    platform: str | None
    """The name of the autoconsent rule that knew the banner."""
    choice: str
    """What was asked for. It took effect only if `result` is `answered`."""
    result: str
    """`answered`, `no_banner`, `no_button` or `failed`."""
    method: str | None = None
    """What acted: autoconsent's `rules`, or the buttons' `words`."""
    detail: str | None = None
    """The labels that were pressed, or what went wrong."""


class ApiCallCount(NamedTuple):
    """How often a script in a frame used one member of a browser API."""

    script: str | None
    frame: str
    api: str
    calls: int


class Fingerprinter(NamedTuple):
    """A script whose calls in a frame meet the heuristic for one technique of fingerprinting."""

    script: str | None
    frame: str
    technique: str
    third_party: bool


@dataclass(slots=True, kw_only=True)
class Observation:
    """All that a visit taught us, as plain data."""

    final_url: str
    """The last URL that was requested."""
    status: int | None = None
    error: str | None = None
    detail: str | None = None
    fetched_at: str | None = None
    hops: list[Hop] = field(default_factory=list)
    content_type: str | None = None
    size_bytes: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    digest: bytes | None = None
    """The hash of the body, if all of it was read. See `body_digest`."""

    title: str | None = None
    elements: int | None = None
    """None unless the answer was parsed as HTML, as are the statistics that follow."""
    tree_depth: int | None = None
    images: int | None = None
    forms: int | None = None
    nofollow: bool = False
    links: MutableSequence[Link] = field(default_factory=list)
    scripts: list[Script] = field(default_factory=list)
    script_redirects: dict[str, str] = field(default_factory=dict)
    """Where each redirected script ended, by its URL. `Script` must keep its four public fields."""
    facts: "PageFacts | None" = None

    features: dict[str, bytes] = field(default_factory=dict)
    """What the measure and the strategy asked for, by the name of the feature."""
    measurements: dict[str, Any] = field(default_factory=dict)
    """What a spider's `measure` method returned."""

    requests: list[Subrequest] = field(default_factory=list)
    posts: list[PostedDocument] = field(default_factory=list)
    cookie_names: list[str] = field(default_factory=list)
    stored_cookies: list[StoredCookie] = field(default_factory=list)
    storage_names: list[StorageName] = field(default_factory=list)
    quiet: bool | None = None
    """False if a rendered page was still loading when the wait ended. None unless rendered."""
    resources: list[KeptResource] = field(default_factory=list)
    resource_bodies: dict[str, bytes] = field(default_factory=dict)
    """The bodies of `resources`, by hash."""
    body: bytes | None = None
    screenshot: bytes | None = None

    consent: ConsentAnswer | None = None
    """None unless this visit changed what is known of the site's banner."""
    api_calls: list[ApiCallCount] = field(default_factory=list)
    fingerprinters: list[Fingerprinter] = field(default_factory=list)

    @classmethod
    def of(cls, response: HttpResponse) -> Self:
        """Describe the transfer alone, without the values of cookies and other secrets."""
        headers = without_secrets(response.headers)
        observation = cls(final_url=response.url, status=response.status, error=response.error)
        observation.hops, observation.headers = response.hops, headers
        observation.detail = response.detail
        observation.content_type = media_type(headers.get("content-type"))
        if response.status is not None and response.whole:
            observation.size_bytes = len(response.body)
            observation.digest = body_digest(response.url, response.body)
        else:
            observation.size_bytes = decoded_length(headers)
        return observation

    @property
    def succeeded(self) -> bool:
        return self.error is None and self.status is not None and 200 <= self.status < 300

    @property
    def external_links(self) -> int:
        """The number of anchors to other parties on the web."""
        kinds, urls, internal = (column_of(self.links, n) for n in ("kind", "url", "internal"))
        external = compress(range(len(urls)), map(not_, internal))
        return sum(kinds[n] == "a" and is_web(urls[n] or "") for n in external)

    @property
    def is_page(self) -> bool:
        """Whether this is a 2xx HTML page, and so either a state or a duplicate."""
        return self.succeeded and self.elements is not None
