"""No index or bound may change the answer: the earliest state within the threshold."""

from collections import Counter
from functools import cache
from random import Random

import pytest
from edist.ted import standard_ted

from crawlerlab.similarity import load_measure
from crawlerlab.similarity import rted as edits
from crawlerlab.similarity.features import shapes, tag_tree
from crawlerlab.similarity.rted import encode
from tests.similarity.pages import distance, from_brackets, page, same


def check_against_a_plain_scan(measure, items, fingerprint, within):
    states, outcomes = [], Counter()
    for seq, item in enumerate(items, 1):
        expected = next((number for number, state in states if within(item, state)), None)
        assert measure.match(fingerprint(item), seq) == expected
        if expected is None:
            states.append((seq, item))
        outcomes[expected is None] += 1
    assert min(outcomes[True], outcomes[False]) >= 5, "the sample must exercise both answers"


@pytest.mark.parametrize(
    ("name", "length", "threshold"),
    [("simhash", 8, 0), ("simhash", 8, 3), ("simhash", 8, 7.5), ("minhash", 512, 0.02),
     ("minhash", 512, 0.1), ("tlsh", 35, 12), ("tlsh", 35, 40), ("blockmean", 32, 8)],
)  # fmt: skip
def test_sketches_miss_nothing(name, length, threshold):
    random = Random(f"{name} {threshold}")
    prints = [random.randbytes(length)]
    for _ in range(300):
        mutant = bytearray(random.choice(prints))
        for _ in range(random.choice([0, 1, 2, 3, 6, 12, 14])):
            mutant[random.randrange(length)] ^= random.choice([1, 2, 3]) << random.choice([0, 2, 6])
        prints.append(bytes(mutant))
    measure = load_measure(name)(threshold)
    check_against_a_plain_scan(
        measure, prints, bytes, lambda new, state: measure.distance(new, state) <= threshold
    )


def random_brackets(random, size, tags="abc"):
    children = ""
    size -= 1
    while size:
        part = random.randint(1, size)
        children += random_brackets(random, part, tags)
        size -= part
    return "{" + random.choice(tags) + children + "}"


@cache
def plain_edit_distance(first, second):
    def arguments(text):
        tree = from_brackets(text)
        indices = iter(reversed(range(len(tree.tags))))
        nodes = tree.fold(lambda _, children: (next(indices), [index for index, _ in children]))
        return tree.tags, [children for _, children in nodes]

    return standard_ted(*arguments(first), *arguments(second))


def test_stripping_common_parts_keeps_the_edit_distance():
    random = Random(1)
    for _ in range(1500):
        head, tail = (random_brackets(random, random.randint(1, 4), "ab") for _ in range(2))
        first, second = (
            "{a" + head + random_brackets(random, random.randint(1, 7), "ab") + tail * copies + "}"
            for copies in (1, random.randrange(3))
        )
        found = edits.edit_distance(from_brackets(first), from_brackets(second))
        assert found == plain_edit_distance(first, second), (first, second)


@pytest.mark.parametrize("threshold", [0.1, 0.25])
def test_bounds_on_the_edit_distance_miss_nothing(threshold):
    random = Random(2)
    check_against_a_plain_scan(
        load_measure("rted")(threshold),
        [random_brackets(random, random.randint(1, 9)) for _ in range(120)],
        lambda text: encode(from_brackets(text)),
        lambda a, b: plain_edit_distance(a, b) / (a + b).count("{") <= threshold,
    )


def test_widget_masks_miss_nothing():
    random = Random(3)
    parts = ["<p></p>", "<p><b></b></p>", "<div></div>", "<hr>", "<ul><li></ul>", "<i></i>"]
    bodies = ["".join(random.choices(parts, k=random.randint(3, 9))) for _ in range(150)]
    counts = {body: Counter(shapes(tag_tree(page(body)))) for body in bodies}

    def within(first, second):
        a, b = counts[first], counts[second]
        return all(shape in a and shape in b for shape, count in (a | b).items() if count > 1)

    measure = load_measure("widgets")()
    check_against_a_plain_scan(measure, bodies, lambda b: measure.fingerprint(page(b)), within)


def test_runs_collapse_from_the_leaves_up():
    tree = from_brackets("{r{u{l}{l}}{u{l}{l}{l}}{p}{u{l}}{p}}")
    assert edits.collapse(tree) == from_brackets("{r{*{u{*{l}}}}{p}{u{l}}{p}}")
    short, long = ("<ul>" + "<li><a></a>" * count for count in (2, 50))
    assert same("rted_collapsed", short, long, threshold=0)
    assert not same("rted", short, long)


def test_huge_trees_that_differ_all_over_are_judged_by_their_traversals():
    rows = "<div><p><b></b></p><i></i></div>" * 5000
    first, second = page(f"<hr>{rows}<hr>"), page(f"<br>{rows}<br>")
    assert edits.edit_distance(tag_tree(first), tag_tree(second)) is None
    assert distance("rted", first, second) == 2 / (2 * len(tag_tree(first).tags))
