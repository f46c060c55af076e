"""Decides a body's media type and encoding as a browser does."""

import re
from functools import lru_cache

from w3lib.encoding import (
    html_body_declared_encoding,
    http_content_type_encoding,
    read_bom,
    to_unicode,
)

_HTML_TYPES = {"text/html", "application/xhtml+xml"}
_UNKNOWN_TYPES = {"unknown/unknown", "application/unknown", "*/*"}
_PRESCAN_BYTES = 1024
_PADDED_PRAGMA = re.compile(rb"""http-equiv=["'](?:\s+content-type\s*|content-type\s+)["']""", re.I)
_RAW_TEXT_TAG = re.compile(rb"<(?:script|style|title|textarea)", re.I)
_HTML_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a"
    rb"|style|title|b|body|br|p|meta|base)[\s>])",
    re.IGNORECASE,
)


@lru_cache(maxsize=64)
def media_type(content_type: str | None) -> str | None:
    """Return `text/html` for `Text/HTML; charset=utf-8`, or None if the header names no type."""
    essence = re.split("[;,]", content_type or "", maxsplit=1)[0].strip().lower()
    return essence if "/" in essence and essence not in _UNKNOWN_TYPES else None


def may_be_html(content_type: str | None) -> bool:
    """Whether the header leaves it possible that the body, not yet downloaded, is HTML."""
    declared = media_type(content_type)
    return declared is None or declared in _HTML_TYPES


def is_html(content_type: str | None, body: bytes) -> bool:
    if declared := media_type(content_type):
        return declared in _HTML_TYPES
    return _HTML_START.match(body) is not None


def decode(body: bytes, content_type: str | None) -> tuple[str, str]:
    """Return the text and its encoding, found by byte order mark, then header, then `<meta>`."""
    encoding, mark = read_bom(body)
    if encoding and mark:
        return to_unicode(body[len(mark) :], encoding), encoding
    encoding = (
        http_content_type_encoding(content_type) or _declared(body) or _guess(body, content_type)
    )
    return to_unicode(body, encoding), encoding


def _declared(body: bytes) -> str | None:
    """Find the `<meta>` encoding with w3lib, corrected where it departs from the HTML Standard."""
    head = _PADDED_PRAGMA.sub(b"", body[:_PRESCAN_BYTES])
    # Its scanner panics if the input ends with `<meta`, hence the spaces.
    declared = html_body_declared_encoding(b"".join((head, body[_PRESCAN_BYTES:], b" ")))
    return declared or html_body_declared_encoding(_RAW_TEXT_TAG.sub(b"<x", head) + b" ")


def _guess(body: bytes, content_type: str | None) -> str:
    if media_type(content_type) == "application/xhtml+xml":
        return "utf-8"
    try:
        return "cp1252" if body.decode("utf-8").isascii() else "utf-8"
    except UnicodeDecodeError:
        return "cp1252"
