"""Generates the pages that make.py freezes. The tests serve the frozen copy and never run this."""

import io
import json
import random

from PIL import Image

from tests.release.pinned import ORIGIN

WORDS = {
    "sky": "telescope planet comet orbit star nebula eclipse lens",
    "food": "bread oven flour butter recipe salt dough crust",
    "sea": "harbour sail tide anchor wave rope keel gull",
    "wood": "oak chisel plane joint grain bench saw glue",
}
FORMS = (
    '<form action="/search"><input name="q"><select name="in"><option>all<option>new</select>'
    "<button>Search</button></form>",
    '<form action="/join" method="post"><input type="hidden" name="token" value="a1b2c3d4">'
    '<input type="email" name="email"><input type="number" name="age" min="18" max="99">'
    "<button>Join</button></form>",
)
BUTTON = (
    '<button id="more" onclick="this.outerHTML = \'<p>More: <a href=/hidden>hidden</a></p>\'">'
    "More</button>"
)
SCRIPTED_LINK = (
    "<script>document.body.insertAdjacentHTML('afterbegin', '<a href=/drawn>drawn</a>')</script>"
)

WATCH_LIST = f"""\
notify = ["json://${{HOOK_ADDRESS}}/hook"]

[[watch]]
name = "terms"
url = "{ORIGIN}/terms"
select = "main"
ignore = 'seen \\d+ times'

[[watch]]
name = "markup"
url = "{ORIGIN}/markup"
kinds = ["content", "structure", "attribute", "behaviour", "type"]
every = "6h"

[[watch]]
name = "price"
url = "{ORIGIN}/price.json"
select = "$.price"

[[watch]]
name = "shop"
url = "{ORIGIN}/shop/"
crawl = "site"
scope = "prefix"

[[watch]]
name = "sitemap"
url = "{ORIGIN}/sitemap.xml"
crawl = "sitemap"
""" + "".join(
    f'\n[[watch]]\nname = "{name}"\nurl = "{ORIGIN}/{name}"\n'
    for name in ("news.xml", "notes.txt", "paper.pdf", "logo.png", "data.bin", "leaving")
)


def _file(body, media_type):
    return [200, {"Content-Type": media_type}, body]


def _html(title, body):
    document = f"<!doctype html><html><head><title>{title}</title></head><body>{body}</body></html>"
    return _file(document, "text/html; charset=utf-8")


def _sitemap(paths):
    entries = "".join(f"<url><loc>{ORIGIN}{path}</loc></url>" for path in paths)
    namespace = "http://www.sitemaps.org/schemas/sitemap/0.9"
    return _file(f'<urlset xmlns="{namespace}">{entries}</urlset>', "application/xml")


def _article(chance, topic, hrefs):
    def words(count, about=topic):
        return " ".join(chance.choices(WORDS[about].split(), k=count))

    tag = chance.choice(("p", "div", "section", "aside"))
    blocks = "".join(
        f'<{tag}>{words(4)} <a href="{href}">{words(2, chance.choice([topic, *WORDS]))}</a></{tag}>'
        for href in hrefs
    )
    extras = (
        '<img src="/dot.gif">',
        f"<ul><li>{words(1)}</li><li>{words(1)}</li></ul>",
        f"<table><tr><td>{words(2)}</td></tr></table>",
        f'<script src="/s{chance.randrange(5)}.js"></script>',
        '<script src="http://other.localhost:18431/s0.js"></script>',
        f"<script>var {topic} = {chance.randrange(4)};</script>",
    )
    return f"<h1>{words(2)}</h1>{blocks}" + "".join(chance.sample(extras, chance.randint(0, 3)))


def crawled_site():
    """Returns a graph with topics, templates, copies, queries, redirects, forms and a button."""
    chance = random.Random(1)
    topics = [chance.choice(list(WORDS)) for _ in range(70)]
    paths = ["/", *(f"/{topics[n]}/{n % 3}/{n}" for n in range(1, 70))]
    odd = "/moved /gone /closed /copy /copy/ /copy?utm_x=1 /list?p=1 /list?p=2 /a.zip /cgi-bin/x"
    pages = {}
    for n, path in enumerate(paths):
        hrefs = paths[2 * n + 1 : 2 * n + 3] + chance.sample(paths, chance.randint(1, 4))
        hrefs += chance.sample(odd.split(), 1 if n else 2)
        chance.shuffle(hrefs)
        form = FORMS[n % 2] if n % 3 == 0 else ""
        body = form + _article(chance, topics[n], hrefs)
        if n == 0:
            body = FORMS[1] + body + BUTTON + SCRIPTED_LINK
        pages[path] = _html(f"{topics[n]} {n % 9}", body)
    folders = [f"/{topic}/{tail}" for topic in WORDS for tail in ("", "0/", "1/")]
    for path in [*folders, *"/search /join /hidden /drawn /list /copy /orphan /cgi-bin/x".split()]:
        pages[path] = _html(path, _article(chance, "sky", chance.sample(paths, 3)))
    pages |= {f"/s{n}.js": _file(f"var s{n} = {n};\n" * 9**n, "text/javascript") for n in range(3)}
    return pages | {
        "/s3.js": _file("function three() {}", "text/javascript"),
        "/copy/": pages["/copy"],
        "/moved": [301, {"Location": paths[9]}, ""],
        "/robots.txt": _file("User-agent: *\nDisallow: /closed\n", "text/plain"),
        "/sitemap.xml": _sitemap(["/", "/orphan", paths[5]]),
    }


def _pdf(text):
    stream = f"BT /F1 12 Tf 20 50 Td ({text}) Tj ET"
    objects = (
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents 4 0 R"
        "/Resources<</Font<</F1 5 0 R>>>>>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    )
    body, table = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{table}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"


def _png(colour):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(file, "PNG")
    return file.getvalue().decode("latin-1")


def watched_site(edition, days, noise=0):
    """Returns the watched pages. `days` changes one page, and `noise` nothing that counts."""
    padding = "\n" * noise
    products = ["/shop/a", f"/shop/b{edition}"]
    terms = f"<main><p>Return it within {days} days.</p><p>seen {noise} times</p></main>"
    pages = {
        "/terms": _html("Terms", f"<nav>{noise}</nav>{terms}"),
        "/markup": _html("Markup", f'<p class="c{edition}">Same</p><!-- {noise} -->'),
        "/price.json": _file(json.dumps({"price": edition, "hits": noise}), "application/json"),
        "/news.xml": _file(f"<news><item>Issue {edition}</item></news>{padding}", "text/xml"),
        "/notes.txt": _file(f"Notes\nEdition {edition}\n{padding}", "text/plain"),
        "/paper.pdf": _file(_pdf(f"Draft {edition}") + padding, "application/pdf"),
        "/logo.png": _file(_png(("red", "blue")[edition % 2]) + padding, "image/png"),
        "/data.bin": _file(f"\0\1\2{edition}", "application/octet-stream"),
        "/shop/": _html("Shop", "".join(f'<a href="{path}">Product</a>' for path in products)),
        "/sitemap.xml": _sitemap(products),
        "/hook": _file("Thanks", "text/plain"),
    }
    pages |= {path: _html("Product", f"<p>About {path}</p>{padding}") for path in products}
    return pages | ({"/leaving": _html("Leaving", "<p>Still here</p>")} if edition == 1 else {})
