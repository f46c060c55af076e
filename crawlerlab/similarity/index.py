"""The index that spares a distance measure from comparing a page with every state.

A measure describes a page by a few multisets, and bounds its distance from below by how many
members differ. The index keeps a parity sketch of each multiset: every member flips one of 1,024
bits. Shared members cancel, so two sketches differ in no more bits than the multisets do in
members. A site's boilerplate therefore costs nothing, and no state within the threshold is missed.
"""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float64]
"""Has a row for each multiset and a column for each state."""

_POSITION_BITS = 10
_WORDS = 2**_POSITION_BITS // 64
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ROUNDING = 1e-9  # a bound is computed otherwise than its distance


def _sketch(members: Collection[int]) -> NDArray[np.uint64]:
    values = np.sort(np.fromiter(members, np.uint64, len(members)))
    repeats = (np.arange(len(values)) - np.searchsorted(values, values)).astype(np.uint64)
    mixed = values * _MIXER
    mixed = ((mixed ^ mixed >> np.uint64(29)) + repeats) * _MIXER
    positions = (mixed >> np.uint64(64 - _POSITION_BITS)).astype(np.intp)
    return np.packbits(np.bincount(positions, minlength=64 * _WORDS) & 1).view(np.uint64)


class ParityIndex:
    """Holds the sketches of the states. Members are integers below 2⁶⁴."""

    def __init__(self, multisets: int) -> None:
        self.count = 0
        self._sizes = np.zeros((multisets, 1))
        self._sketches = np.zeros((multisets, _WORDS, 1), np.uint64)

    def add(self, multisets: Sequence[Collection[int]]) -> None:
        if self.count == self._sizes.shape[-1]:
            self._sizes = np.concatenate([self._sizes] * 2, axis=-1)
            self._sketches = np.concatenate([self._sketches] * 2, axis=-1)
        self._sizes[:, self.count] = [len(members) for members in multisets]
        self._sketches[:, :, self.count] = [_sketch(members) for members in multisets]
        self.count += 1

    def search(
        self,
        multisets: Sequence[Collection[int]],
        bound: Callable[[Counts, Counts, Counts], Counts],
        threshold: float,
    ) -> Iterable[int]:
        """Return, in order, the positions of the states whose bound is within the threshold."""
        ours = np.array([[len(members)] for members in multisets], float)
        theirs = self._sizes[:, : self.count]
        differing = np.abs(ours - theirs)
        for row, members, stored in zip(differing, multisets, self._sketches, strict=True):
            changed = np.bitwise_count(stored[:, : self.count] ^ _sketch(members)[:, np.newaxis])
            np.maximum(row, changed.sum(axis=0, dtype=np.uint16), out=row)
        return map(int, np.flatnonzero(bound(differing, ours, theirs) <= threshold + _ROUNDING))
