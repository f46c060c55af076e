"""The site's articles, products, guides, threads and albums, each computed from its number."""

from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from random import Random
from typing import NamedTuple

from crawlerlab.demo import prose

PER_LISTING = 8

_SHARES = {"article": 0.36, "product": 0.22, "guide": 0.14, "thread": 0.16, "album": 0.12}
_KINDS = tuple(_SHARES)
_FIXED_PAGES = 132  # the calendar, the facets and the single pages
_PAGES_PER_ITEM = 1.22  # an item brings its share of listings, duplicates and dead links
_PATHS = {
    "article": "/journal/{topic}/{number}",
    "product": "/shop/item?id={number}",
    "guide": "/guides/{topic}/{number}.html",
    "thread": "/forum/thread/{number}",
    "album": "/gallery/{number}",
}


class Item(NamedTuple):
    kind: str
    number: int
    topic: str
    path: str
    title: str
    draw: int
    """64 random bits, for whatever must be the same on every page that shows the item."""


@lru_cache(maxsize=4096)
def _item(seed: int, kind: str, number: int) -> Item:
    topic = prose.TOPICS[(number - 1) % len(prose.TOPICS)]
    draw = int.from_bytes(blake2b(f"{seed} {kind} {number}".encode(), digest_size=8).digest())
    name = prose.product_name if kind == "product" else prose.headline
    path = _PATHS[kind].format(topic=topic, number=number)
    return Item(kind, number, topic, path, name(topic, draw).capitalize(), draw)


@dataclass(frozen=True)
class Catalogue:
    """Items of each kind are numbered from 1, and take the topics in turn."""

    seed: int
    links_per_page: int
    counts: dict[str, int]

    @classmethod
    def of_size(cls, seed: int, size: int, links_per_page: int) -> "Catalogue":
        items = (size - _FIXED_PAGES) / _PAGES_PER_ITEM
        fewest = len(prose.TOPICS)
        counts = {kind: max(fewest, round(items * share)) for kind, share in _SHARES.items()}
        return cls(seed, links_per_page, counts)

    def item(self, kind: str, number: int) -> Item:
        return _item(self.seed, kind, number)

    def items(self, kind: str, numbers: range) -> list[Item]:
        return [self.item(kind, number) for number in numbers]

    def numbers(self, kind: str, topic: str | None = None) -> range:
        every = range(1, self.counts[kind] + 1)
        return every if topic is None else every[prose.TOPICS.index(topic) :: len(prose.TOPICS)]

    def recommend(self, topic: str, random: Random) -> Item:
        """Links favour their own topic and a few popular items, as on the web."""
        kind = _KINDS[int(random.random() * len(_KINDS))]
        numbers = self.numbers(kind, topic if random.random() < 0.75 else None)
        return self.item(kind, numbers[int(random.random() ** 2 * len(numbers))])
