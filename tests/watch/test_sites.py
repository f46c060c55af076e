import pytest

from crawlerlab.fetch.messages import FetchResult
from tests.watch.helpers import HOME


def page(text, *links, footer=2025):
    anchors = "".join(f"<a href={link}></a>" for link in links)
    return f"<p>{text}</p>{anchors}<footer>Shop, {text[:1]} department, {footer}</footer>"


def sitemap(*paths, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{HOME}{path}</loc></{entry}>" for path in paths)
    return f"<{root}>{entries}</{root}>"


def found(lab):
    lab.sweep()
    return sorted((row["kind"], row["url"].removeprefix(HOME)) for row in lab.tally.changes)


@pytest.fixture
def shop(lab):
    lab.write('crawl = "site"')
    lab.pages |= {
        "/": page("home", "a", "b"),
        "/a": page("a", "c"),
        "/b": page("b"),
        "/c": page("c"),
    }
    assert found(lab) == []
    return lab


def test_added_removed_and_changed_pages(shop):
    shop.pages |= {"/": page("home", "a", "b", "d"), "/a": page("a!"), "/b": 404, "/d": page("d")}
    assert found(shop) == [("added", "d"), ("changed", "a"), ("removed", "b"), ("removed", "c")]
    assert found(shop) == []
    shop.pages["/b"] = page("b")
    assert found(shop) == [("added", "b")]


def test_one_change_on_many_pages_is_one_alert(shop, hook):
    shop.write(f'crawl = "site"\nnotify = "{hook.url}"')
    shop.pages = {path: html.replace("2025", "2026") for path, html in shop.pages.items()}
    shop.pages["/b"] = page("b is on sale", footer=2026)
    assert found(shop) == [("changed", ""), ("changed", "b")]
    footer, sale = (payload["message"] for payload in hook.received)
    assert "on 4 pages" in footer
    assert f"{HOME}c" in footer
    assert "sale" not in footer
    assert "+ b is on sale" in sale
    assert "department" not in sale


def test_new_pages_share_a_message(shop, hook):
    shop.write(f'crawl = "site"\nnotify = "{hook.url}"')
    shop.pages |= {"/b": page("b", "x", "y"), "/x": page("x"), "/y": page("y")}
    assert found(shop) == [("added", "x"), ("added", "y")]
    assert hook.kinds == ["2 added"]


def test_a_failing_page_hides_nothing_behind_it(shop):
    shop.pages |= {"/a": 503, "/c": page("c!")}
    assert found(shop) == [("changed", "c")]
    shop.pages["/a"] = page("a", "c")
    assert found(shop) == []


def test_a_site_that_is_down_loses_no_pages(shop):
    home = shop.pages["/"]
    assert shop.serve(503, 503, 503, home) == [[], [], ["failing"], ["recovered"]]


def test_a_new_page_is_announced_once_it_can_be_read(shop):
    shop.pages |= {"/b": page("b", "x"), "/x": 500}
    assert found(shop) == []
    shop.pages["/x"] = page("x")
    assert found(shop) == [("added", "x")]


def test_a_redirect_is_no_page_of_its_own(shop):
    moved = FetchResult(
        f"{HOME}c", 200, headers={"content-type": "text/html"}, body=page("c").encode()
    )
    shop.pages |= {"/a": page("a", "alias"), "/alias": moved}
    assert found(shop) == []
    shop.pages["/alias"] = 503
    assert found(shop) == []


def test_a_page_that_moved_says_where(shop):
    shop.pages["/b"] = FetchResult(
        f"{HOME}new", 200, headers={"content-type": "text/html"}, body=b"b"
    )
    assert found(shop) == [("added", "new"), ("removed", "b")]
    assert shop.rows()[-1]["summary"] == f"it moved to {HOME}new"


def test_a_page_without_the_selected_part_still_gives_its_links(lab):
    lab.write('crawl = "site"\nselect = "p"')
    lab.pages = {"/": "<a href=a>A</a><a href=b>B</a>", "/a": page("a"), "/b": page("b")}
    assert found(lab) == []
    lab.pages["/"] = "<a href=a>A</a>"
    assert found(lab) == [("removed", "b")]


def test_a_budget_or_a_new_scope_adds_and_removes_nothing(lab):
    lab.pages = {"/": page("home", "1"), **{f"/{n}": page("p", n + 1) for n in range(1, 6)}}
    for keys in ("max_pages = 2", "max_pages = 9", "max_pages = 3", "exclude = '/2$'", ""):
        lab.write(f'crawl = "site"\n{keys}')
        assert found(lab) == []


def test_max_pages_is_kept(lab):
    lab.write('crawl = "site"\nmax_pages = 3')
    lab.sweep(page("home", *range(20), "http://other.localhost/"))
    assert lab.requests == [HOME, f"{HOME}0", f"{HOME}1"]


def test_a_sitemap_with_an_index(lab):
    lab.write('crawl = "sitemap"')
    lab.pages = {f"/{name}": page(name, "unlisted") for name in ("a", "b", "c", "unlisted")}
    lab.pages["/"] = sitemap("1.xml", "2.xml", root="sitemapindex", entry="sitemap")
    lab.pages |= {"/1.xml": sitemap("a"), "/2.xml": sitemap("b")}
    assert found(lab) == []
    lab.pages["/2.xml"] = sitemap("c")[:-9]
    assert found(lab) == []
    lab.pages |= {"/2.xml": sitemap("c"), "/a": page("a!")}
    assert found(lab) == [("added", "c"), ("changed", "a"), ("removed", "b")]
    assert f"{HOME}unlisted" not in lab.requests


@pytest.mark.parametrize("path", ["sitemap.xml", "named-in-robots.xml"])
def test_a_front_page_stands_for_its_sitemap(lab, path):
    lab.write('crawl = "sitemap"')
    lab.pages = {"/": page("home"), f"/{path}": sitemap("a"), "/a": page("a")}
    lab.pages["/robots.txt"] = f"Sitemap: {HOME}{path}" if "robots" in path else 404
    assert found(lab) == []
    lab.pages["/a"] = page("a!")
    assert found(lab) == [("changed", "a")]


def test_a_sitemap_reports_pages_beyond_the_budget(lab):
    lab.write('crawl = "sitemap"\nmax_pages = 1')
    lab.pages = {"/": sitemap("a", "b"), "/a": page("a")}
    assert found(lab) == []
    lab.pages["/"] = sitemap("a", "c")
    assert found(lab) == [("added", "c"), ("removed", "b")]
