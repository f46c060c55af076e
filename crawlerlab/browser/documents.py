"""Prepares a fetched document and our own scripts for the browser, and reads the result back."""

import codecs
import json
import re
import secrets
from importlib.resources import files
from typing import Any
from urllib.parse import unquote

from playwright.async_api import CDPSession

from crawlerlab.fetch.messages import FetchResult
from crawlerlab.web.decoding import decode, is_html, media_type
from crawlerlab.web.links import with_fragment
from crawlerlab.web.truncation import breaks_off
from crawlerlab.web.urls import origin_of, resolve

KEY = f"_{secrets.token_hex(8)}"
"""The global name of our scripts in a page. As their source URL too, it keeps them unrecorded."""

MARK = f"\n//# sourceURL={KEY}"

_TRAILER_BYTES = 8192
"""How much may follow `</html>`. Caches and CDNs append comments and scripts."""
_NOT_SHOWN = {"content-disposition", "refresh", "report-to", "nel"}
_SANDBOX = re.compile(r"(?:^|[;,])\s*sandbox(?![\w-])(?![^;,]*allow-scripts)", re.IGNORECASE)


def headers_to_show(result: FetchResult) -> dict[str, str]:
    """Return a document's headers, without those that would take it out of our hands."""
    headers = {name: value for name, value in result.headers.items() if name not in _NOT_SHOWN}
    if not media_type(headers.get("content-type")):
        headers["content-type"] = "text/html"
    if _SANDBOX.search(policy := headers.get("content-security-policy", "")):
        # That would stop our timers too. This stops only the page's scripts.
        relaxed = _SANDBOX.sub(r"\g<0> allow-scripts", policy)
        headers["content-security-policy"] = f"{relaxed}, script-src 'none'"
    return headers


def has_end_tag(body: bytes) -> bool:
    return b"</html>" in body[-_TRAILER_BYTES:].lower()


def may_be_cut(result: FetchResult, *, was_dropped: bool, expects_end_tag: bool | None) -> bool:
    """Whether a body may have ended early. The browser does not say, so this goes by signs.

    The proxy sees a connection end, but not the reset of an HTTP/2 stream. The only sign of that is
    a missing `</html>`, which says something only on a site that writes one. Until a
    page has shown whether it does, `expects_end_tag` is None, and the markup must break off too.
    """
    headers, body = result.headers, result.body
    has_length = "content-length" in headers and "content-encoding" not in headers
    if has_length or result.error or not body or has_end_tag(body):
        return False
    is_framed = bool(headers.keys() & {"content-length", "transfer-encoding"})
    if was_dropped and (is_framed or "content-encoding" in headers):
        return True
    may_be_http2 = result.url.startswith("https:") and not (
        headers.keys() & {"connection", "transfer-encoding"}
    )
    is_page = result.ok and is_html(headers.get("content-type"), body)
    if not (may_be_http2 and is_page and b"<html" in body.lower()):
        return False
    return breaks_off(body) if expects_end_tag is None else expects_end_tag


def is_same_url(url: str, other: str) -> bool:
    """Compare two URLs. The browser spells a few characters otherwise than we do."""
    return unquote(url) == unquote(other)


def address(href: str, result: FetchResult) -> str:
    """Return the page's URL from its `location.href`. Raises `LookupError` on another origin."""
    fetched, url = result.url.partition("#")[0], resolve(href) or ""
    if not url.startswith(f"{origin_of(fetched)}/"):
        raise LookupError("address")
    return with_fragment(fetched if is_same_url(url, fetched) else url, href)


def encoded(html: str, result: FetchResult) -> bytes:
    """Encode the DOM as the page was if possible, since its links and forms depend on that."""
    content_type = result.headers.get("content-type")
    _, encoding = decode(result.body, content_type)
    body = html.encode(encoding, "xmlcharrefreplace")
    return body if decode(body, content_type)[1] == encoding else codecs.BOM_UTF8 + html.encode()


async def evaluate(session: CDPSession, expression: str, **options: object) -> dict[str, Any]:
    """Run code of ours in a page, and return the whole answer. It is marked to stay unrecorded."""
    return await session.send("Runtime.evaluate", {"expression": expression + MARK, **options})


def injected_scripts(*, all_events: bool = False) -> str:
    names = ["probe", *(("listeners", "acting", "controls") if all_events else ())]
    probe, *more = (files(__package__).joinpath(f"{name}.js").read_text("utf-8") for name in names)
    return f"({probe})({json.dumps(KEY)}, [{','.join(more)}]);{MARK}"
