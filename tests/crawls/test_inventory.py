"""Sitemaps and the checking of targets."""

import gzip

from tests.support.sites import Answer, page, redirect


def sitemap(*paths, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{path}</loc></{entry}>" for path in paths)
    return (
        f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'.encode()
    )


def test_sitemap_urls_come_last_in_file_order_at_depth_0(serve, crawl):
    site = serve({"/": page("/linked"), "/linked": page("/deep"), "/1": page("/child"), "*": "x"})
    files = ["file.xml.gz", "coded.xml", "both.xml.gz", "index.xml", "missing.xml"]
    coded = {"Content-Encoding": "gzip"}
    site.routes |= {
        "/robots.txt": f"Sitemap: {site.url}index.xml\nSitemap: {site.url}list.txt\n",
        "/index.xml": sitemap(*(site.url + f for f in files), root="sitemapindex", entry="sitemap"),
        "/file.xml.gz": gzip.compress(sitemap(site.url + "1", site.url + "deep")),
        "/coded.xml": Answer(gzip.compress(sitemap(site.url + "2")), headers=coded),
        "/both.xml.gz": Answer(
            gzip.compress(gzip.compress(sitemap(site.url + "3"))), headers=coded
        ),
        "/missing.xml": Answer(status=404),
        "/list.txt": f"{site.url}4.pdf\n{site.at('other.localhost')}\n",
    }
    run = crawl(site.url, spider="inventory", max_pages=5)
    assert run.outcomes == ["page_budget"]
    crawl(site.url, spider="inventory", out=run.path)
    assert run.visited == ["/", "/linked", "/deep", "/1", "/2", "/3", "/4.pdf", "/child"]
    assert run.column("SELECT depth FROM pages") == [0, 1, 2, 0, 0, 0, 0, 1]
    assert run.column("SELECT url FROM sitemaps WHERE status = 404") == [site.url + "missing.xml"]
    assert site.targets().count("/index.xml") == 1


def test_without_a_line_in_robots_txt_the_usual_place_is_tried(serve, crawl):
    site = serve({"/": "home"})
    assert crawl(site.url, spider="inventory").visited == ["/"]
    site.routes["/sitemap.xml"] = sitemap(site.url + "orphan")
    assert crawl(site.url, spider="inventory").visited == ["/", "/orphan"]


def test_each_external_target_is_checked_once(serve, crawl):
    targets = {
        "/no-head": (lambda seen: Answer(status=405 if seen.method == "HEAD" else 200), "ok"),
        "/moved": (redirect("/here"), "ok"),
        "/shy": (Answer(status=999), "unverified"),
        "/login": (Answer(status=403), "unverified"),
        "/gone": (Answer(status=410), "broken"),
        "/missing": (Answer(status=404), "broken"),
    }
    other = serve({"/here": "here"} | {path: answer for path, (answer, _) in targets.items()})
    urls = [other.at("other.localhost", path) for path in targets]
    site = serve(
        {"/": page("/again", *urls, body="<img src=/lost.png>"), "/again": page(*urls, "/out")}
    )
    site.routes["/out"] = redirect(other.at("other.localhost", "/partner"))
    settings = {"DOWNLOAD_DELAY": 0.1}
    run = crawl(
        site.url, spider="inventory", check_external=True, check_resources=True, settings=settings
    )
    assert dict(run.rows("SELECT url, verdict FROM checks")) == {
        site.url + "lost.png": "broken",
        other.at("other.localhost", "/partner"): "broken",
        **{url: verdict for url, (_, verdict) in zip(urls, targets.values(), strict=True)},
    }
    assert sorted(other.targets()) == sorted([*targets, "/here", "/partner"])
    assert other.requests[-1].at - other.requests[0].at > 0.4
