"""All that a visit taught us, as plain data. Only this is buffered, settled and stored."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crawlerlab.web.links import Link
from crawlerlab.web.scripts import Script
from crawlerlab.web.urls import is_web, port_of


def body_digest(url: str, body: bytes) -> bytes:
    """Tells whether a page changed between runs. Its own port does not count."""
    if port := port_of(url):
        body = re.sub(b":%d" % port, b"", body)
    return hashlib.sha1(body, usedforsecurity=False).digest()[:8]


class Hop(NamedTuple):
    """A redirect or refresh: `url` answered with `status` and pointed at `location`."""

    url: str
    status: int
    location: str | None


class Subrequest(NamedTuple):
    """A request that a rendered page made."""

    url: str
    method: str
    kind: str
    status: int | None
    third_party: bool


@dataclass(slots=True, kw_only=True)
class Observation:
    final_url: str
    """The last URL that was requested."""
    status: int | None = None
    error: str | None = None
    fetched_at: str | None = None
    hops: list[Hop] = field(default_factory=list)
    content_type: str | None = None
    size_bytes: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    digest: bytes | None = None
    """Of the body, if all of it was read. See `body_digest`."""

    title: str | None = None
    elements: int | None = None
    """None unless the answer was parsed as HTML, as are the statistics that follow."""
    tree_depth: int | None = None
    images: int | None = None
    forms: int | None = None
    nofollow: bool = False
    links: list[Link] = field(default_factory=list)
    scripts: list[Script] = field(default_factory=list)

    features: dict[str, bytes] = field(default_factory=dict)
    """What the measure and the strategy asked for, by the name of the feature."""
    measurements: dict[str, Any] = field(default_factory=dict)
    """What a spider's `measure` method returned."""

    requests: list[Subrequest] = field(default_factory=list)
    cookie_names: list[str] = field(default_factory=list)
    body: bytes | None = None
    screenshot: bytes | None = None

    @property
    def succeeded(self) -> bool:
        return self.error is None and self.status is not None and 200 <= self.status < 300

    @property
    def external_links(self) -> int:
        """Anchors to other parties on the web."""
        urls = [link.url for link in self.links if not link.internal and link.kind == "a"]
        return sum(is_web(url) for url in urls if url)

    @property
    def is_page(self) -> bool:
        """Whether this is a 2xx HTML page, and so either a state or a duplicate."""
        return self.succeeded and self.elements is not None
