from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlerlab.frontier.frontier import Frontier, checked
from crawlerlab.frontier.observation import Hop, Observation
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.policy import make_policy
from crawlerlab.web.links import Link
from tests.frontier.model import Model
from tests.support.graphs import random_graph

ORIGIN = "http://site.localhost"
CLASSIC = ["bfs", "dfs", "rndbfs", "jaw", "rndstate"]


def observe(graph, path):
    hops = []
    if isinstance(graph.get(path), str):
        hops, path = [Hop(ORIGIN + path, 302, ORIGIN + graph[path])], graph[path]
    if path not in graph:
        return Observation(final_url=ORIGIN + path, status=404)
    links = [Link("a", to, ORIGIN + to, True) for to in graph[path]]
    return Observation(final_url=ORIGIN + path, status=200, elements=1, hops=hops, links=links)


def drive(graph, **options):
    """The visits as (path, depth), the skipped paths with their reasons, and the outcome."""
    policy = checked(make_policy({"robots": "ignore", **options}))
    frontier = Frontier(policy, f"{ORIGIN}/", SiteInputs())
    visits = []
    for visit in frontier.steps():
        path = visit.url.removeprefix(ORIGIN)
        frontier.settle(observe(graph, path))
        visits.append((path, visit.candidate.depth))
    outcome = frontier.close()
    skipped = {url.removeprefix(ORIGIN): why for url, why in frontier.skips.drain().items()}
    return visits, skipped, outcome


def paths(graph, **options):
    return [path for path, _ in drive(graph, **options)[0]]


graphs = st.builds(random_graph, st.integers(0, 10**6).map(Random), st.integers(1, 70))
policies = st.fixed_dictionaries(
    {
        "window": st.sampled_from([1, 2, 5, 32]),
        "dive": st.booleans(),
        "max_pages": st.integers(1, 100) | st.just(100),
        "max_depth": st.sampled_from([0, 2, 4, 100, 100]),
        "jaw_width": st.sampled_from([1, 3, None]),
    }
)


@pytest.mark.parametrize("strategy", CLASSIC)
@settings(max_examples=150)
@given(graph=graphs, options=policies, seed=st.integers(0, 9))
def test_visits_equal_those_of_the_obvious_model(strategy, graph, options, seed):
    model = Model(graph, strategy, Random(f"{seed} site.localhost"), **options)
    assert drive(graph, strategy=strategy, seed=seed, **options)[0] == model.visits()


@given(
    graph=graphs,
    options=policies,
    strategy=st.sampled_from(CLASSIC),
    sample=st.sampled_from(["none", "alternate", "random:0.6"]),
)
def test_every_link_is_accounted_for_and_a_budget_cuts_a_prefix(graph, options, strategy, sample):
    options |= {"strategy": strategy, "sample": sample}
    visits, skipped, _ = drive(graph, **options)
    visited = [path for path, _ in visits]
    linked = {link.href for path in visited for link in observe(graph, path).links}
    assert len(visited) == len(set(visited))
    assert linked - set(visited) == set(skipped)
    assert paths(graph, **options | {"max_pages": None})[: options["max_pages"]] == visited


@pytest.mark.parametrize("strategy", CLASSIC)
def test_the_seed_changes_the_random_strategies_only(strategy):
    graph = random_graph(Random(1), 60)
    same = paths(graph, strategy=strategy, seed=0) == paths(graph, strategy=strategy, seed=1)
    assert same != strategy.startswith("rnd")


def test_cotheys_tree_depth_first():
    tree = {"/": ["/b", "/c"], "/b": ["/d", "/e"], "/d": ["/f"]}
    assert paths(tree, strategy="dfs") == ["/", "/b", "/d", "/f", "/e", "/c"]


def test_jaw_goes_down_in_passes_and_no_deeper_than_15():
    graph = {"/": ["/a", "/b", "/c"], "/a": ["/a1", "/a2", "/a3"]}
    assert paths(graph, strategy="jaw", jaw_width=2) == "/ /a /b /a1 /a2 /c /a3".split()
    chain = {"/": ["/1"]} | {f"/{n}": [f"/{n + 1}"] for n in range(1, 30)}
    assert drive(chain, strategy="jaw")[1] == {"/16": "depth"}


def test_sampling_counts_distinct_links_before_the_seen_test():
    graph = {"/": ["/", "/a", "/a", "/b", "/c", "/d"], "/b": ["/c"]}
    visits, skipped, _ = drive(graph, sample="alternate")
    assert [path for path, _ in visits] == ["/", "/b", "/d", "/c"]
    assert skipped == {"/a": "sampled"}
    assert paths(graph, sample="every:3") == ["/", "/c"]


def test_url_measures_and_folding_decide_before_the_fetch():
    graph = {"/": ["/p?a=1", "/p?a=2", "/p?b=1", "/d/", "/d/index.html", "/d?utm_x=1"]}
    assert drive(graph, similarity="url_query")[1] == {"/p?a=2": "similar"}
    assert set(drive(graph, similarity="url_path")[1]) == {"/p?a=2", "/p?b=1"}
    folded = drive(graph, fold="index,slash", ignore_parameters="utm_*")[1]
    assert folded == {"/d/index.html": "similar", "/d?utm_x=1": "similar"}


def test_a_budget_that_leaves_nothing_pending_is_exhaustion():
    assert drive({"/": ["/a"]}, max_pages=2)[2] == "exhausted"
    assert drive({"/": ["/a"]}, max_pages=1)[1:] == ({"/a": "page_budget"}, "page_budget")
