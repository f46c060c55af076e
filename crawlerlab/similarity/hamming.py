"""Measures that compare locality-sensitive hashes: SimHash, MinHash and TLSH.

The search scans short sketches of all the states at once. Pages of one site share most of their
bits, which fills the buckets of a banded index with most of the site. A scan of packed words costs
the same on any site, misses nothing and needs no tables.
"""

import math
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from crawlerlab.similarity import DIGEST_BYTES, DistanceMeasure, digest
from crawlerlab.similarity.features import markup, shingles
from crawlerlab.web.page import Page

if TYPE_CHECKING:
    from datasketch import MinHash

_FIRST_CAPACITY = 16


class HammingMeasure(DistanceMeasure[bytes]):
    """Measures differing bits. A subclass with another distance overrides `_sketch` as well."""

    planes: ClassVar[int] = 1
    """The number of equal parts in a sketch. A position differs if it does so in any of them."""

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
        """Return the most positions in which the sketches of two matching pages can differ."""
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


_SIMHASH_BITS = 64


class SimHashMeasure(HammingMeasure):
    """Measures the bits that differ in Charikar's 64-bit SimHash of the text's word shingles."""

    feature = "simhash"
    default_threshold = 7
    max_threshold = _SIMHASH_BITS

    def fingerprint(self, page: Page) -> bytes:
        from simhash import Simhash

        # Unweighted shingles, because the library's weights overflow a byte.
        return int(Simhash(shingles(page), f=_SIMHASH_BITS).value).to_bytes(_SIMHASH_BITS // 8)


PERMUTATIONS = 128

_MINHASH_BATCH = 4096  # a batch takes a matrix of its size times the permutations


@cache
def _empty_minhash() -> "MinHash":
    from datasketch import MinHash

    return MinHash(num_perm=PERMUTATIONS, seed=1, scheme="affine32")


class MinHashMeasure(HammingMeasure):
    """Measures 1 − the Jaccard index of the word shingles, as Broder's MinHash estimates it."""

    feature = "minhash"
    default_threshold = 0.1
    max_threshold = 1
    planes = 4

    def fingerprint(self, page: Page) -> bytes:
        minima = _empty_minhash().copy()
        encoded = [shingle.encode() for shingle in shingles(page)]
        for start in range(0, len(encoded), _MINHASH_BATCH):
            minima.update_batch(encoded[start : start + _MINHASH_BATCH])
        return np.asarray(minima.hashvalues, "<u4").tobytes()

    def distance(self, new: bytes, state: bytes, limit: float = math.inf) -> float:
        unequal = np.frombuffer(new, "<u4") != np.frombuffer(state, "<u4")
        return int(np.count_nonzero(unequal)) / PERMUTATIONS

    def _sketch(self, fingerprint: bytes) -> bytes:
        """Keep the lowest bits of each minimum, which tell 15 of 16 unequal minima apart."""
        lowest_bytes = np.frombuffer(fingerprint, np.uint8)[np.newaxis, ::4]
        bits = np.unpackbits(lowest_bytes, axis=0, count=self.planes, bitorder="little")
        return np.packbits(bits).tobytes()

    def _radius(self) -> float:
        return self.threshold * PERMUTATIONS


_TLSH_VERSION = "T1"
_TLSH_BODY_BYTES = 32
_LOW_BITS = int.from_bytes(b"\x55" * _TLSH_BODY_BYTES)


class TlshMeasure(HammingMeasure):
    """Measures the TLSH distance of the markup, with length. Very short markup must be equal."""

    feature = "tlsh"
    default_threshold = 40

    def fingerprint(self, page: Page) -> bytes:
        import tlsh

        data = markup(page).encode()
        hashed = tlsh.hash(data)
        return (
            digest(data) if hashed == "TNULL" else bytes.fromhex(hashed.removeprefix(_TLSH_VERSION))
        )

    def distance(self, new: bytes, state: bytes, limit: float = math.inf) -> float:
        import tlsh

        if DIGEST_BYTES in (len(new), len(state)):
            return 0 if new == state else math.inf
        return int(
            tlsh.diff(_TLSH_VERSION + new.hex().upper(), _TLSH_VERSION + state.hex().upper())
        )

    def _sketch(self, fingerprint: bytes) -> bytes:
        """Put the hash's two-bit buckets in Gray code, where a step of one changes one bit."""
        body = int.from_bytes(fingerprint[-_TLSH_BODY_BYTES:])
        return (body ^ (body >> 1 & _LOW_BITS)).to_bytes(_TLSH_BODY_BYTES)
