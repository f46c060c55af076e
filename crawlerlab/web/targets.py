"""What a browser does with a reference: whether and how it asks for it, and where it scrolls to."""

import re
from difflib import get_close_matches
from functools import lru_cache
from urllib.parse import unquote

from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.links import GUESSED, NAVIGATION_KINDS, relations_of

_LOADED_RELATIONS = frozenset(
    "apple-touch-icon apple-touch-icon-precomposed apple-touch-startup-image icon manifest"
    " mask-icon modulepreload prefetch preload".split()
)
_OPENED_RELATIONS = frozenset(
    "alternate amphtml author contents copyright first help home index last license next prerender"
    " prev previous privacy-policy search sitemap start terms-of-service up".split()
)
_LOADED_KINDS = frozenset({"frame", "iframe", "img", "media", "script", "style", "styles"})
# What the other sources find may need a POST, a parameter or a state that a script sets up.
_CHECKED_SOURCES = frozenset({"styles", "documents"})

ACCEPT_DOCUMENT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_ACCEPT_IMAGE = "image/png,image/svg+xml,image/*;q=0.8,*/*;q=0.5"
_ACCEPT = {
    **dict.fromkeys(
        (*NAVIGATION_KINDS, "canonical", "documents", "form_target", "hreflang"), ACCEPT_DOCUMENT
    ),
    "img": _ACCEPT_IMAGE,
    "social": _ACCEPT_IMAGE,
    "style": "text/css,*/*;q=0.1",
}

_COMMON_SCHEMES = ("http", "https", "mailto", "tel", "javascript")
_REAL_SCHEMES = re.compile(rf"{'|'.join(_COMMON_SCHEMES)}|tftp|shttp|vbscript|.+[+-].+")
_SCRIPTED_PATH = re.compile(r"https?://[^/]+/cdn-cgi/l/email-protection\b")


def is_loaded(kind: str, rel: str | None) -> bool:
    """Tell whether a browser fetches a reference by itself, as a part of the page."""
    if kind == "link":
        return not _LOADED_RELATIONS.isdisjoint(relations_of(rel))
    return kind in _LOADED_KINDS


def is_requested(kind: str, rel: str | None) -> bool:
    """Tell whether anyone surely asks for a reference, so that it is broken if that fails.

    Many a `<link>` only names a host or a term, and a guess may be no URL at all.
    """
    if kind in SOURCES:
        return kind in _CHECKED_SOURCES and not (rel or "").startswith(GUESSED)
    return (
        kind != "link"
        or is_loaded(kind, rel)
        or not _OPENED_RELATIONS.isdisjoint(relations_of(rel))
    )


def accept_header(kind: str, rel: str | None) -> str:
    """Return what the Fetch Standard has a browser accept for a reference."""
    if kind == "link" and not is_loaded(kind, rel):
        return ACCEPT_DOCUMENT
    return _ACCEPT.get(kind, "*/*")


def is_scripted(url: str) -> bool:
    """Tell whether a script replaces a link before anyone follows it, as Cloudflare's for mail."""
    return _SCRIPTED_PATH.match(url) is not None


@lru_cache(maxsize=256)
def is_misspelt(scheme: str) -> bool:
    """Tell whether a scheme is a slip for a common one. Any other may belong to an application."""
    if _REAL_SCHEMES.fullmatch(scheme):
        return False
    is_shuffled = any(sorted(scheme) == sorted(common) for common in _COMMON_SCHEMES)
    return is_shuffled or bool(get_close_matches(scheme, _COMMON_SCHEMES, cutoff=0.75))


def anchor_names(fragment: str) -> tuple[str, str] | None:
    """Return the two names that the HTML Standard looks for: as written, and then decoded.

    The result is None if none is needed: for the top of the page, or for a text directive alone.
    """
    name = fragment.removeprefix("#").partition(":~:")[0]
    decoded = unquote(name)
    return None if decoded.lower() in {"", "top"} else (name, decoded)
