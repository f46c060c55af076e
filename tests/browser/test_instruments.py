"""Instruments see what a page's scripts do, and the vantage point is what the server sees."""

import json

from crawlerlab.web.urls import target_of
from tests.browser.banners import from_npm
from tests.reports.helpers import report_of
from tests.support.commands import query
from tests.support.sites import Answer, page

PRINTS = "http://prints.localhost:{port}/npm/@fingerprintjs/fingerprintjs/dist/fp.umd.min.js"
FINGERPRINT = f"""<body><script src={PRINTS}></script>
<script>FingerprintJS.load({{monitoring: false}})
.then(agent => agent.get()).then(found => document.title = found.visitorId)</script>"""
CHART = """<canvas id=c></canvas><script src=/npm/chart.js/dist/chart.umd.js></script><script>
const labels = ['January', 'February', 'March'];
const datasets = [{label: 'Quick sales', data: [1, 3, 2]}];
const chart = new Chart(c, {type: 'bar', data: {labels, datasets}, options: {animation: false}});
document.title = chart.toBase64Image().slice(0, 14)</script>"""
CANVAS = """{const canvas = document.createElement('canvas'), context = canvas.getContext('2d');
const write = text => context.fillText(text, 1, 12);
const measure = (fonts, text) => { for (let n = 0; n < fonts; n++) {
  context.font = `12px font${n}`; context.measureText(text ?? n) } };
%s}"""
PROBES = {
    "ten": ("write('abcdefghij'); canvas.toDataURL()", "canvas"),
    "nine": ("write('abcdefghiabc'); canvas.toDataURL()", None),
    "colours": ("write('a'); context.fillStyle = 'red'; write('a'); canvas.toDataURL()", "canvas"),
    "area": ("write('abcdefghij'); context.getImageData(0, 0, 16, 16)", "canvas"),
    "pixel": ("write('abcdefghij'); context.getImageData(0, 0, 15, 16)", None),
    "small": ("canvas.height = 15; write('abcdefghij'); canvas.toDataURL()", None),
    "saved": ("context.save(); write('abcdefghij'); canvas.toDataURL()", None),
    "unread": ("write('abcdefghij')", None),
    "evaled": ("write('abcdefghij'); eval('canvas.toDataURL() //# sourceURL=/other.js')", "canvas"),
    "fifty": ("measure(50, 'mmm')", "fonts"),
    "fewer": ("measure(49, 'mmm'); context.font = 'invalid'; context.measureText('mmm')", None),
    "layout": ("measure(50)", None),
}
SCRIPT = {"Content-Type": "text/javascript"}
WRITER = """<script src=http://other.localhost:{port}/writer.js></script>
<script>document.cookie = 'own=1'</script>"""


def test_fingerprinting_is_told_from_drawing(serve, crawl, command, tmp_path):
    framed = "<iframe src=http://other.localhost:{port}/frame></iframe>"
    routes = {
        "/": page("/fingerprint", "/chart", "/frozen", "/forged", body=framed + WRITER),
        "/frame": "".join(f"<script src=/{name}.js></script>" for name in PROBES),
        "/fingerprint": FINGERPRINT,
        "/chart": CHART,
        "/frozen": "<script>Object.freeze(Error); document.title = typeof document.cookie</script>",
        "/forged": "<script>Map.prototype.forEach = f => f(1, '[9]'); document.cookie</script>",
        "/writer.js": Answer("document.cookie = 'id=' + document.cookie.length", headers=SCRIPT),
        **{f"/{n}.js": Answer(CANVAS % code, headers=SCRIPT) for n, (code, _) in PROBES.items()},
        "*": lambda seen: from_npm(seen.target) if "/npm/" in seen.target else Answer("", 404),
    }
    site = serve(routes)
    result = crawl(
        site.url,
        render=True,
        instruments="fingerprinting,examples.own_instrument.CookieWriters",
    )
    library = PRINTS.format(port=site.port)
    frame = site.at("other.localhost", "/frame")
    assert set(
        result.rows("SELECT seq, script, frame, technique, third_party FROM fingerprinters")
    ) == {
        (2, library, f"{site.url}fingerprint", "canvas", 1),
        *(
            (1, site.at("other.localhost", f"/{name}.js"), frame, technique, 1)
            for name, (_, technique) in PROBES.items()
            if technique
        ),
    }
    assert result.column("SELECT title FROM pages WHERE seq = 3") == ["data:image/png"]
    apis = set(result.column("SELECT api FROM api_calls WHERE script = ?", library))
    assert apis >= {
        *("HTMLCanvasElement.toDataURL", "WebGLRenderingContext.getParameter"),
        *("OfflineAudioContext.startRendering", "Navigator.hardwareConcurrency"),
    }
    sql = "SELECT calls FROM api_calls WHERE script LIKE '%/fifty.js' AND api LIKE '%measureText'"
    assert result.column(sql) == [50]
    measured = result.rows("SELECT name, value FROM measurements WHERE seq = 1")
    assert measured == [("cookie_writers", f'["{site.at("other.localhost", "/writer.js")}"]')]
    faults = dict(result.rows("SELECT seq, value FROM measurements WHERE name LIKE '%_fault'"))
    assert list(faults) == [4, 5]
    assert "TypeError" in faults[4]
    assert "tampered" in faults[5]
    assert result.err.count("are incomplete") == 2
    assert "An instrument failed on 2 of 5" in json.dumps(report_of(result.path))
    assert result.column("SELECT title FROM pages WHERE seq = 4") == ["string"]

    assert command("replay", result.path, "-a", "out=again.sqlite").status == 0
    for sql in ("SELECT * FROM api_calls", "SELECT * FROM fingerprinters"):
        assert query(tmp_path / "again.sqlite", sql) == result.rows(sql)


VANTAGE = """<!doctype html><meta name=viewport content="width=device-width"><body>
<div style="height: 3000px"></div><p id=end>End</p><script>
document.title = JSON.stringify([innerWidth, navigator.maxTouchPoints > 0, navigator.language,
  navigator.globalPrivacyControl === true, navigator.webdriver]);
new IntersectionObserver(([seen]) => seen.isIntersecting && fetch('/end')).observe(end);
addEventListener('mousemove', () => fetch('/pointer'), {once: true});
setTimeout(() => fetch('/late'), 2500)</script>"""


def test_the_vantage_point_is_what_the_site_sees(serve, crawl):
    site = serve({"/": VANTAGE})
    options = {"device": "pixel 7", "locale": "de-DE", "gpc": True, "scroll": True}
    result = crawl(site.url, render=True, dwell_seconds=3, **options)
    assert json.loads(*result.column("SELECT title FROM pages")) == [412, True, "de-DE", True, True]
    asked = {target_of(url) for url in result.column("SELECT url FROM requests")}
    assert asked == {"/end", "/pointer", "/late"}
    for seen in site.requests:
        assert "Pixel 7" in seen.headers["User-Agent"]
        assert "crawlerlab/" in seen.headers["User-Agent"]
        if seen.target != "/robots.txt":
            assert (seen.headers["Sec-GPC"], seen.headers["Accept-Language"][:5]) == ("1", "de-DE")
    methods = report_of(result.path)["methods"]
    stated = ("pixel 7", "de-DE", "Global Privacy Control", "scrolled", "at least 3 s")
    assert [words for words in stated if words not in methods] == []


def test_a_browsers_identity_still_obeys_robots_txt(serve, crawl):
    robots = "User-agent: crawlerlab\nDisallow: /closed"
    site = serve({"/robots.txt": robots, "/": VANTAGE + "<a href=/closed>x</a>"})
    result = crawl(site.url, render=True, identity="browser")
    assert json.loads(*result.column("SELECT title FROM pages")) == [
        1280,
        False,
        "en-US",
        False,
        False,
    ]
    assert (site.targets(), result.skipped) == (["/"], {"/closed": "robots"})
    (agent,) = {seen.headers["User-Agent"] for seen in site.requests}
    assert " Chrome/" in agent
    assert "crawl" not in agent
    methods = report_of(result.path)["methods"]
    assert agent in methods
    assert "identity browser" in methods


def test_bad_options_are_refused_with_a_remedy(crawl):
    assert "Did you mean Pixel 7" in crawl(render=True, device="Pixl 7", status=2).err
    assert "fingerprinting" in crawl(render=True, instruments="fingerprint", status=2).err
    assert "such as de-DE" in crawl(render=True, locale="de DE\nX: 1", status=2).err
    assert "-a render=true" in crawl(gpc=True, status=2).err
