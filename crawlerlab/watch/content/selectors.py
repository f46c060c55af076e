"""Parses and applies the selectors that pick a part of a document: CSS, XPath and JSON paths."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from cssselect import GenericTranslator, SelectorError
from lxml import etree
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from crawlerlab.errors import require
from crawlerlab.watch.content import UnusableError
from crawlerlab.web.xpath import XPATH_EXTENSIONS, XPathError, is_xpath

_NAMES = {"css": "CSS selector", "xpath": "XPath", "json": "JSON path"}


@dataclass(frozen=True)
class Selector:
    written: str
    language: str
    expression: str


@cache
def parse_selector(written: str) -> Selector:
    """Read an XPath, a JSON path or CSS. Its start says which, unless it has a prefix."""
    language, _, expression = written.partition(":")
    if language not in _NAMES:
        language = "xpath" if is_xpath(written) else "json" if written.startswith("$") else "css"
        expression = written
    try:
        if language == "css" and re.search(r":(-soup-)?contains\(", expression):
            # No browser's selector engine has it, so it becomes an XPath.
            expression = expression.replace(":-soup-contains(", ":contains(")
            language, expression = "xpath", GenericTranslator().css_to_xpath(expression)
        if language == "css":
            LexborHTMLParser("").css(expression)
        elif language == "xpath":
            etree.Element("html").xpath(expression, namespaces=XPATH_EXTENSIONS)
        else:
            json_path(expression)
    except (SelectolaxError, SelectorError, etree.XPathError, ValueError):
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


@contextmanager
def failing_the_check() -> Iterator[None]:
    """Make an XPath that fails on a document fail the watch's check."""
    try:
        yield
    except XPathError as error:
        raise UnusableError(str(error)) from error
