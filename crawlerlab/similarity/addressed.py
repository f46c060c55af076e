"""Measures that merge only the states of one address: Fetterly's and WebExplor's."""

import math
from collections.abc import Collection, Hashable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from crawlerlab.similarity import DIGEST_BYTES, digest
from crawlerlab.similarity.features import elements, pack_json, unpack_json, without_own_port
from crawlerlab.similarity.hamming import SimHashMeasure
from crawlerlab.similarity.indexed import IndexedMeasure
from crawlerlab.similarity.tags import MAX_SEQUENCE, Alphabet
from crawlerlab.web.page import Page

if TYPE_CHECKING:
    from crawlerlab.similarity.index import Counts

_MAX_LETTER_PAIRS = 400_000_000
_SEARCH_LETTERS = 200  # starting a search costs as much as reading this many letters


def _address(page: Page) -> bytes:
    return digest(without_own_port(page.url, page).encode())


class FetterlyMeasure(IndexedMeasure[bytes]):
    """Measures as `simhash` does, between pages of one URL."""

    feature = "fetterly"
    default_threshold = SimHashMeasure.default_threshold
    max_threshold = SimHashMeasure.max_threshold

    _text = SimHashMeasure()

    def fingerprint(self, page: Page) -> bytes:
        return _address(page) + self._text.fingerprint(page)

    def load(self, fingerprint: bytes) -> bytes:
        return fingerprint

    def distance(self, new: bytes, state: bytes, limit: float = math.inf) -> float:
        same_url = self._group(new) == self._group(state)
        return self._text.distance(new, state) if same_url else math.inf

    def _group(self, page: bytes) -> Hashable:
        return page[:DIGEST_BYTES]

    def _multisets(self, page: bytes) -> Sequence[Collection[int]]:
        bits = int.from_bytes(page[DIGEST_BYTES:])
        return [[at for at in range(bits.bit_length()) if bits >> at & 1]]

    def _bound(self, differing: "Counts", ours: "Counts", theirs: "Counts") -> "Counts":
        bits: Counts = differing[0]
        return bits


def _longest_shared(first: str, second: str) -> str:
    """Return the longest run that both strings have, and of equals the earliest in the first."""
    longest, start = "", 0
    while start + len(longest) < len(first):
        if (run := first[start : start + len(longest) + 1]) in second:
            longest = run
        else:
            start += 1
    return longest


def gestalt_distance(first: str, second: str, limit: float = math.inf) -> float:
    """Return the share of letters that Ratcliff and Obershelp's matching leaves over.

    It equals 1 − the ratio of `difflib`, whose time is cubic and cannot be limited. Here, what is
    left when the work reaches its limit counts as unmatched.
    """
    total, unmatched = len(first) + len(second), abs(len(first) - len(second))
    pending, work = [(first, second)], 0
    while pending and unmatched / total <= limit:
        ours, theirs = pending.pop()
        work += len(ours) * (len(theirs) + _SEARCH_LETTERS)
        unmatched -= abs(len(ours) - len(theirs))
        if run := work <= _MAX_LETTER_PAIRS and _longest_shared(ours, theirs):
            sides = list(zip(ours.split(run, 1), theirs.split(run, 1), strict=True))
            unmatched += sum(abs(len(a) - len(b)) for a, b in sides)  # the least they will leave
            pending += sides
        else:
            unmatched += len(ours) + len(theirs)
    return unmatched / total


class TagSequence(NamedTuple):
    """A page's address, and its tags in document order with a letter each."""

    address: bytes
    tags: str


class WebExplorMeasure(IndexedMeasure[TagSequence]):
    """Measures 1 − the Gestalt similarity of the tag sequences, between pages of one URL."""

    feature = "webexplor"
    default_threshold = 0.2
    max_threshold = 1
    slow = True

    def __init__(self, threshold: float | None = None) -> None:
        super().__init__(threshold)
        self._alphabet = Alphabet()

    def fingerprint(self, page: Page) -> bytes:
        tags = [node.tag for node in islice(elements(page), MAX_SEQUENCE)]
        return _address(page) + pack_json(tags)

    def load(self, fingerprint: bytes) -> TagSequence:
        tags = self._alphabet.spell(unpack_json(fingerprint[DIGEST_BYTES:]))
        return TagSequence(fingerprint[:DIGEST_BYTES], tags)

    def distance(self, new: TagSequence, state: TagSequence, limit: float = math.inf) -> float:
        same_url = new.address == state.address
        return gestalt_distance(new.tags, state.tags, limit) if same_url else math.inf

    def _group(self, page: TagSequence) -> Hashable:
        return page.address

    def _multisets(self, page: TagSequence) -> Sequence[Collection[int]]:
        return [list(map(ord, page.tags))]
