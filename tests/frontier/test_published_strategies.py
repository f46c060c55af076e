"""Fish-Search, curiosity and Artemis, on small sites whose right order is plain."""

import json
from random import Random

import pytest

from crawlerlab.errors import InputError
from crawlerlab.frontier.frontier import Frontier, checked, make_observer
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.policy import make_policy
from crawlerlab.replay.policies import derive_policy
from crawlerlab.web.execution import EXECUTED, HANDLERS, encode_execution
from crawlerlab.web.links import Link
from tests.support.graphs import html_response

HOME = "http://site.localhost/"


def start(**options):
    policy = checked(make_policy({"robots": "ignore", "window": 1, **options}))
    return Frontier(policy, HOME, SiteInputs()), make_observer(policy)


def walk(links_of, relevant=(), **options):
    """Return the names of the visited pages, and the reason for each skipped one."""
    frontier, observer = start(**options)
    visited = []
    for visit in frontier.steps():
        visited.append(name := visit.url.removeprefix(HOME))
        html = "".join(f"<a href=/{target}></a>" for target in links_of(name) or ())
        text = "comet" if name in relevant else "other"
        frontier.settle(observer.observe(html_response(visit.url, html + text)))
    frontier.close()
    return visited, {url.removeprefix(HOME): why for url, why in frontier.skips.drain().items()}


FISH = {"strategy": "fish", "topic": "comet"}


def test_fish_takes_the_children_of_a_relevant_page_first():
    site = {"": "abc", "a": "d", "b": "ef"}
    assert walk(site.get, ["b"], **FISH)[0] == ["", *"abefcd"]


@pytest.mark.parametrize("dive", [False, True])
def test_a_path_dies_at_its_third_irrelevant_page_in_a_row(dive):
    chain = dict(zip(["", *"abcdef"], "abcdefg", strict=True))
    assert walk(chain.get, (), dive=dive, **FISH) == (["", *"ab"], {"c": "depth"})
    assert walk(chain.get, ["b"], dive=dive, **FISH) == (["", *"abcde"], {"f": "depth"})


def test_a_living_path_takes_up_what_a_dead_one_left():
    site = {"": "ar", "a": "b", "b": "x", "r": "s", "s": "x"}
    assert walk(site.get, ["s"], **FISH) == (["", *"arbsx"], {})


def test_curiosity_leaves_an_endless_calendar_and_tries_every_section():
    sections = [f"{name}/page" for name in "abcdef"]

    def links_of(name):
        if name.startswith("calendar"):
            return [f"calendar/{int(name.partition('/')[2]) + 1}"]
        return [] if name else ["calendar/1", *(f"item/{n}" for n in range(50)), *sections]

    orders = [walk(links_of, strategy="curiosity", max_pages=20, seed=s)[0] for s in range(10)]
    assert all(set(sections) <= set(order) for order in orders)
    assert len(set(map(tuple, orders))) > 5
    assert walk(links_of, strategy="curiosity", max_pages=20, seed=3)[0] == orders[3]


@pytest.mark.parametrize("seed", range(8))
def test_without_a_browser_artemis_is_breadth_first_and_curiosity_misses_nothing(seed):
    random = Random(seed)
    names = [f"{random.choice('abc')}/{number}" for number in range(30)]
    site = {name: random.sample(names, random.randint(not name, 5)) for name in ["", *names]}
    options = {"window": 1 + seed % 3, "dive": seed > 5}
    breadth_first = walk(site.get, **options)[0]
    assert walk(site.get, strategy="artemis", **options)[0] == breadth_first
    assert sorted(walk(site.get, strategy="curiosity", **options)[0]) == sorted(breadth_first)


def test_artemis_takes_the_click_with_the_most_code_left():
    handlers = {
        "small": [["app", 0, 10]],
        "large": [["app", 100, 200]],
        "twin": [["app", 100, 200]],
        "ran_on_load": [["app", 300, 900]],
        "inline": [["text 1", 0, 50]],
        "inline_twin": [["text 1", 0, 50]],
    }
    ran = {None: [(300, 900)], "large": [(100, 180)]}
    frontier, observer = start(strategy="artemis")
    taken = []
    for visit in frontier.steps():
        taken.append(visit.action)
        found = observer.observe(html_response(visit.url, "<a href=/link></a>"))
        found.links += [Link("click", name, HOME, True, action=name) for name in handlers]
        found.features[HANDLERS] = json.dumps(handlers).encode()
        found.features[EXECUTED] = encode_execution({"app": ran.get(visit.action, [])})
        frontier.settle(found)
    assert taken == [None, "large", "inline", "twin", "small", None, "ran_on_load", "inline_twin"]


def test_a_replay_of_clicks_by_artemis_needs_their_handlers():
    with pytest.raises(InputError, match="Record again with -a strategy=artemis"):
        derive_policy(checked(make_policy({"clicks": True})), {"strategy": "artemis"})
