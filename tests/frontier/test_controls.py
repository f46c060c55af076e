from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.page_record import Subrequest
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.policy import make_policy
from crawlerlab.web.controls import OPENED, Control, control_of, control_rel
from crawlerlab.web.links import Link

HOME = "http://site.localhost/"


def control(key, family, url=HOME, before=""):
    action = f'click [{before}"hover #{key}"]'
    return Link("click", f"#{key}", url, True, "", control_rel(key, family), action)


def anchor(path, kind="a", rel=None):
    return Link(kind, path, HOME + path, True, rel=rel)


def request(path, content_type="application/json"):
    return Subrequest(HOME + path, "GET", "fetch", 200, False, content_type=content_type)


def crawl(links, requests=None, **options):
    """Return the visits and the skips. `links` and `requests` go by the `href` of a visit."""
    given = {"url": HOME, "clicks": "true", "similarity": "url", "robots": "ignore", **options}
    frontier, order = Frontier(make_policy(given), HOME, SiteInputs()), []
    for visit in frontier.steps():
        order.append(href := visit.candidate.link.href)
        found = Observation(final_url=visit.url, status=200, elements=1, links=links.get(href, []))
        found.requests = (requests or {}).get(href, [])
        frontier.settle(found)
    frontier.close()
    return order[1:], sorted(frontier.skips.drain().values())


def test_a_link_tells_its_event_and_control():
    assert control_of(control("k", "f")) == Control("hover", "", "k", "f")
    assert control_of(control("k", "f")._replace(rel=None)) is None


def test_a_control_is_one_action_in_every_state_and_a_duplicate_can_reveal_one():
    after = [control(key, key, before='"hover #a", ') for key in "abc"]
    links = {HOME: [control("a", "a"), control("b", "b")], "#a": after}
    assert crawl(links, events="all") == (["#a", "#c", "#b"], ["similar"] * 2)


def test_a_family_that_does_not_pay_waits_and_is_accounted_for():
    links = {HOME: [*(control(key, "row") for key in "abcd"), anchor("page")]}
    assert crawl(links, events="all")[0] == ["#a", "#b", "page", "#c", "#d"]
    assert crawl(links, events="all", max_pages="4")[1] == ["page_budget"] * 2


def test_a_family_goes_first_while_it_makes_new_requests():
    links = {HOME: [control("a", "row"), anchor("page"), control("b", "row"), control("c", "row")]}
    requests = {"#a": [request("item/1")], "#b": [request("item/2")]}
    assert crawl(links, requests, events="all")[0] == ["#a", "#b", "page", "#c"]


def test_the_way_to_a_new_request_is_taken_again_first():
    links = {HOME: [control("a", "open"), anchor("page"), control("b", "open")]}
    links |= {f"#{key}": [control(key * 2, "send", before=f'"hover #{key}", ')] for key in "ab"}
    order, _ = crawl(links, {"#aa": [request("one")]}, events="all")
    assert order == ["#a", "#aa", "#b", "#bb", "page"]


def test_routes_go_first_once_one_has_led_to_a_new_request():
    links = {HOME: [anchor("#/a")], "#/a": [control("a", "send"), anchor("page"), anchor("#/b")]}
    links["#/b"] = [control("b", "send")]
    assert crawl(links, events="all")[0] == ["#/a", "#a", "page", "#/b", "#b"]
    order, _ = crawl(links, {"#a": [request("one")]}, events="all")
    assert order == ["#/a", "#a", "#/b", "#b", "page"]


def test_a_control_of_every_page_is_given_up_after_three_misses():
    links = {HOME: [*map(anchor, "vwxyz")]} | {n: [control("a", "f", HOME + n)] for n in "vwxyz"}
    assert crawl(links, events="all") == ([*"vwxyz", "#a", "#a", "#a"], ["similar"] * 2)


def test_a_duplicates_window_is_visited_unless_a_release_has_recorded_it():
    opened = [anchor("new", "click", OPENED), anchor("old", "click")]
    links = {HOME: [control("a", "a")._replace(rel=None)], "#a": opened}
    assert crawl(links) == (["#a", "new"], ["duplicate_parent"])


def test_what_a_page_has_loaded_is_visited_only_to_be_read():
    links = {HOME: [anchor("a.png", "img"), anchor("b.png", "img"), anchor("c.js", "script")]}
    requests = {HOME: [request("a.png", "image/png"), request("c.js", "text/javascript")]}
    assert crawl(links, requests, discover="all") == (["b.png", "c.js"], ["loaded"])
