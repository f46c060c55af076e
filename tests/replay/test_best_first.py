import pytest

from crawlerlab.analysis.metrics import harvest_rate
from crawlerlab.frontier.frontier import checked, make_observer
from crawlerlab.frontier.topic import Relevance, Topic
from crawlerlab.policy import make_policy
from crawlerlab.replay.driver import SiteReplay
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.replay.results import replay_totals, write_replay
from crawlerlab.replay.site import VisitIndex
from crawlerlab.store.reader import RunReader
from crawlerlab.web.page import Page
from tests.support.graphs import html_response
from tests.support.sites import page

ORIGIN = "http://site.localhost"
FILLER = " ".join(f"word{n}" for n in range(20))


def order(pages, **options):
    policy = checked(make_policy(options))
    observations = [
        make_observer(policy).observe(html_response(ORIGIN + path, html))
        for path, html in pages.items()
    ]
    for observation in observations:
        observation.status = 200
    replay = SiteReplay(VisitIndex.of(f"{ORIGIN}/", observations), policy)
    return [settled.visit.url.removeprefix(ORIGIN) for settled in replay]


def test_pagerank_takes_the_link_that_has_gathered_most():
    pages = {"/": page("/a", "/b", "/c", "/d"), "/a": page("/d", "/x"), "/d": page("/x")}
    # After /a, /d holds 0.52 against 0.36 for /b; then /x holds 0.74.
    assert order(pages, strategy="pagerank") == ["/", "/a", "/d", "/x", "/b", "/c"]


def test_pagerank_survives_a_score_that_rises_many_times():
    hubs = [f"/hub{n}" for n in range(6)]
    pages = {"/": page(*hubs)} | {
        hub: page(*(f"/leaf{n}" for n in range(60)), *hubs) for hub in hubs
    }
    visited = order(pages, strategy="pagerank")
    assert visited == ["/", *hubs, *(f"/leaf{n}" for n in range(60))]


def test_focused_follows_the_most_similar_page():
    pages = {
        "/": page("/bread", "/sky", "/other"),
        "/bread": page("/rye", body="flour and yeast"),
        "/sky": page("/moon", "/mars", body=" Comets and a telescope"),
    }
    visited = order(pages, strategy="focused", topic="comet telescopes")
    assert visited == ["/", "/bread", "/sky", "/moon", "/mars", "/other", "/rye"]


def test_shark_ranks_anchor_text_then_context_then_inheritance():
    home = (
        f"<a href=/plain>see</a> {FILLER} <p>a comet <a href=/context>here</a></p> {FILLER}"
        f" <a href=/anchor>comet</a> {FILLER} <a href=/last>see</a>"
    )
    visited = order({"/": home}, strategy="shark", topic="comet")
    assert visited == ["/", "/anchor", "/context", "/plain", "/last"]


def test_shark_tunnels_through_a_page_that_is_off_the_topic():
    pages = {
        "/": page("/on", "/off"),
        "/on": page("/bridge", body=f" {FILLER} comet comet"),
        "/bridge": page("/beyond"),
    }
    assert order(pages, strategy="shark", topic="comet")[2:] == ["/bridge", "/beyond", "/off"]
    assert order(pages, strategy="focused", topic="comet")[2:] == ["/bridge", "/off", "/beyond"]


@pytest.mark.parametrize(
    ("topic", "html", "similarity"),
    [
        ("comet", "<p>The COMETS</p><script>oven oven</script>", 1),
        ("comet", "<p>comet comet comet oven oven oven oven", 0.6),
        ("galaxy", "<title>Galaxies</title>", 1),
        ("彗星", "<p>彗星", 1),
        ("comet", "<style>comet</style>", 0),
    ],
)
def test_similarity_is_the_cosine_of_the_words(topic, html, similarity):
    feature = Topic(topic).describe(Page(f"{ORIGIN}/", html.encode()))
    assert Relevance.unpack(feature).page == similarity


def test_any_strategy_has_a_harvest_rate(serve, crawl, tmp_path):
    comets = {f"/sky/{n}": page(f"/sky/{n + 1}", body=" comet") for n in range(9)}
    site = serve({"/": page("/sky/0", "/a", "/b", "/c"), **comets, "*": "<p>bread"})
    recorded = crawl(site.url, topic="comet")
    rates = {}
    with ReplaySource(recorded.path) as recording:
        for strategy in ("bfs", "focused"):
            policy = recording.policy({"strategy": strategy, "max_pages": 5})
            write_replay(recording, policy, tmp_path / strategy)
            with RunReader(tmp_path / strategy) as run:
                rates[strategy] = harvest_rate(run)
            assert replay_totals(recording, policy).harvest_rate == rates[strategy]
    assert rates == {"bfs": 0.2, "focused": 0.8}
