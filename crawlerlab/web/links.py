"""The references that a document makes, in document order."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import MAX_LINKS, LimitError
from crawlerlab.web.urls import is_web, resolve

NAVIGATION_KINDS = frozenset({"a", "area", "frame", "iframe", "form", "click"})
"""Kinds of link that a crawl may follow. The others are only recorded."""

MAX_TEXT_LENGTH = 200

_REFERRING = "[href], [src], [srcset], video[poster], object[data]"
_SOURCE_KINDS = {
    **{tag: tag for tag in ("frame", "iframe", "img", "script")},
    **dict.fromkeys(("audio", "embed", "object", "source", "track", "video"), "media"),
    "input": "img",
}
_SRCSET_URL = re.compile(r"[\t\n\f\r ,]*([^\t\n\f\r ]+)")
_SRCSET_DESCRIPTORS = re.compile(r"(?:[^,(]+|\([^)]*\)?)*")


class Link(NamedTuple):
    """Something a page refers to or offers to do."""

    kind: str
    href: str
    """The attribute as written."""
    url: str | None
    """None if `href` is not a valid URL."""
    internal: bool
    """Whether it belongs to the site's own party."""
    text: str = ""
    rel: str | None = None
    action: str | None = None
    """What to do at `url` besides getting it, such as a click or a POST."""


def find_links(
    tree: LexborHTMLParser, base: str, encoding: str, party: str
) -> Iterator[tuple[Link, LexborNode]]:
    """Each reference with the element that makes it."""
    targets: dict[str, tuple[str | None, bool]] = {}

    def link(kind: str, href: str, text: str, rel: str | None) -> Link:
        address = href[: href.find("#") + 1] or href  # most repeats differ only in the fragment
        if (target := targets.get(address)) is None:
            url = resolve(address, base, encoding)
            target = targets[address] = url, bool(url and is_web(url) and party_of(url) == party)
        return Link(kind, href, *target, " ".join(text.split())[:MAX_TEXT_LENGTH], rel)

    nodes = tree.css(f":is({_REFERRING})")
    if len(nodes) > MAX_LINKS:
        raise LimitError("too_many_links")
    for node in nodes:
        tag, attributes = node.tag or "", node.attributes
        rel = attributes.get("rel")
        if tag in {"a", "area"} and "href" in attributes:
            text = node.text() if tag == "a" else attributes.get("alt") or ""
            yield link(tag, attributes["href"] or "", text, rel), node
            continue
        for kind, href in _embedded(tag, attributes):
            if href and href.strip() and not href.lstrip().lower().startswith("data:"):
                label = attributes.get("alt") or attributes.get("hreflang") or ""
                yield link(kind, href, label, rel), node


def _embedded(tag: str, attributes: Mapping[str, str | None]) -> Iterator[tuple[str, str | None]]:
    if tag == "link":
        yield _link_kind(attributes), attributes.get("href")
    elif tag in _SOURCE_KINDS and "srcdoc" not in attributes:
        yield _SOURCE_KINDS[tag], attributes.get("data" if tag == "object" else "src")
        yield "img", attributes.get("poster")
        for candidate in _srcset(attributes.get("srcset") or ""):
            yield "img", candidate


def _link_kind(attributes: Mapping[str, str | None]) -> str:
    relations = (attributes.get("rel") or "").lower().split()
    if "stylesheet" in relations:
        return "style"
    if "canonical" in relations:
        return "canonical"
    return "hreflang" if "alternate" in relations and "hreflang" in attributes else "link"


def _srcset(value: str) -> Iterator[str]:
    """A URL may hold commas, so only white space or a trailing comma ends one."""
    position = 0
    while match := _SRCSET_URL.match(value, position):
        position = match.end()
        if not match[1].endswith(","):
            descriptors = _SRCSET_DESCRIPTORS.match(value, position)
            position = descriptors.end() if descriptors else position
        yield match[1].rstrip(",")
