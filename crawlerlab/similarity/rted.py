"""Tree edit distance, behind lower bounds that settle nearly every pair."""

import math
import zlib
from typing import NamedTuple

from crawlerlab.similarity.distance import DistanceMeasure
from crawlerlab.similarity.edit_distance import collapse, edit_distance
from crawlerlab.similarity.tree import TagTree, tag_tree
from crawlerlab.web.page import Page

_LETTERS = 0xD800  # the code points below the surrogates


class Traversals(NamedTuple):
    """A letter for each element. An edit of the tree is at most one edit of either string."""

    preorder: str
    postorder: str
    fingerprint: bytes


def encode(tree: TagTree) -> bytes:
    words = [*tree.tags, *map(str, tree.child_counts)]
    return zlib.compress(" ".join(words).encode())


def _decode(fingerprint: bytes) -> TagTree:
    words = zlib.decompress(fingerprint).decode().split(" ")
    size = len(words) // 2
    return TagTree(words[:size], list(map(int, words[size:])))


def _postorder(letters: str, child_counts: list[int]) -> str:
    closed = []
    open_letters: list[str] = []
    awaited: list[int] = []
    for letter, count in zip(letters, child_counts, strict=True):
        open_letters.append(letter)
        awaited.append(count)
        while awaited and awaited[-1] == 0:
            closed.append(open_letters.pop())
            awaited.pop()
            if awaited:
                awaited[-1] -= 1
    return "".join(closed)


class RtedMeasure(DistanceMeasure[Traversals]):
    """The edit distance of the tag trees over the sum of their sizes."""

    feature = "rted"
    default_threshold = 0.041
    max_threshold = 1
    slow = True
    requires = ("edist.ted", "rapidfuzz")

    def fingerprint(self, page: Page) -> bytes:
        return encode(tag_tree(page))

    def load(self, fingerprint: bytes) -> Traversals:
        tree = _decode(fingerprint)
        letters = {tag: chr(zlib.crc32(tag.encode()) % _LETTERS) for tag in set(tree.tags)}
        preorder = "".join([letters[tag] for tag in tree.tags])
        return Traversals(preorder, _postorder(preorder, tree.child_counts), fingerprint)

    def distance(self, new: Traversals, state: Traversals, limit: float = math.inf) -> float:
        total = len(new.preorder) + len(state.preorder)
        bound = abs(len(new.preorder) - len(state.preorder))
        if bound / total > limit:
            return bound / total

        from rapidfuzz.distance import Levenshtein

        cutoff = math.ceil(min(limit, 1) * total)
        for ours, theirs in zip(new[:2], state[:2], strict=True):
            bound = max(bound, Levenshtein.distance(ours, theirs, score_cutoff=cutoff))
            if bound / total > limit:
                return bound / total
        exact = edit_distance(_decode(new.fingerprint), _decode(state.fingerprint))
        return (bound if exact is None else exact) / total


class CollapsedRtedMeasure(RtedMeasure):
    """As `rted`, but a list of ten items equals a list of two."""

    feature = "rted_collapsed"

    def fingerprint(self, page: Page) -> bytes:
        return encode(collapse(tag_tree(page)))
