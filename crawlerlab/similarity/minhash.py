"""Broder's MinHash: the share of equal minima estimates the Jaccard index of two sets."""

import math
from functools import cache

import numpy as np
from datasketch import MinHash

from crawlerlab.similarity.hamming import HammingMeasure
from crawlerlab.similarity.text import shingles
from crawlerlab.web.page import Page

PERMUTATIONS = 128

_BATCH = 4096  # a batch takes a matrix of its size times the permutations


@cache
def _empty() -> MinHash:
    return MinHash(num_perm=PERMUTATIONS, seed=1, scheme="affine32")


class MinHashMeasure(HammingMeasure):
    """1 − the estimated Jaccard index of the text's word shingles."""

    feature = "minhash"
    default_threshold = 0.1
    max_threshold = 1
    planes = 4

    def fingerprint(self, page: Page) -> bytes:
        minima = _empty().copy()
        encoded = [shingle.encode() for shingle in shingles(page)]
        for start in range(0, len(encoded), _BATCH):
            minima.update_batch(encoded[start : start + _BATCH])
        return np.asarray(minima.hashvalues, "<u4").tobytes()

    def distance(self, new: bytes, state: bytes, limit: float = math.inf) -> float:
        unequal = np.frombuffer(new, "<u4") != np.frombuffer(state, "<u4")
        return int(np.count_nonzero(unequal)) / PERMUTATIONS

    def _sketch(self, fingerprint: bytes) -> bytes:
        """The lowest bits of each minimum, which tell 15 of 16 unequal minima apart."""
        lowest_bytes = np.frombuffer(fingerprint, np.uint8)[np.newaxis, ::4]
        bits = np.unpackbits(lowest_bytes, axis=0, count=self.planes, bitorder="little")
        return np.packbits(bits).tobytes()

    def _radius(self) -> float:
        return self.threshold * PERMUTATIONS
