import math
import random

import pytest

from crawlerlab.watch.content.reader import read_view
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.diff import text
from crawlerlab.watch.diff.comparison import compare
from crawlerlab.watch.diff.text import Edit, compare_lines
from crawlerlab.watch.diff.tree import compare_trees
from crawlerlab.watch.options import SCORES, TREE_KINDS
from tests.watch.helpers import HOME, png, view, watch

ALL_KINDS = f"kinds = {['content', *TREE_KINDS]}\n"
CARD = "<div><h2>{0}</h2><p>About {0}</p></div>"


def changed(old, new, keys="", content_type="text/html"):
    return compare(view(old, keys, content_type), view(new, keys, content_type), watch(keys))


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ("<p>a</p>", "<p>b</p>", {"content"}),
        ("<p>5</p><p>6</p>", "<p>6</p><p>7</p>", {"content"}),
        ("<p>a</p>", "<p>a</p><hr>", {"structure"}),
        ("<p>a</p>", "<p>a</p><p>b</p>", {"content", "structure"}),
        (CARD.format("a"), f"<section>{CARD.format('a')}</section>", {"structure"}),
        ("<p>a</p>", "<div><p>a</p></div>", {"structure"}),
        ("<p>a</p><hr><img>", "<p>a</p><img><hr>", {"structure"}),
        ("<p class=x>a</p>", "<p class=y>a</p>", {"attribute"}),
        ("<p>a</p>", "<p style='color: red'>a</p>", {"attribute"}),
        ("<style>p {}</style>a", "<style>b {}</style>a", {"attribute"}),
        ("<script>x()</script>a", "<script>y()</script>a", {"behaviour"}),
        ("<p>a</p>", "<p>a</p><script src=/x.js></script>", {"behaviour"}),
        ("<p onclick=x()>a</p>", "<p onclick=y()>a</p>", {"behaviour"}),
        ("<p>a</p>", "<h1>a</h1>", {"type"}),
        ("<p>a</p>", "<h1>b</h1>", {"type", "content"}),
        ("<ul><li>a<li>b</ul>", "<ol><li>a<li>b</ol>", {"type"}),
        (f"<div>{CARD.format('a')}</div>", f"<main>{CARD.format('a')}</main>", {"type"}),
        ("<p class='x y' id=z nonce=1>a<!-- 1 -->", "<p id=z class='y x' nonce=2>a\n", set()),
    ],
)
def test_each_kind_is_told_apart_and_can_be_selected(old, new, kinds):
    change = changed(old, new, ALL_KINDS)
    assert {finding.kind for finding in (change.findings if change else [])} == kinds
    for kind in ("content", *TREE_KINDS):
        assert (changed(old, new, f'kinds = "{kind}"') is not None) == (kind in kinds)


def test_a_tree_edit_names_its_level():
    (finding,) = changed("<main><p class=x>a", "<main><p class=y>a", ALL_KINDS).findings
    assert finding.lines == ('* attribute, level 4, body > main > p: class "x" became "y"',)


def test_the_order_of_siblings_can_be_ignored():
    old, new = ("".join(map(CARD.format, names)) for names in ("abc", "cab"))
    moves = [f for f in changed(old, new, ALL_KINDS).findings if f.kind == "structure"]
    assert len(moves) == 1
    assert changed(old, new, ALL_KINDS + "ignore_order = true") is None


def test_trivial_differences_can_be_tolerated():
    page = "<script src=/static/application.js?v={}></script>a".format
    assert changed(page(1), page(2), ALL_KINDS)
    assert not changed(page(1), page(2), ALL_KINDS + "tolerance = 0.1")
    assert changed(page(1), "<script src=//evil/x.js></script>a", ALL_KINDS + "tolerance = 0.1")


def test_trees_have_edits_exactly_when_they_differ():
    dice, rules = random.Random(1), watch(ALL_KINDS)

    def markup(depth):
        if not depth or dice.random() < 0.2:
            return dice.choice(["a", "b", "<hr>"])
        tag = dice.choice(["div", "section", "div class=x"])
        return f"<{tag}>{''.join(markup(depth - 1) for _ in range(2))}</{tag.split()[0]}>"

    for _ in range(150):
        parts = [markup(3) for _ in range(3)]
        other = [*dice.sample(parts, 2), dice.choice([markup(3), *parts])]
        old, new = (
            read_view(Capture(HOME, "text/html", "".join(side).encode()), rules).tree
            for side in (parts, other)
        )
        assert bool(compare_trees(old, new)) == (old.digest != new.digest)


def test_a_deep_tree_needs_no_recursion():
    assert changed("<div>" * 3000 + "a", "<div>" * 3000 + "b", ALL_KINDS).matters


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        ("words", 2 / 10),
        ("jaccard", 2 / 4),
        ("cosine", 1 - 4 / 5),
        ("johnson", 2 + 0 + 2),
        ("proportional", (1 + 0 + 2 / 6 + 1) / 4),
        ("tree", 1 / 9),
    ],
)
def test_scores_match_their_definitions(score, expected):
    old = "<h1>Trees</h1><p>oak elm birch <a href=/1>maple</a>"
    new = "<h1>Trees</h1><p>oak elm birch <a href=/2>larch</a>"
    assert changed(old, new, f'score = "{score}"').score == pytest.approx(expected)
    assert changed(new, old, f'score = "{score}"').score == pytest.approx(expected)


@pytest.mark.parametrize("score", SCORES)
def test_one_character_of_a_price_is_caught_by_every_score(score):
    page = ("<p>Some words about the product." * 300 + "<p>$19.9{}").format
    change = changed(page(8), page(9), f'score = "{score}"')
    assert change.matters
    assert change.score > 0


def test_the_visual_score_is_the_share_of_pixels():
    assert changed(png(), png((0, 0, 10, 50)), content_type="image/png").score == pytest.approx(
        0.05
    )
    assert math.isclose(
        changed(png(), png(size=(100, 125)), "score = 'visual'", "image/png").score, 0.2
    )


@pytest.mark.parametrize(("table_bits", "most_edits"), [(10**9, 0), (0, 99), (0, 1)])
def test_a_line_diff_holds_both_texts(monkeypatch, table_bits, most_edits):
    monkeypatch.setattr(text, "_MAX_EDITS", most_edits)
    monkeypatch.setattr(text, "_MAX_TABLE_BITS", table_bits)
    dice = random.Random(2)
    for _ in range(200):
        old, new = (
            [" ".join(dice.choices("abc", k=2)) for _ in range(dice.randrange(7))] for _ in "12"
        )
        edits = [x if isinstance(x, Edit) else Edit(x, x) for x in compare_lines(old, new)]
        assert ["".join(run[1] for run in e.runs) for e in edits if e.before] == old
        assert ["".join(run[2] for run in e.runs) for e in edits if e.after] == new


def test_a_long_line_is_shortened_around_its_change():
    before, after = Edit(*(f"{'word ' * 200}{n}{' word' * 200}" for n in ("old", "new"))).describe()
    assert "word old word" in before
    assert "word new word" in after
    assert len(after) < 300


def test_text_without_spaces_is_compared_by_character():
    assert Edit("价格是九元", "价格是十元").changed_words == (("九", "十"),)
