"""Narrows a search to the states whose short sketches are near, many states at a time.

Pages of one site share most of their bits, which fills the buckets of a banded index with most of
the site. A scan of packed words costs the same on any site, misses nothing and needs no tables.
"""

import math
from collections.abc import Iterable
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from crawlerlab.similarity.distance import DistanceMeasure

_FIRST_CAPACITY = 16


class HammingMeasure(DistanceMeasure[bytes]):
    """By default the fingerprint is its own sketch, and the distance counts differing bits."""

    planes: ClassVar[int] = 1
    """A sketch is this many equal parts. A position differs if it does so in any of them."""

    def __init__(self, threshold: float | None = None) -> None:
        super().__init__(threshold)
        self._sketches: NDArray[np.uint64] | None = None  # by word, plane and state

    def load(self, fingerprint: bytes) -> bytes:
        return fingerprint

    def distance(self, new: bytes, state: bytes, limit: float = math.inf) -> float:
        return (int.from_bytes(new) ^ int.from_bytes(state)).bit_count()

    def _sketch(self, fingerprint: bytes) -> bytes:
        return fingerprint

    def _radius(self) -> float:
        """The sketches of pages within the threshold differ in at most so many positions."""
        return self.threshold

    def _words(self, fingerprint: bytes) -> NDArray[np.uint64]:
        return np.frombuffer(self._sketch(fingerprint), np.uint64).reshape(self.planes, -1).T

    def _candidates(self, new: bytes) -> Iterable[tuple[int, bytes]]:
        if self._sketches is None:
            return ()
        count = len(self._states)
        differing = np.zeros(count, np.uint16)
        for stored, words in zip(self._sketches[:, :, :count], self._words(new), strict=True):
            changed = stored[0] ^ words[0]
            for plane in range(1, self.planes):
                changed |= stored[plane] ^ words[plane]
            differing += np.bitwise_count(changed)
        return (self._states[index] for index in np.flatnonzero(differing <= int(self._radius())))

    def _remember(self, seq: int, new: bytes) -> None:
        words, count = self._words(new), len(self._states)
        if self._sketches is None:
            self._sketches = np.empty((*words.shape, _FIRST_CAPACITY), np.uint64)
        elif count == self._sketches.shape[2]:
            self._sketches = np.concatenate([self._sketches, self._sketches], axis=2)
        self._sketches[:, :, count] = words
        super()._remember(seq, new)
