"""Finds the URLs in files that describe a site to programs: feeds, manifests and OpenAPI."""

import json
import re
from collections.abc import Iterator
from typing import Any

from crawlerlab.web.calls import with_query
from crawlerlab.web.decoding import decode
from crawlerlab.web.discovery import Mention, UnreadError, openapi, text
from crawlerlab.web.sitemaps import parse_sitemap
from crawlerlab.web.urls import resolve

_TYPE = re.compile(r"(?:rss|atom|rdf|opensearchdescription)\+xml|(?:manifest|feed)\+json|openapi")
_START = re.compile(
    r"""\s*CACHE\ MANIFEST
    | \s*(?:<[?!][^>]*>\s*)*<(?:\w+:)?(?:rss|feed|RDF|urlset|sitemapindex|OpenSearchDescription)\b
    """,
    re.VERBOSE,
)
_DESCRIPTION = re.compile(r"""(?:^["']?|")(?:openapi|swagger)["']?\s*:\s*["']?[23]\.""", re.M)
_MANIFEST_OR_FEED = re.compile(r'"(?:start_url|short_name|icons)"\s*:|jsonfeed\.org')
_URL_MEMBERS = frozenset(
    "start_url src url action home_page_url feed_url next_url external_url image banner_image"
    " icon favicon avatar".split()
)
_FEED_ELEMENTS = frozenset("link comments commentRss url uri icon logo docs".split())
_MAX_YAML_VALUES = 1_000_000


def reads(media_type: str | None, head: bytes) -> bool:
    """Tell whether an answer is one of these files. Give all of it: JSON's keys have no order."""
    content = decode(head, None)[0]
    is_manifest = content.lstrip().startswith("{") and _MANIFEST_OR_FEED.search(content)
    is_named = _TYPE.search(media_type or "")
    return bool(is_named or is_manifest or _START.match(content) or _DESCRIPTION.search(content))


def mentions(body: bytes, media_type: str | None, url: str) -> Iterator[Mention]:
    """Yield all that can be read. Then, if anything could not be, raise `UnreadError`."""
    content = decode(body, None)[0].lstrip()
    if content.startswith("CACHE MANIFEST"):
        yield from _appcache_mentions(content)
    elif content.startswith("<"):
        yield from _xml_mentions(body, url)
    elif isinstance(document := _parse(content), dict):
        if "openapi" in document or "swagger" in document:
            yield from openapi.mentions(document, url)
        else:
            yield from _member_mentions(document, "feed" if "items" in document else "manifest")


def _parse(content: str) -> object:
    try:
        return json.loads(content, strict=False) if content.startswith("{") else _yaml(content)
    except (ValueError, RecursionError) as error:
        raise UnreadError(f"the file is no valid JSON or YAML ({type(error).__name__})") from error


def _yaml(content: str) -> object:
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        """Leaves a date as it was written, since it is sent as text."""

    Loader.add_constructor("tag:yaml.org,2002:timestamp", Loader.construct_scalar)
    try:
        document = yaml.load(content, Loader)
    except (yaml.YAMLError, LookupError, AttributeError) as error:
        raise ValueError from error
    # Aliases let a small file stand for a huge one.
    values = [document]
    for value in values:
        values += (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        if len(values) > _MAX_YAML_VALUES:
            raise UnreadError(f"the YAML has more than {_MAX_YAML_VALUES:,} values")
    return document


def _member_mentions(document: dict[str, Any], place: str) -> Iterator[Mention]:
    """Read a web app manifest or a JSON Feed, whose URLs stand under known names."""
    members: list[tuple[str, object]] = [("", document)]
    for name, value in members:
        if isinstance(value, dict):
            members += ((str(key), item) for key, item in value.items())  # YAML has other keys
        elif isinstance(value, list):
            members += ((name, item) for item in value)
        elif isinstance(value, str) and name in _URL_MEMBERS:
            target = value.replace("%s", "1") if name == "url" else value  # a protocol's handler
            yield Mention(value, place, target != value or name == "action", target)
        elif isinstance(value, str) and name.startswith("content_"):
            yield from text.mentions(value, place)


def _appcache_mentions(content: str) -> Iterator[Mention]:
    section = "CACHE:"
    for line in map(str.strip, content.splitlines()[1:]):
        if line.endswith(":"):
            section = line
        elif not line.startswith("#") and section in {"CACHE:", "FALLBACK:", "NETWORK:"}:
            for position, href in enumerate(line.split()[:2]):
                is_prefix = section != "CACHE:" and position == 0
                if href != "*":
                    yield Mention(href, "appcache", is_prefix)


def _xml_mentions(body: bytes, url: str) -> Iterator[Mention]:
    """Read a feed, a sitemap or an OpenSearch description."""
    root = text.parse_xml(body)
    if root is not None and text.local_name(root.tag) == "OpenSearchDescription":
        yield from _search_mentions(root)
        return
    listed = parse_sitemap(body)  # it reads the entries even of an ill-formed feed
    place = "sitemap" if root is not None and text.local_name(root.tag)[0] in "us" else "feed"
    entries = dict.fromkeys((*listed.sitemaps, *listed.urls))
    unescaped = body.replace(b"&amp;", b"&")
    for element in root.iter("{*}*") if root is not None else ():
        name, content = text.local_name(element.tag), (element.text or "").strip()
        is_permalink = name == "guid" and element.get("isPermaLink") != "false" and "://" in content
        named = [element.get("href"), element.get("url"), element.get("src")]
        is_count = content.isdecimal()  # as in `<slash:comments>`
        if (name in _FEED_ELEMENTS and "&" not in content and not is_count) or is_permalink:
            named.append(content)
        elif name in {"description", "encoded", "content", "summary"}:
            yield from text.mentions(content.replace("&amp;", "&"), place)
        for href in filter(None, named):
            if element.base or href not in entries:
                entries.pop(href, None)
                # A bare `&` costs the XML parser a part of the URL, which the entries have whole.
                if element.base:
                    target = resolve(href, resolve(element.base, url) or url)
                    yield Mention(href, place, is_permalink, target)
                elif "?" not in href or href.encode() in unescaped:
                    yield Mention(href, place, is_permalink)
    yield from (Mention(href, place) for href in entries)
    if listed.error:
        raise UnreadError(f"the {place} is not read in full: {listed.error}")


def _search_mentions(root: Any) -> Iterator[Mention]:
    for element in root.iter("{*}Url", "{*}Image", "{*}SearchForm"):
        template = element.get("template") or (element.text or "").strip()
        pairs = [f"{each.get('name')}={each.get('value')}" for each in element.iter("{*}Param")]
        template = with_query(template, "&".join(pairs))
        # An optional parameter, as in `{startPage?}`, may be left empty.
        target = re.sub(r"\{[^{}]*\}", "1", re.sub(r"\{[^{}]*\?\}", "", template))
        yield Mention(template, "OpenSearch", target != template, target)
