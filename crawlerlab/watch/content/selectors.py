"""Parses and applies the selectors that pick a part of a document: CSS, XPath and JSON paths."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from crawlerlab.errors import require
from crawlerlab.watch.content import UnusableError

XPATH_EXTENSIONS = {"re": "http://exslt.org/regular-expressions"}
_NAMES = {"css": "CSS selector", "xpath": "XPath", "json": "JSON path"}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Selector:
    written: str
    language: str
    expression: str


@cache
def parse_selector(written: str) -> Selector:
    """XPath begins with `/`, `(` or `xpath:`, a JSON path with `$` or `json:`; the rest is CSS."""
    language, _, expression = written.partition(":")
    if language not in _NAMES:
        is_xpath = written.startswith(("/", "./", "("))
        language = "xpath" if is_xpath else "json" if written.startswith("$") else "css"
        expression = written
    try:
        if language == "css":
            LexborHTMLParser("").css(expression)
        elif language == "xpath":
            etree.Element("html").xpath(expression, namespaces=XPATH_EXTENSIONS)
        else:
            json_path(expression)
    except (SelectolaxError, etree.XPathError, ValueError):
        raise ValueError(f"has {written!r}, which is no valid {_NAMES[language]}.") from None
    return Selector(written, language, expression)


def element_selector(written: str) -> Selector:
    selector = parse_selector(written)
    if selector.language == "json":
        raise ValueError("takes CSS or XPath. To leave out a JSON field, use ignore_lines.")
    return selector


@cache
def json_path(expression: str) -> Any:
    parser = require("jsonpath_ng.ext", extra="watch", purpose="A JSON path")
    try:
        return parser.parse(expression)
    except Exception as error:  # Its lexer, parser and extensions share no base class.
        raise ValueError(str(error)) from error


def evaluate(root: Any, expression: str) -> list[Any]:
    """Return the lxml elements that an XPath matches. Texts, attributes and numbers are strings."""
    try:
        found = root.xpath(expression, namespaces=XPATH_EXTENSIONS)
    except (etree.XPathError, re.error) as error:
        raise UnusableError(f"the XPath {expression} fails: {error}") from error
    if not isinstance(found, list):
        return [str(found).removesuffix(".0") if isinstance(found, float) else str(found)]
    return [item if etree.iselement(item) else str(item) for item in found]


def select_xpath(root: LexborNode, expression: str) -> list[LexborNode | str]:
    """Apply an XPath to the tree that a browser would build, which lxml's parser does not give."""
    mirror = etree.Element("html")
    originals = {mirror: root}
    pending = [mirror]
    while pending:
        element = pending.pop()
        for name, value in originals[element].attributes.items():
            with suppress(ValueError):  # HTML allows names that XML cannot express.
                element.set(name, _NOT_XML.sub(" ", value or ""))
        last = None
        for child in originals[element].iter(include_text=True):
            if child.is_element_node:
                last = etree.SubElement(element, "unknown")
                with suppress(ValueError):
                    last.tag = child.tag or ""
                originals[last] = child
                pending.append(last)
            elif child.is_text_node:
                text = _NOT_XML.sub(" ", child.text_content or "")
                if last is None:
                    element.text = (element.text or "") + text
                else:
                    last.tail = (last.tail or "") + text
    return [
        item if isinstance(item, str) else originals[item] for item in evaluate(mirror, expression)
    ]
