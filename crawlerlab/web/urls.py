"""URLs as the URL Standard parses and serialises them.

Every URL in the program is such a serialisation, so the parts can be cut out as text.
"""

import codecs
import fnmatch
import re
from collections.abc import Collection
from urllib.parse import quote_from_bytes

import can_ada

from crawlerlab.web.text import SURROGATE

_WEB = re.compile(r"(https?)://(?:[^/]*@)?(\[[^\]]*\]|[^/:]*)(?::(\d+))?")
_ENDS = "".join(map(chr, range(0x21)))
_QUERY_SAFE = bytes(range(0x7F))


def resolve(reference: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """Return the absolute URL without its fragment, or None if a browser would reject it."""
    if not reference.isascii():
        reference = _encode_query(SURROGATE.sub("\ufffd", reference), encoding)
    try:
        url = can_ada.parse(reference) if base is None else can_ada.parse(base) + reference
    except ValueError:
        return None
    href: str = url.href
    href = href.partition("#")[0]
    return _encode_carets(href) if "^" in href and is_web(href) else href


def _encode_carets(url: str) -> str:
    """Encode `^` in a path, as the standard now does and can-ada's copy of Ada does not yet."""
    address, mark, query = url.partition("?")
    return address.replace("^", "%5E") + mark + query


def _encode_query(reference: str, encoding: str) -> str:
    """Encode a query in the page's encoding. The rest of a URL is always UTF-8."""
    if encoding.startswith("utf"):
        return reference
    head, mark, query = reference.strip(_ENDS).partition("#")[0].partition("?")
    encoded = query.encode(encoding, "crawlerlab-query")
    return head + mark + quote_from_bytes(encoded, _QUERY_SAFE)


def _escape_unencodable(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    characters = error.object[error.start : error.end]
    return "".join(f"%26%23{ord(character)}%3B" for character in characters), error.end


codecs.register_error("crawlerlab-query", _escape_unencodable)


def is_web(url: str) -> bool:
    """Whether the scheme is http or https. The functions below take only such URLs."""
    return url.startswith(("http://", "https://"))


def as_http(url: str) -> str:
    """Return the URL of a WebSocket's handshake. Any other URL stays as it is."""
    return f"http{url[2:]}" if url.startswith(("ws://", "wss://")) else url


def _authority(url: str) -> re.Match[str]:
    if match := _WEB.match(url):
        return match
    raise ValueError(f"Not an http or https URL: {url!r}")


def host_of(url: str) -> str:
    """Return the host, in brackets if it is an IPv6 address."""
    return _authority(url)[2]


def port_of(url: str) -> int | None:
    """Return the port, or None for the scheme's default."""
    port = _authority(url)[3]
    return int(port) if port else None


def origin_of(url: str) -> str:
    """Return `scheme://host[:port]`, without credentials."""
    scheme, host, port = _authority(url).groups()
    return f"{scheme}://{host}:{port}" if port else f"{scheme}://{host}"


def target_of(url: str) -> str:
    """Return the path and query, as they go on the wire."""
    return url[_authority(url).end() :].partition("#")[0]


def path_of(url: str) -> str:
    return target_of(url).partition("?")[0]


def fragment_of(href: str) -> str:
    """Return any reference's fragment with its `#`, as the URL Standard writes it, or nothing."""
    _, mark, fragment = href.partition("#")
    if not mark or re.fullmatch(r"[\w.-]+", fragment, re.ASCII):
        return mark + fragment
    return str(can_ada.parse(f"http://host/#{fragment.encode(errors='replace').decode()}").hash)


def without_port(url: str) -> str:
    """Drop the port before a URL is hashed, so that a site gives one result on any free port."""
    match = _authority(url)
    return f"{match[1]}://{match[2]}{url[match.end() :]}"


_INDEX_FILE = re.compile(r"(?<=/)(?:index|default)\.(?:html?|php|aspx?|jsp|shtml|cgi)$", re.I)


class Folding:
    """Makes a URL's comparison key by `fold` and `ignore_parameters`. A key is never fetched."""

    def __init__(self, fold: Collection[str], ignore_parameters: Collection[str]) -> None:
        self._fold = fold
        patterns = "|".join(map(fnmatch.translate, ignore_parameters))
        self._ignored = re.compile(patterns) if patterns else None

    def __call__(self, url: str) -> str:
        if not self._fold and not self._ignored:
            return url
        address, mark, query = url.partition("?")
        if "scheme" in self._fold:
            address = "http:" + address.partition(":")[2]
        if "index" in self._fold:
            address = _INDEX_FILE.sub("", address)
        if "slash" in self._fold and address.count("/") > 3:
            address = address.removesuffix("/")
        if self._ignored and query:
            kept = [p for p in query.split("&") if not self._ignored.match(p.partition("=")[0])]
            mark, query = "?" if kept else "", "&".join(kept)
        return address + mark + query
