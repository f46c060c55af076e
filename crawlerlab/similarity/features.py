"""What the measures read from a page: its words, its markup and its tree of tags.

Nothing here recurses, since pages can nest thousands of elements deep.
"""

import json
import re
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from selectolax.lexbor import LexborNode

from crawlerlab.similarity import digest
from crawlerlab.web.page import Page
from crawlerlab.web.urls import port_of

T = TypeVar("T")

HASH_BYTES = 8
SHINGLE_WORDS = 3
MAX_WORDS = 250_000

# Thai, Japanese and Chinese put no spaces between words, so each character counts as one.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{UNSPACED}]+|[{UNSPACED}]")
FIELDS = frozenset({"button", "input", "select", "textarea"})
_COUNT = struct.Struct("<I")


def without_own_port(text: str, page: Page) -> str:
    """Drop the page's port from the URLs in a text, so that any free port gives one result."""
    port = port_of(page.url)
    return text if port is None else re.sub(rf":{port}(?!\d)", "", text)


def shingles(page: Page) -> set[str]:
    """Return each run of three words in the visible text, or the whole of a shorter text."""
    text = without_own_port(page.text, page).casefold()
    words = [match[0] for match in islice(_WORD.finditer(text), MAX_WORDS)]
    runs = zip(*(words[start:] for start in range(SHINGLE_WORDS)), strict=False)
    return set(map(" ".join, runs)) or {" ".join(words) or text[:MAX_WORDS]}


def markup(page: Page) -> str:
    """Serialise the DOM without its scripts."""
    tree = page.tree.clone()
    tree.strip_tags(["script"])
    return without_own_port(tree.html or "", page)


class TagTree(NamedTuple):
    """A tree of elements, as the tag and the number of children of each in document order."""

    tags: list[str]
    child_counts: list[int]

    def fold(self, combine: Callable[[str, list[T]], T]) -> list[T]:
        """Return `combine(tag, results of the children)` for each element in document order."""
        results: list[T] = []
        waiting: list[T] = []
        for tag, count in zip(reversed(self.tags), reversed(self.child_counts), strict=True):
            result = combine(tag, [waiting.pop() for _ in range(count)] if count else [])
            waiting.append(result)
            results.append(result)
        return results[::-1]


def child_elements(node: LexborNode) -> list[LexborNode]:
    """Return the children that count as structure: elements other than scripts."""
    return [child for child in node.iter() if child.is_element_node and child.tag != "script"]


def elements(page: Page) -> Iterator[LexborNode]:
    """Yield the page's elements in document order, without scripts."""
    pending = [page.tree.root] if page.tree.root else []
    while pending:
        yield (node := pending.pop())
        pending += reversed(child_elements(node))


PlacedElement = tuple[LexborNode, str, LexborNode | None]


def placed_elements(page: Page) -> Iterator[PlacedElement]:
    """Yield each element with its tag path, hashed since such paths can be long, and its form."""
    pending: list[PlacedElement] = [(page.tree.root, "", None)] if page.tree.root else []
    while pending:
        node, parent_path, form = pending.pop()
        path = digest(f"{parent_path}/{node.tag}".encode()).hex()
        form = node if node.tag == "form" else form
        yield node, path, form
        pending += [(child, path, form) for child in child_elements(node)]


def forms_with_fields(placed: Iterable[PlacedElement]) -> list[tuple[str, str, str, list[str]]]:
    """Return each form's tag path, its action as written, its method and its fields' names."""
    forms: dict[int, tuple[str, dict[str, str | None], set[str]]] = {}
    for node, path, form in placed:
        if node is form:
            forms[form.mem_id] = path, form.attributes, set()
        elif form is not None and node.tag in FIELDS and (name := node.attributes.get("name")):
            forms[form.mem_id][2].add(name)
    return [
        (path, given.get("action") or "", (given.get("method") or "get").lower(), sorted(fields))
        for path, given, fields in forms.values()
    ]


def tag_tree(page: Page) -> TagTree:
    """Return the tree of the page's elements, without scripts."""
    tree = TagTree([], [])
    pending = [page.tree.root] if page.tree.root else []
    while pending:
        node = pending.pop()
        children = child_elements(node)
        tree.tags.append(node.tag or "")
        tree.child_counts.append(len(children))
        pending += reversed(children)
    return tree


def tree_digest(page: Page) -> bytes:
    return digest(json.dumps(tag_tree(page)).encode())


def shapes(tree: TagTree) -> list[bytes]:
    """Hash each element's shape, the root's first. A shape is a tag and a set of child shapes."""

    def shape(tag: str, children: list[bytes]) -> bytes:
        described = b"".join([tag.encode(), b" ", *sorted(set(children))])
        return blake2b(described, digest_size=HASH_BYTES).digest()

    return tree.fold(shape)


def short_hash(*parts: object) -> bytes:
    return blake2b(json.dumps(parts).encode(), digest_size=HASH_BYTES).digest()


def pack_json(value: object) -> bytes:
    return zlib.compress(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def unpack_json(fingerprint: bytes) -> Any:
    return json.loads(zlib.decompress(fingerprint))


def pack_sets(*sets: Iterable[bytes]) -> bytes:
    """Encode several sets of eight-byte hashes as one fingerprint."""
    ordered = [sorted(set(members)) for members in sets]
    return b"".join(_COUNT.pack(len(members)) + b"".join(members) for members in ordered)


def unpack_sets(fingerprint: bytes) -> list[frozenset[int]]:
    sets = []
    position = 0
    while position < len(fingerprint):
        (count,) = _COUNT.unpack_from(fingerprint, position)
        position += _COUNT.size
        sets.append(frozenset(struct.unpack_from(f"<{count}Q", fingerprint, position)))
        position += count * HASH_BYTES
    return sets
