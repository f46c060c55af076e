"""Six small sites with consent banners, and the third parties that follow their visitors."""

import json
from importlib.resources import files
from typing import NamedTuple

from crawlerlab.demo.model import PORT_MARK, Resource, redirect


class ConsentSite(NamedTuple):
    title: str
    banner: str | None
    """It names a function in banners.js."""
    always: tuple[str, ...] = ()
    """These third parties are loaded whatever the answer."""
    accepted: tuple[str, ...] = ()
    """These are loaded once the banner is accepted."""


SITES = {
    "gazette.localhost": ConsentSite("The Gazette", "plain", ("counter",), ("tags",)),
    "outfitters.localhost": ConsentSite("Outfitters", "framed", ("adnet",), ("counter", "prints")),
    "rezepte.localhost": ConsentSite("Rezepte", "layered", (), ("counter", "adnet")),
    "matinee.localhost": ConsentSite("Matinee", "acceptOnly", ("counter",), ("tags",)),
    "chatter.localhost": ConsentSite("Chatter", "plain", ("tags", "prints")),
    "library.localhost": ConsentSite("The Library", None),
}

_PAGES = {"/": "Home", "/latest": "Latest", "/about": "About us"}
_SCRIPT = "text/javascript; charset=utf-8"
_YEAR_COOKIE = "uid=7f3a9c; Max-Age=31536000; Path=/; SameSite=None; Secure"
_PIXEL = '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'
_PING = "new Image().src = `http://%s.localhost:${location.port}/%s?page=${location.href}`;"
_DIALOG = """<!doctype html><meta charset="utf-8"><title>Consent</title>
<p>We and our partners use cookies to choose the advertising that you see.</p>
<button onclick="parent.postMessage('accept', '*')">I agree</button>
<button onclick="parent.postMessage('reject', '*')">Continue without accepting</button>"""
_TAGS = """for (const name of ["adnet", "counter"]) {
  const src = `http://${name}.localhost:${location.port}/tag.js`;
  document.head.append(Object.assign(document.createElement("script"), { src }));
}"""
_PRINTS = """{
  const canvas = document.createElement("canvas");
  const context = canvas.getContext("2d");
  context.fillText("Sphinx of black quartz, judge my vow", 2, 20);
  const print = [canvas.toDataURL().length, navigator.hardwareConcurrency, screen.colorDepth];
  new Image().src = `http://prints.localhost:${location.port}/pixel?print=${print}`;
}"""
_TAG_SOURCES = {
    "counter.localhost": 'document.cookie = "_count=1; max-age=86400; path=/";\n'
    + _PING % ("counter", "pixel"),
    "adnet.localhost": _PING % ("adnet", "sync"),
    "tags.localhost": _TAGS,
    "prints.localhost": _PRINTS,
}

HOSTS = {*SITES, *_TAG_SOURCES, "broker.localhost", "dialogs.localhost"}


def answer(host: str, target: str) -> Resource:
    """Answer a request to one of `HOSTS`."""
    path = target.partition("?")[0]
    if host in SITES and path in _PAGES:
        return Resource(_page(SITES[host], _PAGES[path]))
    if host in SITES and path == "/banners.js":
        source = files(__package__).joinpath("static/banners.js").read_text("utf-8")
        return Resource(source, content_type=_SCRIPT)
    if host in _TAG_SOURCES and path == "/tag.js":
        return Resource(_TAG_SOURCES[host], content_type=_SCRIPT)
    if (host, path) == ("dialogs.localhost", "/"):
        return Resource(_DIALOG)
    if (host, path) == ("adnet.localhost", "/sync"):
        return redirect("http://broker.localhost/pixel?partner=adnet", 302, _YEAR_COOKIE)
    if host not in SITES and path == "/pixel":
        cookie = None if host == "counter.localhost" else _YEAR_COOKIE
        return Resource(_PIXEL, content_type="image/svg+xml", cookie=cookie)
    return Resource(status=404)


def _page(site: ConsentSite, heading: str) -> str:
    menu = " · ".join(f'<a href="{path}">{name}</a>' for path, name in _PAGES.items())
    scripts = [
        f'<script src="http://{n}.localhost{PORT_MARK}/tag.js"></script>' for n in site.always
    ]
    if site.banner:
        scripts.append('<script src="/banners.js"></script>')
        scripts.append(f"<script>askOnce({site.banner}, {json.dumps(site.accepted)})</script>")
    return (
        f'<!doctype html><meta charset="utf-8"><title>{heading} | {site.title}</title>\n'
        '<meta name="viewport" content="width=device-width">\n'
        '<body style="font-family: sans-serif; margin: 2em">\n'
        f"<nav>{menu}</nav><h1>{site.title}</h1><h2>{heading}</h2>\n" + "\n".join(scripts)
    )
