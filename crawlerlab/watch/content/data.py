"""Reads JSON and XML as lines that name their field, so that a diff says what changed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cssselect import GenericTranslator, SelectorError
from lxml import etree

from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.selectors import Selector, failing_the_check, json_path
from crawlerlab.watch.content.view import tidy
from crawlerlab.watch.options import Watch
from crawlerlab.web.xpath import evaluate


def json_lines(sources: list[str], watch: Watch) -> list[str]:
    try:
        values = [json.loads(source, strict=False) for source in sources]
        if watch.select:
            values = [found for value in values for found in _select_json(value, watch)]
        if not values:
            raise UnusableError(f"nothing matches {watch.selection}")
        return list(_flatten(values, "", watch.ignore_order))
    except (ValueError, RecursionError) as error:
        raise UnusableError("the body is not valid JSON") from error


def _select_json(value: Any, watch: Watch) -> Iterator[Any]:
    for selector in watch.select:
        if selector.language != "json":
            raise UnusableError(f"the body is JSON, but {selector.written} is no JSON path")
        try:
            yield from (match.value for match in json_path(selector.expression).find(value))
        except (LookupError, TypeError, AttributeError, NotImplementedError):
            continue  # The path expects another shape, so it matches nothing.


def _flatten(value: Any, path: str, unordered: bool) -> Iterator[str]:
    """Yield a line a value. Arrays give no index, or a new item would change every later line."""
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from _flatten(value[key], f"{path}.{key}" if path else key, unordered)
    elif isinstance(value, list) and value:
        items = [list(_flatten(item, f"{path}[]" if path else "", unordered)) for item in value]
        for item in sorted(items) if unordered else items:
            yield from item
    else:
        written = json.dumps(value, ensure_ascii=False)
        yield tidy(f"{path}: {written}" if path else written)


def xml_lines(body: bytes, watch: Watch) -> list[str]:
    """Read XML as lines. Namespaces are dropped, so `//entry/title` works on an Atom feed."""
    root = _parse_xml(body.strip())
    for element in root.iter(etree.Element):
        element.tag = re.split("[}:]", element.tag)[-1] or "unnamed"
    for selector in watch.remove:
        for unwanted in _select_xml(root, selector):
            if not isinstance(unwanted, str):
                unwanted.clear(keep_tail=True)
    parts = [part for selector in watch.select for part in _select_xml(root, selector)]
    if watch.select and not parts:
        raise UnusableError(f"nothing matches {watch.selection}")
    return [line for part in parts or [root] for line in _xml_fields(part) if line]


def _parse_xml(body: bytes) -> Any:
    """Parse XML. Feeds are often ill-formed, which is forgiven as long as the root is closed."""
    parser = etree.XMLParser(
        recover=True, resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    with suppress(etree.XMLSyntaxError):
        if (root := etree.fromstring(body, parser)) is not None:
            name = re.escape(re.split("[}:]", root.tag)[-1]).encode()
            if not parser.error_log or re.search(rb"</(\w+:)?%s\s*>" % name, body[-4096:]):
                return root
    raise UnusableError("the XML is damaged or cut short")


@failing_the_check()
def _select_xml(root: Any, selector: Selector) -> list[Any]:
    if selector.language == "xpath":
        return evaluate(root, selector.expression)
    try:
        return evaluate(root, GenericTranslator().css_to_xpath(selector.expression))
    except SelectorError as error:
        raise UnusableError(f"the body is XML, which {selector.written} cannot search") from error


def _xml_fields(part: Any) -> Iterator[str]:
    if isinstance(part, str):
        yield tidy(part)
        return
    for element in part.iter(etree.Element):
        pieces = [f"{name.rpartition('}')[2]}={value}" for name, value in sorted(element.items())]
        pieces += [element.text or "", *(child.tail or "" for child in element)]
        if text := tidy(" ".join(pieces)):
            yield f"{element.tag}: {text}"
