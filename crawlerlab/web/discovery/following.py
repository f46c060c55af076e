"""Says which references and which files each source of `discover` adds to a crawl."""

import re
from collections.abc import Collection, Mapping

from crawlerlab.web.decoding import media_type
from crawlerlab.web.extensions import (
    COMPRESSED,
    DOCUMENTS,
    FONTS,
    IMAGES,
    MEDIA,
    OPAQUE,
    extension_of,
)
from crawlerlab.web.links import HOST_RELATIONS, Link, relations_of

DISALLOW_LINE, SITEMAP_LINE = "Disallow", "Sitemap"
"""The places of the links from these lines of a robots.txt."""

PARTLY_READ = "Not all of it was read: "
"""Begins the `detail` of a visit to a file that is damaged, encrypted or past a reader's limit."""

_LOADED_BY = {
    "style": {"styles"},
    "script": {"scripts"},
    "media": {"markup", "documents"},
    **{kind: {"markup"} for kind in ("img", "canonical", "hreflang")},
}
_API_RELATIONS = frozenset(
    "alternate api-catalog describedby edituri https://api.w.org/ manifest search service"
    " service-desc service-doc sitemap".split()
)

_EXTENSIONS = {
    "styles": IMAGES | FONTS,
    "markup": MEDIA | {"jar"},
    "documents": DOCUMENTS | COMPRESSED,
}
_UNREAD_EXTENSIONS = (MEDIA | OPAQUE) - {"svg", "svgz"}
_UNREAD_TYPES = re.compile(r"(?:audio|font|video)/(?!.*mpegurl)|image/(?!svg)|text/event-stream")


def may_mention(url: str, headers: Mapping[str, str]) -> bool:
    """Tell from its headers whether any source may find a URL in a file. Media is left unread."""
    declared = media_type(headers.get("content-type")) or ""
    if _UNREAD_TYPES.match(declared):
        return False
    is_text = declared.startswith("text/") or declared.endswith(("json", "xml", "script"))
    return is_text or extension_of(url) not in _UNREAD_EXTENSIONS


def wanted_extensions(sources: Collection[str]) -> set[str]:
    """Return the extensions that the default of `skip_extensions` gives up for these sources."""
    return {extension for source in sources for extension in _EXTENSIONS.get(source, ())}


def is_discovered(link: Link, sources: Collection[str]) -> bool:
    """Tell whether the sources add a link to a crawl: one that they found, or that a page loads."""
    if link.kind != "link":
        return link.kind in sources or not _LOADED_BY.get(link.kind, set()).isdisjoint(sources)
    relations = relations_of(link.rel)
    if "scripts" in sources and "modulepreload" in relations:
        return True
    if "api" in sources and relations & _API_RELATIONS:
        return True
    return "markup" in sources and not (relations and relations <= HOST_RELATIONS)
