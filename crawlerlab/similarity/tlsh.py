"""Trend Micro's locality-sensitive hash of the markup."""

import math

import tlsh

from crawlerlab.similarity.equality import DIGEST_BYTES, digest
from crawlerlab.similarity.hamming import HammingMeasure
from crawlerlab.similarity.text import markup
from crawlerlab.web.page import Page

_VERSION = "T1"
_BODY_BYTES = 32
_LOW_BITS = int.from_bytes(b"\x55" * _BODY_BYTES)


class TlshMeasure(HammingMeasure):
    """The TLSH distance with its length term. Markup too short to hash must be equal."""

    feature = "tlsh"
    default_threshold = 40

    def fingerprint(self, page: Page) -> bytes:
        data = markup(page).encode()
        hashed = tlsh.hash(data)
        return digest(data) if hashed == "TNULL" else bytes.fromhex(hashed.removeprefix(_VERSION))

    def distance(self, new: bytes, state: bytes, limit: float = math.inf) -> float:
        if DIGEST_BYTES in (len(new), len(state)):
            return 0 if new == state else math.inf
        return int(tlsh.diff(_VERSION + new.hex().upper(), _VERSION + state.hex().upper()))

    def _sketch(self, fingerprint: bytes) -> bytes:
        """The body's two-bit buckets in Gray code, where a step of one changes one bit."""
        body = int.from_bytes(fingerprint[-_BODY_BYTES:])
        return (body ^ (body >> 1 & _LOW_BITS)).to_bytes(_BODY_BYTES)
