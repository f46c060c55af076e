"""Computes each article, product, guide, thread and album, and its text, from its number."""

from functools import lru_cache
from hashlib import blake2b
from random import Random
from typing import NamedTuple

_THINGS = {
    "astronomy": "telescope,eyepiece,star chart,nebula,comet,mirror,tripod,finder scope,galaxy,"
    "lunar crater,solar filter,meteor shower,planet,dew shield,observatory,eclipse",
    "baking": "sourdough,oven,starter,rye loaf,pastry,crust,proving basket,brioche,flour,"
    "baking stone,croissant,dough,rolling pin,yeast,bread knife,custard tart",
    "gardening": "compost,seedling,greenhouse,trowel,apple tree,raised bed,tomato,trellis,"
    "soil,hedge,watering can,rose,cold frame,mulch,herb border,orchard",
    "sailing": "mainsail,keel,anchor,compass,dinghy,rudder,tide table,spinnaker,mooring,"
    "halyard,harbour,winch,hull,jib,life jacket,estuary",
}
_ACTIONS = {
    "astronomy": "observe,align,photograph,track,focus on,sketch,measure,compare",
    "baking": "knead,warm,weigh,shape,fold,glaze,rest,prepare",
    "gardening": "prune,water,feed,plant,shelter,weed,turn,tend",
    "sailing": "rig,trim,inspect,secure,repair,rinse,stow,adjust",
}
_MOMENTS = {
    "astronomy": "after dusk,at new moon,under a dark sky,before dawn,in steady air,at opposition",
    "baking": "overnight,before breakfast,in a cool kitchen,after the first rise,on baking day",
    "gardening": "in early spring,after rain,before the frost,at midsummer,in light shade",
    "sailing": "at slack water,in a fresh breeze,before casting off,on the ebb,in open water",
}
_QUALITIES = (
    "simple,sturdy,modest,reliable,neglected,classic,small,patient,second-hand,well-made,"
    "forgiving,difficult,familiar,traditional,light,practical"
)
_SENTENCES = (
    "Most beginners {action} the {thing} {moment}, and only later think about the {other}.",
    "A {quality} {thing} will teach you more than any {other} in a catalogue.",
    "We took {number} days to {action} the {thing}, mostly {moment}.",
    "If the {thing} gives trouble, {action} the {other} first.",
    "It pays to {action} a {quality} {thing} {moment}.",
    "Our notes list {number} ways to {action} the {thing} without touching the {other}.",
    "Nobody regrets a {quality} {other}, least of all {moment}.",
    "Give the {thing} about {number} minutes, then {action} the {other} as usual.",
    "The {thing} and the {other} behave quite differently {moment}.",
    "Readers often ask whether to {action} the {thing} or start with a {quality} {other}.",
    "After {number} attempts the {quality} {thing} was still our favourite.",
    "Write down what the {thing} does {moment}, because the {other} depends on it.",
    "One {quality} habit is to {action} every {thing} twice.",
    "You can {action} the {other} {moment}, provided that the {thing} is ready.",
)
_HEADLINES = (
    "How to {action} a {quality} {thing}",
    "The {quality} {thing}, revisited",
    "Why we {action} the {thing} {moment}",
    "Notes on the {thing} and the {other}",
    "{number} lessons from a {quality} {thing}",
    "What the {thing} does {moment}",
    "In praise of the {quality} {thing}",
)
_PRODUCT_NAMES = ("{quality} {thing} kit", "{thing} handbook", "{thing} poster")

TOPICS = tuple(_THINGS)
_WORDS = {
    topic: [
        words.split(",") for words in (_THINGS[topic], _ACTIONS[topic], _MOMENTS[topic], _QUALITIES)
    ]
    for topic in TOPICS
}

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


def _fill(patterns: tuple[str, ...], topic: str, draw: int) -> str:
    """Fill in a pattern. Each slot reads a byte of one draw, which is cheaper than seven draws."""
    things, actions, moments, qualities = _WORDS[topic]
    pattern, thing, step, action, moment, quality, number, _ = draw.to_bytes(8)
    return patterns[pattern % len(patterns)].format(
        thing=things[thing % len(things)],
        other=things[(thing + 1 + step % (len(things) - 1)) % len(things)],
        action=actions[action % len(actions)],
        moment=moments[moment % len(moments)],
        quality=qualities[quality % len(qualities)],
        number=3 + number % 40,
    )


def headline(topic: str, draw: int) -> str:
    return _fill(_HEADLINES, topic, draw)


def sentences(topic: str, random: Random, fewest: int, most: int) -> str:
    count = random.randint(fewest, most)
    return " ".join([_fill(_SENTENCES, topic, random.getrandbits(64)) for _ in range(count)])


class Item(NamedTuple):
    kind: str
    number: int
    topic: str
    path: str
    title: str
    draw: int
    """These 64 random bits decide whatever must be the same on every page that shows the item."""


@lru_cache(maxsize=4096)
def _item(seed: int, kind: str, number: int) -> Item:
    topic = TOPICS[(number - 1) % len(TOPICS)]
    draw = int.from_bytes(blake2b(f"{seed} {kind} {number}".encode(), digest_size=8).digest())
    title = _fill(_PRODUCT_NAMES if kind == "product" else _HEADLINES, topic, draw)
    path = _PATHS[kind].format(topic=topic, number=number)
    return Item(kind, number, topic, path, title.capitalize(), draw)


class Catalogue:
    """Holds the site's items. Each kind is numbered from 1, and takes the topics in turn."""

    def __init__(self, seed: int, size: int, links_per_page: int) -> None:
        self.seed, self.links_per_page = seed, links_per_page
        items = (size - _FIXED_PAGES) / _PAGES_PER_ITEM
        fewest = len(TOPICS)
        self.counts = {kind: max(fewest, round(items * share)) for kind, share in _SHARES.items()}

    def item(self, kind: str, number: int) -> Item:
        return _item(self.seed, kind, number)

    def items(self, kind: str, numbers: range) -> list[Item]:
        return [self.item(kind, number) for number in numbers]

    def numbers(self, kind: str, topic: str | None = None) -> range:
        every = range(1, self.counts[kind] + 1)
        return every if topic is None else every[TOPICS.index(topic) :: len(TOPICS)]

    def recommend(self, topic: str, random: Random) -> Item:
        """Draw an item to link to, favouring the topic and a few popular items, as on the web."""
        kind = _KINDS[int(random.random() * len(_KINDS))]
        numbers = self.numbers(kind, topic if random.random() < 0.75 else None)
        return self.item(kind, numbers[int(random.random() ** 2 * len(numbers))])
