"""Sitemaps in every form that sitemaps.org allows: XML, an index, text, RSS and Atom.

The few tags that matter are scanned for, not parsed. Real sitemaps are often ill-formed (a
bare `&`, an undeclared prefix), and a scan has no entities to expand and no tree to grow.
"""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from crawlerlab.web.urls import is_web, resolve

MAX_SITEMAP_BYTES = 64 * 2**20
"""The most that is read of a sitemap, once unpacked. The protocol allows 50 MiB."""
MAX_SITEMAP_URLS = 250_000
"""The most URLs that are read from one sitemap. The protocol allows 50,000."""

_MAX_TAGS = 10 * MAX_SITEMAP_URLS
_MAX_GZIP_LAYERS = 3
_MAX_BAD_CHARACTERS = 100_000  # a decoder takes a hundred times as long over one
_COMMENT = rb"<!--.*?(?:-->|\Z)"
_CDATA = rb"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_PREFIX = rb"(?P<prefix>(?:[\w.-]{1,64}+:)?)"
_ROOT = re.compile(_COMMENT + rb"|<" + _PREFIX + rb"(?P<name>[A-Za-z]\w*)", re.S)
_TAG = re.compile(
    rb"%s|%s|<(?P<end>/?)%s(?P<name>url|sitemap|item|entry|image|video|source|loc|link)"
    rb"(?P<attributes>[\s/][^<>]{0,16384}+)?>" % (_COMMENT, _CDATA, _PREFIX),
    re.S,
)
_CONTENT = re.compile(rb"\s*+(?:<!\[CDATA\[([^<>]{0,16384}?)\]\]>\s*+|([^<]{0,16384}+))</")
_ATTRIBUTE = re.compile(rb"""\s(href|rel)\s*=\s*(["'])(.*?)\2""", re.S)
_REFERENCE = re.compile(r"&(?:(amp|lt|gt|quot|apos)|#([0-9]{1,7})|#x([0-9A-Fa-f]{1,6}));")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""")
_TEXT_LINE = re.compile(rb"(?<![^\r\n])[ \t]*+(https?://[^\r\n<]{1,16384}+)(?![^\r\n])", re.I)
# For each root, the element that stands for a URL, and its child that holds the URL.
_FORMATS = {
    b"urlset": (b"url", b"loc"),
    b"sitemapindex": (b"sitemap", b"loc"),
    b"rss": (b"item", b"link"),
    b"RDF": (b"item", b"link"),
    b"feed": (b"entry", b"link"),
}
_CUT_SHORT = "cut short"


@dataclass(frozen=True, slots=True)
class Sitemap:
    """URLs as written, in file order. With an `error`, they are those read before it."""

    urls: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    error: str | None = None


def parse_sitemap(body: bytes) -> Sitemap:
    data, error = _unpack(body)
    data, misread = _as_utf8(data)
    error = error or misread
    tags = islice(_ROOT.finditer(data), 1000)
    root = next((tag for tag in tags if tag["name"]), None)
    if root is None or not re.match(rb"\s*<", data):
        # The last line of a file that was cut short may be half a URL.
        end = data.rfind(b"\n") + 1 if error else len(data)
        lines = _TEXT_LINE.finditer(data, 0, end)
        urls, excess = _collect(line[1].decode(errors="replace").strip() for line in lines)
        if urls or root is None:
            return Sitemap(urls, error=error or excess or (None if urls else "not a sitemap"))
    if root["name"] not in _FORMATS:
        return Sitemap(error=error or "not a sitemap")
    if data.find(b"<!ENTITY", 0, root.start()) >= 0:
        return Sitemap(error="declares XML entities")
    urls, excess = _collect(_locations(data, root))
    error = error or excess or (None if _is_closed(data, root) else _CUT_SHORT)
    if root["name"] == b"sitemapindex":
        return Sitemap(sitemaps=urls, error=error)
    return Sitemap(urls, error=error)


def web_urls(entries: Iterable[str], base: str) -> list[str]:
    """The entries of the sitemap at `base` that resolve to an HTTP or HTTPS URL."""
    return [url for entry in entries if (url := resolve(entry, base)) and is_web(url)]


def _unpack(data: bytes) -> tuple[bytes, str | None]:
    error = None
    for _ in range(_MAX_GZIP_LAYERS):
        if not data.startswith(b"\x1f\x8b"):
            break
        packed, unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)), io.BytesIO()
        try:
            while unpacked.tell() <= MAX_SITEMAP_BYTES and (chunk := packed.read1(2**16)):
                unpacked.write(chunk)
        except EOFError:
            error = _CUT_SHORT
        except (OSError, zlib.error):
            error = "damaged gzip data"
        data = unpacked.getvalue()
    if len(data) > MAX_SITEMAP_BYTES:
        return data[:MAX_SITEMAP_BYTES], f"larger than {MAX_SITEMAP_BYTES // 2**20} MiB"
    return data, error


def _as_utf8(data: bytes) -> tuple[bytes, str | None]:
    encoding: str = json.detect_encoding(data)  # XML, like JSON, begins with ASCII
    if encoding.startswith("utf-8"):
        declared = _DECLARED_ENCODING.match(data[:256])
        # Only single-byte legacy encodings are believed: "utf-16" on 8-bit text is a common slip.
        if not (declared and declared[1].lower().startswith((b"iso-8859", b"windows-125"))):
            return data.removeprefix(b"\xef\xbb\xbf"), None
        encoding = declared[1].decode()
    blocks = (data[start : start + 2**18] for start in range(0, len(data), 2**18))
    utf8, bad = io.BytesIO(), 0
    try:
        for text in codecs.iterdecode(blocks, encoding, "replace"):
            utf8.write(text.encode())
            if (bad := bad + text.count("\N{REPLACEMENT CHARACTER}")) > _MAX_BAD_CHARACTERS:
                return utf8.getvalue(), f"not text in {encoding}"
    except LookupError:
        return data, None
    return utf8.getvalue(), None


def _is_closed(data: bytes, root: re.Match[bytes]) -> bool:
    is_empty = re.compile(rb"[^<>]*/>").match(data, root.end())
    return is_empty is not None or data.rfind(b"</" + root["prefix"] + root["name"]) >= 0


def _collect(candidates: Iterator[str | None]) -> tuple[list[str], str | None]:
    urls = list(islice(filter(None, islice(candidates, _MAX_TAGS)), MAX_SITEMAP_URLS + 1))
    if len(urls) > MAX_SITEMAP_URLS:
        return urls[:-1], f"more than {MAX_SITEMAP_URLS:,} URLs"
    has_more = any(True for _ in candidates)
    return urls, f"more than {_MAX_TAGS:,} tags" if has_more else None


def _locations(data: bytes, root: re.Match[bytes]) -> Iterator[str | None]:
    """For each tag, the URL that it gives or None, so that the caller can bound the work."""
    parent, child = _FORMATS[root["name"]]
    parent_prefix = None  # None outside a parent
    in_extension = False
    for tag in _TAG.finditer(data, root.end()):
        name, opens, url = tag["name"], not tag["end"], None
        if name == parent:
            parent_prefix, in_extension = tag["prefix"] if opens else None, False
        elif name in (b"image", b"video", b"source"):
            in_extension = opens and not tag[0].endswith(b"/>")
        elif name == child and opens and tag["prefix"] == parent_prefix and not in_extension:
            url = _atom_link(tag) if parent == b"entry" else _content(data, tag)
        yield url


def _content(data: bytes, tag: re.Match[bytes]) -> str | None:
    content = _CONTENT.match(data, tag.end())
    if content is None:
        return None
    if content[1] is not None:
        return content[1].decode(errors="replace").strip()
    return _unescape(content[2])


def _atom_link(tag: re.Match[bytes]) -> str | None:
    attributes = {name: value for name, _, value in _ATTRIBUTE.findall(tag["attributes"] or b"")}
    if attributes.get(b"rel", b"alternate") != b"alternate":
        return None
    return _unescape(attributes.get(b"href", b""))


def _unescape(text: bytes) -> str:
    """Resolve only XML's references, since HTML's would find a sign in `?a=1&copy=2`."""
    return _REFERENCE.sub(_character, text.decode(errors="replace")).strip()


def _character(reference: re.Match[str]) -> str:
    name, decimal, hexadecimal = reference.groups()
    if name:
        return _ENTITIES[name]
    code = int(decimal) if decimal else int(hexadecimal, 16)
    is_character = 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF
    return chr(code) if is_character else "\N{REPLACEMENT CHARACTER}"
