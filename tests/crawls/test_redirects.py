"""Redirects, scope and party."""

import pytest

from tests.support.sites import DROP, Answer, page, redirect


def test_redirects_belong_to_their_visit(serve, crawl):
    def gate(request):
        if request.headers["Cookie"] == "open=sesame":
            return "in"
        return redirect("/gate", headers={"Set-Cookie": "open=sesame; Path=/"})

    site = serve(
        {
            "/robots.txt": "User-agent: *\nDisallow: /closed",
            "/": page(
                "/gate", "/loop", "/refresh", "/away", "/file", "/shut", "/bytes", "/timer", "/dead"
            ),
            "/gate": gate,
            "/loop": redirect("/loop2"),
            "/loop2": redirect("/loop"),
            "/refresh": '<base href="/new/"><meta http-equiv=refresh content="0; URL=\'home\'">',
            "/new/home": "home",
            "/away": redirect("http://other.localhost:{port}/"),
            "/file": redirect("file:///etc/hostname"),
            "/shut": redirect("/closed"),
            "/dead": redirect("http://dead.site.localhost:{port}/there"),
            "dead.site.localhost/robots.txt": DROP,
            "/bytes": redirect("/gr\xfcn?a[]=|"),
            "/timer": '<meta http-equiv=refresh content="1800;/logout">',
        }
    )
    run = crawl(site.url)
    assert run.pages == {
        "/": (200, None),
        "/gate": (200, None),
        "/loop": (302, "redirect_loop"),
        "/refresh": (200, None),
        "/away": (302, "redirected_away"),
        "/file": (302, "bad_redirect"),
        "/shut": (302, "robots"),
        "/bytes": (404, None),
        "/timer": (200, None),
        "/dead": (302, "unreachable"),
    }
    assert run.column("SELECT final_url FROM pages WHERE seq = 4") == [site.url + "new/home"]
    assert run.rows("SELECT url, status, location FROM redirects WHERE seq = 5") == [
        (site.url + "away", 302, site.at("other.localhost"))
    ]
    assert run.skipped == {"/closed": "robots", "/there": "unreachable"}
    assert "/gr%FCn?a[]=|" in site.targets()
    assert not {"/closed", "/logout"} & set(site.targets())
    assert not [seen for seen in site.requests if seen.host == "other.localhost"]
    assert b"sesame" not in run.path.read_bytes()


def test_an_endless_chain_of_redirects_is_one_visit(serve, crawl):
    site = serve({"/": page("/0"), "*": lambda seen: redirect(seen.target + "0")})
    assert crawl(site.url, robots="ignore").pages["/0"] == (302, "redirect_loop")
    assert len(site.targets()) == 22


def test_a_subdomain_is_internal_and_a_lookalike_is_not(serve, crawl):
    links = ["http://img.shop.localhost:{port}/i", "http://myshop.localhost:{port}/m"]
    site = serve({"/": page(*links), "/i": "i"})
    run = crawl(site.at("shop.localhost"))
    assert run.column("SELECT internal FROM links") == [1, 0]
    assert run.visited == ["/", "/i"]
    assert crawl(site.at("shop.localhost"), scope="host").skipped == {"/i": "scope"}
    assert crawl(site.at("shop.localhost"), scope="all").visited == ["/", "/i", "/m"]


@pytest.mark.parametrize("scope", ["domain", "origin"])
def test_the_first_page_may_move_to_www(serve, crawl, scope):
    moved = redirect("http://www.site.localhost:{port}/")
    site = serve({"site.localhost/": moved, "/": page("/a"), "/a": "a"})
    run = crawl(site.url, scope=scope)
    assert (run.visited, run.outcomes) == (["/", "/a"], ["exhausted"])


def test_a_first_page_that_moves_to_another_domain_is_followed_only_on_request(serve, crawl):
    home = page("/a", "http://site.localhost:{port}/old", body="<script src=/s.js></script>")
    site = serve({"site.localhost/": redirect("http://new.localhost:{port}/"), "/": home})
    stayed = crawl(site.url, status=1)
    assert stayed.outcomes == ["redirected_away"]
    assert "follow_away" in stayed.err
    assert site.targets("new.localhost") == []

    moved = crawl(site.url, follow_away=True)
    assert moved.visited == ["/", "/a"]
    assert moved.column("SELECT internal FROM links WHERE kind = 'a'") == [1, 0]
    assert moved.column("SELECT third_party FROM scripts") == [0]


def test_prefix_scope_follows_the_slash_that_the_server_adds(serve, crawl):
    site = serve({"/docs": redirect("/docs/"), "/docs/": page("a", "/blog"), "/docs/a": "a"})
    run = crawl(site.url + "docs", scope="prefix")
    assert (run.visited, run.skipped) == (["/docs", "/docs/a"], {"/blog": "scope"})


def test_a_redirect_costs_no_extra_budget(serve, crawl):
    site = serve({"/": redirect("/home"), "/home": page(*range(60)), "*": "leaf"})
    run = crawl(site.url, max_pages=7, robots="ignore")
    assert len(run.visited) == 7
    assert len(site.targets()) == 8
    assert list(run.skipped.values()) == ["page_budget"] * 54


def test_a_redirect_target_leaves_the_frontier_and_a_second_way_there_is_a_duplicate(serve, crawl):
    routes = {"/": page("/1", "/t", "/2"), "/1": redirect("/t"), "/2": redirect("/t"), "/t": "t"}
    run = crawl(serve(routes).url, window=1)
    assert (run.visited, run.skipped) == (["/", "/1", "/2"], {"/t": "redirect_target"})
    assert run.column("SELECT duplicate_of FROM pages") == [None, None, 2]


def test_a_relative_link_that_grows_for_ever_is_a_trap(serve, crawl):
    run = crawl(serve({"*": page("www.b.test/help/")}).url)
    assert len(run.visited) == 5
    assert run.skipped == {"/" + "www.b.test/help/" * 5: "trap"}


def test_cookies_are_those_of_the_moment_of_issue(serve, crawl):
    site = serve(
        {
            "/": page("/sets", "/sibling"),
            "/sets": Answer(page("/later"), headers={"Set-Cookie": ["a=1", "b=2"]}),
            "*": "leaf",
        }
    )
    crawl(site.url, settings={"CONCURRENT_REQUESTS": 1})
    cookies = {seen.target: seen.headers["Cookie"] for seen in site.requests}
    assert (cookies["/sibling"], cookies["/later"]) == (None, "a=1; b=2")


def test_a_script_belongs_to_the_party_at_which_its_redirects_end(serve, crawl, command):
    site = serve(
        {
            "/robots.txt": "User-agent: *\nDisallow: /loader.js",
            "/": "<script src=/loader.js></script><a href=/next>next</a>",
            "/next": "<script src=/loader.js></script>",
            "/loader.js": redirect("http://other.localhost:{port}/tag.js"),
            "/tag.js": "track()",
        }
    )
    sql = "SELECT url, final_url, third_party, bytes FROM scripts"
    row = (f"{site.url}loader.js", site.at("other.localhost", "/tag.js"), 1, 7)
    run = crawl(site.url, robots="pages", max_pages=1)
    assert run.rows(sql) == [row]
    run = crawl(site.url, robots="pages", max_pages=2, out=run.path)
    assert run.rows(sql) == [row, row]
    replayed = run.path.with_name("replayed.sqlite")
    assert command("replay", run.path, "-a", f"out={replayed}").status == 0
    run.path = replayed
    assert run.rows(sql) == [row, row]
