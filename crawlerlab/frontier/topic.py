"""How much a page, and the words in and around its links, have to do with a topic."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Self

from crawlerlab.errors import InputError
from crawlerlab.similarity.features import UNSPACED
from crawlerlab.web.links import NAVIGATION_KINDS, LinkReader
from crawlerlab.web.page import Page

RELEVANT = 0.1
"""The least similarity of a page that counts as on the topic."""

_CONTEXT_WORDS = 8
_WORD = re.compile(rf"[{UNSPACED}]|(?:(?![{UNSPACED}])(?:[^\W_]|[\u0900-\u0963]))+")
_ENDING = re.compile(r"(?<=...)(?:ies|ing|es|ed|(?<!s)s|e|y)$")
_STOP_WORDS = frozenset(
    "a an and are as at be but by for from has have in is it its not of on or that the their this"
    " to was we were which will with you your".split()
)
_UNREAD = frozenset({"script", "style", "noscript", "template"})


class Relevance(NamedTuple):
    """The cosine similarities of a page and its links to the topic, from 0 to 1."""

    page: float
    links: dict[str, tuple[float, float]]
    """The similarities of anchor text and of the words around it, by URL, unless both are 0."""

    @classmethod
    def unpack(cls, feature: bytes) -> Self:
        return cls(*json.loads(feature))


def is_on_topic(feature: bytes) -> bool:
    return Relevance.unpack(feature).page >= RELEVANT


def terms(text: str) -> list[str]:
    """Split a text into words, without case, English stop words and common English endings."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return [_ENDING.sub("", word) for word in words if word not in _STOP_WORDS]


class Topic:
    """Scores words by their cosine similarity to the terms of the option `topic`."""

    def __init__(self, words: str) -> None:
        self._terms = frozenset(terms(words))
        if not self._terms:
            raise InputError(f"topic={words} has no word to look for. Try -a topic='solar power'.")
        self.feature = f"topic {' '.join(sorted(self._terms))}"

    def similarity(self, words: Iterable[str]) -> float:
        counts = Counter(words)
        shared = sum(counts[term] for term in self._terms)
        if not shared:
            return 0.0
        squares = sum(count * count for count in counts.values())
        return round(shared / math.sqrt(squares * len(self._terms)), 6)

    def describe(self, page: Page) -> bytes:
        words, starts = _read(page)
        links: dict[str, tuple[float, float]] = {}
        reader = LinkReader(page.base_url, page.encoding, page.party)
        found = ((each, n) for n in page.notable for each in reader.read([n]))
        for link, node in found:
            if link.url and link.kind in NAVIGATION_KINDS:
                anchor, start = terms(link.text), starts.get(node.mem_id, 0)
                around = words[
                    max(start - _CONTEXT_WORDS, 0) : start + len(anchor) + _CONTEXT_WORDS
                ]
                scores = self.similarity(anchor), self.similarity(around)
                if scores > links.get(link.url, (0, 0)):
                    links[link.url] = scores
        return json.dumps(Relevance(self.similarity(words), links), separators=(",", ":")).encode()


def _read(page: Page) -> tuple[list[str], dict[int, int]]:
    """Return the terms of the title and the text, and how many come before each link."""
    words: list[str] = []
    starts = {}
    for node in page.tree.root.traverse(include_text=True) if page.tree.root else ():
        if node.tag in NAVIGATION_KINDS:
            starts[node.mem_id] = len(words)
        elif node.is_text_node and node.parent and node.parent.tag not in _UNREAD:
            words += terms(node.text_content or "")
    return words, starts
