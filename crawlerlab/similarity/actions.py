"""The measures of jÄk and ProCrawl, which ask what a page lets its user do."""

import json

from selectolax.lexbor import LexborNode

from crawlerlab.similarity import digest
from crawlerlab.similarity.equality import EqualityMeasure
from crawlerlab.similarity.features import (
    forms_with_fields,
    pack_sets,
    placed_elements,
    short_hash,
    without_own_port,
)
from crawlerlab.similarity.indexed import JaccardMeasure
from crawlerlab.web.page import Page
from crawlerlab.web.urls import resolve

ANCHORS = frozenset({"a", "area"})
_BUTTON_TYPES = frozenset({"button", "image", "reset", "submit"})


def is_button(node: LexborNode) -> bool:
    if node.tag == "input":
        return (node.attributes.get("type") or "").lower() in _BUTTON_TYPES
    return node.tag == "button"


def _events(node: LexborNode) -> list[str]:
    events = [name[2:] for name in node.attributes if name.startswith("on")]
    return [*events, "click"] if is_button(node) else events


def _form_hash(page: Page, written: str, method: str, fields: list[str]) -> bytes:
    # A form without an action submits to its page, and is the same form wherever it stands.
    action = resolve(written, page.base_url, page.encoding) or written if written else ""
    return short_hash(without_own_port(action, page), method, fields)


class JaekMeasure(JaccardMeasure):
    """Measures 1 − the mean Jaccard index of links, clickables and forms, where either has any."""

    feature = "jaek"
    default_threshold = 0.075

    def fingerprint(self, page: Page) -> bytes:
        urls = {link.url for link in page.links if link.kind in ANCHORS and link.url}
        placed = list(placed_elements(page))
        clickables = (
            (event, node.tag or "", path) for node, path, _ in placed for event in _events(node)
        )
        return pack_sets(
            (short_hash(without_own_port(url, page)) for url in urls),
            map(short_hash, clickables if page.clickables is None else page.clickables),
            (_form_hash(page, *form[1:]) for form in forms_with_fields(placed)),
        )


class ProCrawlMeasure(EqualityMeasure):
    """Two pages are the same if their text, hrefs and tag paths to buttons are.

    With clicks, the labels on offer must match too, since a menu that a style reveals changes
    nothing else.
    """

    feature = "procrawl"

    def fingerprint(self, page: Page) -> bytes:
        hrefs = {without_own_port(link.href, page) for link in page.links if link.kind in ANCHORS}
        buttons = {path for node, path, _ in placed_elements(page) if is_button(node)}
        text = without_own_port(page.text, page)
        clicks = [link.text or "" for link in page.links if link.kind == "click" and link.action]
        labels = sorted(without_own_port(label, page) for label in clicks)
        return digest(json.dumps([text, sorted(hrefs), sorted(buttons), *labels]).encode())
