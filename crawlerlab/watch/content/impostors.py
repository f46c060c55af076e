"""Answers that come with status 200 and are still not the document."""

import re
from http import HTTPStatus

from crawlerlab.watch.content.reader import format_of
from crawlerlab.watch.content.view import Capture

_DOCUMENT_END = re.compile(rb"</(?:html|body)\s*>", re.IGNORECASE)
_TAG = re.compile(rb"<(/?[a-z][a-z\d]*)[\s/>]")
_MUST_BE_CLOSED = b"article div main nav ol script section table title ul".split()

_LARGEST_ERROR_PAGE_BYTES = 4096
_HEADING = re.compile(rb"<(title|h1)\b[^<>]*>([^<]*)</\1", re.IGNORECASE)
_PHRASES = "|".join(status.phrase for status in HTTPStatus if status >= 500 or status == 404)
_ERROR_HEADING = re.compile(
    rf"(?:error [45]\d\d|(?:error )?[45]\d\d\W+(?:forbidden|too many requests)|"
    rf"(?:(?:error )?[45]\d\d\W+)?(?:page )?(?:{_PHRASES}|service temporarily unavailable))\W*",
    re.IGNORECASE,
)


def is_cut(new: Capture, stored: Capture) -> bool:
    """HTTP shows no cut if the server itself stopped halfway, or gave no length."""
    if format_of(new) != "html" or _DOCUMENT_END.search(new.body):
        return False
    tags = _TAG.findall(new.body.lower())
    if any(tags.count(name) > tags.count(b"/" + name) for name in _MUST_BE_CLOSED):
        # Unless the page was always that careless.
        return bool(_DOCUMENT_END.search(stored.body)) or _is_prefix(new, stored)
    # The last end tags are optional, and a minifier drops them. It also drops others.
    if not (tags and _DOCUMENT_END.search(stored.body)):
        return False
    before = _TAG.findall(stored.body.lower())
    lacks_only_the_end = set(before[len(tags) :]) <= {b"/body", b"/html"}
    is_whole = lacks_only_the_end and new.body.rstrip().endswith(b">")
    return tags == before[: len(tags)] and not is_whole


def is_error_page(new: Capture, stored: Capture | None) -> bool:
    """A web page in the place of a PDF or the like, or a small one that is headed as an error."""
    if format_of(new) != "html" or not new.body.lstrip().startswith(b"<"):
        return False
    if stored and format_of(stored) in ("pdf", "image", "json", "binary"):
        return True
    heading = len(new.body) <= _LARGEST_ERROR_PAGE_BYTES and _HEADING.search(new.body)
    return bool(heading and _ERROR_HEADING.fullmatch(heading[2].decode("latin-1").strip()))


def _is_prefix(new: Capture, stored: Capture) -> bool:
    """And the rest closes an element that `new` leaves open."""
    rest = _TAG.findall(stored.body[len(new.body) :].lower())
    closes = any(rest.count(b"/" + name) > rest.count(name) for name in _MUST_BE_CLOSED)
    return closes and stored.body.startswith(new.body)
