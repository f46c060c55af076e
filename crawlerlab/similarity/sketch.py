"""A sketch of a text that is cheap enough to make for every page, to find near-duplicates later.

It is one-permutation MinHash (Li, Owen and Zhang, 2012) over runs of three words: one hash a run,
where the `minhash` measure takes 128. Each bin keeps a byte of its least hash, or 0 if it has none.
"""

import re
from collections.abc import Sequence
from zlib import crc32

from crawlerlab.similarity import digest
from crawlerlab.similarity.features import UNSPACED
from crawlerlab.web.page import Page
from crawlerlab.web.text import single_spaced
from crawlerlab.web.urls import target_of

TEXT_SKETCH = "text sketch"
"""The feature by which the pages of different hosts are compared, to find mirrors."""

BINS = 128
LEAST_RUNS = 20
"""A text with fewer distinct runs of words says too little to resemble another."""

SKETCHED_VISITS = 32
SKETCHED_ONE_PATH_IN = 8
"""Mirrors are judged by a sample: each site's first visits, and then the same paths on all."""

MAX_WORDS = 1_000
"""Of a longer text, the middle is sketched, since menus and footers are at its ends."""
_MAX_CHARACTERS = 400_000
_UNSPACED = re.compile(f"[{UNSPACED}]")
_BAND_BINS = 6
"""Texts are compared if they agree on one band. At a resemblance of 0.8, 99.8% of pairs do."""


def words_of(text: str) -> list[bytes]:
    """Split a text at its spaces. In a script that has none, each character is a word."""
    if not text.isascii():
        text = _UNSPACED.sub(r" \g<0> ", text.replace("\xa0", " "))
    return text.encode(errors="replace").split()


def sketch_of(words: Sequence[bytes]) -> bytes | None:
    # A CRC goes on from an earlier one, so each pass adds a word to every run without leaving C.
    hashes = set(map(crc32, words[2:], map(crc32, words[1:], map(crc32, words))))
    if len(hashes) < LEAST_RUNS:
        return None
    sketch = bytearray(BINS)
    for value in sorted(hashes, reverse=True):
        sketch[value % BINS] = value % 255 + 1
    return bytes(sketch)


def is_sketched(url: str, seq: int) -> bool:
    """Tell whether a listed site's page is in the sample by which mirrors are found."""
    return seq <= SKETCHED_VISITS or crc32(target_of(url).encode()) % SKETCHED_ONE_PATH_IN == 0


def text_sketch(page: Page, *, spare_tree: bool = True) -> bytes:
    """Sketch the visible text. Too little text gives its digest instead, and none the body's.

    A caller that is done with the tree need not spare it, which saves a copy.
    """
    text = page.text if spare_tree else page.take_text()
    spaced = _middle(text[:_MAX_CHARACTERS].encode(errors="replace").split())
    words = _middle(words_of(b" ".join(spaced).decode()))
    return sketch_of(words) or digest(single_spaced(text).encode(errors="replace") or page.body)


def _middle(words: list[bytes]) -> list[bytes]:
    start = max(len(words) - MAX_WORDS, 0) // 2
    return words[start : start + MAX_WORDS]


def resemblance(first: bytes, second: bytes) -> float:
    """Estimate the share of their runs of words that two texts have in common."""
    a, b = int.from_bytes(first), int.from_bytes(second)
    empty = (a | b).to_bytes(BINS).count(0)
    return ((a ^ b).to_bytes(BINS).count(0) - empty) / (BINS - empty)


def originals(sketches: Sequence[bytes], least_resemblance: float) -> dict[int, int]:
    """Map the index of each sketch that resembles an earlier one to the index of that one.

    A sketch is compared only with the first that shares each of its bands, so time is linear.
    """
    found: dict[int, int] = {}
    for start in range(0, BINS - _BAND_BINS + 1, _BAND_BINS):
        first_with: dict[bytes, int] = {}
        for index, sketch in enumerate(sketches):
            first = first_with.setdefault(sketch[start : start + _BAND_BINS], index)
            is_earlier = first < found.get(index, index)
            if is_earlier and resemblance(sketches[first], sketch) >= least_resemblance:
                found[index] = first
    return found
