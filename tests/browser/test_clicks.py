from itertools import count

import pytest

from crawlerlab.demo import serve as serve_demo
from tests.support.commands import findings
from tests.support.sites import Answer, in_turn, page, redirect


@pytest.fixture(scope="module")
def demo():
    with serve_demo() as server:
        yield server


def test_clicks_find_every_state_of_the_application_and_a_resumed_crawl_the_same(demo, crawl):
    url, states = f"{demo.url}app/", demo.site.truth().app_states
    options = {"clicks": True, "strategy": "rndbfs", "seed": 3}
    whole = crawl(url, **options)
    found = dict(whole.rows("SELECT title, final_url FROM pages WHERE duplicate_of IS NULL"))
    assert found.keys() == {state.title for state in states}
    assert all(found[state.title].endswith(state.route) for state in states if state.route)

    part = crawl(url, max_pages=4, **options)
    assert findings(crawl(url, out=part.path, **options).path) == findings(whole.path)

    static = crawl(url)
    assert len(static.visited) == 1
    assert "render=true" in static.out


SHOP = """<body><script>
const show = text => document.title = text;
if (!localStorage.agreed) document.write(`<button id=agree
  onclick="localStorage.agreed = 1; this.remove(); show('agreed')">Agree</button>`);
document.addEventListener("click", event => event.target.id == "delegated" && show("delegated"));
</script>
<span id=delegated style="cursor: pointer">More</span>
<button hidden onclick="show('hidden')">x</button><button disabled onclick="show('off')">x</button>
<button onclick="fetch('/logout')">Log out</button>
<button id=door onclick="location = '/signout'">🚪</button>
<button id=key onclick="fetch('/api/logout')">🔑</button>
<button id=go onclick="location = '/reached'">Go</button>
<button id=window onclick="window.open('/opened')">Open</button>
<form onsubmit="show('typed ' + this.mail.value); return false"><input type=email name=mail></form>
<form method=post action=/order><input type=hidden name=token value=%s>
  <input type=number name=count min=3 max=3><button name=do value=buy>Buy</button></form>"""


def test_clicks_and_forms_act_as_a_user_would_but_never_log_out(serve, crawl):
    tokens = []

    def shop(request):
        tokens.append(f"secret{len(tokens)}")
        return SHOP % tokens[-1]

    def order(request):
        good = request.body.decode() == f"token={tokens[-1]}&count=3&do=buy"
        return redirect("/ordered", 303) if good else Answer(status=403)

    site = serve({"/": shop, "/order": order, "*": lambda seen: f"<title>{seen.target}</title>"})
    result = crawl(site.url, clicks=True, forms="all", max_depth=1)
    titles = set(result.column("SELECT title FROM pages WHERE title IS NOT NULL"))
    assert titles == {"agreed", "delegated", "/reached", "typed fern@example.com", "/ordered"}
    assert result.rows("SELECT action, error FROM pages WHERE error IS NOT NULL") == [
        ('click ["#door"]', "redirected_away")
    ]
    assert not {"/logout", "/signout", "/api/logout"} & {*site.targets()}
    assert f"{site.url}opened" in result.column("SELECT url FROM links WHERE kind = 'click'")
    assert b"secret" not in result.path.read_bytes()


def test_a_route_is_one_address_by_whichever_clicks_it_is_reached(serve, crawl):
    button = """<button id={0} onclick="history.pushState(0, '', '/{0}')">{0}</button>"""
    site = serve({"/": page(body=button.format("a") + button.format("b"))})
    result = crawl(site.url, clicks=True, similarity="url", max_pages=20)
    assert result.outcomes == ["exhausted"]
    assert result.column("SELECT count(DISTINCT final_url) FROM pages") == [3]


BANNER = """<body><script>
document.title = document.cookie;
function agree(banner) {
  document.cookie = "agreed=1; path=/; max-age=999";
  document.cookie = "theme=; max-age=0";
  banner.outerHTML = `<p><button id=more onclick="this.outerHTML = '<hr><hr>'">More</button>`;
}
if (!document.cookie.includes("agreed"))
  document.write("<button id=agree onclick=agree(this)>Agree</button>");
</script>"""


def test_a_banner_that_sets_a_cookie_is_there_again_for_the_next_path(serve, crawl):
    first = Answer(BANNER, headers={"Set-Cookie": "theme=dark"})
    result = crawl(serve({"/": in_turn(first, BANNER)}).url, clicks=True)
    assert result.rows("SELECT action, error, title FROM pages ORDER BY seq") == [
        (None, None, "theme=dark"),
        ('click ["#agree"]', None, "theme=dark"),
        ('click ["#agree", "#more"]', None, "theme=dark"),
    ]
    assert "agreed" in result.column("SELECT name FROM cookies")


def test_a_click_neither_writes_to_an_excluded_url_nor_logs_out_past_other_rules(serve, crawl):
    script = (
        "fetch('/items/read'); fetch('/items/drop', {method: 'POST'});"
        "fetch('/other', {method: 'POST'}); fetch('/items/logout'); fetch('/do?act=logout')"
    )
    buttons = f"""<button onclick="{script}">a</button>
        <button onclick="location = '/logout?now'">b</button>"""
    site = serve({"/": buttons})
    crawl(site.url, clicks=True, exclude="/items/", queries=False, max_depth=1)
    assert set(site.targets()) == {"/", "/items/read", "/other"}


def test_a_path_sends_the_same_form_again_and_not_one_with_the_same_fields(serve, crawl):
    form = "<form method=post action={}><button>Go</button></form>".format
    tokens = count()
    button = "<button id=more onclick=\"this.outerHTML = '<title>more</title>'\">More</button>"
    site = serve(
        {
            "/": lambda seen: form("/drop") + form(f"/edit?once={next(tokens)}"),
            "/drop": "<title>dropped</title>",
            "/save": "<title>saved</title>",
            "*": form("/save") + button,
        }
    )
    result = crawl(site.url, clicks=True, forms="all")
    titles = result.column("SELECT title FROM pages WHERE title IS NOT NULL")
    assert sorted(titles) == ["dropped", "more", "saved"]
    assert site.targets().count("/drop") == 1


def test_a_menu_that_only_a_style_reveals_is_a_state(serve, crawl):
    menu = """<button id=menu onclick="items.style.display = ''">Menu</button>
        <p id=items style="display: none"><button id=item onclick="location = '/item'">Item"""
    site = serve({"/": menu, "/item": page()})
    result = crawl(site.url, clicks=True)
    assert result.rows("SELECT action, duplicate_of FROM pages ORDER BY seq") == [
        (None, None),
        ('click ["#menu"]', None),
        ('click ["#menu", "#menu"]', 2),
        ('click ["#menu", "#item"]', None),
    ]


AWKWARD_FORMS = """<base target=_blank>
<form method=post action=/image><input type=image name=at width=20 height=20></form>
<form method=post action=/enabled><input name=a oninput="this.form.go.disabled = false">
  <button name=go value=1 disabled>Go</button></form>
<form method=post action=/outer id=outer></form><form method=post action=/last></form>
<script>outer.append(Object.assign(document.createElement("form"), {action: "/inner"}))</script>
<span onclick="fetch('/bye')"><img alt="Log out" width=9 height=9></span>"""


def test_awkward_forms_are_sent_as_a_browser_would_and_an_icon_does_not_log_out(serve, crawl):
    site = serve({"/": AWKWARD_FORMS, "*": page()})
    crawl(site.url, clicks=True, forms="all")
    assert {seen.target: seen.body for seen in site.requests if seen.method == "POST"} == {
        "/image": b"at.x=1&at.y=1",
        "/enabled": b"a=pebble&go=1",
        "/outer": b"",
        "/last": b"",
    }
    assert not {"/inner?", "/bye"} & {*site.targets()}


def test_going_back_does_not_reach_an_earlier_visit(serve, crawl):
    back = "<title>back</title><script>history.back(); history.go(-1)</script>"
    site = serve({"/": page("/back"), "/back": back})
    result = crawl(site.url, render=True)
    assert result.column("SELECT final_url FROM pages ORDER BY seq") == [
        site.url,
        f"{site.url}back",
    ]


def test_a_control_named_like_a_method_of_its_form_costs_no_visit(serve, crawl):
    site = serve({"/": "<form><input name=matches></form><button>More</button>"})
    result = crawl(site.url, clicks=True, max_depth=1)
    assert result.column("SELECT error FROM pages") == [None, None]
