"""robots.txt and the sitemaps, which list every item and the orphans."""

from crawlerlab.demo.catalogue import Catalogue
from crawlerlab.demo.model import Resource
from crawlerlab.demo.templates.services import ORPHANS

CLOSED_PREFIX = "/private/"

_PER_SITEMAP = 1000


def robots(origin: str) -> Resource:
    rules = f"User-agent: *\nDisallow: {CLOSED_PREFIX}\n\nSitemap: {origin}/sitemap.xml\n"
    return Resource(rules, content_type="text/plain; charset=utf-8")


def _xml(root: str, entry: str, origin: str, paths: list[str]) -> Resource:
    entries = "".join(f"<{entry}><loc>{origin}{path}</loc></{entry}>\n" for path in paths)
    return Resource(
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{entries}</{root}>\n',
        content_type="application/xml",
    )


def index(catalogue: Catalogue, origin: str) -> Resource:
    paths = [
        f"/sitemaps/{kind}-{first}.xml"
        for kind in catalogue.counts
        for first in catalogue.numbers(kind)[::_PER_SITEMAP]
    ]
    return _xml("sitemapindex", "sitemap", origin, ["/sitemaps/pages.xml", *paths])


def single_pages(origin: str) -> Resource:
    return _xml("urlset", "url", origin, ["/", "/about", *ORPHANS])


def items(catalogue: Catalogue, origin: str, kind: str, first: int) -> Resource | None:
    numbers = catalogue.numbers(kind)[first - 1 : first - 1 + _PER_SITEMAP]
    paths = [item.path for item in catalogue.items(kind, numbers)]
    return _xml("urlset", "url", origin, paths) if paths else None
