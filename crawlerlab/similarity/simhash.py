"""Charikar's SimHash: similar texts get hashes that differ in few bits."""

from simhash import Simhash

from crawlerlab.similarity.hamming import HammingMeasure
from crawlerlab.similarity.text import shingles
from crawlerlab.web.page import Page

_BITS = 64


class SimHashMeasure(HammingMeasure):
    """The Hamming distance of 64-bit hashes of the text's word shingles."""

    feature = "simhash"
    default_threshold = 7
    max_threshold = _BITS

    def fingerprint(self, page: Page) -> bytes:
        # Unweighted shingles, because the library's weights overflow a byte.
        return int(Simhash(shingles(page), f=_BITS).value).to_bytes(_BITS // 8)
