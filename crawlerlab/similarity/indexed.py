"""The bases of the measures that search their states through the index, and its usual bounds."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from crawlerlab.similarity import DistanceMeasure, T
from crawlerlab.similarity.features import unpack_sets

if TYPE_CHECKING:
    from crawlerlab.similarity.index import Counts, ParityIndex

PLAIN_SCAN_STATES = 32
"""So few states are compared directly, which is quicker and does not load NumPy."""


class IndexedMeasure(DistanceMeasure[T]):
    """Compares a page only with the states that a lower bound on the distance leaves open."""

    def __init__(self, threshold: float | None = None) -> None:
        super().__init__(threshold)
        self._groups: dict[Hashable, list[tuple[int, T]]] = defaultdict(list)
        self._indexes: dict[Hashable, ParityIndex] = {}

    def _group(self, page: T) -> Hashable:
        """Return what must be equal for two pages to match at all."""
        return None

    def _multisets(self, page: T) -> Sequence[Collection[int]]:
        raise NotImplementedError

    def _bound(self, differing: "Counts", ours: "Counts", theirs: "Counts") -> "Counts":
        """Return each state's least distance, if its multisets differ in at least so many members.

        `ours` and `theirs` are the sizes of the multisets. By default the bound is the share of
        the members that differ, in the multiset where that is least.
        """
        shares: Counts = (differing / (ours + theirs)).min(axis=0)
        return shares

    def _candidates(self, new: T) -> Iterable[tuple[int, T]]:
        states = self._groups[group := self._group(new)]
        if len(states) <= PLAIN_SCAN_STATES:
            return states
        from crawlerlab.similarity.index import ParityIndex

        multisets = self._multisets(new)
        if (index := self._indexes.get(group)) is None:
            index = self._indexes[group] = ParityIndex(len(multisets))
        for _, state in states[index.count :]:
            index.add(self._multisets(state))
        return (states[at] for at in index.search(multisets, self._bound, self.threshold))

    def _remember(self, seq: int, new: T) -> None:
        self._groups[self._group(new)].append((seq, new))


Sets = list[frozenset[int]]


class JaccardMeasure(IndexedMeasure[Sets]):
    """Measures 1 − the mean Jaccard index of a page's sets, of those that either page fills."""

    max_threshold = 1
    slow = True

    def load(self, fingerprint: bytes) -> Sets:
        return unpack_sets(fingerprint)

    def distance(self, new: Sets, state: Sets, limit: float = math.inf) -> float:
        distances = []
        for ours, theirs in zip(new, state, strict=True):
            if ours or theirs:
                shared = len(ours & theirs)
                distances.append(1 - shared / (len(ours) + len(theirs) - shared))
        # Rounded, so that a distance of exactly the threshold is within it.
        return round(sum(distances) / len(distances), 12) if distances else 0

    def _multisets(self, page: Sets) -> Sequence[Collection[int]]:
        return page

    def _bound(self, differing: "Counts", ours: "Counts", theirs: "Counts") -> "Counts":
        sizes = ours + theirs
        distances = 2 * differing / (sizes + differing).clip(1)
        mean: Counts = distances.sum(axis=0) / (sizes > 0).sum(axis=0).clip(1)
        return mean


_RUN = 3


def letters_and_runs(text: str) -> list[list[int]]:
    """Return the multisets of a string's letters and of its runs of three, for `least_edits`."""
    letters = list(map(ord, text))
    runs = zip(letters, letters[1:], letters[2:], strict=False)
    return [letters, [first << 42 | second << 21 | third for first, second, third in runs]]


def least_edits(differing: "Counts", ours: "Counts", theirs: "Counts") -> "Counts":
    """Bound the edit distance, as an edit removes at most one letter and three runs."""
    lost = (differing + abs(ours - theirs)) / 2
    edits: Counts = lost[0].clip(lost[1] / _RUN)
    return edits
