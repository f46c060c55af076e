"""Links and decoding, end to end: what a browser would request is what goes on the wire."""

import hashlib
import json

from tests.support.sites import Answer, page

LATIN = {"Content-Type": "text/html; charset=windows-1252"}


def test_links_resolve_as_in_a_browser(serve, crawl):
    cases = {
        "/comment": f'<!--{"x" * 6000}--><base href="/lib/"><a href="one">1</a>',
        "/x/y/p": '<base href="../docs/"><a href="two">2</a>',
        "/space": page("\n  /ta\tb \n"),
        "/invalid": page("/before", "http://[oops/", "/after"),
        "/verbatim": page(
            "/v?flag", "/v?/room/7&amp;z=1&amp;a=2", "/v?", "/v?a[0]={|}", "/%7e/[x]"
        ),
        "/case": page("/k/Qz", "/k/qz", "http://SITE.LOCALHOST:{port}/k/qz"),
        "/bom": Answer(b"\xef\xbb\xbf" + page("/grün").encode(), headers=LATIN),
        "/latin": Answer(page("/&#x3A9;?q=é", "/q?&#x3A9;").encode("cp1252"), headers=LATIN),
    }
    site = serve({"/": page(*cases), **cases})
    run = crawl(site.url)
    expected = [
        *("/", *cases, "/lib/one", "/x/docs/two", "/tab", "/before", "/after"),
        *("/v?flag", "/v?/room/7&z=1&a=2", "/v?", "/v?a[0]={|}", "/%7e/[x]", "/k/Qz", "/k/qz"),
        *("/gr%C3%BCn", "/%CE%A9?q=%E9", "/q?%26%23937%3B"),
    ]
    assert run.visited == expected
    assert sorted(site.targets()) == sorted(expected)
    assert run.column("SELECT href FROM links WHERE url IS NULL") == ["http://[oops/"]
    assert "\n  /ta\tb \n" in run.column("SELECT href FROM links")


def test_unusual_hosts_are_fetched(serve, crawl):
    hosts = ["a_b.site.localhost:{port}", "bücher.site.localhost:{port}"]
    site = serve({"/": page(*(f"http://{host}/x" for host in hosts)), "/x": "x"})
    crawl(site.url)
    assert {seen.host for seen in site.requests if seen.target == "/x"} == {
        "a_b.site.localhost",
        "xn--bcher-kva.site.localhost",
    }


def test_every_kind_of_reference_is_recorded_but_only_navigation_is_followed(serve, crawl):
    site = serve(
        {
            "/": """<link rel=stylesheet href=/s.css><link rel=canonical href=/c>
            <link rel=alternate hreflang=de href=/de><title> A \n title </title>
            <img srcset="/i/w_9,h_9/p.png 1x, data:image/gif;base64,AAAA 2x">
            <a href="/a#top" rel=nofollow> An <b>anchor</b></a><map><area href=/area></map>
            <iframe src=/frame></iframe><video src=/v.mp4></video><form></form>
            <a href="http://other.localhost:{port}/">x</a><a href="mailto:a@b.example">m</a>""",
        }
    )
    run = crawl(site.url)
    assert run.visited == ["/", "/a", "/area", "/frame"]
    assert run.rows("SELECT position, kind, href, internal, text FROM links") == [
        (1, "style", "/s.css", 1, ""),
        (2, "canonical", "/c", 1, ""),
        (3, "hreflang", "/de", 1, "de"),
        (4, "img", "/i/w_9,h_9/p.png", 1, ""),
        (5, "a", "/a#top", 1, "An anchor"),
        (6, "area", "/area", 1, ""),
        (7, "iframe", "/frame", 1, ""),
        (8, "media", "/v.mp4", 1, ""),
        (9, "a", site.at("other.localhost"), 0, "x"),
        (10, "a", "mailto:a@b.example", 0, "m"),
    ]
    statistics = "title, elements, images, forms, external_links, tree_depth"
    assert run.rows(f"SELECT {statistics} FROM pages WHERE seq = 1") == [
        ("A title", 17, 1, 1, 1, 4)
    ]


def test_scripts_are_hashed_and_fetched_once_a_site(serve, crawl):
    scripts = """<script> é() </script><script type="application/ld+json">{}</script>
        <script src="/own.js"></script><script src="http://cdn.localhost:{port}/lib.js"></script>
        <script src="/missing.js"></script><script src="/closed.js"></script>"""
    site = serve(
        {
            "site.localhost/robots.txt": "User-agent: *\nDisallow: /closed",
            "cdn.localhost/robots.txt": "User-agent: *\nDisallow: /",
            "/": page("/1", "/2", body=scripts),
            "/1": scripts,
            "/2": scripts + "<script>more</script>",
            "/own.js": "own",
            "/lib.js": "lib",
        }
    )
    run = crawl(site.url)

    def sha512(text):
        return hashlib.sha512(text.encode()).hexdigest()

    assert run.rows("SELECT url, sha512, bytes, third_party FROM scripts WHERE seq = 2") == [
        (None, sha512(" é() "), 6, 0),
        (site.url + "own.js", sha512("own"), 3, 0),
        (site.at("cdn.localhost", "/lib.js"), sha512("lib"), 3, 1),
        (site.url + "missing.js", None, None, 0),
        (site.url + "closed.js", None, None, 0),
    ]
    assert sorted(site.targets()) == ["/", "/1", "/2", "/lib.js", "/missing.js", "/own.js"]
    assert [seen.target for seen in site.requests if seen.host == "cdn.localhost"] == ["/lib.js"]
    assert run.rows("SELECT links, scripts, lines FROM coverage") == [
        (2, 3, None),
        (2, 3, None),
        (2, 4, None),
    ]


def test_items_go_to_a_feed_one_of_each_kind_a_visit(serve, crawl, tmp_path):
    site = serve({"/": page("/a", body="<script>1</script>"), "/a": "a"})
    crawl(site.url, flags=["-O", "items.jsonl"])
    items = [json.loads(line) for line in (tmp_path / "items.jsonl").read_text().splitlines()]
    assert [item["seq"] for item in items] == [1, 1, 1, 1, 2, 2, 2, 2]
    assert items[0]["url"] == site.url
    assert items[1]["links"][0]["href"] == "/a"
    assert items[2]["scripts"][0]["bytes"] == 1
    assert list(items[2]["scripts"][0]) == ["url", "sha512", "bytes", "third_party"]  # as released
    assert (items[7]["links"], items[7]["scripts"]) == (1, 1)


def test_rules_give_each_skipped_link_its_reason(serve, crawl):
    links = ["/a/b/c.html", "/f.PDF", "/q?x", "/no", "/x/x/x/x/x", "/" + "l" * 9000]
    site = serve({"/": page(*links, "http://site.localhost:1/port"), "*": "leaf"})
    run = crawl(site.url, exclude="/no$|/x/", queries=False, any_port=False, ascend=True)
    assert run.visited == ["/", "/a/b/c.html", "/a/b/", "/a/"]
    assert {reason for path, reason in run.skipped.items() if "/x/" in path} == {"excluded"}
    assert [run.skipped[path] for path in ("/f.PDF", "/q?x", "/no", links[-1], "/port")] == [
        *("extension", "query", "excluded", "too_long", "port")
    ]
