"""Defines the site's answers, with the facts that are noted while an answer is made."""

from dataclasses import dataclass, field
from typing import NamedTuple

HTML = "text/html; charset=utf-8"

PORT_MARK = "\0"
"""This mark stands in a third party's URL until the server knows the port."""


class Reference(NamedTuple):
    kind: str
    """It is `a`, `iframe`, `img`, `srcset`, `script`, `stylesheet` or `form`."""
    href: str
    """It is as the page has it, but without a port."""
    target: str
    """It is the path and query on this site, or the absolute URL on another."""

    @property
    def internal(self) -> bool:
        return self.target.startswith("/")


class DemoScript(NamedTuple):
    url: str | None
    """It is a path on this site, a third party's URL without the port, or None if inline."""
    source: str

    @property
    def third_party(self) -> bool:
        return self.url is not None and not self.url.startswith("/")


@dataclass(slots=True)
class Resource:
    body: str = field(default="", repr=False)
    status: int = 200
    content_type: str = HTML
    template: str | None = None
    title: str | None = None
    topic: str | None = None
    location: str | None = None
    cookie: str | None = None
    duplicate_of: str | None = None
    """It names the path of a page with the same bytes."""
    near_duplicate_of: str | None = None
    references: list[Reference] = field(default_factory=list, repr=False)
    """They are in document order."""
    scripts: list[DemoScript] = field(default_factory=list, repr=False)
    """These are the scripts in the markup, without data blocks."""

    @property
    def images(self) -> int:
        return sum(reference.kind == "img" for reference in self.references)

    @property
    def forms(self) -> int:
        return sum(reference.kind == "form" for reference in self.references)

    @property
    def external_links(self) -> int:
        return sum(link.kind == "a" and not link.internal for link in self.references)

    @property
    def links(self) -> list[str]:
        """Lists the paths that a crawler follows from here: anchors, frames or the redirect."""
        if self.location is not None:
            return [self.location] if self.location.startswith("/") else []
        return [r.target for r in self.references if r.kind in ("a", "iframe") and r.internal]


def redirect(location: str, status: int = 301, cookie: str | None = None) -> Resource:
    return Resource(status=status, location=location, cookie=cookie)
