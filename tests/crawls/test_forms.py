import secrets
from urllib.parse import parse_qs

import pytest

from tests.crawls import picky_forms
from tests.support.commands import findings, query
from tests.support.sites import Answer, page, redirect

FORMS = """<form action=/search><input name=q></form>
<form method=post action=/join><input type=hidden name=t value=%s>
<input type=email name=mail></form>
<form method=post action=/logout><button>Leave</button></form>"""
CONFIRM = "<form method=post action=/confirm><input type=hidden name=step value=%s></form>"


def site_with_tokens(serve):
    """Only the latest token is good, and only with the cookie that came with it."""
    tokens = []

    def with_forms(request):
        tokens.append(secrets.token_hex(8))
        return Answer(
            page("/a", "/b", body=FORMS % tokens[-1]), headers={"Set-Cookie": f"t={tokens[-1]}"}
        )

    def join(request):
        form = parse_qs(request.body.decode())
        good = form["t"] == [tokens[-1]] and request.headers["Cookie"] == f"t={tokens[-1]}"
        return CONFIRM % tokens[-1] if good and "@" in form["mail"][0] else Answer(status=403)

    def confirm(request):
        good = request.body.decode() == f"step={tokens[-1]}"
        return redirect("/welcome", 303) if good else Answer(status=403)

    routes = {"/join": join, "/confirm": confirm, "*": page()}
    return serve(dict.fromkeys(["/", "/a", "/b"], with_forms) | routes), tokens


def test_each_form_is_sent_once_with_a_fresh_token_also_after_a_resume(serve, crawl):
    site, tokens = site_with_tokens(serve)
    whole = crawl(site.url, forms="all")
    assert whole.visited == ["/", "/a", "/b", "/search?q=pebble", "/join", "/confirm"]
    assert set(whole.pages.values()) == {(200, None)}
    assert whole.skipped == {"/logout": "logout"}
    assert not any(token.encode() in whole.path.read_bytes() for token in tokens)

    part = crawl(site.url, forms="all", max_pages=3)
    assert findings(crawl(site.url, forms="all", out=part.path).path) == findings(whole.path)


def test_get_sends_no_post(serve, crawl):
    site, _ = site_with_tokens(serve)
    assert crawl(site.url, forms="get").visited == ["/", "/a", "/b", "/search?q=pebble"]
    assert {seen.method for seen in site.requests} == {"GET"}


def test_a_form_that_logs_out_by_a_hidden_field_is_not_sent(serve, crawl):
    form = "<form method=post action=/{}><input type=hidden name={} value={}></form>"
    forms = [("a", "do", "logout"), ("b", "logout", "1"), ("c", "logout_url", "home")]
    site = serve({"/": "".join(form.format(*each) for each in forms), "*": page()})
    assert crawl(site.url, forms="all").visited == ["/", "/c"]


def test_picky_forms_succeed_repeatably_in_a_few_visits_each(serve, crawl):
    options = {"strategy": "explorer", "forms": "all"}
    site = serve(picky_forms.routes())
    whole = crawl(site.url, **options)
    assert {seen.target for seen in site.requests} >= picky_forms.WON
    assert len(whole.visited) <= 4 * len(picky_forms.WON)

    site = serve(picky_forms.routes())
    order = "SELECT action FROM pages ORDER BY seq"
    refusal = [action or "" for (action,) in query(whole.path, order)]
    before_a_retry = next(seq for seq, action in enumerate(refusal) if "retry" in action)
    part = crawl(site.url, max_pages=before_a_retry, **options)
    resumed = crawl(site.url, out=part.path, **options)
    assert resumed.visited == whole.visited
    assert query(resumed.path, order) == query(whole.path, order)


@pytest.mark.parametrize("landing", ["/thanks", "/"])
def test_a_write_that_shows_only_on_the_forms_page_is_found_after_a_redirect(serve, crawl, landing):
    written = []

    def profile(request):
        if request.method == "GET":
            return page("/", *written, body="<form method=post><input name=a></form>")
        written.append("/portrait")
        return redirect(landing, 303)

    site = serve({"/": page("/profile"), "/profile": profile, "*": page()})
    assert "/portrait" in crawl(site.url, strategy="explorer", forms="all").visited


def test_without_follow_up_no_form_is_tried_twice_and_no_page_is_seen_again(serve, crawl):
    site = serve(picky_forms.routes())
    crawl(site.url, forms="all")
    won = {seen.target for seen in site.requests} & picky_forms.WON
    assert won == {"/won/pattern", "/won/label", "/won/upload"}
