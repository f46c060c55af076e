from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlerlab.analysis.simulation.corpus import Corpus
from crawlerlab.analysis.simulation.graph import Graph, Web
from crawlerlab.analysis.simulation.reach import Reach, order_is_irrelevant
from crawlerlab.frontier.observation import Hop, Observation
from crawlerlab.frontier.site_inputs import RobotsAnswer
from crawlerlab.policy import make_policy
from crawlerlab.replay.site import VisitIndex
from crawlerlab.web.links import Link

HOME = "http://a.test/"
URLS = [
    *(HOME + path for path in ("", "p", "d/", "d/p", "d/q", "d/e/", "d/e/p", "p?x", "d/?x")),
    *(HOME + path for path in ("closed/p", "d/f.pdf", "r", "s")),
    *("http://a.test:81/d/p", "http://a.test:81/", "http://w.a.test/p", "http://w.a.test/"),
    *("http://b.test/d/p", "http://b.test/d/"),
]
urls = st.sampled_from(URLS)
links = st.builds(
    lambda kind, url: Link(kind, url, url, "a.test" in url),
    st.sampled_from(["a", "a", "a", "iframe", "img"]),
    st.sampled_from([*URLS, "mailto:x@b.test"]),
)


@st.composite
def answers(draw, url):
    kind = "page" if url == HOME else draw(st.sampled_from([*["page"] * 6, "redirect", 404, None]))
    if kind == "page":
        named, nofollow = draw(st.lists(links, max_size=4)), draw(st.integers(0, 15)) == 7
        return Observation(final_url=url, status=200, elements=1, links=named, nofollow=nofollow)
    if kind == "redirect":
        hops = [Hop(url, 301, draw(urls))]
        return Observation(final_url=url, status=301, error="redirected_away", hops=hops)
    return kind and Observation(final_url=url, status=kind)


policies = st.fixed_dictionaries(
    {
        "ascend": st.booleans(),
        "queries": st.booleans(),
        "any_port": st.booleans(),
        "robots": st.sampled_from(["obey", "ignore"]),
        "scope": st.sampled_from(["all", "domain", "host", "origin"]),
        "exclude": st.sampled_from([None, "/e/$"]),
        "strategy": st.sampled_from(["bfs", "bfs", "rndbfs", "dfs", "rndstate", "pagerank"]),
        "window": st.sampled_from([1, 3, 32]),
        "duplicates": st.sampled_from(["skip", "follow"]),
        "max_pages": st.none(),
    }
)


@settings(max_examples=250)
@given(st.tuples(*map(answers, URLS)), policies, st.data())
def test_the_shortcut_equals_the_frontier(observations, options, data):
    site = VisitIndex.of(HOME, filter(None, observations))
    site.inputs.robots["http://a.test"] = RobotsAnswer(200, body=b"User-agent: *\nDisallow: /clo")
    web = Web(Corpus(Path(), "run", make_policy({}), {"a": site}))
    indexes = st.integers(0, len(web.pages) - 1)
    seeds = data.draw(st.lists(indexes, min_size=1, max_size=3, unique=True))
    reach = Reach(Graph(web), make_policy(options))
    has_redirects = any(observation and observation.hops for observation in observations)
    for depth in (None, 0, 1, 2, 4):
        policy = make_policy(options | {"max_depth": depth})
        if order_is_irrelevant(policy):
            (fast,) = reach.crawl(np.array(seeds), [depth])
            slow = web.crawl(policy, seeds, seed=1)
            assert fast[:2] == slow[:2]
            # A hop may spare the frontier a visit, which depends on the order.
            assert has_redirects or fast.not_recorded_share == slow.not_recorded_share


def test_a_policy_whose_order_matters_takes_no_shortcut():
    assert order_is_irrelevant(make_policy({"max_pages": None, "strategy": "dfs"}))
    for options in (
        {"max_pages": 5},
        {"strategy": "dfs", "max_depth": 3},
        {"strategy": "jaw"},
        {"dive": True, "max_depth": 3},
        {"similarity": "url_path"},
        {"similarity": "exact"},
        {"sample": "alternate"},
        {"fold": "index"},
        {"discover": "markup"},
    ):
        assert not order_is_irrelevant(make_policy({"max_pages": None} | options))
