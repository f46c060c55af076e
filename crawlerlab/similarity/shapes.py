"""Measures of structure that ignore the order of siblings and how often they repeat."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from crawlerlab.similarity import DistanceMeasure
from crawlerlab.similarity.equality import EqualityMeasure
from crawlerlab.similarity.features import pack_sets, shapes, tag_tree, unpack_sets
from crawlerlab.web.page import Page

_BUCKETS = 1024


class ShapesMeasure(EqualityMeasure):
    """Two pages are the same if their root elements have the same shape."""

    feature = "shapes"

    def fingerprint(self, page: Page) -> bytes:
        return shapes(tag_tree(page))[0]


def _buckets(members: Iterable[int]) -> set[int]:
    return {member % _BUCKETS for member in members}


class WidgetsMeasure(DistanceMeasure[bytes]):
    """Two pages are the same if every shape that repeats in either also occurs in the other."""

    feature = "widgets"

    def __init__(self, threshold: float | None = None) -> None:
        super().__init__(threshold)
        # For each bucket of shapes, a bit for each state that has one of them, or that repeats one.
        self._holding: dict[int, int] = defaultdict(int)
        self._repeating: dict[int, int] = defaultdict(int)

    def fingerprint(self, page: Page) -> bytes:
        counts = Counter(shapes(tag_tree(page)))
        repeated = {shape for shape, count in counts.items() if count > 1}
        return pack_sets(repeated, counts.keys() - repeated)

    def load(self, fingerprint: bytes) -> bytes:
        return fingerprint  # as sets, a state would take ten times the memory

    def distance(self, new: bytes, state: bytes, limit: float = math.inf) -> float:
        repeated, single = unpack_sets(new)
        other_repeated, other_single = unpack_sets(state)
        same = repeated - other_repeated <= other_single and other_repeated - repeated <= single
        return 0 if same else 1

    def _candidates(self, new: bytes) -> Iterable[tuple[int, bytes]]:
        repeated, single = map(_buckets, unpack_sets(new))
        possible = (1 << len(self._states)) - 1
        for bucket in repeated:
            possible &= self._holding[bucket]
        for bucket in self._repeating.keys() - repeated - single:
            if not possible:
                break
            possible ^= possible & self._repeating[bucket]
        while possible:
            yield self._states[(lowest := possible & -possible).bit_length() - 1]
            possible ^= lowest

    def _remember(self, seq: int, new: bytes) -> None:
        repeated, single = map(_buckets, unpack_sets(new))
        bit = 1 << len(self._states)
        for bucket in repeated:
            self._repeating[bucket] |= bit
        for bucket in repeated | single:
            self._holding[bucket] |= bit
        super()._remember(seq, new)
