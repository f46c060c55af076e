"""A rendered crawl finds the links that only the served page, a file or a shadow root holds."""

from tests.crawls import mentions
from tests.support.sites import page

NAMES = "shadow-closed svg noscript redirect-header script-call attached".split()
ATTACHED = """<p id=host></p><script>
host.attachShadow({mode: "open"}).innerHTML = `<a href="${[..."dnuof"].reverse().join("")}">a</a>`
</script>"""


def test_rendering_loses_no_mention(serve, crawl):
    home = page(*(f"/{name}/" for name in NAMES))
    site = serve(mentions.routes() | {"/": home, "/attached/": ATTACHED})
    result = crawl(site.url, render=True, discover="markup,headers,scripts")
    visited = result.column("SELECT url FROM pages WHERE url GLOB '*/found'")
    assert {url.split("/")[3] for url in visited} == set(NAMES)
