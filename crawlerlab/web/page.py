"""An HTML document, decoded and parsed once, with everything else derived on demand."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, compress, count
from operator import attrgetter
from typing import Any

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode, SelectolaxError

from crawlerlab.web.decoding import decode
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import MAX_ELEMENTS, MAX_LINKS, MAX_NESTING, MAX_SCRIPTS, LimitError
from crawlerlab.web.links import REFERRING, Link, LinkReader, base_of, is_inside, links_of
from crawlerlab.web.scripts import Script, find_scripts
from crawlerlab.web.text import single_spaced
from crawlerlab.web.urls import resolve
from crawlerlab.web.xml_pages import as_html, needs_xml_parser

__all__ = ["Page"]

MAX_TITLE_LENGTH = 1_000
MAX_REFRESH_SECONDS = 100
"""A later refresh is a session timer or a slide show, not a way to move the page."""

_INVISIBLE = ("script", "style", "noscript", "template", "head")
_ALWAYS_NEEDED = ("base", "title", "meta", "img", "form", *_INVISIBLE)
# Ruling out the commonest tags first halves the cost of the search.
_NOTABLE = f":not(span, p, div, li, code, td):is({REFERRING}, {', '.join(_ALWAYS_NEEDED)})"
_WITHOUT_EVENTS = LexborDocumentOptions.WO_EVENTS  # they only copy into `<selectedcontent>`
_LEVELS_A_WALK = 16
_IS_ELEMENT = attrgetter("is_element_node")
_REFRESH = re.compile(r"\s*(\d{1,9}|(?=\.))[\d.]*(?:\s*[;,]|\s)\s*(?:url\s*=\s*)?(.*)", re.I | re.S)


class Page:
    """What a browser would make of a response. Raises `LimitError` on a page past the limits.

    `party` is whose links count as internal: by default, the page's own. Nothing here bounds the
    parser's time or memory, so a stranger's page is made in a worker: see `crawlerlab.isolation`.
    """

    def __init__(
        self, url: str, body: bytes, content_type: str | None = None, party: str | None = None
    ) -> None:
        self.url = url
        self.body = body
        self.party = party or party_of(url)
        self.html, self.encoding = decode(body, content_type)
        # The parser can take intact UTF-8 as it is, which saves encoding the text again.
        is_utf8 = self.encoding == "utf-8" and not body.startswith(BOM_UTF8)
        utf8 = body if is_utf8 and "\ufffd" not in self.html else self.html.encode(errors="replace")
        if needs_xml_parser(content_type, body):
            utf8 = as_html(body, content_type).encode(errors="replace") or utf8
        self.tree = _parse(utf8)
        """The DOM. It is shared, so clone it before changing it."""
        self.elements, self.tree_depth = _measure_tree(self.tree)
        self.screenshot: bytes | None = None
        self.clickables: Sequence[tuple[str, str, str]] | None = None
        """The (event, tag, path) of each listener, which only a browser knows."""
        self.rendered = False

    @cached_property
    def base_url(self) -> str:
        return base_of(self._by_tag["base"], self.url, self.encoding)

    @cached_property
    def title(self) -> str | None:
        for node in self._by_tag["title"]:
            if not is_inside(node, "svg"):
                return single_spaced(node.text())[:MAX_TITLE_LENGTH]
        return None

    @cached_property
    def text(self) -> str:
        """The visible text, with single spaces."""
        tree = self.tree.clone()
        tree.strip_tags(list(_INVISIBLE))
        text = tree.text(separator=" ")
        del tree  # a large page is in memory often enough
        return single_spaced(text)

    def take_text(self) -> str:
        """Return the visible text without copying the tree, which loses its other elements."""
        for tag in _INVISIBLE:
            for node in self._by_tag[tag]:
                node.decompose(recursive=False)
        return self.tree.text(separator=" ")

    @cached_property
    def links(self) -> list[Link]:
        """The page's references of every kind, in document order and with repeats."""
        return links_of(self.link_fields)

    @cached_property
    def link_fields(self) -> list[Any]:
        """The fields of the markup's links, one link after another."""
        fields = LinkReader(self.base_url, self.encoding, self.party).read_fields(self.notable)
        if len(fields) > MAX_LINKS * len(Link._fields):
            raise LimitError("too_many_links")
        return fields

    @cached_property
    def scripts(self) -> list[Script]:
        scripts = list(
            find_scripts(self._by_tag["script"], self.base_url, self.encoding, self.party)
        )
        if len({script.url for script in scripts}) > MAX_SCRIPTS:
            raise LimitError("too_many_links")
        return scripts

    @cached_property
    def notable(self) -> list[LexborNode]:
        """The elements that every crawl asks for, found in one pass over the tree."""
        return self.tree.css(_NOTABLE)

    @cached_property
    def _by_tag(self) -> dict[str, list[LexborNode]]:
        found: dict[str, list[LexborNode]] = {tag: [] for tag in _ALWAYS_NEEDED}
        for node in self.notable:
            if (tag := node.tag) in found:
                found[tag].append(node)
        return found

    def count(self, tag: str) -> int:
        return len(self._by_tag[tag] if tag in _ALWAYS_NEEDED else self.tree.tags(tag))

    def meta(self, attribute: str, *names: str) -> list[str]:
        """Return the contents of `<meta>` elements, such as `meta("name", "robots")`."""
        return [
            attributes.get("content") or ""
            for node, attributes in self._meta
            if (attributes.get(attribute) or "").strip().lower() in names
            and not is_inside(node, "noscript")
        ]

    @cached_property
    def _meta(self) -> list[tuple[LexborNode, dict[str, str | None]]]:
        return [(node, node.attributes) for node in self._by_tag["meta"]]

    def refresh_url(self, header: str | None = None) -> str | None:
        """Return the URL to which a `Refresh` header or a meta refresh leads, if it is another."""
        for content in ([header] if header else []) + self.meta("http-equiv", "refresh"):
            if (refresh := parse_refresh(content)) and refresh[0] <= MAX_REFRESH_SECONDS:
                target = refresh[1]
                url = resolve(target, self.base_url, self.encoding) if target else None
                return url if url != self.url.partition("#")[0] else None
        return None


def parse_refresh(content: str) -> tuple[int, str] | None:
    """Return the seconds and the reference of a refresh, or None if it is not valid."""
    if not (match := _REFRESH.match(content)):
        return None
    target = match[2]
    if target.startswith(("'", '"')):
        target = target[1:].partition(target[0])[0]
    return int(match[1] or 0), target


def _parse(utf8: bytes) -> LexborHTMLParser:
    try:
        tree = LexborHTMLParser(utf8, options=_WITHOUT_EVENTS)
    except SelectolaxError as error:  # any bytes are HTML, so only memory can fail
        raise LimitError("too_many_elements", "its tree does not fit into memory") from error
    node = tree.root
    while node is not None and node.tag != "-doctype":
        node = node.prev
    if node is not None:
        try:
            node.clone()
        except MemoryError:  # it has only a system identifier, on which `tree.clone` fails too
            node.decompose()
    return tree


def _measure_tree(tree: LexborHTMLParser) -> tuple[int, int]:
    """Count the tree's elements and its levels.

    Each level is a lazy view of the one above it, so the walk runs in C and in document order, and
    holds few nodes at a time.
    """
    sizes: list[int] = []
    level: Iterable[LexborNode] = [tree.root] if tree.root else []
    while level and len(sizes) <= MAX_NESTING and sum(sizes) <= MAX_ELEMENTS:
        counters = [count(1) for _ in range(_LEVELS_A_WALK)]
        for counter in counters:
            children = chain.from_iterable(map(LexborNode.iter, compress(level, counter)))
            level = filter(_IS_ELEMENT, children)
        level = list(level)
        sizes += filter(None, (next(counter) - 1 for counter in counters))
    if len(sizes) > MAX_NESTING:
        raise LimitError("too_deep")
    if sum(sizes) > MAX_ELEMENTS:
        raise LimitError("too_many_elements")
    return sum(sizes), len(sizes)
