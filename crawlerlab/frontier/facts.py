"""Reads the facts that an audit needs from a page, as plain data that is ready to be stored."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawlerlab.similarity.sketch import sketch_of, words_of
from crawlerlab.web.domains import belongs_to
from crawlerlab.web.links import Link, header_links, relations_of
from crawlerlab.web.page import Page
from crawlerlab.web.robots import says_noindex
from crawlerlab.web.text import single_spaced
from crawlerlab.web.urls import resolve

MAX_HEADINGS = 100
MAX_TEXT_LENGTH = 1_000
SHORT_PAGE_WORDS = 200
"""The opening of a page's content is kept only if it is this short, as an error message is."""

_OPENING_WORDS = 40
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_UNSEEN = frozenset({"script", "style", "noscript", "iframe"})
_AROUND_CONTENT = frozenset({"nav", "header", "footer", "aside"})
# One search finds all that is needed, and ruling out the commonest tags first shortens it.
_WANTED = (
    ":is([id], [role=main], a[name], :not(a, li, p, div, span, code, td):is("
    f"{', '.join(sorted(_HEADINGS | _UNSEEN | _AROUND_CONTENT))},"
    " main, img:not([alt]), form[action], [formaction]))"
)
_SOCIAL_IMAGES = ("og:image", "og:image:url", "og:image:secure_url", "twitter:image")

Attributes = dict[str, str | None]


class PageFacts(NamedTuple):
    """What an audit records of a page. The table `fact` has these columns, in this order."""

    description: str | None
    headings: str
    """The page's headings, one a line, as in `h2 Prices`."""
    language: str | None
    robots: str | None
    """The contents of the robots meta tags."""
    noindex: bool
    words: int
    opening: str | None
    """The first words of the content, if the page is short."""
    anchors: str
    """A JSON list of the names that a fragment can lead to."""
    images_without_alt: str
    """A JSON list of their `src`, as written."""
    sketch: bytes | None
    response_seconds: float | None


def read_facts(
    page: Page, headers: Mapping[str, str], response_seconds: float | None
) -> tuple[PageFacts, list[Link]]:
    """Return a page's facts, and the references that only an audit records.

    It takes the page's tree apart, which costs less than a copy would. So call it last.
    """
    anchors: dict[str | None, None] = {}
    headings, images, links, unseen, regions = [], [], list[Link](), [], []
    for node in page.tree.css(_WANTED):
        tag, attributes = node.tag, node.attributes
        anchors[attributes.get("id")] = None
        if tag == "a":
            anchors[attributes.get("name")] = None
        elif tag in _HEADINGS:
            headings.append(node)
        elif tag in _UNSEEN:
            unseen.append(node)
        elif tag in _AROUND_CONTENT or tag == "main" or _has_main_role(tag, attributes):
            regions.append(node)
        elif tag == "img" and _needs_alt(attributes):
            images.append((attributes.get("src") or "").strip()[:MAX_TEXT_LENGTH])
        elif tag in {"form", "button", "input"}:
            links += _form_target(page, node, attributes)
    for attribute in ("property", "name"):
        social = filter(str.strip, page.meta(attribute, *_SOCIAL_IMAGES))
        links += [_link(page, "social", href, page.base_url) for href in social]
    links += _header_links(page, headers.get("link", ""))

    robots, descriptions = page.meta("name", "robots"), page.meta("name", "description")
    root = page.tree.root.attributes if page.tree.root else {}
    for node in unseen:
        node.decompose(recursive=False)
    outline = "\n".join([f"{h.tag} {_tidy(h.text())}" for h in headings[:MAX_HEADINGS]])
    words, content = _count_words(page.tree.body, regions)
    facts = PageFacts(
        description=_tidy(descriptions[0]) if descriptions else None,
        headings=outline,
        language=_tidy(root.get("lang") or headers.get("content-language", "")) or None,
        robots=_tidy(", ".join(robots)) or None,
        noindex=says_noindex([*robots, *headers.get("x-robots-tag", "").splitlines()]),
        words=words,
        opening=None
        if len(content) > SHORT_PAGE_WORDS
        else b" ".join(content[:_OPENING_WORDS]).decode()[:MAX_TEXT_LENGTH],
        anchors=json.dumps(list(filter(None, anchors))),
        images_without_alt=json.dumps(images),
        sketch=sketch_of(content),
        response_seconds=response_seconds and round(response_seconds, 4),
    )
    return facts, links


def _tidy(text: str) -> str:
    return single_spaced(text)[:MAX_TEXT_LENGTH]


def _has_main_role(tag: str | None, attributes: Attributes) -> bool:
    return attributes.get("role") == "main" and tag in {"article", "div", "section"}


def _count_words(body: LexborNode | None, regions: list[LexborNode]) -> tuple[int, list[bytes]]:
    """Count the visible words, and return those of the content, which leaves out menus."""
    count, main = 0, list[bytes]()
    for node in reversed(regions):  # the inner ones go first
        words = _take_words(node)
        count += len(words)
        main += () if node.tag in _AROUND_CONTENT else words
    rest = _take_words(body) if body else []
    return count + len(rest), main or rest


def _take_words(node: LexborNode) -> list[bytes]:
    """Take an element out of its tree, so that no word counts twice, and return its words."""
    text = node.text(separator=" ")
    node.decompose(recursive=False)
    return words_of(text)


def _needs_alt(attributes: Attributes) -> bool:
    """Tell whether an image has no text, and is not hidden from screen readers either."""
    is_named = not attributes.keys().isdisjoint(("alt", "aria-label", "aria-labelledby"))
    is_hidden = attributes.get("aria-hidden") == "true"
    return not (is_named or is_hidden or attributes.get("role") in {"none", "presentation"})


def _form_target(page: Page, node: LexborNode, attributes: Attributes) -> Iterator[Link]:
    """Yield where a form or its button sends the fields. The link's text is the method."""
    href = attributes.get("action" if node.tag == "form" else "formaction")
    if not href or not href.strip():
        return
    form: LexborNode | None = node
    while form is not None and form.tag != "form":
        form = form.parent
    # A button outside its form may well be sent by POST, which is judged more cautiously.
    method = attributes.get("formmethod") or (form.attributes.get("method") if form else "post")
    if (method := (method or "").lower()) != "dialog":
        yield _link(page, "form_target", href, page.base_url, "POST" if method == "post" else "GET")


def _header_links(page: Page, header: str) -> Iterator[Link]:
    """Yield the canonical URL and the translations that a `Link` header names (RFC 8288)."""
    for href, named in header_links(header):
        relations = relations_of(named.get("rel"))
        if "canonical" in relations:
            yield _link(page, "canonical", href, page.url)
        elif "alternate" in relations and "hreflang" in named:
            yield _link(page, "hreflang", href, page.url, named["hreflang"])


def _link(page: Page, kind: str, href: str, base: str, text: str = "") -> Link:
    url = resolve(href, base, page.encoding)
    return Link(kind, href, url, url is not None and belongs_to(url, page.party), text)
