"""The references that a document makes, in document order."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawlerlab.web.decoding import is_html
from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.domains import belongs_to
from crawlerlab.web.limits import MAX_BODY_BYTES, MAX_LINKS, MAX_NESTED_TREES, LimitError
from crawlerlab.web.scripts import is_run
from crawlerlab.web.text import single_spaced
from crawlerlab.web.urls import fragment_of, is_web, origin_of, resolve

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

REFERRING = "[href], [src], [srcset], [poster], object[data], [srcdoc], [shadowrootmode]"
"""Selects every element that may make a reference."""

_SOURCE_KINDS = {
    **{tag: tag for tag in ("frame", "iframe", "img", "script")},
    **dict.fromkeys(("audio", "embed", "object", "source", "track", "video"), "media"),
    "input": "img",
}
_OTHER_TAGS = frozenset({"area", "link", *_SOURCE_KINDS})
_NESTING_TAGS = frozenset({"iframe", "template"})
# A URL may hold commas: only a space or a last comma ends it. Its descriptors are passed over.
_SRCSET_URL = re.compile(r"([^\t\n\f\r ,][^\t\n\f\r ]*)(?:(?<=,)|(?:[^,(]+|\([^)]*\)?)*)")
# What an `<object>` or `<embed>` without a type shows depends on the answer, so its name must tell.
_PAGE_NAME = re.compile(
    r"(?:[^?#]*/)?(?:[^./?#]*|[^/?#]*\.(?:[sx]?html?|php|aspx?|jsp))(?:[?#].*)?", re.I | re.S
)
_HEADER_LINK = re.compile(r'<([^<>]*)>((?:[^,"<]|"[^"]*")*)')
_PARAMETER = re.compile(r';\s*(rel|hreflang)\s*=\s*(?:"([^"]*)"|([^;\s]*))', re.I)

# Such a reference is a folder, which many share, and then a name and query that need no encoding.
_PLAIN_PATH = re.compile(
    r"(?!//|[?#]|\Z)([\w./%-]{0,200}/)?((?:[\w-][\w.%-]{0,200})?(?:\?[\w=&.%+-]{0,200})?)#?",
    re.ASCII,
)
_resolve_folder = lru_cache(maxsize=8192)(resolve)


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

    def __init__(self, base: str, encoding: str, party: str, level: int = 0) -> None:
        self._base, self._encoding, self._party, self._level = base, encoding, party, level
        self._folder = is_web(base) and len(base) < 500 and resolve(".", base)
        self._root = self._folder and _resolve_folder("/", self._folder)
        self._characters = 0
        self._own_origin = (f"{origin_of(base)}/",) if belongs_to(base, party) else ()

    def read(self, nodes: Sequence[LexborNode]) -> list[Link]:
        return links_of(self.read_fields(nodes))

    def read_fields(self, nodes: Sequence[LexborNode]) -> list[Any]:
        """Return the fields of all links in one list. This is the hottest loop of a crawl."""
        if len(nodes) > MAX_LINKS:
            raise LimitError("too_many_links")
        fields: list[Any] = []
        join = " ".join
        for node in nodes:
            tag = node.tag
            if tag == "a":
                attributes = node.attributes
                if "href" in attributes or _is_svg_link(node):
                    href = attributes["href" if "href" in attributes else "xlink:href"] or ""
                    url, internal = self[href.partition("#")[0] + "#" if "#" in href else href]
                    text = join(node.text_lexbor().split(None, _MAX_WORDS))[:MAX_TEXT_LENGTH]
                    fields += "a", href, url, internal, text, attributes.get("rel"), None
            elif tag in _NESTING_TAGS and (tree := nested_tree(node)):
                fields += self._read_nested(tree, is_document=tag == "iframe")
            elif tag in _OTHER_TAGS:
                attributes = node.attributes
                label = attributes.get("alt") or attributes.get("hreflang")
                text = link_text(label) if label else ""
                for kind, href in _other_references(tag, attributes):
                    fields += kind, href, *self[href], text, attributes.get("rel"), None
        return fields

    def _read_nested(self, tree: LexborHTMLParser, *, is_document: bool) -> list[Any]:
        if self._level >= MAX_NESTED_TREES:
            raise LimitError("too_deep")
        base = base_of(tree.css("base") if is_document else (), self._base, self._encoding)
        reader = LinkReader(base, self._encoding, self._party, self._level + 1)
        reader._characters = self._characters
        fields = reader.read_fields(tree.css(f":is({REFERRING})"))
        self._characters = reader._characters
        return fields

    def __missing__(self, reference: str) -> tuple[str | None, bool]:
        if self._folder and (plain := _PLAIN_PATH.fullmatch(reference)):
            path, name = plain.groups()
            start = self._root if reference[0] == "/" else self._folder
            url: str | None = f"{_resolve_folder(path, start) if path else start}{name}"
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


def links_of(fields: list[Any]) -> list[Link]:
    """Make links of what `LinkReader.read_fields` returns, without their slow constructor."""
    rows = zip(*[iter(fields)] * len(Link._fields), strict=True)
    return list(map(tuple.__new__, repeat(Link), rows))


def link_text(text: str) -> str:
    """Return a label as a link keeps it: with single spaces, and no longer than the limit."""
    return single_spaced(text)[:MAX_TEXT_LENGTH]


def relations_of(rel: str | None) -> set[str]:
    """Return the words of a `rel` attribute or parameter, in lower case."""
    return set((rel or "").lower().split())


def base_of(nodes: Iterable[LexborNode], url: str, encoding: str) -> str:
    """Return the base URL of the document at `url`, whose `<base>` elements these are."""
    for node in nodes:
        if "href" in node.attributes:
            base = resolve(node.attributes["href"] or "", url, encoding)
            return base if base and not base.startswith(("data:", "javascript:")) else url
    return url


def nested_tree(node: LexborNode) -> LexborHTMLParser | None:
    """Parse what a browser shows of an `<iframe srcdoc>` or a declarative shadow root."""
    if node.tag == "iframe" and "srcdoc" in node.attributes:
        return LexborHTMLParser(node.attributes["srcdoc"] or "")
    mode = node.attributes.get("shadowrootmode") if node.tag == "template" else None
    if mode and mode.lower() in {"open", "closed"}:
        markup = (node.html or "").removeprefix("<template").removesuffix("</template>")
        return LexborHTMLParser(f"<div{markup}")
    return None


def is_inside(node: LexborNode, tag: str) -> bool:
    parent = node.parent
    while parent is not None and parent.tag != tag:
        parent = parent.parent
    return parent is not None


def _is_svg_link(anchor: LexborNode) -> bool:
    return "xlink:href" in anchor.attributes and is_inside(anchor, "svg")


def _other_references(tag: str, attributes: Mapping[str, str | None]) -> list[tuple[str, str]]:
    if tag == "area":
        return [(tag, attributes["href"] or "")] if "href" in attributes else []
    return [
        (kind, href)
        for kind, href in _embedded(tag, attributes)
        if href and (start := href.lstrip()[:5]) and start.lower() != "data:"
    ]


def _embedded(tag: str, attributes: Mapping[str, str | None]) -> list[tuple[str, str | None]]:
    if tag == "link":
        return [(_link_kind(attributes), attributes.get("href"))]
    if _ignores_source(tag, attributes):
        return []
    source = attributes.get("data" if tag == "object" else "src")
    shows_page = tag in {"embed", "object"} and _is_page(attributes.get("type"), source or "")
    kind = "frame" if shows_page else _SOURCE_KINDS[tag]
    found = [(kind, source), ("img", attributes.get("poster"))]
    if srcset := attributes.get("srcset"):
        found += (("img", url) for url in srcset_urls(srcset))
    return found


def srcset_urls(srcset: str) -> list[str]:
    return [url.rstrip(",") for url in _SRCSET_URL.findall(srcset)]


def header_links(header: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each reference of a `Link` header (RFC 8288), with its `rel` and `hreflang`."""
    for href, parameters in _HEADER_LINK.findall(header):
        yield href, {name.lower(): a or b for name, a, b in _PARAMETER.findall(parameters)}


def _is_page(content_type: str | None, href: str) -> bool:
    return is_html(content_type, b"") if content_type else bool(_PAGE_NAME.fullmatch(href.strip()))


def _ignores_source(tag: str, attributes: Mapping[str, str | None]) -> bool:
    if tag == "input":
        return (attributes.get("type") or "").lower() != "image"
    return not is_run(attributes) if tag == "script" else "srcdoc" in attributes


def _link_kind(attributes: Mapping[str, str | None]) -> str:
    relations = relations_of(attributes.get("rel"))
    if "stylesheet" in relations:
        return "style"
    if "canonical" in relations:
        return "canonical"
    return "hreflang" if "alternate" in relations and "hreflang" in attributes else "link"


_NO_ROUTE = {"", "/", "!", "!/"}  # where an application starts anyway, or a link that does nothing


def with_fragment(url: str, reference: str) -> str:
    """Add the fragment of `reference` to `url`, unless it leads nowhere."""
    fragment = reference.partition("#")[2].strip()
    return url if fragment in _NO_ROUTE else url + fragment_of(f"#{fragment}")


def with_route(link: Link) -> Link:
    """Keep a link's fragment if it is a hash route, such as `#/reports`, and not a place."""
    if link.url and link.kind == "a" and link.href.partition("#")[2].startswith(("/", "!")):
        return link._replace(url=with_fragment(link.url, link.href))
    return link
