from random import Random

import pytest

from tests.support.commands import Command, crawl_arguments
from tests.support.sites import Answer, Site, page, redirect

WORDS = "comet telescope orbit bread oven yeast keel anchor harbour rose compost hedge".split()
LAYOUTS = ("<ul><li>{0}</li><li>{0}</li></ul>", "<h1>{0}</h1><p>{0}</p>", "<table><tr><td>{0}")


def tangled_routes():
    """Near and exact duplicates, each kind of redirect, and URLs that only a hop reaches."""
    random = Random(1)
    items = [f"/shelf/{n % 3}/item{n}.html" for n in range(24)]
    odd = [
        *("/old", "/older", "/hop", "/target", "/away", "/to-closed", "/closed/page", "/gone"),
        *("/loop/a", "/loop/b", "/refresh", "/to-other", "/twin/a", "/twin/b", "/nofollow"),
        *("/list?page=1", "/list?page=2", "/list?sort=up", "/notes.txt", "/to-nowhere"),
    ]
    routes = {"/": page(*items[:7], *odd[::2], "http://other.site.localhost:{port}/other")}
    for number, path in enumerate(items):
        text = " ".join(Random(number % 8).choices(WORDS[number % 4 * 3 :][:5], k=120))
        links = "".join(
            f'<a href="{href}">{random.choice(WORDS)}</a>'
            for href in [*random.sample(items, 3), *random.sample(odd, 3), items[number - 1]]
        )
        routes[path] = (
            f"<title>{number}</title>{LAYOUTS[number % 3].format(text)}{links}"
            f"<script>var kind = {number % 5}</script><script src=/s{number % 2}.js></script>"
        )
    return routes | {
        "/robots.txt": "User-agent: *\nDisallow: /closed/",
        "/sitemap.xml": "<urlset><url><loc>http://site.localhost:{port}/orphan</loc></url></urlset>",
        "/older": redirect("/old", 301),
        "/old": redirect("/hop"),
        "/hop": redirect("/target"),
        "/target": page("/behind-target"),
        "/away": redirect("http://elsewhere.localhost:{port}/"),
        "/to-closed": redirect("/closed/page"),
        "/to-other": redirect("http://other.site.localhost:{port}/other"),
        "/to-nowhere": redirect("mailto:someone@example.org"),
        "/loop/a": redirect("/loop/b"),
        "/loop/b": redirect("/loop/a"),
        "/refresh": '<meta http-equiv=refresh content="0; url=/target">',
        "/nofollow": "<meta name=robots content=nofollow>" + page("/never"),
        "/notes.txt": Answer("plain", headers={"Content-Type": "text/plain"}),
        "/shelf/": page("unlinked.html"),
        **dict.fromkeys(("/twin/a", "/twin/b"), page("leaf", "?x")),
        **dict.fromkeys(("/list?page=1", "/list?page=2", "/list?sort=up"), page(*items[-3:])),
        **dict.fromkeys(("/other", "/orphan", "/behind-target", "/shelf/unlinked.html"), page("/")),
        **{
            f"/s{n}.js": Answer(f"{n}", headers={"Content-Type": "text/javascript"}) for n in (0, 1)
        },
    }


@pytest.fixture(scope="session")
def tangled():
    site = Site(tangled_routes())
    yield site
    site.close()


@pytest.fixture(scope="session")
def complete(tangled, tmp_path_factory):
    """The path of a recording that holds all that any policy can reach."""
    path = tmp_path_factory.mktemp("recording") / "complete.sqlite"
    arguments = crawl_arguments(
        url=tangled.url, out=path, network="local", keep_bodies=True, ascend=True, sitemaps=True
    )
    result = Command(arguments, path.parent).wait()
    assert result.status == 0, result.err
    return path
