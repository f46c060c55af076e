"""The measures of jÄk and ProCrawl, which ask what a page lets its user do."""

import json
import math
from collections.abc import Iterator
from hashlib import blake2b

from selectolax.lexbor import LexborNode

from crawlerlab.similarity import DistanceMeasure, digest
from crawlerlab.similarity.equality import EqualityMeasure
from crawlerlab.similarity.features import (
    HASH_BYTES,
    child_elements,
    pack_sets,
    unpack_sets,
    without_own_port,
)
from crawlerlab.web.page import Page
from crawlerlab.web.urls import resolve

_BUTTON_TYPES = frozenset({"button", "image", "reset", "submit"})
_FIELDS = frozenset({"button", "input", "select", "textarea"})
_ANCHORS = frozenset({"a", "area"})


def _hash(*parts: object) -> bytes:
    return blake2b(json.dumps(parts).encode(), digest_size=HASH_BYTES).digest()


def _elements(page: Page) -> Iterator[tuple[LexborNode, str, LexborNode | None]]:
    """Yield each element with its form and its tag path, hashed since such paths can be long."""
    pending: list[tuple[LexborNode, str, LexborNode | None]]
    pending = [(page.tree.root, "", None)] if page.tree.root else []
    while pending:
        node, parent_path, form = pending.pop()
        path = digest(f"{parent_path}/{node.tag}".encode()).hex()
        form = node if node.tag == "form" else form
        yield node, path, form
        pending += [(child, path, form) for child in child_elements(node)]


def _is_button(node: LexborNode) -> bool:
    if node.tag == "input":
        return (node.attributes.get("type") or "").lower() in _BUTTON_TYPES
    return node.tag == "button"


def _events(node: LexborNode) -> list[str]:
    events = [name[2:] for name in node.attributes if name.startswith("on")]
    return [*events, "click"] if _is_button(node) else events


def _form_hash(page: Page, form: LexborNode, fields: set[str]) -> bytes:
    written = form.attributes.get("action")
    # A form without an action submits to its page, and is the same form wherever it stands.
    action = resolve(written, page.base_url, page.encoding) or written if written else ""
    method = (form.attributes.get("method") or "get").lower()
    return _hash(without_own_port(action, page), method, sorted(fields))


class JaekMeasure(DistanceMeasure[list[frozenset[int]]]):
    """Measures 1 − the mean Jaccard index of links, clickables and forms, where either has any."""

    feature = "jaek"
    default_threshold = 0.075
    max_threshold = 1
    slow = True

    def fingerprint(self, page: Page) -> bytes:
        urls = {link.url for link in page.links if link.kind in _ANCHORS and link.url}
        clickables: list[tuple[str, str, str]] = []
        forms: dict[int, tuple[LexborNode, set[str]]] = {}
        for node, path, form in _elements(page):
            clickables += [(event, node.tag or "", path) for event in _events(node)]
            if form is not None:
                _, fields = forms.setdefault(form.mem_id, (form, set()))
                if node.tag in _FIELDS and (name := node.attributes.get("name")):
                    fields.add(name)
        return pack_sets(
            (_hash(without_own_port(url, page)) for url in urls),
            map(_hash, clickables if page.clickables is None else page.clickables),
            (_form_hash(page, form, fields) for form, fields in forms.values()),
        )

    def load(self, fingerprint: bytes) -> list[frozenset[int]]:
        return unpack_sets(fingerprint)

    def distance(
        self, new: list[frozenset[int]], state: list[frozenset[int]], limit: float = math.inf
    ) -> float:
        distances = []
        for ours, theirs in zip(new, state, strict=True):
            if ours or theirs:
                shared = len(ours & theirs)
                distances.append(1 - shared / (len(ours) + len(theirs) - shared))
        # Rounded, so that a distance of exactly the threshold is within it.
        return round(sum(distances) / len(distances), 12) if distances else 0


class ProCrawlMeasure(EqualityMeasure):
    """Two pages are the same if their text, hrefs and tag paths to buttons are.

    With clicks, the labels on offer must match too, since a menu that a style reveals changes
    nothing else.
    """

    feature = "procrawl"

    def fingerprint(self, page: Page) -> bytes:
        hrefs = {without_own_port(link.href, page) for link in page.links if link.kind in _ANCHORS}
        buttons = {path for node, path, _ in _elements(page) if _is_button(node)}
        text = without_own_port(page.text, page)
        clicks = [link.text or "" for link in page.links if link.kind == "click" and link.action]
        labels = sorted(without_own_port(label, page) for label in clicks)
        return digest(json.dumps([text, sorted(hrefs), sorted(buttons), *labels]).encode())
