"""Tree edit distance in bounded time and memory, behind lower bounds that settle most pairs."""

import math
import zlib
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from crawlerlab.similarity.features import TagTree, tag_tree
from crawlerlab.similarity.indexed import IndexedMeasure, least_edits, letters_and_runs
from crawlerlab.web.page import Page

if TYPE_CHECKING:
    from crawlerlab.similarity.index import Counts

REPEAT = "*"
"""The tag of the node that stands for a run. No element can have it."""

# An exact computation cannot be interrupted, so its time and its tables are bounded beforehand.
_MAX_STEPS = 40_000_000
_MAX_NODE_PAIRS = 2_000_000


class _Subtrees:
    """Numbers subtrees so that identical ones get the same number."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, tuple[int, ...]], int] = {}
        self.nodes: list[tuple[str, tuple[int, ...]]] = []

    def number(self, tag: str, children: list[int]) -> int:
        node = tag, tuple(children)
        number = self._numbers.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
        return number

    def expand(self, number: int) -> TagTree:
        tree = TagTree([], [])
        pending = [number]
        while pending:
            tag, children = self.nodes[pending.pop()]
            tree.tags.append(tag)
            tree.child_counts.append(len(children))
            pending += reversed(children)
        return tree


def collapse(tree: TagTree) -> TagTree:
    """From the leaves up, replace each run of identical siblings by one copy under a marker."""
    subtrees = _Subtrees()

    def combine(tag: str, children: list[int]) -> int:
        runs = [(child, len(list(run))) for child, run in groupby(children)]
        kept = [subtrees.number(REPEAT, [child]) if length > 1 else child for child, length in runs]
        return subtrees.number(tag, kept)

    return subtrees.expand(tree.fold(combine)[0])


def _shared_start(first: list[int], second: list[int]) -> int:
    unequal = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(unequal, min(len(first), len(second)))


def _cores(first: TagTree, second: TagTree) -> tuple[TagTree, TagTree]:
    """Strip equal roots, and identical subtrees at either end, such as a header and a footer.

    Some cheapest edit script leaves all of those alone, so the distance stays the same.
    """
    subtrees = _Subtrees()
    ours, theirs = (tree.fold(subtrees.number)[:1] for tree in (first, second))
    while len(ours) == len(theirs) == 1:
        (our_tag, our_children), (their_tag, their_children) = (
            subtrees.nodes[forest[0]] for forest in (ours, theirs)
        )
        if our_tag != their_tag:
            break
        ours, theirs = list(our_children), list(their_children)
        for _ in ("start", "end"):
            shared = _shared_start(ours, theirs)
            ours, theirs = ours[shared:][::-1], theirs[shared:][::-1]
    return subtrees.expand(subtrees.number("", ours)), subtrees.expand(subtrees.number("", theirs))


def _children_and_steps(tree: TagTree) -> tuple[list[list[int]], int]:
    """Return each node's children by index, and the tree's factor in Zhang and Shasha's cost."""
    sizes: list[int] = tree.fold(lambda _, children: 1 + sum(children))
    adjacency = []
    steps = sizes[0]
    for index, count in enumerate(tree.child_counts):
        children = []
        child = index + 1
        for _ in range(count):
            children.append(child)
            child += sizes[child]
        adjacency.append(children)
        steps += sum(sizes[child] for child in children[:-1])
    return adjacency, steps


def edit_distance(first: TagTree, second: TagTree) -> int | None:
    """Count the fewest insertions, deletions and renamings, or return None if that is too slow."""
    from edist.ted import standard_ted

    first, second = _cores(first, second)
    if min(len(first.tags), len(second.tags)) == 1:
        return abs(len(first.tags) - len(second.tags))
    (ours, our_steps), (theirs, their_steps) = map(_children_and_steps, (first, second))
    if our_steps * their_steps > _MAX_STEPS or len(ours) * len(theirs) > _MAX_NODE_PAIRS:
        return None
    return int(standard_ted(first.tags, ours, second.tags, theirs))


_LETTERS = 0xD800  # the code points below the surrogates


class Traversals(NamedTuple):
    """A tree as two strings with a letter an element. Their edit distances are lower bounds."""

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


class RtedMeasure(IndexedMeasure[Traversals]):
    """Measures the edit distance of the tag trees, divided by the sum of their sizes."""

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

    def _multisets(self, page: Traversals) -> Sequence[Collection[int]]:
        return letters_and_runs(page.preorder)

    def _bound(self, differing: "Counts", ours: "Counts", theirs: "Counts") -> "Counts":
        shares: Counts = least_edits(differing, ours, theirs) / (ours + theirs)[0]
        return shares


class CollapsedRtedMeasure(RtedMeasure):
    """Measures as `rted` does, but a list of ten like items equals a list of two."""

    feature = "rted_collapsed"

    def fingerprint(self, page: Page) -> bytes:
        return encode(collapse(tag_tree(page)))
