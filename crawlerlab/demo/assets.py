"""Scripts and pictures. No script names a port, so its hash is the same on any."""

from importlib.resources import files
from random import Random

from crawlerlab.demo import application
from crawlerlab.demo.model import Resource

METRICS = "http://metrics.localhost/tag.js"
CHARTS = "http://cdn.localhost/charts.js"
INJECTED = "http://ads.localhost/pixel.js"
PARTNER = "http://partner.localhost/"
THIRD_PARTY_HOSTS = frozenset(url.split("/")[2] for url in (METRICS, CHARTS, INJECTED, PARTNER))

_STATIC = files("crawlerlab.demo") / "static"
STYLESHEET = (_STATIC / "site.css").read_text("utf-8")

SCRIPTS = {
    "/static/site.js": 'document.documentElement.dataset.scripted = "yes";\n',
    "/static/shop.js": 'window.basket = JSON.parse(sessionStorage.getItem("basket") || "[]");\n',
    "/static/guides.js": 'document.querySelectorAll("pre").forEach(pre => (pre.tabIndex = 0));\n',
    "/static/forum.js": 'window.posts = document.querySelectorAll(".post").length;\n',
    "/static/gallery.js": "for (const image of document.images) image.title = image.alt;\n",
    "/static/members.js": 'document.documentElement.dataset.member = "yes";\n',
    "/static/reports.js": 'window.reportOpened = document.title.split(" | ")[0];\n',
    "/static/app.js": application.data_script() + (_STATIC / "app.js").read_text("utf-8"),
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
    """A landscape of a sun and three ridges, in the colours of the topic."""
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
