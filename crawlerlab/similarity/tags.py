"""Measures that count a page's tags, or read them in order: KAFE's, Di Lucca's and Dagger's."""

import math
import sys
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from crawlerlab.similarity import DIGEST_BYTES
from crawlerlab.similarity.equality import EqualityMeasure
from crawlerlab.similarity.features import (
    elements,
    pack_json,
    tag_tree,
    tree_digest,
    unpack_json,
)
from crawlerlab.similarity.hamming import PERMUTATIONS, MinHashMeasure
from crawlerlab.similarity.indexed import IndexedMeasure, least_edits, letters_and_runs
from crawlerlab.web.page import Page

if TYPE_CHECKING:
    from crawlerlab.similarity.index import Counts

MAX_SEQUENCE = 10_000
"""A sequence of names is read no further, since comparing two takes the square of the length."""


class TreeEqualityMeasure(EqualityMeasure):
    """Two pages are the same if their tag trees are, whatever their text and attributes."""

    feature = "tree_equality"

    def fingerprint(self, page: Page) -> bytes:
        return tree_digest(page)


def _names(page: Page) -> Iterable[str]:
    """Yield each tag, and then the names of its attributes in alphabetical order."""
    for node in elements(page):
        yield f"<{node.tag}"
        yield from sorted(node.attributes)


def _share_differing(ours: Mapping[str, int], theirs: Mapping[str, int]) -> float:
    """Return the summed differences of the counts, as a share of all that was counted."""
    total = sum(ours.values()) + sum(theirs.values())
    shared = sum(min(ours[name], theirs[name]) for name in ours.keys() & theirs.keys())
    return (total - 2 * shared) / (total or 1)


def _members(counts: Mapping[str, int]) -> list[int]:
    members: list[int] = []
    for name, count in counts.items():
        members += [zlib.crc32(name.encode())] * count
    return members


class TafMeasure(IndexedMeasure[dict[str, int]]):
    """Measures how far the frequencies of tags and of attribute names differ."""

    feature = "taf"
    default_threshold = 0.02
    max_threshold = 1
    slow = True

    def fingerprint(self, page: Page) -> bytes:
        return pack_json(Counter(_names(page)))

    def load(self, fingerprint: bytes) -> dict[str, int]:
        return dict(unpack_json(fingerprint))

    def distance(
        self, new: dict[str, int], state: dict[str, int], limit: float = math.inf
    ) -> float:
        return _share_differing(new, state)

    def _multisets(self, page: dict[str, int]) -> Sequence[Collection[int]]:
        return [_members(page)]


class Alphabet(dict[str, str]):
    """Gives each name a letter, so that sequences of names can be compared as strings."""

    def __missing__(self, name: str) -> str:
        return self.setdefault(name, chr(len(self) % sys.maxunicode))

    def spell(self, names: Iterable[str]) -> str:
        return "".join(map(self.__getitem__, names))


class LevenSeqMeasure(IndexedMeasure[str]):
    """Measures the edit distance of the tags and attribute names, divided by the greater length."""

    feature = "levenseq"
    default_threshold = 0.05
    max_threshold = 1
    slow = True
    requires = ("rapidfuzz",)

    def __init__(self, threshold: float | None = None) -> None:
        super().__init__(threshold)
        self._alphabet = Alphabet()

    def fingerprint(self, page: Page) -> bytes:
        return pack_json(list(islice(_names(page), MAX_SEQUENCE)))

    def load(self, fingerprint: bytes) -> str:
        return self._alphabet.spell(unpack_json(fingerprint))

    def distance(self, new: str, state: str, limit: float = math.inf) -> float:
        from rapidfuzz.distance import Levenshtein

        length = max(len(new), len(state))
        cutoff = math.ceil(min(limit, 1) * length)
        return Levenshtein.distance(new, state, score_cutoff=cutoff) / length

    def _multisets(self, page: str) -> Sequence[Collection[int]]:
        return letters_and_runs(page)

    def _bound(self, differing: "Counts", ours: "Counts", theirs: "Counts") -> "Counts":
        shares: Counts = least_edits(differing, ours, theirs) / theirs[0].clip(ours[0])
        return shares


class DaggerPage(NamedTuple):
    """The MinHash of a page's text, and its tags counted in all and at each level."""

    minima: bytes
    tags: Counter[str]
    levels: list[dict[str, int]]


_MINIMA_BYTES = 4 * PERMUTATIONS


class DaggerMeasure(IndexedMeasure[DaggerPage]):
    """Two pages are the same if their text is close, or else their tags, in all and by level."""

    feature = "dagger"
    default_threshold = 0.05
    max_threshold = 1
    slow = True

    _text = MinHashMeasure()

    def fingerprint(self, page: Page) -> bytes:
        levels: list[Counter[str]] = []
        depths = [0]
        for tag, children in zip(*tag_tree(page), strict=True):
            if (depth := depths.pop()) == len(levels):
                levels.append(Counter())
            levels[depth][tag] += 1
            depths += [depth + 1] * children
        return self._minima(page) + pack_json(levels)

    def _minima(self, page: Page) -> bytes:
        """Having no text is not having close text, so such a page's minima stand for its tags."""
        if page.text:
            return self._text.fingerprint(page)
        return tree_digest(page) * (_MINIMA_BYTES // DIGEST_BYTES)

    def load(self, fingerprint: bytes) -> DaggerPage:
        levels = unpack_json(fingerprint[_MINIMA_BYTES:])
        tags: Counter[str] = Counter()
        for level in levels:
            tags.update(level)
        return DaggerPage(fingerprint[:_MINIMA_BYTES], tags, levels)

    def distance(self, new: DaggerPage, state: DaggerPage, limit: float = math.inf) -> float:
        text = self._text.distance(new.minima, state.minima)
        structure = _share_differing(new.tags, state.tags)
        if structure <= min(limit, text):
            levels = list(zip_longest(new.levels, state.levels, fillvalue=Counter[str]()))
            by_level = sum(_share_differing(*pair) for pair in levels) / len(levels)
            structure = max(structure, round(by_level, 12))
        return min(text, structure)

    def _multisets(self, page: DaggerPage) -> Sequence[Collection[int]]:
        minima = memoryview(page.minima).cast("I")
        return [[at << 32 | minimum for at, minimum in enumerate(minima)], _members(page.tags)]
