"""Picks named values out of a page, by CSS selectors and XPaths."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from crawlerlab.web.text import single_spaced
from crawlerlab.web.xpath import XPathError, XPathTree, is_xpath

MAX_VALUE_LENGTH = 100_000

_PSEUDO_ELEMENT = re.compile(r"(.*?)(\s*)(?:::(text)|::attr\(\s*([^)\s]+)\s*\))?", re.DOTALL)


def check_selector(selector: str) -> None:
    """Raise ValueError unless this is a valid CSS selector or XPath."""
    try:
        extract_values(LexborHTMLParser("<p>"), {"": selector})
    except (SelectolaxError, XPathError):
        raise ValueError(f"has {selector!r}, which is no valid CSS selector or XPath.") from None


def extract_values(tree: LexborHTMLParser, selectors: Mapping[str, str]) -> dict[str, str | None]:
    """Give each name the text of its selector's matches, one a line, or None if there is none."""
    mirror = cache(lambda: XPathTree(tree.root) if tree.root else None)
    values = {}
    for name, selector in selectors.items():
        if selector.startswith("xpath:") or is_xpath(selector):
            found = (xpath := mirror()) and xpath.select(selector.removeprefix("xpath:"))
        else:
            found = list(_select_css(tree, selector.removeprefix("css:")))
        lines = (single_spaced(_text_of(match)) for match in found or ())
        value = "\n".join(filter(None, lines))
        cut = f"{value[:MAX_VALUE_LENGTH]} [cut]" if len(value) > MAX_VALUE_LENGTH else value
        values[name] = cut if found else None
    return values


def _select_css(tree: LexborHTMLParser, selector: str) -> Iterator[LexborNode | str]:
    """Yield the matches, with Scrapy's `::text` and `::attr(name)` for a part of each."""
    match = _PSEUDO_ELEMENT.fullmatch(selector)
    assert match  # it fits any text
    css, descendants, own_text, attribute = match.groups()
    for node in dict.fromkeys(tree.css(css)):
        if not attribute:
            yield node.text(deep=bool(descendants)) if own_text else node
        elif attribute.lower() in node.attributes:
            yield node.attributes[attribute.lower()] or ""


def _text_of(match: LexborNode | str) -> str:
    if isinstance(match, str):
        return match
    return match.attributes.get("content") or "" if match.tag == "meta" else match.text()
