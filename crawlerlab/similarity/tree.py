"""The tag tree of a page and the shapes in it. Nothing here recurses: pages nest thousands deep."""

from collections.abc import Callable
from hashlib import blake2b
from typing import NamedTuple, TypeVar

from crawlerlab.web.page import Page

T = TypeVar("T")

SHAPE_BYTES = 8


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
        return blake2b(described, digest_size=SHAPE_BYTES).digest()

    return tree.fold(shape)
