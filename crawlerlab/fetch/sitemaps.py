"""Finds and reads a site's sitemaps."""

from crawlerlab.fetch.client import Client
from crawlerlab.frontier.site_inputs import SitemapFile
from crawlerlab.web.limits import MAX_SITEMAP_ENTRIES, MAX_SITEMAP_FILES
from crawlerlab.web.sitemaps import MAX_SITEMAP_BYTES, parse_sitemap, web_urls
from crawlerlab.web.urls import origin_of


async def read_sitemaps(client: Client, home: str) -> list[SitemapFile]:
    """Those that robots.txt names, or else /sitemap.xml; an index is followed by its files."""
    origin = origin_of(home)
    named = (await client.robots(origin)).rules.sitemaps
    stack = web_urls(named or ["/sitemap.xml"], origin)[::-1]
    files: dict[str, SitemapFile] = {}
    entries = 0
    while stack:
        if (url := stack.pop()) in files:
            continue
        if len(files) >= MAX_SITEMAP_FILES or entries >= MAX_SITEMAP_ENTRIES:
            files[url] = SitemapFile(url, None, "past the limit on sitemaps", [])
            continue
        reply = await client.get(url, cut_at_bytes=MAX_SITEMAP_BYTES + 1)
        if not reply.ok:
            files[url] = SitemapFile(url, reply.status, reply.error, [])
            continue
        sitemap = parse_sitemap(reply.body)
        files[url] = SitemapFile(
            url, reply.status, sitemap.error, web_urls(sitemap.urls, reply.url)
        )
        entries += len(sitemap.urls) + len(sitemap.sitemaps)
        stack += web_urls(sitemap.sitemaps, reply.url)[::-1]
    return list(files.values())
