"""One syntax for the three languages that pick a part of a document."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from lxml import etree
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from crawlerlab.errors import require

XPATH_EXTENSIONS = {"re": "http://exslt.org/regular-expressions"}
_NAMES = {"css": "CSS selector", "xpath": "XPath", "json": "JSON path"}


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
