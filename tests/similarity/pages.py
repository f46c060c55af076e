"""Small pages and trees for the tests of the measures."""

from crawlerlab.similarity import load_measure
from crawlerlab.similarity.features import TagTree
from crawlerlab.web.page import Page


def page(body, url="http://site.localhost/"):
    return Page(url, f"<!doctype html><meta charset=utf-8><body>{body}".encode())


def same(name, first, second, threshold=None):
    """Whether the second page is a duplicate of the first."""
    measure = load_measure(name)(threshold)
    first, second = (page(each) if isinstance(each, str) else each for each in (first, second))
    assert measure.match(measure.fingerprint(first), 1) is None
    return measure.match(measure.fingerprint(second), 2) == 1


def distance(name, first, second):
    measure = load_measure(name)()
    state, new = (measure.load(measure.fingerprint(each)) for each in (first, second))
    return measure.distance(new, state)


def from_brackets(text):
    """The tree that is written `{a{b}{c}}`."""
    tree, open_nodes = TagTree([], []), []
    for chunk in text.split("{")[1:]:
        if open_nodes:
            tree.child_counts[open_nodes[-1]] += 1
        open_nodes.append(len(tree.tags))
        tree.tags.append(chunk.rstrip("}"))
        tree.child_counts.append(0)
        del open_nodes[len(open_nodes) - chunk.count("}") :]
    return tree
