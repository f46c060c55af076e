"""The references that a document makes, in document order."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import can_ada
from selectolax.lexbor import LexborNode

from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.domains import belongs_to
from crawlerlab.web.limits import MAX_BODY_BYTES, MAX_LINKS, LimitError
from crawlerlab.web.scripts import is_run
from crawlerlab.web.urls import is_web, origin_of, resolve

NAVIGATION_KINDS = frozenset({"a", "area", "frame", "iframe", "form", "click", "entry"})
"""Kinds of link that a crawl may follow. The others are only recorded, unless `discover` is on."""

HOST_RELATIONS = frozenset({"dns-prefetch", "preconnect"})
"""A link with one of these relations names a host, and nothing that could be requested."""

GUESSED = "guessed "
"""Stands before the place in the `rel` of a discovered link that only looks like a URL."""

LOOK_AGAIN = "again"
"""The kind of link, and the start of the action, of another GET of a page after a write."""

MAX_TEXT_LENGTH = 200
_MAX_WORDS = MAX_TEXT_LENGTH // 2  # with their spaces, so many words fill that length

REFERRING = "[href], [src], [srcset], [poster], object[data]"
"""Selects every element that may make a reference."""

_SOURCE_KINDS = {
    **{tag: tag for tag in ("frame", "iframe", "img", "script")},
    **dict.fromkeys(("audio", "embed", "object", "source", "track", "video"), "media"),
    "input": "img",
}
# A URL may hold commas: only a space or a last comma ends it. Its descriptors are passed over.
_SRCSET_URL = re.compile(r"([^\t\n\f\r ,][^\t\n\f\r ]*)(?:(?<=,)|(?:[^,(]+|\([^)]*\)?)*)")
_HEADER_LINK = re.compile(r'<([^<>]*)>((?:[^,"<]|"[^"]*")*)')
_PARAMETER = re.compile(r';\s*(rel|hreflang)\s*=\s*(?:"([^"]*)"|([^;\s]*))', re.I)

# The pages of a folder share most of their paths, and these mean the same on each. One that
# starts with a slash means the same in every folder.
_PLAIN_PATH = re.compile(r"[\w./%-]{1,200}(?:\?[\w=&.%+-]{0,200})?#?", re.ASCII)
_resolve_path = lru_cache(maxsize=8192)(resolve)


class Link(NamedTuple):
    """Something a page refers to or offers to do."""

    kind: str
    href: str
    """The attribute as written."""
    url: str | None
    """The absolute URL, or None if `href` is not valid."""
    internal: bool
    """Whether it belongs to the site's own party."""
    text: str = ""
    rel: str | None = None
    """The attribute. A discovered link has none, and keeps its `place` and `guessed` here."""
    action: str | None = None
    """What to do at `url` besides getting it, such as a click or a POST."""

    @property
    def place(self) -> str | None:
        """Where a source of `discover` found it, such as `comment`. None for any other link."""
        return (self.rel or "").removeprefix(GUESSED) if self.kind in SOURCES else None

    @property
    def guessed(self) -> bool:
        """Whether it only looks like a URL that answers. If it fails, it is no broken link."""
        return self.kind in SOURCES and (self.rel or "").startswith(GUESSED)


class LinkReader(dict[str, tuple[str | None, bool]]):
    """Reads one page's references. It maps each to its URL and whether that is internal."""

    def __init__(self, base: str, encoding: str, party: str) -> None:
        self._base, self._encoding, self._party = base, encoding, party
        self._folder = is_web(base) and len(base) < 500 and resolve(".", base)
        self._root = self._folder and _resolve_path("/", self._folder)
        self._characters = 0
        self._own_origin = (f"{origin_of(base)}/",) if belongs_to(base, party) else ()

    def read(self, nodes: Sequence[LexborNode]) -> list[Link]:
        if len(nodes) > MAX_LINKS:
            raise LimitError("too_many_links")
        # The hottest loop of a crawl, so it goes round the named tuple's slow constructor.
        links: list[Link] = []
        new, join = tuple.__new__, " ".join
        for node in nodes:
            attributes = node.attributes
            if node.tag == "a" and "href" in attributes:
                href = attributes["href"] or ""
                url, internal = self[href[: href.find("#") + 1] if "#" in href else href]
                text = join(node.text_lexbor().split(None, _MAX_WORDS))[:MAX_TEXT_LENGTH]
                rel = attributes.get("rel")
                links.append(new(Link, ("a", href, url, internal, text, rel, None)))
            else:
                links += self._read_other(node.tag or "", attributes)
        return links

    def _read_other(self, tag: str, attributes: Mapping[str, str | None]) -> Iterator[Link]:
        label = " ".join((attributes.get("alt") or attributes.get("hreflang") or "").split())
        for kind, href in _other_references(tag, attributes):
            url, internal = self[href]
            yield Link(kind, href, url, internal, label[:MAX_TEXT_LENGTH], attributes.get("rel"))

    def __missing__(self, reference: str) -> tuple[str | None, bool]:
        if self._folder and _PLAIN_PATH.fullmatch(reference):
            url = _resolve_path(reference, self._root if reference[0] == "/" else self._folder)
        else:
            url = resolve(reference, self._base, self._encoding)
        internal = url is not None and (
            url.startswith(self._own_origin) or belongs_to(url, self._party)
        )
        self._characters += len(url or "")
        if self._characters > MAX_BODY_BYTES:  # a long base would multiply a small page
            raise LimitError("too_many_links")
        self[reference] = url, internal
        return url, internal


def _other_references(tag: str, attributes: Mapping[str, str | None]) -> Iterator[tuple[str, str]]:
    if tag == "area" and "href" in attributes:
        yield tag, attributes["href"] or ""
    for kind, href in _embedded(tag, attributes):
        if href and href.strip() and not href.lstrip().lower().startswith("data:"):
            yield kind, href


def _embedded(tag: str, attributes: Mapping[str, str | None]) -> Iterator[tuple[str, str | None]]:
    if tag == "link":
        yield _link_kind(attributes), attributes.get("href")
    elif tag in _SOURCE_KINDS and not _ignores_source(tag, attributes):
        yield _SOURCE_KINDS[tag], attributes.get("data" if tag == "object" else "src")
        yield "img", attributes.get("poster")
        for url in srcset_urls(attributes.get("srcset") or ""):
            yield "img", url


def srcset_urls(srcset: str) -> list[str]:
    return [url.rstrip(",") for url in _SRCSET_URL.findall(srcset)]


def header_links(header: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each reference of a `Link` header (RFC 8288), with its `rel` and `hreflang`."""
    for href, parameters in _HEADER_LINK.findall(header):
        yield href, {name.lower(): a or b for name, a, b in _PARAMETER.findall(parameters)}


def _ignores_source(tag: str, attributes: Mapping[str, str | None]) -> bool:
    if tag == "input":
        return (attributes.get("type") or "").lower() != "image"
    return not is_run(attributes) if tag == "script" else "srcdoc" in attributes


def _link_kind(attributes: Mapping[str, str | None]) -> str:
    relations = (attributes.get("rel") or "").lower().split()
    if "stylesheet" in relations:
        return "style"
    if "canonical" in relations:
        return "canonical"
    return "hreflang" if "alternate" in relations and "hreflang" in attributes else "link"


_NO_ROUTE = {"", "/", "!", "!/"}  # where an application starts anyway, or a link that does nothing


def with_fragment(url: str, reference: str) -> str:
    """Add the fragment of `reference` to `url`, unless it leads nowhere."""
    fragment = reference.partition("#")[2].strip()
    if fragment in _NO_ROUTE:
        return url
    fragment = can_ada.parse(f"http://host/#{fragment.encode(errors='replace').decode()}").hash
    return f"{url}{fragment}"


def with_route(link: Link) -> Link:
    """Keep a link's fragment if it is a hash route, such as `#/reports`, and not a place."""
    if link.url and link.kind == "a" and link.href.partition("#")[2].startswith(("/", "!")):
        return link._replace(url=with_fragment(link.url, link.href))
    return link
