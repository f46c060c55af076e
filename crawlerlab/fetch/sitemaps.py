"""Finds and reads a site's sitemaps."""

from collections.abc import Awaitable, Callable, Sequence

from crawlerlab.fetch.client import Client
from crawlerlab.frontier.site_inputs import SitemapFile
from crawlerlab.web.limits import MAX_SITEMAP_ENTRIES, MAX_SITEMAP_FILES
from crawlerlab.web.sitemaps import MAX_SITEMAP_BYTES, Sitemap, parse_sitemap, web_urls
from crawlerlab.web.urls import origin_of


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
