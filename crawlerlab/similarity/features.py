"""A page's words and markup as the measures see them."""

import re
import struct
from collections.abc import Callable, Iterable
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple, TypeVar

from crawlerlab.web.page import Page
from crawlerlab.web.urls import port_of

T = TypeVar("T")

HASH_BYTES = 8
SHINGLE_WORDS = 3
MAX_WORDS = 250_000

# Thai, Japanese and Chinese put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]")
_COUNT = struct.Struct("<I")


def without_own_port(text: str, page: Page) -> str:
    """Drop the page's port from the URLs in a text, so that any free port gives one result."""
    port = port_of(page.url)
    return text if port is None else re.sub(rf":{port}(?!\d)", "", text)


def shingles(page: Page) -> set[str]:
    """Each run of three words of the visible text. A shorter text is its own one shingle."""
    text = without_own_port(page.text, page).casefold()
    words = [match[0] for match in islice(_WORD.finditer(text), MAX_WORDS)]
    runs = zip(*(words[start:] for start in range(SHINGLE_WORDS)), strict=False)
    return set(map(" ".join, runs)) or {" ".join(words) or text[:MAX_WORDS]}


def markup(page: Page) -> str:
    """The serialised DOM without its scripts."""
    tree = page.tree.clone()
    tree.strip_tags(["script"])
    return without_own_port(tree.html or "", page)


class TagTree(NamedTuple):
    """Elements in document order."""

    tags: list[str]
    child_counts: list[int]

    def fold(self, combine: Callable[[str, list[T]], T]) -> list[T]:
        """For each element in document order, `combine` of its tag and its children's results."""
        results: list[T] = []
        waiting: list[T] = []
        for tag, count in zip(reversed(self.tags), reversed(self.child_counts), strict=True):
            result = combine(tag, [waiting.pop() for _ in range(count)] if count else [])
            waiting.append(result)
            results.append(result)
        return results[::-1]


def tag_tree(page: Page) -> TagTree:
    """The page's elements alone, without scripts."""
    tree = TagTree([], [])
    pending = [page.tree.root] if page.tree.root else []
    while pending:
        node = pending.pop()
        children = [c for c in node.iter() if c.is_element_node and c.tag != "script"]
        tree.tags.append(node.tag or "")
        tree.child_counts.append(len(children))
        pending += reversed(children)
    return tree


def shapes(tree: TagTree) -> list[bytes]:
    """A hash of each element's shape, the root's first: its tag and the set of child shapes."""

    def shape(tag: str, children: list[bytes]) -> bytes:
        described = b"".join([tag.encode(), b" ", *sorted(set(children))])
        return blake2b(described, digest_size=HASH_BYTES).digest()

    return tree.fold(shape)


def pack_sets(*sets: Iterable[bytes]) -> bytes:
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
