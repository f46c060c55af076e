"""Measures of structure that ignore the order of siblings and how often they repeat."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from crawlerlab.similarity import DistanceMeasure
from crawlerlab.similarity.equality import EqualityMeasure
from crawlerlab.similarity.features import pack_sets, shapes, tag_tree, unpack_sets
from crawlerlab.web.page import Page

_MASK_BITS = 1024


class ShapesMeasure(EqualityMeasure):
    """Two pages are the same if their root elements have the same shape."""

    feature = "shapes"

    def fingerprint(self, page: Page) -> bytes:
        return shapes(tag_tree(page))[0]


class Widgets(NamedTuple):
    """A page's shapes, with Bloom filters that rule out most pairs without unpacking the sets."""

    repeated_mask: int
    absent_mask: int
    fingerprint: bytes


def _mask(members: Iterable[int]) -> int:
    return sum(1 << bit for bit in {member % _MASK_BITS for member in members})


class WidgetsMeasure(DistanceMeasure[Widgets]):
    """Two pages are the same if every shape that repeats in either also occurs in the other."""

    feature = "widgets"

    def fingerprint(self, page: Page) -> bytes:
        counts = Counter(shapes(tag_tree(page)))
        repeated = {shape for shape, count in counts.items() if count > 1}
        return pack_sets(repeated, counts.keys() - repeated)

    def load(self, fingerprint: bytes) -> Widgets:
        repeated, single = unpack_sets(fingerprint)
        return Widgets(_mask(repeated), _mask(repeated | single) ^ (2**_MASK_BITS - 1), fingerprint)

    def distance(self, new: Widgets, state: Widgets, limit: float = math.inf) -> float:
        if new.repeated_mask & state.absent_mask or state.repeated_mask & new.absent_mask:
            return 1
        repeated, single = unpack_sets(new.fingerprint)
        other_repeated, other_single = unpack_sets(state.fingerprint)
        same = repeated - other_repeated <= other_single and other_repeated - repeated <= single
        return 0 if same else 1
