from collections import Counter
from random import Random

import pytest

from crawlerlab.analysis.estimates import SampledVisit, estimate
from crawlerlab.errors import InputError
from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.samplers import make_sampler, template_of
from crawlerlab.web.links import Link

ORIGIN = "http://a.test"


def admitted(sampler, paths, page="/", origin=ORIGIN):
    batch = Batch(Observation(final_url=origin + page))
    batch.add(Link("a", path, origin + path, True) for path in paths)
    sampler.admit(batch)
    assert len(batch.links) + len(batch.refused) == len(paths)
    return [url.removeprefix(origin) for url in batch.links]


def images(visited, unvisited, sample="stratified"):
    visits = [SampledVisit(ORIGIN + path, 1, n if n is None else (n, 0, 0)) for path, n in visited]
    return estimate(visits, [ORIGIN + path for path in unvisited], sample).statistics["images"]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("/shop/12/view", "/shop/7/edit", True),
        ("/blog/first/", "/blog/second/index.html", True),
        ("/find?a=1&b=2", "/find?b=0&a=0", True),
        ("/find?a=1", "/find?b=1", False),
        ("/shop/a.html", "/blog/a.html", False),
        ("/intro.html", "/genindex.html", False),
        ("/intro.html", "/release-15.html", False),
    ],
)
def test_templates(one, other, same):
    assert (template_of(ORIGIN + one) == template_of(ORIGIN + other)) == same


def test_each_template_gets_its_share_and_a_url_one_chance():
    sizes = {"shop": 200, "blog": 30, "help": 3, "about": 1}
    paths = [f"/{folder}/p{n}x" for folder, size in sizes.items() for n in range(size)]
    sampler = make_sampler("stratified", 0)
    first = admitted(sampler, paths)
    taken = Counter(path.split("/")[1] for path in first)
    assert taken == {"shop": 40, "blog": 6, "help": 2, "about": 1}
    assert admitted(sampler, paths[::-1]) == first[::-1]
    assert admitted(make_sampler("stratified", 0), paths, origin=f"{ORIGIN}:81") == first
    assert admitted(make_sampler("stratified", 1), paths) != first


def test_a_folder_for_each_item_does_not_defeat_the_sampler():
    names = ["".join(Random(n).choices("abcdefgh", k=9)) for n in range(5000)]
    taken = admitted(make_sampler("stratified:0.1", 0), [f"/{name}/profile" for name in names])
    assert len(taken) == 200 + 480


def test_a_paginated_list_is_followed_to_its_end():
    sampler = make_sampler("stratified:0.1", 0)
    for number in range(1, 30):
        later = [f"/list?page={number + step}" for step in (1, 2, 3)]
        items = [f"/item/{number}-{n}" for n in range(5)]
        assert later[0] in admitted(sampler, items + later, f"/list?page={number}")


def test_a_bad_share_is_refused():
    with pytest.raises(InputError, match=r"stratified:0\.2"):
        make_sampler("stratified:20", 0)


def test_weights_restore_the_templates_and_ignore_what_is_no_page():
    visited = [("/a/1", 10), ("/a/2", 10), ("/b/1", 0), ("/b/2", 0), ("/b/3", None), ("/b/4", None)]
    unvisited = [f"/b/{n}" for n in range(5, 17)]
    assert images(visited, unvisited).value == 20 / (2 + 8)
    assert images(visited, unvisited, "alternate").value == 5


def test_translations_stand_for_each_other():
    languages = "de en es fr it nl".split()
    pages = [(f"/{code}/{name}", n) for code in languages for name, n in (("map", 9), ("faq", 1))]
    visited = [*pages[0:8:2], *pages[9::2]]
    assert images(visited, [page[0] for page in pages if page not in visited]).value == 5


def test_only_a_census_is_certain():
    visited = [("/a/1", 0), ("/a/2", 0)]
    assert images(visited, []) == (0, 0, 0)
    assert images(visited, ["/a/3"]).high > 0
    assert images(visited[:1], ["/a/3"]) == (0, None, None)


def test_the_intervals_hold_where_their_assumption_does():
    random = Random(0)
    pages = [(f"/{'ab'[n % 2]}/{n}", int(random.lognormvariate(n % 2, 1))) for n in range(400)]
    truth = sum(count for _, count in pages) / len(pages)
    found = []
    for _ in range(100):
        random.shuffle(pages)
        found.append(images(pages[:80], [path for path, _ in pages[80:]]))
    assert sum(low <= truth <= high for _, low, high in found) >= 95
    assert max(high - low for _, low, high in found) < 2 * truth
