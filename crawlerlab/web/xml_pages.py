"""Turns the XML that a browser shows with links, which is XHTML and SVG, into equivalent HTML."""

import re
from collections.abc import Iterator
from html import escape
from html.entities import name2codepoint
from typing import Any

from w3lib.encoding import http_content_type_encoding

from crawlerlab.web.decoding import media_type

SVG_TYPE = "image/svg+xml"
_XHTML = "{http://www.w3.org/1999/xhtml}"
_SVG = "{http://www.w3.org/2000/svg}"
_PREFIXES = {
    "{http://www.w3.org/1999/xlink}": "xlink:",
    "{http://www.w3.org/XML/1998/namespace}": "xml:",
}
_VOID = frozenset(
    "area base br col embed frame hr img input link meta param source track wbr".split()
)
_RAW_TEXT = frozenset({f"{_XHTML}script", f"{_XHTML}style"})

_NAMESPACE = re.compile(rb"http://www\.w3\.org/(?:1999/xhtml|2000/svg)")
_SITEMAP = re.compile(rb"<urlset\b")  # its `xhtml:link` elements show nothing
# An HTML parser takes all that follows such an empty element for its text, and knows no prefix.
_MISREAD_AS_HTML = re.compile(
    rb"<(?:script|style|title|textarea|iframe|template|select|noscript)\b[^<>]{0,2000}/>"
    rb"""|xmlns:(?!xlink\b)[\w.-]+\s*=\s*["']http://www\.w3\.org/(?:1999/x(?:html|link)|2000/svg)"""
)
_ENTITY = re.compile(rb"&(\w{2,8});")
_HEAD_BYTES = 4096


def is_shown_xml(content_type: str | None, body: bytes) -> bool:
    """Tell whether a body is SVG, or XML of no special type that has XHTML or SVG in it."""
    declared = media_type(content_type)
    if declared in {"application/xml", "text/xml"}:
        return not _SITEMAP.search(body, 0, _HEAD_BYTES) and _NAMESPACE.search(body) is not None
    return declared == SVG_TYPE


def needs_xml_parser(content_type: str | None, body: bytes) -> bool:
    if media_type(content_type) == "application/xhtml+xml":
        return _MISREAD_AS_HTML.search(body) is not None
    return is_shown_xml(content_type, body)


def as_html(body: bytes, content_type: str | None) -> str:
    """Write a document's XHTML and SVG elements as HTML. Of the others, only the text stays."""
    from lxml import etree

    try:
        parser = etree.XMLParser(
            encoding=http_content_type_encoding(content_type),
            recover=True,
            resolve_entities="internal",
            no_network=True,
        )
        root = etree.fromstring(_ENTITY.sub(_numeric, body).lstrip(), parser)
    except (etree.XMLSyntaxError, LookupError):
        return ""
    if root is None:
        return ""
    events = etree.iterwalk(root.getroottree(), events=("start", "end", "comment", "pi"))
    return "<!doctype html>" + "".join(part for each in events for part in _written(*each))


def _numeric(entity: re.Match[bytes]) -> bytes:
    """Spell out one of XHTML's entities, which a browser knows without fetching the DTD."""
    code = name2codepoint.get(entity[1].decode())
    return b"&#%d;" % code if code else entity[0]


def _written(event: str, node: Any) -> Iterator[str]:
    if event == "comment":
        yield f"<!--{node.text or ''}-->"
    elif event == "pi" and node.target == "xml-stylesheet":
        yield f'<link rel="stylesheet" href="{escape(node.get("href") or "")}">'
    elif isinstance(node.tag, str) and node.tag.startswith((_XHTML, _SVG)):
        name = node.tag.rpartition("}")[2]
        if event == "start":
            attributes = "".join(f' {_name(key)}="{escape(value)}"' for key, value in node.items())
            yield f"<{name}{attributes}>"
        elif name not in _VOID:
            yield f"</{name}>"
    text = (node.text if event == "start" else node.tail) or ""
    yield text.replace("</", "<\\/") if event == "start" and node.tag in _RAW_TEXT else escape(text)


def _name(attribute: str) -> str:
    namespace, brace, name = attribute.rpartition("}")
    return _PREFIXES.get(namespace + brace, "other:") + name if brace else name
