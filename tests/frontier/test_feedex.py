from random import Random

import pytest

from crawlerlab.frontier.frontier import Frontier, checked, make_observer
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.policy import make_policy
from crawlerlab.web.execution import EXECUTED, encode_execution
from tests.support.graphs import html_response

HOME = "http://site.localhost/"


def order(children, bodies, executed=None, **options):
    """Pages are numbered, and 0 is the first."""
    policy = checked(make_policy({"strategy": "feedex", "robots": "ignore", **options}))
    frontier, observer = Frontier(policy, f"{HOME}0", SiteInputs()), make_observer(policy)
    visited = []
    for visit in frontier.steps():
        visited.append(number := int(visit.url.removeprefix(HOME)))
        links = "".join(f"<a href={child}></a>" for child in children.get(number, ()))
        observation = observer.observe(html_response(visit.url, links + bodies.get(number, "")))
        if executed:
            observation.features[EXECUTED] = encode_execution(executed.get(number, {}))
        frontier.settle(observation)
    return visited


def plain_order(children, code):
    """The definition, with every score computed afresh."""
    paths, pending, visited = {0: [0]}, {0: list(children[0])}, [0]

    def similarity(a, b):
        return 2 * len({*paths[a][1:]} & {*paths[b][1:]}) / (len(paths[a]) + len(paths[b]))

    def score(state):
        closest = max((similarity(state, other) for other in waiting if other != state), default=0)
        return round(code[state] / (sum(code[n] for n in visited) or 1) + 0.5 * (1 - closest), 9)

    while waiting := [state for state in visited if pending[state]]:
        parent = max(waiting, key=score)
        visited.append(child := pending[parent].pop(0))
        paths[child], pending[child] = [*paths[parent], child], list(children[child])
    return visited


@pytest.mark.parametrize("seed", range(25))
def test_the_order_is_that_of_the_definition(seed):
    random = Random(seed)
    children = {number: [] for number in range(70)}
    for number in range(1, 70):
        children[random.randrange(max(0, number - 3 - seed), number)].append(number)
    code = {number: random.choice([0, 0, random.randint(3, 200)]) for number in children}
    bodies = {n: f"<script>{str(n).ljust(size)}</script>" for n, size in code.items() if size}
    assert order(children, bodies) == plain_order(children, code)


def test_in_a_browser_only_characters_that_run_for_the_first_time_count():
    children = {0: [1, 2], 1: [3, 4, 5], 2: [6]}
    known, new = {"s": [(0, 100)]}, {"s": [(50, 300)]}
    assert order(children, {}, {0: known, 1: known}) == [0, 1, 2, 3, 4, 5, 6]
    assert order(children, {}, {0: known, 1: new}) == [0, 1, 3, 4, 5, 2, 6]


@pytest.mark.extra
def test_a_state_that_is_far_from_the_others_goes_first():
    children = {0: [1, 2], 1: [3], 2: [4]}
    bodies = {0: "<p>" * 20, 1: "<p>" * 15, 2: "<hr>" * 20}
    assert order(children, bodies, similarity="rted") == [0, 1, 2, 4, 3]
    assert order(children, bodies) == [0, 1, 2, 3, 4]
