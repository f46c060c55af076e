"""Holds the scripts, the pictures and the states of the single-page application.

No script names a port, so a script's hash is the same on every port.
"""

import json
from importlib.resources import files
from random import Random
from typing import NamedTuple

from crawlerlab.demo.model import Resource


class AppState(NamedTuple):
    """Describes one state of the single-page application, whose script is driven by `STATES`."""

    name: str
    """The element `#app` has this as its `data-state` while the state shows."""
    route: str | None
    """It is None if the state has no address of its own."""
    parent: str | None
    control: str
    """The parent leads here by a `button`, a `div` with a listener, `onclick` or an `anchor`."""
    markup: str

    @property
    def title(self) -> str:
        return f"Planner: {self.name}"


STATES = (
    AppState(
        "overview", "/app/", None, "",
        "<p>Plan a season of observing, baking, planting and sailing in one place.</p>"
        '<div class="tiles"><div><b>3</b> open tasks</div><div><b>12</b> done this month</div>'
        "<div><b>2</b> outings ahead</div></div>",
    ),
    AppState(
        "tasks", "/app/tasks", "overview", "button",
        "<table><tr><th>Task</th><th>Due</th></tr><tr><td>Align the finder scope</td>"
        "<td>Monday</td></tr><tr><td>Feed the starter</td><td>Tuesday</td></tr>"
        "<tr><td>Prune the apple tree</td><td>Saturday</td></tr></table>",
    ),
    AppState(
        "details", None, "tasks", "button",
        "<dl><dt>Task</dt><dd>Align the finder scope on a distant chimney</dd><dt>Needs</dt>"
        "<dd>Daylight and a small screwdriver</dd><dt>Takes</dt><dd>Twenty minutes</dd></dl>",
    ),
    AppState(
        "history", None, "details", "div",
        "<ol><li><time>3 March</time> Created</li><li><time>5 March</time> Put off for cloud</li>"
        "<li><time>9 March</time> Put off again for rain</li></ol>",
    ),
    AppState(
        "reports", "/app/#/reports", "overview", "anchor",
        '<figure><meter value="0.8"></meter><meter value="0.45"></meter><meter value="0.6">'
        "</meter><figcaption>Share of tasks finished in the last three weeks</figcaption></figure>",
    ),
    AppState(
        "yearbook", "/app/#/reports/yearbook", "reports", "anchor",
        "<article><h2>The year in figures</h2><blockquote>Forty loaves, nine clear nights and one "
        "capsize.</blockquote><blockquote>The tomatoes did well.</blockquote></article>",
    ),
    AppState(
        "settings", None, "overview", "div",
        "<ul><li><strong>Week starts</strong> on Monday</li><li><strong>Units</strong> are metric"
        "</li><li><strong>Reminders</strong> come the evening before</li></ul>",
    ),
    AppState(
        "storage", None, "settings", "button",
        '<section><h3>Space used</h3><progress value="0.3"></progress><pre>tasks   12 kB\n'
        "notes   48 kB</pre><pre>photos 240 kB</pre></section>",
    ),
    AppState(
        "help", None, "overview", "onclick",
        "<aside><h4>Keyboard</h4><p><kbd>N</kbd> would add a task, if this were real.</p>"
        "<p><kbd>Esc</kbd> would close it again.</p></aside>",
    ),
)  # fmt: skip
_STATES_JSON = json.dumps([{**state._asdict(), "title": state.title} for state in STATES])

METRICS = "http://metrics.localhost/tag.js"
CHARTS = "http://cdn.localhost/charts.js"
INJECTED = "http://ads.localhost/pixel.js"
PARTNER = "http://partner.localhost/"
THIRD_PARTY_HOSTS = frozenset(url.split("/")[2] for url in (METRICS, CHARTS, INJECTED, PARTNER))

_STATIC = files("crawlerlab.demo") / "static"
STYLESHEET = (_STATIC / "site.css").read_text("utf-8")
_APP_SCRIPT = (_STATIC / "app.js").read_text("utf-8")

SCRIPTS = {
    "/static/site.js": 'document.documentElement.dataset.scripted = "yes";\n',
    "/static/shop.js": 'window.basket = JSON.parse(sessionStorage.getItem("basket") || "[]");\n',
    "/static/guides.js": 'document.querySelectorAll("pre").forEach(pre => (pre.tabIndex = 0));\n',
    "/static/forum.js": 'window.posts = document.querySelectorAll(".post").length;\n',
    "/static/gallery.js": "for (const image of document.images) image.title = image.alt;\n",
    "/static/members.js": 'document.documentElement.dataset.member = "yes";\n',
    "/static/reports.js": 'window.reportOpened = document.title.split(" | ")[0];\n',
    "/static/app.js": f"const STATES = {_STATES_JSON};\n{_APP_SCRIPT}",
    CHARTS: "window.charts = { scale: values => values.map(v => v / Math.max(...values)) };\n",
    METRICS: """(() => {
  document.cookie = "visitor=1; path=/";
  const pixel = document.createElement("script");
  pixel.src = `http://ads.localhost:${location.port}/pixel.js`;
  document.head.append(pixel);
})();
""",
    INJECTED: "window.impressions = (window.impressions || 0) + 1;\n",
}

_HUES = {"astronomy": 240, "baking": 28, "gardening": 110, "sailing": 198}


def script(url: str) -> Resource | None:
    source = SCRIPTS.get(url)
    return Resource(source, content_type="text/javascript; charset=utf-8") if source else None


def picture(topic: str, number: int) -> Resource:
    """Draw a landscape of a sun and three ridges, in the colours of the topic."""
    random = Random(f"{topic} {number}")
    hue = _HUES[topic] + random.randint(-18, 18)
    shapes = [
        f'<rect width="600" height="400" fill="hsl({hue} 60% {random.randint(68, 84)}%)"/>',
        f'<circle cx="{random.randint(80, 520)}" cy="{random.randint(70, 150)}" '
        f'r="{random.randint(25, 60)}" fill="#fff8e1"/>',
    ]
    for height, lightness in ((200, 55), (270, 40), (335, 26)):
        ridge = " ".join(f"{x},{height + random.randint(-45, 35)}" for x in range(0, 601, 100))
        fill = f"hsl({hue} 42% {lightness}%)"
        shapes.append(f'<polygon points="0,400 {ridge} 600,400" fill="{fill}"/>')
    frame = '<svg xmlns="http://www.w3.org/2000/svg" width="600" height="400">'
    return Resource(f"{frame}{''.join(shapes)}</svg>", content_type="image/svg+xml")
