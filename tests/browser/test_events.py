import json
import time
from collections import Counter

from tests.browser.event_pages import CASES, LINKED, routes_of
from tests.crawls import picky_forms
from tests.support.sites import Answer, page

ALL = {"clicks": True, "events": "all"}
THOROUGH = {"clicks": True, "preset": "thorough"}


def stream(request):
    def chunks():
        time.sleep(0.8)  # longer than a page is given to go quiet
        yield b"data: message\n\n"

    return Answer(chunks(), headers={"Content-Type": "text/event-stream"})


def serve_cases(serve, cases):
    routes = routes_of(cases)
    return serve({"/": page(*routes), "/stream": stream, "*": Answer(status=204), **routes})


def found_on(site):
    return {each.removeprefix("/found/") for each in site.targets() if each.startswith("/found/")}


def test_every_way_to_act_is_found_in_at_most_four_visits_a_case(serve, start_crawl):
    site = serve_cases(serve, CASES)
    options = THOROUGH | {"max_pages": 4 * len(CASES)}
    result = start_crawl(site.url, wait_seconds=0.2, **options).wait(timeout=600)
    assert result.status == 0, result.err
    assert found_on(site) == CASES.keys()
    visits = Counter(url.rpartition("/")[2] for url in result.column("SELECT url FROM pages"))
    assert max(visits.values()) <= 4
    assert (visits["wrapped"], visits["hover"]) == (2, 2)
    assert visits["tabs"] == 4  # the page, each tab once, and the link that one reveals
    assert result.column("SELECT action FROM pages WHERE error IS NOT NULL") == []
    assert 'click ["hover #menu", "click #menu>button:nth-of-type(1)"]' in result.column(
        "SELECT action FROM pages"
    )
    sent = json.loads(next(seen.body for seen in site.requests if seen.target == "/found/json"))
    assert sent["mail"].endswith("@example.com")
    assert sent["age"].isdecimal()


def test_links_in_windows_routes_frames_and_shadow_roots_need_no_option(serve, crawl):
    site = serve_cases(serve, LINKED)
    result = crawl(site.url, clicks=True, wait_seconds=0.2)
    assert found_on(site) == LINKED.keys()
    assert result.column("SELECT action FROM pages WHERE action IS NOT NULL") == [
        'click ["html>body:nth-of-type(1)>button:nth-of-type(1)"]'
    ]


def test_controls_that_look_alike_are_tried_on_each_page_in_a_repeatable_order(serve, crawl):
    alike = "<button onclick=go()>Go</button><script>const go = () => tell('%s')</script>"
    site = serve_cases(serve, {name: alike % name for name in "ab"})
    first, second = (crawl(site.url, wait_seconds=0.1, **THOROUGH) for _ in range(2))
    assert found_on(site) == {"a", "b"}
    order = "SELECT url, action FROM pages ORDER BY seq"
    assert first.rows(order) == second.rows(order)


def test_uploads_retries_and_the_second_look_work_in_the_browser(serve, crawl):
    site = serve(picky_forms.routes())
    result = crawl(site.url, wait_seconds=0.1, **THOROUGH)
    assert set(site.targets()) >= picky_forms.WON
    assert len(result.column("SELECT seq FROM pages WHERE via = 'form'")) == 11


LEAVING = """<p ondblclick="fetch('/bye')">Log out</p><p oncontextmenu="fetch('/logout')">a</p>
<select onchange="fetch('/bye')"><option>Account<option>Sign out</select>
<iframe srcdoc="<p onmouseover=&quot;location = '/signout'&quot;>b"></iframe>
<button onclick="confirm('Delete it all?') && fetch('/wipe')">c</button>
<script>setTimeout(() => location = '/logoff', 30000)</script>"""


def test_no_event_logs_out_or_confirms_a_deletion(serve, crawl):
    site = serve({"/": LEAVING})
    result = crawl(site.url, wait_seconds=0.1, **ALL)
    assert len(result.visited) == 5
    assert set(site.targets()) == {"/"}
