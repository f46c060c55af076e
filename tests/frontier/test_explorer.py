"""`explorer` on small sites that are functions."""

import pytest

from tests.frontier.test_novelty import box, prose, visits

SEEDS = range(3)


def explore(site, **options):
    return visits(site, strategy="explorer", forms="all", follow_up=False, **options)


def form(action, names, button="Save"):
    inputs = "".join(f'<input name="{name}">' for name in names)
    return f'<form method="post" action="{action}">{inputs}<button>{button}</button></form>'


@pytest.mark.parametrize("seed", SEEDS)
def test_each_shape_of_form_is_sent_before_any_is_sent_again(seed):
    home = "".join(form(f"/rate/{name}", ["stars", "why", "who"]) for name in "abcdefgh")
    home += form("/write", ["title", "text"]) + form("/join", ["mail"])
    order = explore(lambda target: home if target == "/" else "", seed=seed)
    assert {target.split("/")[1] for target in order[1:4]} == {"rate", "write", "join"}
    assert len(order) == 11


@pytest.mark.parametrize("seed", SEEDS)
def test_a_form_that_deletes_comes_last(seed):
    home = form("/a", ["id"], "Delete") + form("/b", ["x"]) + box("list", ["/c", "/d", "/e"])
    assert explore(lambda target: home if target == "/" else "", seed=seed)[-1] == "/a"


@pytest.mark.parametrize("seed", SEEDS)
def test_images_wait_for_pages_and_each_folder_gets_a_turn(seed):
    images = [f"/photos/{name}.jpg" for name in "abcdefgh"] + ["/icons/a.png"]
    home = "".join(f'<img src="{image}">' for image in images) + box("menu", ["/x", "/y"])
    order = explore(lambda target: home if target == "/" else "", seed=seed, discover="markup")
    assert set(order[1:3]) == {"/x", "/y"}
    assert {target.split("/")[1] for target in order[3:5]} == {"photos", "icons"}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_value_that_many_links_share_is_tried_before_rare_ones(seed):
    rare = [f"/?do={first}{second}" for first in "ghijk" for second in "ghijk"]
    common = [f"/?do=history&id={number}" for number in range(25)]
    order = explore(lambda target: box("list", rare + common) + prose(target), seed=seed)
    assert any("history" in target for target in order[:4])
