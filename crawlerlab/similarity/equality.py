"""Measures under which two pages are the same exactly when their fingerprints are."""

from hashlib import blake2b

from crawlerlab.similarity.base import Measure
from crawlerlab.web.page import Page

DIGEST_BYTES = 16


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=DIGEST_BYTES).digest()


class EqualityMeasure(Measure):
    """A look-up is one probe of a dictionary, however many states there are."""

    def __init__(self, threshold: float | None = None) -> None:
        super().__init__(threshold)
        self._states: dict[bytes, int] = {}

    def match(self, fingerprint: bytes, seq: int) -> int | None:
        earliest = self._states.get(fingerprint)
        if earliest is None:
            self._states[fingerprint] = seq
        return earliest


class ExactMeasure(EqualityMeasure):
    """Same body bytes."""

    feature = "exact"

    def fingerprint(self, page: Page) -> bytes:
        return digest(page.body)
