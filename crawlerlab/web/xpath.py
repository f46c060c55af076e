"""Applies XPath to the tree that a browser would build, which lxml's parser does not give."""

import re
from contextlib import suppress
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborNode

from crawlerlab.web.text import NOT_IN_XML

XPATH_EXTENSIONS = {"re": "http://exslt.org/regular-expressions"}


class XPathError(ValueError):
    """An XPath is not valid, or fails on a document."""


def is_xpath(selector: str) -> bool:
    """Tell an XPath from a CSS selector, by a leading path, bracket or function call."""
    return re.match(r"\.?/|\(|[a-z-]+\(|re:[a-z]+\(", selector) is not None


def evaluate(root: Any, expression: str) -> list[Any]:
    """Return the lxml elements that an XPath matches. Texts, attributes and numbers are strings."""
    try:
        found = root.xpath(expression, namespaces=XPATH_EXTENSIONS)
    except (etree.XPathError, re.error) as error:
        raise XPathError(f"the XPath {expression} fails: {error}") from error
    if not isinstance(found, list):
        return [str(found).removesuffix(".0") if isinstance(found, float) else str(found)]
    return [item if etree.iselement(item) else str(item) for item in found]


class XPathTree:
    """Mirrors an HTML tree in lxml once, and answers XPaths with the original's nodes."""

    def __init__(self, root: LexborNode) -> None:
        self._mirror = etree.Element("html")
        self._originals = {self._mirror: root}
        pending = [self._mirror]
        while pending:
            pending += self._copy_into(pending.pop())

    def select(self, expression: str) -> list[LexborNode | str]:
        found = evaluate(self._mirror, expression)
        return [item if isinstance(item, str) else self._originals[item] for item in found]

    def _copy_into(self, element: Any) -> Any:
        """Give an element its original's attributes, text and children, and return those."""
        for name, value in self._originals[element].attributes.items():
            with suppress(ValueError):  # HTML allows names that XML cannot express.
                element.set(name, NOT_IN_XML.sub(" ", value or ""))
        last = None
        for child in self._originals[element].iter(include_text=True):
            if child.is_element_node:
                last = etree.SubElement(element, "unknown")
                with suppress(ValueError):
                    last.tag = child.tag or ""
                self._originals[last] = child
            elif child.is_text_node:
                text = NOT_IN_XML.sub(" ", child.text_content or "")
                if last is None:
                    element.text = (element.text or "") + text
                else:
                    last.tail = (last.tail or "") + text
        return list(element)
