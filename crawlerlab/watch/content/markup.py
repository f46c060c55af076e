"""Parses XML, however damaged, without losing any of its text."""

import html
import re
from contextlib import suppress
from copy import copy
from typing import Any

from lxml import etree

from crawlerlab.watch.content.view import Capture
from crawlerlab.web.text import NOT_IN_XML

_TOKEN = re.compile(
    r"<!--.*?-->|<\?[^<>]*>|<!DOCTYPE[^<>\[]*>|<!\[CDATA\[(?P<literal>.*?)\]\]>"
    r"""|<(?P<end>/?)(?P<name>[^\W\d][\w.:-]*)(?P<rest>(?:"[^"]*"|'[^'<]*'|[^<>])*+)>"""
    r"|(?P<text>[^<]+|<)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\W\d][\w.:-]*)\s*=\s*("[^"]*"|'[^']*'|[^\s"']+)|(\S+)""")


def parse_xml(capture: Capture) -> Any:
    """Return the root element. libxml2's own recovery is not used, since it drops text."""
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    with suppress(etree.XMLSyntaxError):
        root = etree.fromstring(capture.body.strip(), parser)
        if not parser.error_log:
            _resolve_entities(root)
            return root
    return _parse_leniently(capture.text)


def _resolve_entities(root: Any) -> None:
    """Put in the text of the entities that the document declares. An outside one is never read."""
    if (declarations := root.getroottree().docinfo.internalDTD) is not None:
        texts = {entity.name: entity.content or "" for entity in declarations.iterentities()}
        for entity in root.iter(etree.Entity):
            entity.tail = _unescaped(texts.get(entity.name, entity.text)) + (entity.tail or "")
        etree.strip_elements(root, etree.Entity, with_tail=False)


def _parse_leniently(text: str) -> Any:
    """Build a tree in which whatever is no tag is text. An end tag closes all that it holds."""
    open_elements = [etree.Element("document")]
    for token in _TOKEN.finditer(NOT_IN_XML.sub(" ", text)):
        name = token["name"] and _local_name(token["name"])
        if not name:
            _add_text(open_elements[-1], token["literal"] or _unescaped(token["text"] or ""))
        elif not token["end"]:
            element = etree.SubElement(open_elements[-1], name)
            _add_attributes(element, token["rest"].removesuffix("/"))
            open_elements += [] if token["rest"].endswith("/") else [element]
        elif any(element.tag == name for element in open_elements[1:]):
            while open_elements.pop().tag != name:
                pass
    document = open_elements[0]
    if not len(document):
        return document
    root, *others = document  # what lies outside the root joins it, so that `/rss/…` still works
    for stray in (document.text, root.tail):
        _add_text(root, f" {stray or ''}")
    root.tail = None
    root.extend(others)
    return copy(root)  # a document of its own


def _local_name(name: str) -> str:
    local = re.sub(r"[^A-Za-z0-9_.-]", "_", name.rpartition(":")[2])
    return local if re.match("[A-Za-z_]", local) else f"_{local}"


def _add_attributes(element: Any, written: str) -> None:
    for name, value, stray in _ATTRIBUTE.findall(written):
        if not name.startswith("xmlns"):
            key = _local_name(name or "text")
            found = _unescaped(stray or (value[1:-1] if value[0] in "\"'" else value))
            element.set(key, f"{element.get(key)} {found}" if key in element.attrib else found)


def _add_text(element: Any, text: str) -> None:
    if (last := next(reversed(element), None)) is None:
        element.text = (element.text or "") + text
    else:
        last.tail = (last.tail or "") + text


def _unescaped(text: str) -> str:
    """Resolve the references that are whole and known, and leave any other as it is written."""
    resolved = re.sub(r"&#?\w+;", lambda found: html.unescape(found[0]), text)
    return NOT_IN_XML.sub(" ", resolved)
