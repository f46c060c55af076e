"""A document on its way into the browser, and out again."""

import codecs
import re
from urllib.parse import unquote

from crawlerlab.browser.traffic import Fulfillment, fulfillment_of
from crawlerlab.fetch.messages import FetchResult
from crawlerlab.web.decoding import decode, media_type
from crawlerlab.web.limits import LimitError
from crawlerlab.web.links import with_fragment
from crawlerlab.web.page import Page
from crawlerlab.web.urls import is_web, origin_of, resolve

_NOT_SHOWN = {"content-disposition", "refresh", "report-to", "nel"}
_SANDBOX = re.compile(r"(?:^|[;,])\s*sandbox(?![\w-])(?![^;,]*allow-scripts)", re.IGNORECASE)


def answer_to_show(reply: FetchResult, *, cookies: bool) -> Fulfillment:
    headers = {name: value for name, value in reply.headers.items() if name not in _NOT_SHOWN}
    if not media_type(headers.get("content-type")):
        headers["content-type"] = "text/html"
    if _SANDBOX.search(policy := headers.get("content-security-policy", "")):
        # That would stop our timers too. This stops only the page's scripts.
        relaxed = _SANDBOX.sub(r"\g<0> allow-scripts", policy)
        headers["content-security-policy"] = f"{relaxed}, script-src 'none'"
    if not cookies:
        headers.pop("set-cookie", None)
    return fulfillment_of(200, headers, reply.body)


def address(href: str, reply: FetchResult) -> str:
    """Where the page says that it is. Raises `LookupError` if it has left the web."""
    fetched, url = reply.url.partition("#")[0], resolve(href) or ""
    if not url.startswith(f"{origin_of(fetched)}/"):
        raise LookupError("address")
    # The browser spells a few characters otherwise than we do, and that is no move.
    return with_fragment(fetched if unquote(url) == unquote(fetched) else url, href)


def encoded(html: str, reply: FetchResult) -> bytes:
    """In the page's own encoding if possible, since its links and forms depend on that."""
    content_type = reply.headers.get("content-type")
    _, encoding = decode(reply.body, content_type)
    body = html.encode(encoding, "xmlcharrefreplace")
    return body if decode(body, content_type)[1] == encoding else codecs.BOM_UTF8 + html.encode()


def refresh_target(reply: FetchResult) -> str | None:
    """Where a refresh that is not yet due will lead."""
    header = reply.headers.get("refresh")
    if not header and b'http-equiv="refresh"' not in reply.body.lower():
        return None
    try:
        target = Page(reply.url, reply.body, reply.headers.get("content-type")).refresh_url(header)
    except LimitError:
        return None
    return target if target and is_web(target) else None
