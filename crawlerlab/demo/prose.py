"""Varied sentences on four topics, drawn from a small grammar."""

from random import Random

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

TOPICS = tuple(_THINGS)
_WORDS = {
    topic: [
        words.split(",") for words in (_THINGS[topic], _ACTIONS[topic], _MOMENTS[topic], _QUALITIES)
    ]
    for topic in TOPICS
}


def _fill(patterns: tuple[str, ...], topic: str, draw: int) -> str:
    """Each slot reads its own byte of one 64-bit draw, which is far cheaper than seven draws."""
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


def product_name(topic: str, draw: int) -> str:
    return _fill(("{quality} {thing} kit", "{thing} handbook", "{thing} poster"), topic, draw)


def sentences(topic: str, random: Random, fewest: int, most: int) -> str:
    count = random.randint(fewest, most)
    return " ".join([_fill(_SENTENCES, topic, random.getrandbits(64)) for _ in range(count)])
