"""XPath over the tree that a browser would build, which lxml's own HTML parser does not give."""

import re
from contextlib import suppress
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborNode

from crawlerlab.watch.content.selectors import XPATH_EXTENSIONS
from crawlerlab.watch.content.view import UnusableError

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def evaluate(root: Any, expression: str) -> list[Any]:
    """The matching lxml elements; texts, attributes and numbers come as strings."""
    try:
        found = root.xpath(expression, namespaces=XPATH_EXTENSIONS)
    except (etree.XPathError, re.error) as error:
        raise UnusableError(f"the XPath {expression} fails: {error}") from error
    if not isinstance(found, list):
        return [str(found).removesuffix(".0") if isinstance(found, float) else str(found)]
    return [item if etree.iselement(item) else str(item) for item in found]


def select_xpath(root: LexborNode, expression: str) -> list[LexborNode | str]:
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
