"""Each of the SoK's measures and strategies, in Chromium. benchmarks/sok_grid.py runs all pairs."""

from itertools import cycle

import pytest

from tests.support.sites import page

STRATEGIES = "bfs dfs rndbfs jaw rndstate feedex".split()
MEASURES = (
    "url url_path url_query simhash tlsh shapes widgets rted rted_collapsed jaek procrawl"
    " histogram phash blockmean pdiff ssim sift"
).split()

# The two differ only in what their script draws, so a crawl that misses that sees one state.
DRAW = """<!doctype html><body><script>document.body.innerHTML = location.pathname == "/"
  ? `<h1>Oaks and elms</h1><ul>${"<li>They stand along the river bank".repeat(4)}</ul>
     <a href=/other>more</a><a href=/copy>again</a>`
  : `<table style="background: navy; color: white; font-size: 40px; margin: 90px 0 0 60px">
     ${"<tr><td>Tide 4:15<td><b>Wind NW</b>".repeat(3)}</table><input type=checkbox>`</script>"""


@pytest.mark.parametrize(("measure", "strategy"), list(zip(MEASURES, cycle(STRATEGIES))))
def test_a_configuration_tells_rendered_pages_apart(serve, crawl, measure, strategy):
    site = serve({"*": DRAW, "/robots.txt": page()})
    options = {"similarity": measure, "strategy": strategy, "viewport": "400x300"}
    result = crawl(site.url, preset="sok", **options)
    assert set(result.pages.values()) == {(200, None)}
    verdicts = result.column("SELECT duplicate_of FROM pages ORDER BY seq")
    assert verdicts == [None, None, None if measure.startswith("url") else 2]


HANDLERS = """<!doctype html><meta charset=utf-8><body><a href=/link>link</a>
<button id=small>s</button><button id=inline onclick="document.title = 'an attribute'">i</button>
<button id=large>l</button><button id=twin>t</button><button id=early>e</button><script>// 🌲🌲
function long() { document.title = "a handler that two of the buttons share " + "%s" }
function ran() { document.title = "a still longer one, which runs as the page loads " + "%s" }
small.onclick = () => { document.title = 1 }
for (const button of [large, twin]) button.addEventListener("click", long)
early.onclick = ran; ran()</script>""" % ("x" * 50, "x" * 200)  # noqa: UP031


def test_artemis_clicks_where_most_code_is_left(serve, crawl):
    site = serve({"/": HANDLERS, "*": page()})
    result = crawl(site.url, strategy="artemis", clicks=True, wait_seconds=0.1)
    clicked = [
        action and action.split('"')[1] for action in result.column("SELECT action FROM pages")
    ]
    assert clicked == [None, "#large", "#inline", "#small", None, "#twin", "#early"]
