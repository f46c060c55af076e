"""Each measure answers as a slow twin does, which applies the definition to a model page."""

import logging
import math
from collections import Counter
from difflib import SequenceMatcher
from fractions import Fraction
from functools import cache
from hashlib import md5
from itertools import product
from random import Random
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pytest
from datasketch import MinHash

from crawlerlab import similarity
from crawlerlab.similarity import addressed, indexed, load_measure
from crawlerlab.similarity.addressed import gestalt_distance
from crawlerlab.web.page import Page
from tests.similarity.pages import page, same
from tests.similarity.test_search import check_against_a_plain_scan

HOME = "http://site.localhost"


class Node(NamedTuple):
    tag: str
    attributes: tuple = ()
    children: tuple = ()
    text: str = ""

    def html(self):
        start = f"<{self.tag}{''.join(f' {name}={value!r}' for name, value in self.attributes)}>"
        inside = self.text + "".join(child.html() for child in self.children)
        return start if self.tag == "input" else f"{start}{inside}</{self.tag}>"


class Model(NamedTuple):
    url: str
    root: Node

    def page(self):
        return Page(self.url, self.root.html().encode())


def random_block(random, depth=0):
    kind = random.choice(["a", "a", "form", "script", *["div", "section", "ul"] * (depth < 2)])
    if kind == "a":
        href = random.choice(["/a", "/a/b", "/c"]) + random.choice(["", "?x=1", "?x=2", "?y=1&x=1"])
        return Node("a", (("href", href),), text=random.choice(["oak and elm", "tide and wind"]))
    if kind == "form":
        fields = tuple(
            Node("input", (("type", random.choice(["text", "hidden"])), ("name", name)))
            for name in random.sample("pqrs", random.randrange(3))
        )
        return Node("form", (("action", random.choice(["/f", "/g"])),), fields)
    if kind == "script":
        return Node("script", text="go()")
    attributes = tuple((name, "v") for name in random.sample(["id", "lang"], random.randrange(3)))
    return Node(kind, attributes, tuple(random_block(random, depth + 1) for _ in range(2)))


@cache
def models():
    """Families of pages, each a few edits from an earlier one."""
    random = Random(5)
    bodies = [[random_block(random) for _ in range(size)] for size in (0, 1, 2, 3, 3, 4, 5)]
    while len(bodies) < 70:
        body = list(random.choice(bodies))
        at = random.randint(0, len(body))
        body[at : at + random.randrange(2)] = [random_block(random, 1)] * random.randrange(2)
        bodies.append(body)
    roots = (Node("html", (), (Node("head"), Node("body", (), tuple(body)))) for body in bodies)
    return [Model(f"{HOME}/{random.randrange(2)}", root) for root in roots]


@cache
def walk(node, above=()):
    """Each element but scripts, in document order, with its tag path."""
    path = (*above, node.tag)
    below = [each for child in node.children for each in walk(child, path)]
    return [] if node.tag == "script" else [(node, path), *below]


def paths(model):
    return [path for _, path in walk(model.root)]


def tags(model):
    return [path[-1] for path in paths(model)]


def names(model):
    nodes = [node for node, _ in walk(model.root)]
    return tuple(n for node in nodes for n in (node.tag.upper(), *sorted(dict(node.attributes))))


def jaccard(a, b):
    return Fraction(len(a ^ b), len(a | b) or 1)


def differing(a, b):
    return Fraction(sum(abs(a.count(each) - b.count(each)) for each in {*a, *b}), len(a) + len(b))


@cache
def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        before, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(before[j] + 1, row[-1] + 1, before[j - 1] + (x != y)))
    return row[-1]


def controls(model):
    inputs = {node.attributes for node, _ in walk(model.root) if node.tag == "input"}
    return {each for each in inputs if ("type", "hidden") not in each} or {tuple(paths(model))}


def link_paths(model):
    return {path for path in paths(model) if path[-1] == "a"}


def prefix_tree(model, tag):
    prefixes = set()
    for node, path in walk(model.root):
        if node.tag == tag:
            target = urlsplit(node.attributes[0][1])
            fields = sorted(dict(field.attributes)["name"] for field in node.children)
            parameters = frozenset(dict(parse_qsl(target.query)))
            branch = (path, "host", *target.path.split("/")[1:], parameters, *fields)
            prefixes |= {branch[: end + 1] for end in range(len(branch))}
    return prefixes


@cache
def shingles(model):
    words = model.page().text.split()
    return {" ".join(words[at : at + 3]).encode() for at in range(max(1, len(words) - 2))}


@cache
def simhash(model):
    """The bits that are set in the hashes of most shingles."""
    hashes = [int.from_bytes(md5(shingle).digest()) for shingle in shingles(model)]
    return {bit for bit in range(64) if sum(each >> bit & 1 for each in hashes) > len(hashes) / 2}


@cache
def minhash(model):
    minima = MinHash(num_perm=128, seed=1, scheme="affine32")
    for shingle in shingles(model):
        minima.update(shingle)
    return minima


def dagger(a, b):
    depth = max(map(len, paths(a) + paths(b)))
    levels = [
        differing(*([path[-1] for path in paths(each) if len(path) == level] for each in (a, b)))
        for level in range(1, depth + 1)
    ]
    structure = max(differing(tags(a), tags(b)), sum(levels) / depth)
    has_text = {b""} not in (shingles(a), shingles(b))
    return min(1 - minhash(a).jaccard(minhash(b)), structure) if has_text else structure


def ligre(a, b):
    same_forms = prefix_tree(a, "form") == prefix_tree(b, "form")
    return jaccard(prefix_tree(a, "a"), prefix_tree(b, "a")) if same_forms else math.inf


def gestalt(a, b):
    blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    return 1 - Fraction(2 * sum(block.size for block in blocks), len(a) + len(b))


TWINS = {
    "tree_equality": lambda a, b: paths(a) != paths(b),
    "controls": lambda a, b: jaccard(controls(a), controls(b)),
    "link_paths": lambda a, b: jaccard(link_paths(a), link_paths(b)),
    "taf": lambda a, b: differing(names(a), names(b)),
    "levenseq": lambda a, b: levenshtein(names(a), names(b)) / max(len(names(a)), len(names(b))),
    "dagger": dagger,
    "ligre": ligre,
    "eots": lambda a, b: prefix_tree(a, "a") != prefix_tree(b, "a"),
    "fetterly": lambda a, b: len(simhash(a) ^ simhash(b)) if a.url == b.url else math.inf,
    "webexplor": lambda a, b: gestalt(tags(a), tags(b)) if a.url == b.url else math.inf,
}


@pytest.fixture
def always_indexed(monkeypatch):
    monkeypatch.setattr(indexed, "PLAIN_SCAN_STATES", 0)


@pytest.mark.parametrize("name", TWINS)
def test_a_measure_equals_its_twin(name, always_indexed):
    default = load_measure(name).default_threshold
    for threshold in (
        [None] if default is None else [0, default, 14 if name == "fetterly" else 0.25]
    ):
        measure = load_measure(name)(threshold)
        check_against_a_plain_scan(
            measure,
            models(),
            lambda model: measure.fingerprint(model.page()),  # noqa: B023
            lambda new, state: float(TWINS[name](new, state)) <= measure.threshold,  # noqa: B023
        )


INDEXED = "jaek rted rted_collapsed controls link_paths taf levenseq dagger ligre webexplor".split()


@pytest.mark.parametrize(("name", "threshold"), list(product(INDEXED, [0.02, 0.1])))
def test_the_index_equals_the_plain_scan(name, threshold, always_indexed):
    measure = load_measure(name)(threshold)
    load = cache(measure.load)
    check_against_a_plain_scan(
        measure,
        [measure.fingerprint(model.page()) for model in models()],
        bytes,
        lambda new, state: measure.distance(load(new), load(state), threshold) <= threshold,
    )


@pytest.mark.parametrize("name", ["jaek", "rted", "rted_collapsed", "widgets", "taf", "levenseq"])
def test_the_index_rules_out_most_states(name):
    random, measure, compared = Random(6), load_measure(name)(), Counter()
    plain = measure.distance
    measure.distance = lambda *given: compared.update([seq]) or plain(*given)
    for seq in range(1, 121):
        parts = (f"<x-{random.randrange(30)}><a href=/{random.random()}></a>" for _ in range(20))
        found = page("".join(f"<div>{part}</div>" * 2 for part in parts))
        assert measure.match(measure.fingerprint(found), seq) is None
    assert sum(compared[seq] for seq in range(100, 120)) < 0.05 * 20 * 100


def test_a_search_that_begins_to_tell_warns_once(monkeypatch, caplog):
    monkeypatch.setattr(similarity, "SLOW_COMPARISONS", 3)
    measure = load_measure("taf")(0)
    with caplog.at_level(logging.WARNING):
        for seq in range(1, 31):
            measure.match(measure.fingerprint(page("<hr>" * seq)), seq)
            assert seq > 10 or not caplog.records
    (record,) = caplog.records
    assert "similarity=taf compares each page with about 3 states" in record.getMessage()


def test_gestalt_matching_equals_difflib():
    random = Random(7)
    for _ in range(500):
        a, b = ("".join(random.choices("abc", k=random.randint(1, 25))) for _ in range(2))
        assert gestalt_distance(a, b) == float(gestalt(a, b))
        assert (gestalt_distance(a, b, 0.3) <= 0.3) == (float(gestalt(a, b)) <= 0.3)


def test_gestalt_matching_gives_up_on_the_strict_side(monkeypatch):
    a, b = "ax" * 50, "ay" * 50
    assert gestalt_distance(a, b) == 0.5
    monkeypatch.setattr(addressed, "_MAX_LETTER_PAIRS", 100_000)
    assert 0.5 < gestalt_distance(a, b) < 1


@pytest.mark.parametrize("name", TWINS)
def test_the_port_and_scripts_make_no_difference(name):
    def on(port, script):
        origin = f"{HOME}:{port}"
        return page(f"{script}<a href={origin}/a>{origin}</a><form action={origin}/f>", origin)

    measure = load_measure(name)()
    assert measure.fingerprint(on(81, "")) == measure.fingerprint(on(82, "<script>1</script>"))


def test_controls_are_told_apart_by_name_or_else_by_label():
    assert same("controls", "<input name=q value=1>", "<p><input type=TEXT name=q value=2>")
    assert not same("controls", "<button>Save</button>", "<button>Delete</button>")
    assert not same("controls", "<button><b>Save</b></button>", "<button><b>Delete</b></button>")
    assert same("controls", "<button value=1>Delete</button>", "<button value=2>Delete</button>")
    assert not same("controls", "<input type=image alt=Save>", "<input type=image alt=Delete>")
    assert not same("controls", "<input type=submit value=Save>", "<input type=submit value=Go>")
    assert not same("controls", "<h1>No controls</h1>", "<p>None either")


def test_dagger_judges_pages_without_text_by_their_tags():
    gallery = "<a href=/a><img></a>" * 40
    assert not same("dagger", gallery, "<form><input></form>")
    assert same("dagger", gallery, gallery + "<hr>")


def test_a_link_to_the_page_itself_is_the_same_on_every_page():
    assert same("eots", *(page("<a href=#top></a>", f"{HOME}/{name}") for name in "ab"))
