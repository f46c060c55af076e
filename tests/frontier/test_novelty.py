"""`novelty` on small sites that are functions, and on the demo site."""

import os
import random
import re
import subprocess
import sys
from datetime import date, timedelta
from itertools import product
from urllib.parse import parse_qsl, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlerlab.frontier.frontier import Frontier, checked, make_observer
from crawlerlab.frontier.observation import Hop
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.frontier.strategies.novelty.traits import Sketch, parameters, path_words
from crawlerlab.frontier.strategies.novelty.tree import is_date
from crawlerlab.policy import make_policy
from crawlerlab.web.links import Link
from crawlerlab.web.page import Page
from crawlerlab.web.urls import target_of
from tests.support.commands import query
from tests.support.graphs import html_response

WORDS = "amber birch cedar delta ember fjord grove heath inlet jetty knoll lagoon meadow".split()
FACETS = {
    "colour": "red green blue black white".split(),
    "size": "tiny small medium large".split(),
    "brand": "acme bolt crux dyna echo".split(),
    "cloth": "wool silk linen hemp".split(),
    "sort": "price name age".split(),
}


def visits(site, origin="http://site.localhost", moved=(), **options):
    """The targets in order. `site` gives the HTML for one; `moved` maps those that redirect."""
    policy = checked(make_policy({"strategy": "novelty", "robots": "ignore", **options}))
    frontier, observer = Frontier(policy, f"{origin}/", SiteInputs()), make_observer(policy)
    order = []
    for visit in frontier.steps():
        order.append(target := target_of(visit.url))
        final = dict(moved).get(target, target)
        observation = observer.observe(html_response(origin + final, site(final)))
        observation.hops = [Hop(origin + target, 302, origin + final)] if final != target else []
        frontier.settle(observation)
    return order


def box(name, hrefs):
    items = "".join(f'<li><a href="{href}">link</a></li>' for href in hrefs)
    return f'<ul class="{name}">{items}</ul>'


def prose(seed):
    return f"<p>{' '.join(random.Random(seed).choices(WORDS, k=20))}</p>"


def calendar(target, address="/trap/{}/{}"):
    numbers = re.findall(r"\d+", target)
    year, month = map(int, numbers[:2] or (2020, 5))
    months = [divmod(year * 12 + month + step, 12) for step in (-1, 1)]
    return box("pager", [address.format(*each) for each in months])


def calendar_in_the_query(target):
    return calendar(target, "/trap?year={}&month={}")


def calendar_with_days(target):
    if target.count("/") == 4:
        return "<h2>No events</h2>"
    month = target if target != "/trap" else "/trap/2020/5"
    return calendar(target) + box("days", [f"{month}/{day}" for day in range(1, 29)])


def calendar_with_views(target):
    """Several families of link lead to the same few templates, and a notice names the day."""
    view, day = (re.findall(r"/trap/(\w+)/([\d-]+)", target) or [("month", "2020-05-01")])[0]
    day = date.fromisoformat(day)
    return (
        f"<p>No events are scheduled for {day:%A, %B %d, %Y}.</p>"
        + box("views", [f"/trap/{each}/{day}" for each in ("month", "week", "day")])
        + box("pager", [f"/trap/{view}/{day + timedelta(step)}" for step in (-30, 30)])
        + box("days", [f"/trap/day/{day.replace(day=number)}" for number in range(1, 29)])
        + box("export", [f"/trap/{view}/{day}?ical=1"])
    )


def facets(target, address=lambda pairs: f"/trap?{urlencode(pairs)}"):
    words = re.split("[/?&=]", target)[2:]
    chosen = dict(zip(words[::2], words[1::2], strict=True))
    return "".join(
        box("facet", [address(sorted((chosen | {key: value}).items())) for value in values])
        for key, values in FACETS.items()
    )


def facets_in_the_path(target):
    return facets(target, lambda pairs: "/trap" + "".join(f"/{k}/{v}" for k, v in pairs))


def facets_in_boxes_of_their_own(target):
    html = facets(target)
    for key in FACETS:
        html = html.replace('class="facet"', f'class="{key}"', 1)
    return html


def calendar_by_offset(target):
    month = int(target.partition("=")[2] or 0)
    return box("pager", [f"/trap?month={month + step}" for step in (-1, 1)])


TRAPS = [
    calendar,
    calendar_in_the_query,
    calendar_with_days,
    calendar_with_views,
    calendar_by_offset,
    facets,
    facets_in_the_path,
    facets_in_boxes_of_their_own,
]


def with_articles(trap, text=prose, trap_text=str, interlinked=False):
    """Interlinked articles are found from each other, and so breed just as a trap does."""

    def articles(numbers):
        return [f"/articles/{number}" for number in numbers]

    def site(target):
        menu = box("menu", ["/", "/articles/", "/about", "/trap"])
        if target == "/articles/":
            return menu + box("list", articles(range(10 if interlinked else 300)))
        if target.startswith("/articles/"):
            related = articles(random.Random(target).sample(range(300), 4 * interlinked))
            return f"{menu}<article>{text(target)}</article>{box('related', related)}"
        return menu + (trap(target) + trap_text(target) if target.startswith("/trap") else "")

    return site


@pytest.mark.parametrize("trap", TRAPS)
def test_a_trap_takes_under_a_tenth_of_the_budget(trap):
    for seed, *variant in product(range(2), (prose, str), (prose, str), (False, True)):
        order = visits(with_articles(trap, *variant), max_pages=100, seed=seed)
        assert 1 < sum(target.startswith("/trap") for target in order) < 10, variant


def test_articles_with_a_date_in_their_address_do_not_sink_with_the_calendar():
    def site(target):
        if target == "/":
            posts = [f"/2020/5/{first}-{second}" for first in WORDS for second in WORDS]
            return box("posts", posts) + box("menu", ["/trap"])
        return (calendar(target) if target.startswith("/trap") else "") + prose(target)

    assert 1 < sum(target.startswith("/trap") for target in visits(site, max_pages=100)) < 10


def test_what_is_a_date():
    dates = ["/2020/5", "/x/2020-05-01", "/?m=202005", "/?month=-3", "/day/17", "/?d=5%2F1%2F2020"]
    others = ["/2020", "/12/5", "/2020/5/48213", "/?update=1", "/calendar/event/7", "/holiday/3"]
    assert [each for each in dates + others if is_date(f"http://a.localhost:2020{each}")] == dates


def test_the_trap_catches_the_baseline():
    order = visits(with_articles(facets), max_pages=400, strategy="rndbfs", dive=True)
    assert sum(target.startswith("/trap") for target in order) > 200


def test_the_calendar_of_the_demo_site_takes_under_a_tenth(crawl):
    order = crawl(strategy="novelty", max_pages=100).visited
    assert len(order) == 100
    assert 0 < sum(target.startswith("/calendar") for target in order) < 10


def test_rare_views_are_found_among_records_that_share_their_parameter():
    views = ["edit", "history", "export", "login", "search", "upload"]

    def site(target):
        if view := dict(parse_qsl(target[2:])).get("do"):
            return f'<form class="{view}"><input name="{view}"></form>'
        records = [f"/?id={first}-{second}" for first in WORDS for second in WORDS]
        return box("all", [*records, *(f"/?id=amber&do={view}" for view in views)])

    found = " ".join(visits(site, max_pages=15))
    assert all(f"do={view}" in found for view in views)


def test_the_seed_decides_the_order_and_the_port_does_not():
    site = with_articles(facets)
    first = visits(site, "http://site.localhost:8001", max_pages=40)
    assert first == visits(site, "http://site.localhost:41234", max_pages=60)[:40]
    assert first != visits(site, "http://site.localhost:8001", max_pages=40, seed=1)


def test_the_order_does_not_depend_on_pythons_hash_seed():
    script = (
        "from tests.frontier.test_novelty import *;"
        "print(visits(with_articles(facets), max_pages=60, window=4))"
    )
    orders = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(orders) == 1


def test_a_replay_needs_only_the_stored_sketches(crawl, command, tmp_path):
    live = crawl(strategy="novelty", max_pages=40, window=4)
    command("replay", live.path, "-a", "out=again.sqlite")
    assert query(tmp_path / "again.sqlite", "SELECT url FROM pages") == live.rows(
        "SELECT url FROM pages"
    )


TARGETS = ["/", "/a", "/a/", "/a/1", "/a/2", "/a/b/c", "/a?x=1", "/a?x=2&x=3", "/?x=a:b", "/?=&y"]
targets = st.sampled_from(TARGETS)


@settings(max_examples=150)
@given(
    graph=st.fixed_dictionaries({each: st.lists(targets, max_size=6) for each in TARGETS}),
    moved=st.dictionaries(st.sampled_from(TARGETS[1:4]), st.sampled_from(TARGETS[4:])),
    window=st.integers(1, 5),
    dive=st.booleans(),
)
def test_no_link_is_dropped_or_taken_twice(graph, moved, window, dive):
    def site(target):
        return box("first", graph[target][:2]) + box("rest", graph[target][2:])

    def reached(order):
        return {moved.get(target, target) for target in order}

    order = visits(site, moved=moved, window=window, dive=dive)
    assert len(order) == len(set(order))
    assert reached(order) == reached(visits(site, moved=moved, strategy="bfs"))


def test_numbers_and_tokens_are_no_new_words():
    url = "http://a.localhost:81/blog/2024/Help:Faq?id=17&token=9f86d081884c7d65&rev%5B0%5D="
    assert path_words(url) == ("a.localhost", "blog", "#", "help", "faq", "?")
    assert parameters(Link("a", url, url, True), url) == [("id", "#"), ("token", "#"), ("rev[#]",)]


def test_a_sketch_ignores_what_only_names_the_page_and_survives_storage():
    def sketch(name, number):
        html = f'<body class="{name}"><p class="post-{number}"><a href="/x">{prose(0)}</a>'
        return Sketch.of(Page("http://a.localhost/", html.encode()))

    assert sketch("one", 1) == sketch("two", 22) == Sketch.unpack(sketch("one", 1).pack())
    assert all(sketch("one", 1))
