"""Finds and reads a site's sitemaps."""

import asyncio
import logging
import re
import zlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from crawlerlab.fetch.client import Client
from crawlerlab.fetch.messages import FetchResult
from crawlerlab.frontier.observation import HttpResponse
from crawlerlab.frontier.site_inputs import SitemapFile
from crawlerlab.isolation import isolated
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import (
    MAX_SITEMAP_CHARACTERS,
    MAX_SITEMAP_CHARACTERS_IN_LIST,
    MAX_SITEMAP_ENTRIES,
    MAX_SITEMAP_ENTRIES_IN_LIST,
    MAX_SITEMAP_FILES,
    MAX_URL_LENGTH,
    LimitError,
)
from crawlerlab.web.links import Link
from crawlerlab.web.sitemaps import MAX_SITEMAP_BYTES, parse_sitemap, web_urls
from crawlerlab.web.urls import origin_of

_PAST_LIMIT = "past the limit on sitemaps"
_PATIENCE = 6  # a sitemap may be far larger than any page
_CHARACTERS_A_FILE = 500
"""What a file that an index lists counts for, besides its URL, since each gets a record."""

logger = logging.getLogger(__name__)

_MAY_LIST_URLS = re.compile(r"xml|gzip|text/plain|octet-stream", re.I)


def declared_sitemaps(named: Sequence[str], origin: str) -> list[str]:
    """Return the URLs of the sitemaps that robots.txt names, or else that of /sitemap.xml."""
    return web_urls(named or ["/sitemap.xml"], origin)


async def walk_sitemaps(urls: list[str], read: Callable[[str], Awaitable[Sequence[str]]]) -> None:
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
    sitemap = await read_sitemap(result)
    if sitemap.error and (sitemap.pages or sitemap.sitemaps or not result.ok):
        logger.warning("Not all entries of %s were read: %s.", result.url, sitemap.error)
    urls = [*sitemap.sitemaps, *sitemap.unpack()]
    return [Link("entry", url, url, client.target.scope.owns(url)) for url in urls]


@dataclass(frozen=True, slots=True)
class PackedSitemap:
    """What one sitemap lists. Its pages stay compressed until there is memory for them."""

    error: str | None = None
    sitemaps: Sequence[str] = ()
    """The files that it lists, if it is an index."""
    pages: int = 0
    characters: int = 0
    """The length of all its URLs together."""
    packed_pages: bytes = b""

    def unpack(self) -> list[str]:
        return zlib.decompress(self.packed_pages).decode().split("\n") if self.pages else []


class FetchedSitemap(NamedTuple):
    """Holds a sitemap that has been read, but has not yet entered the frontier."""

    url: str
    status: int | None
    content: PackedSitemap

    def unpack(self) -> SitemapFile:
        return SitemapFile(self.url, self.status, self.content.error, self.content.unpack())


async def read_sitemap(
    response: HttpResponse,
    max_entries: int = MAX_SITEMAP_ENTRIES_IN_LIST,
    max_characters: int = MAX_SITEMAP_CHARACTERS_IN_LIST,
) -> PackedSitemap:
    """Read a sitemap in a worker, as far as there is room."""
    work = partial(_pack, response.body, response.url, max_entries, max_characters)
    try:
        return await isolated(work, party_of(response.url), len(response.body), _PATIENCE)
    except LimitError as error:
        return PackedSitemap(error.detail)


def _pack(body: bytes, base: str, max_entries: int, max_characters: int) -> PackedSitemap:
    sitemap = parse_sitemap(body)
    urls: list[str] = []
    characters, error = 0, sitemap.error
    for entry in sitemap.sitemaps or sitemap.urls:
        for url in web_urls([entry], base):
            if len(urls) == max_entries or characters + len(url) > max_characters:
                error = _PAST_LIMIT
            elif len(url) > MAX_URL_LENGTH:
                error = error or f"has URLs of more than {MAX_URL_LENGTH:,} characters"
            else:
                urls.append(url)
                characters += len(url)
        if error == _PAST_LIMIT:
            break
    if sitemap.sitemaps:
        return PackedSitemap(error, urls, 0, characters)
    return PackedSitemap(
        error, (), len(urls), characters, zlib.compress("\n".join(urls).encode(), 1)
    )


async def read_sitemaps(client: Client, home: str, *, is_in_list: bool) -> list[FetchedSitemap]:
    """Read a site's sitemaps for a crawl. One that fails is recorded with its error."""
    files: list[FetchedSitemap] = []
    room_entries, room_characters = MAX_SITEMAP_ENTRIES, MAX_SITEMAP_CHARACTERS
    if is_in_list:
        room_entries, room_characters = MAX_SITEMAP_ENTRIES_IN_LIST, MAX_SITEMAP_CHARACTERS_IN_LIST
    is_full = False

    async def read(url: str) -> Sequence[str]:
        nonlocal room_entries, room_characters, is_full
        if is_full or len(files) >= MAX_SITEMAP_FILES:
            files.append(FetchedSitemap(url, None, PackedSitemap(_PAST_LIMIT)))
            await asyncio.sleep(0)  # an index may list very many
            return []
        found = PackedSitemap()

        async def read_body(response: HttpResponse) -> None:
            nonlocal found
            found = await read_sitemap(response, room_entries, room_characters)

        result = await client.get(url, cut_at_bytes=MAX_SITEMAP_BYTES + 1, reader=read_body)
        found = found if result.ok else PackedSitemap(result.error)
        files.append(FetchedSitemap(url, result.status, found))
        room_entries -= found.pages
        room_characters -= found.characters + _CHARACTERS_A_FILE * len(found.sitemaps)
        is_full = found.error == _PAST_LIMIT
        return found.sitemaps

    origin = origin_of(home)
    named = (await client.robots(origin)).rules.sitemaps
    await walk_sitemaps(declared_sitemaps(named, origin), read)
    return files
