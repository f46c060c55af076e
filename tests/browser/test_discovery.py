"""A rendered crawl finds the links that only the served page, a file or a shadow root holds."""

from tests.crawls import mentions
from tests.support.sites import page

NAMES = "shadow-closed svg noscript redirect-header script-call attached loading".split()
ATTACHED = """<p id=host></p><script>
host.attachShadow({mode: "open"}).innerHTML = `<a href="${[..."dnuof"].reverse().join("")}">a</a>`
</script>"""


LOADING = """<script>new WebSocket(`ws://${location.host}/socket`); fetch("data:,");
fetch([..."atad"].reverse().join("").slice(Math.random()))</script>"""


def test_rendering_loses_no_mention(serve, crawl):
    home = page(*(f"/{name}/" for name in NAMES))
    data = mentions.file("application/json", '["/loading/found"]')
    own = {"/": home, "/attached/": ATTACHED, "/loading/": LOADING, "/loading/data": data}
    site = serve(mentions.routes() | own)
    result = crawl(
        site.url,
        render=True,
        discover="markup,headers,scripts,text",
        max_pages=None,
        exclude="robots",
    )
    visited = result.column("SELECT url FROM pages WHERE url GLOB '*/found'")
    assert {url.split("/")[3] for url in visited} == set(NAMES)
