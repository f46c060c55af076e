"""Parses and applies the selectors that pick a part of a document: CSS, XPath and JSON paths."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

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
    language: Literal["css", "xpath", "json"]
    expression: str


@cache
def parse_selector(written: str) -> Selector:
    """XPath begins with `/`, `(` or `xpath:`, a JSON path with `$` or `json:`; the rest is CSS."""
    prefix, _, rest = written.partition(":")
    if prefix == "xpath" or written.startswith(("/", "./", "(")):
        selector = Selector(written, "xpath", rest if prefix == "xpath" else written)
    elif prefix == "json" or written.startswith("$"):
        selector = Selector(written, "json", rest if prefix == "json" else written)
    else:
        selector = Selector(written, "css", rest if prefix == "css" else written)
    try:
        _try_out(selector)
    except (SelectolaxError, etree.XPathError, ValueError):
        raise ValueError(
            f"has {written!r}, which is no valid {_NAMES[selector.language]}."
        ) from None
    return selector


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


def _try_out(selector: Selector) -> None:
    if selector.language == "css":
        LexborHTMLParser("").css(selector.expression)
    elif selector.language == "xpath":
        etree.Element("html").xpath(selector.expression, namespaces=XPATH_EXTENSIONS)
    else:
        json_path(selector.expression)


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
                last = _append(element, child.tag or "")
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


def _append(parent: Any, tag: str) -> Any:
    try:
        return etree.SubElement(parent, tag)
    except ValueError:
        return etree.SubElement(parent, "unknown")
