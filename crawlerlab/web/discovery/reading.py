"""Gives each part of an answer to the reader of its source, and makes links of what they find.

All of it but `read_headers` parses a stranger's bytes, and so belongs in a worker process.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawlerlab.web.decoding import decode, is_html, media_type
from crawlerlab.web.discovery import Mention, headers, markup, styles
from crawlerlab.web.discovery.following import is_discovered
from crawlerlab.web.domains import belongs_to
from crawlerlab.web.limits import MAX_BODY_BYTES, MAX_LINKS, LimitError
from crawlerlab.web.links import GUESSED, MAX_TEXT_LENGTH, NAVIGATION_KINDS, Link
from crawlerlab.web.page import Page
from crawlerlab.web.urls import is_web, path_of, resolve

_MAX_HIDDEN_LEVELS = 3
"""How deeply markup is read within markup, as in a comment in a template."""
_PLACEHOLDER = re.compile(r"\{\{|\{%|\$\{|<[%?]")
_CONTROLS = frozenset({"a", "button", "form", "input", "option"})


class Discoverer:
    """Collects the links that the chosen sources find in one answer."""

    def __init__(self, sources: Collection[str], url: str, party: str) -> None:
        self._sources, self._party = sources, party
        self._url = self._base = url
        self._encoding = "utf-8"
        self._found: dict[tuple[str, str | None], Link] = {}
        self._characters = 0

    def links(self, known: Iterable[Link] = ()) -> list[Link]:
        """Return one link for each URL, but for those that a `known` link leads to anyway."""
        followed = {
            (link.url, link.action)
            for link in known
            if link.kind in NAVIGATION_KINDS or is_discovered(link, self._sources)
        }
        return [link for key, link in self._found.items() if key not in followed]

    def add(
        self, source: str, mentions: Iterable[Mention], *, base: str | None = None, text: str = ""
    ) -> None:
        """Resolve the mentions of a source, if it is chosen. `text` is their element's label."""
        for href, place, guessed, target, action in mentions if source in self._sources else ():
            if not href.strip() or href.startswith("#") or _PLACEHOLDER.search(target or href):
                continue
            url = resolve(target or href, base or self._base, self._encoding)
            if url is None or not is_web(url) or (url == self._url and not action):
                continue
            earlier = self._found.get((url, action))
            if earlier is None or (earlier.guessed and not guessed):
                rel = GUESSED + place if guessed else place
                internal = belongs_to(url, self._party)
                self._found[url, action] = Link(source, href, url, internal, text, rel, action)
                self._characters += len(url)
            if len(self._found) > MAX_LINKS or self._characters > MAX_BODY_BYTES:
                raise LimitError("too_many_links")

    def read_headers(self, fields: Mapping[str, str]) -> None:
        self.add("headers", headers.mentions(fields), base=self._url)

    def read_file(self, body: bytes, content_type: str | None, document_url: str | None) -> None:
        """Read an answer that is no page. `document_url` is the base of the page that loads it."""
        if media_type(content_type) == "text/css" or path_of(self._url).endswith(".css"):
            self.add("styles", styles.mentions(decode(body, content_type)[0]))

    def read_page(self, page: Page) -> None:
        self._base, self._encoding = page.base_url, page.encoding
        self.add("markup", markup.doctype_mentions(page.html))
        self._read_tree(page.tree, ())

    def _read_tree(self, tree: LexborHTMLParser, within: tuple[str, ...]) -> None:
        """Read every node. `within` names the places in which the tree was hidden, if it was."""
        document = tree.root and tree.root.parent
        for node in document.traverse() if document else ():
            if node.is_element_node:
                self._read_element(node, within)
            elif not node.is_document_node:
                self.add("markup", markup.instruction_mentions(node))
            if "markup" in self._sources and (hidden := markup.hidden_markup(node)):
                place, html = hidden
                if "<" in html and len(within) < _MAX_HIDDEN_LEVELS:
                    self._read_tree(LexborHTMLParser(html), (*within, place))

    def _read_element(self, node: LexborNode, within: tuple[str, ...]) -> None:
        tag, attributes = node.tag or "", node.attributes

        def add(source: str, mentions: Iterable[Mention]) -> None:
            if found := list(mentions) if source in self._sources else []:
                if within:  # no browser asks for these, so they may well be stale
                    found = [each._replace(place=within[0], guessed=True) for each in found]
                self.add(source, found, text=_label(node))

        if tag == "style":
            add("styles", styles.mentions(node.text()))
        if not attributes:
            return
        add("styles", styles.mentions(attributes.get("style") or ""))
        add("markup", markup.mentions(tag, attributes, self._base))


def _label(node: LexborNode) -> str:
    """Return what a control says, by which a way to log out is known."""
    if node.tag not in _CONTROLS and (node.child is None or node.child.next is not None):
        return ""
    if node.tag in {"script", "style"}:
        return ""
    return " ".join(node.text().split())[:MAX_TEXT_LENGTH]


def answer_links(
    sources: Collection[str], party: str, url: str, fields: Mapping[str, str], body: bytes
) -> list[Link]:
    """Return what an answer's headers mention, and its body if it is a redirect or an error."""
    in_headers, in_body = Discoverer(sources, url, party), Discoverer(sources, url, party)
    in_headers.read_headers(fields)
    content_type = fields.get("content-type")
    if body and is_html(content_type, body):
        page = Page(url, body, content_type, party)
        shown = [k for k in page.links if k.kind in NAVIGATION_KINDS or is_discovered(k, sources)]
        for link in shown:
            mention = Mention(link.href, "body", guessed=True, target=link.url)
            in_headers.add("headers", [mention], text=link.text)
        in_body.read_page(page)
    elif body:
        in_body.read_file(body, content_type, None)
    for link in in_body.links():
        mention = Mention(link.href, "body", guessed=True, target=link.url, action=link.action)
        in_headers.add("headers", [mention], text=link.text)
    return in_headers.links()
