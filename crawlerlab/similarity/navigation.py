"""Measures of a page's controls and links: AutoBlackTest's, Crescenzi's, LigRE's and EotS's."""

import math
from collections.abc import Hashable, Iterable, Iterator

from selectolax.lexbor import LexborNode

from crawlerlab.similarity import digest
from crawlerlab.similarity.actions import ANCHORS, is_button
from crawlerlab.similarity.equality import EqualityMeasure
from crawlerlab.similarity.features import (
    FIELDS,
    elements,
    forms_with_fields,
    pack_sets,
    placed_elements,
    short_hash,
    tree_digest,
)
from crawlerlab.similarity.indexed import JaccardMeasure, Sets
from crawlerlab.web.page import Page
from crawlerlab.web.urls import host_of, is_web, resolve, target_of

_PATH_LEVELS = 8
"""What follows this many segments of a URL's path is one node of a prefix tree."""


def _label(button: LexborNode) -> str:
    """Return what a button says. The `value` of a `button` element is data, and is not shown."""
    if button.tag == "button":
        return button.text()
    return button.attributes.get("alt") or button.attributes.get("value") or ""


def _control(node: LexborNode) -> tuple[str | None, str, str]:
    attributes = node.attributes
    kind = (attributes.get("type") or ("text" if node.tag == "input" else "")).lower()
    name = attributes.get("name") or (" ".join(_label(node).split()) if is_button(node) else "")
    return node.tag, kind, name


class ControlsMeasure(JaccardMeasure):
    """Measures 1 − the Jaccard index of the form controls, each a tag, a type and a name.

    Pages without any say nothing to this measure, so they must have equal tag trees.
    """

    feature = "controls"
    default_threshold = 0.1

    def fingerprint(self, page: Page) -> bytes:
        controls = {_control(node) for node in elements(page) if node.tag in FIELDS}
        shown = [short_hash(tag, kind, name) for tag, kind, name in controls if kind != "hidden"]
        return pack_sets(shown or [short_hash(tree_digest(page).hex())])


def _anchors(page: Page) -> set[tuple[str, str]]:
    """Return the tag path and the href of each link."""
    return {
        (path, node.attributes["href"] or "")
        for node, path, _ in placed_elements(page)
        if node.tag in ANCHORS and "href" in node.attributes
    }


class LinkPathsMeasure(JaccardMeasure):
    """Measures 1 − the Jaccard index of the tag paths from the root to the links."""

    feature = "link_paths"
    default_threshold = 0.05

    def fingerprint(self, page: Page) -> bytes:
        return pack_sets(map(short_hash, {path for path, _ in _anchors(page)}))


def _target(page: Page, href: str) -> tuple[str, ...]:
    """Split a target into its host, its path's segments and its parameter names.

    A reference to the page itself, such as `#top`, is the same wherever it stands.
    """
    url = None if href.strip()[:1] in {"", "#"} else resolve(href, page.base_url, page.encoding)
    if not (url and is_web(url)):
        return ()
    path, _, query = target_of(url).partition("?")
    names = sorted({pair.partition("=")[0] for pair in query.split("&")})
    return host_of(url), *path[1:].split("/", _PATH_LEVELS), f"?{'&'.join(names)}"


def _prefix_tree(branches: Iterable[tuple[str, ...]]) -> Iterator[bytes]:
    """Yield a hash for each node of the tree in which branches share their common starts."""
    nodes: dict[tuple[bytes, str], bytes] = {}
    for branch in set(branches):
        node = b""
        for step in branch:
            if (key := (node, step)) not in nodes:
                yield nodes.setdefault(key, short_hash(node.hex(), step))
            node = nodes[key]


def _link_tree(page: Page) -> Iterator[bytes]:
    return _prefix_tree((path, *_target(page, href)) for path, href in _anchors(page))


def _form_tree(page: Page) -> Iterator[bytes]:
    return _prefix_tree(
        (path, method, *_target(page, action), *fields)
        for path, action, method, fields in forms_with_fields(placed_elements(page))
    )


class EotsMeasure(EqualityMeasure):
    """Two pages are the same if the prefix trees of their links are, as in Enemy of the State."""

    feature = "eots"

    def fingerprint(self, page: Page) -> bytes:
        return digest(pack_sets(_link_tree(page)))


class LigreMeasure(JaccardMeasure):
    """Measures 1 − the Jaccard index of the link prefix trees' nodes, if the forms' are equal."""

    feature = "ligre"
    default_threshold = 0.2

    def fingerprint(self, page: Page) -> bytes:
        return pack_sets(_link_tree(page), _form_tree(page))

    def distance(self, new: Sets, state: Sets, limit: float = math.inf) -> float:
        return super().distance(new[:1], state[:1]) if new[1] == state[1] else math.inf

    def _group(self, page: Sets) -> Hashable:
        return page[1]

    def _multisets(self, page: Sets) -> Sets:
        return page[:1]
