"""A site whose text tries to be markup or formulas. Every name in it contains "zebra"."""

from tests.support.sites import Answer, page, redirect

SECRET = "hunter2-0f9a"
SCRIPT_TITLE = "<script>document.title='zebra'</script><img src=//zebra.localhost/x onerror=1>"
FORMULAS = ["=1+1", "+zebra", "-2+3", "@SUM(1)", "{=1+1}", "<r><t>zebra</t></r>", "\x1b[2Jzebra"]
INVALID_HREF = "http://[zebra/\x1b[2J<b>"

_LINKS = [
    *(f"/zebra/{number}" for number in range(len(FORMULAS))),
    *"/zebra-script /zebra-twin /zebra-old /zebra-gone /zebra-moved-gone /zebra-forbidden".split(),
    *"/zebra-closed /zebra-excluded /zebra.pdf /zebra-listed?zebra_id=1&a=<2>".split(),
    *"mailto:keeper@zebra.example javascript:zebra()".split(),
    *(f"http://far-zebra.localhost:{{port}}/{name}" for name in ("fine", "gone", "shy")),
    INVALID_HREF,
]
_HEAD = (
    '<img src="/zebra.png" alt="zebra"><link rel="zebra-rel" href="/zebra.pdf">'
    '<script src="http://cdn-zebra.localhost:{port}/zebra.js"></script><script>zebra()</script>'
)
_HOME = "http://zebra.localhost:{port}"
_SITEMAP = ["/", "/zebra-new", "/zebra-orphan", "/zebra-other-orphan", "/zebra-listed?a=%3C2%3E"]
_TEXT = {"Content-Type": "text/plain"}


def _titled(title, *hrefs):
    return page(*hrefs, body=f"<title>{title}</title>")


ROUTES = {
    "/": Answer(
        page(*_LINKS, body=_HEAD),
        headers={"Set-Cookie": "zebra=stripes", "X-Zebra": ["zebra", "zèbre"]},
    ),
    **{f"/zebra/{n}": _titled(title, "/zebra-gone") for n, title in enumerate(FORMULAS)},
    "/zebra-script": _titled(SCRIPT_TITLE),
    "/zebra-twin": _titled(SCRIPT_TITLE),
    "/zebra-old": redirect("/zebra-older", 301),
    "/zebra-older": redirect("/zebra-new"),
    "/zebra-new": Answer(
        _titled("New zebra"), headers={"Last-Modified": "Tue, 15 Nov 1994 12:45:26 GMT"}
    ),
    "/zebra-moved-gone": redirect("/zebra-nowhere"),
    "/zebra-forbidden": Answer("zebra", 403),
    "/zebra.pdf": Answer(b"%PDF zebra", headers={"Content-Type": "application/zebra"}),
    "/zebra-listed?zebra_id=1&a=%3C2%3E": _titled("Listed zebra"),
    "/zebra-orphan": _titled("Orphan zebra", "/zebra-other-orphan"),
    "/zebra-other-orphan": _titled("Other zebra", "/zebra-orphan"),
    "/zebra.js": Answer("zebra()", headers={"Content-Type": "text/javascript"}),
    "/fine": "zebra",
    "/shy": Answer("zebra", 999),
    "/robots.txt": Answer(
        f"User-agent: *\nDisallow: /zebra-closed\nSitemap: {_HOME}/zebra.txt", headers=_TEXT
    ),
    "/zebra.txt": Answer("\n".join(_HOME + path for path in _SITEMAP), headers=_TEXT),
}
