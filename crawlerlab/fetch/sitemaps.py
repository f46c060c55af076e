"""Finds and reads a site's sitemaps."""

import logging
import re
from collections.abc import Awaitable, Callable, Sequence

from crawlerlab.fetch.client import Client
from crawlerlab.fetch.messages import FetchResult
from crawlerlab.frontier.site_inputs import SitemapFile
from crawlerlab.web.limits import MAX_SITEMAP_ENTRIES, MAX_SITEMAP_FILES
from crawlerlab.web.links import Link
from crawlerlab.web.sitemaps import MAX_SITEMAP_BYTES, Sitemap, parse_sitemap, web_urls
from crawlerlab.web.urls import origin_of

logger = logging.getLogger(__name__)

_MAY_LIST_URLS = re.compile(r"xml|gzip|text/plain|octet-stream", re.I)


def declared_sitemaps(named: Sequence[str], origin: str) -> list[str]:
    """Return the URLs of the sitemaps that robots.txt names, or else that of /sitemap.xml."""
    return web_urls(named or ["/sitemap.xml"], origin)


async def walk_sitemaps(urls: list[str], read: Callable[[str], Awaitable[list[str]]]) -> None:
    """Read each sitemap once. `read` returns the files of an index, which are read next."""
    stack, seen = urls[::-1], set()
    while stack:
        if (url := stack.pop()) not in seen:
            seen.add(url)
            stack += reversed(await read(url))


async def read_entries(client: Client, result: FetchResult) -> list[Link]:
    """Return the entries of a visit's answer as links, if it is a sitemap, an index or a feed."""
    if not _MAY_LIST_URLS.search(result.headers.get("content-type", "xml")):
        return []
    if not result.whole:  # a visit downloads little of what is not HTML
        result = await client.get(result.url, cut_at_bytes=MAX_SITEMAP_BYTES + 1)
    sitemap = parse_sitemap(result.body)
    if sitemap.error and (sitemap.urls or sitemap.sitemaps or not result.ok):
        logger.warning("Not all entries of %s were read: %s.", result.url, sitemap.error)
    urls = web_urls([*sitemap.sitemaps, *sitemap.urls], result.url)
    return [Link("entry", url, url, client.target.scope.owns(url)) for url in urls]


async def read_sitemaps(client: Client, home: str) -> list[SitemapFile]:
    """Read a site's sitemaps for a crawl. One that fails is recorded with its error."""
    files: list[SitemapFile] = []
    entries = 0

    async def read(url: str) -> list[str]:
        nonlocal entries
        if len(files) >= MAX_SITEMAP_FILES or entries >= MAX_SITEMAP_ENTRIES:
            files.append(SitemapFile(url, None, "past the limit on sitemaps", []))
            return []
        result = await client.get(url, cut_at_bytes=MAX_SITEMAP_BYTES + 1)
        sitemap = parse_sitemap(result.body) if result.ok else Sitemap(error=result.error)
        pages = web_urls(sitemap.urls, result.url)
        files.append(SitemapFile(url, result.status, sitemap.error, pages))
        entries += len(sitemap.urls) + len(sitemap.sitemaps)
        return web_urls(sitemap.sitemaps, result.url)

    origin = origin_of(home)
    named = (await client.robots(origin)).rules.sitemaps
    await walk_sitemaps(declared_sitemaps(named, origin), read)
    return files
