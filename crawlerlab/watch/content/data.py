"""Reads JSON and XML as lines that name their field, so that a diff says what changed."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from cssselect import GenericTranslator, SelectorError
from lxml import etree

from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.selectors import Selector, failing_the_check, json_path
from crawlerlab.watch.content.view import text_lines, tidy
from crawlerlab.watch.options import Watch
from crawlerlab.web.xpath import evaluate


def json_lines(sources: list[str], watch: Watch) -> list[str]:
    """Read JSON as lines. What is not valid JSON is compared as text."""
    values, damaged = [], []
    for source in sources:
        try:
            values += _json_values(source) if watch.select else [_DECODER.decode(source)]
        except (ValueError, ArithmeticError, RecursionError):
            damaged.append(source)
    if watch.select:
        values = [found for value in values for found in _select_json(value, watch)]
        # A page may embed several documents. A damaged one matters if it names the field.
        fields = [re.findall(r"\w+|$", each.expression)[-2:][0] for each in watch.select]
        damaged = [source for source in damaged if any(name in source for name in fields)]
        if damaged and len(sources) == 1:
            raise UnusableError("the body is not valid JSON; without select it is compared as text")
    if not values and not damaged:
        raise UnusableError(f"nothing matches {watch.selection}")
    try:
        lines = list(_flatten(values, "", watch.ignore_order)) if values else []
    except RecursionError:
        return text_lines("\n".join(sources))
    return lines + text_lines("\n".join(damaged))


def _with_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for place, (key, value) in enumerate(pairs):
        if key in found:  # the last one keeps the name, as in any program that reads it
            found[f"{key} ({place})"] = found[key]
        found[key] = value
    return found


def _exact_number(written: str) -> float | str:
    """Keep a number as text if a float would round away some of its digits."""
    return float(written) if Decimal(written) == Decimal(repr(float(written))) else written


_DECODER = json.JSONDecoder(
    strict=False, object_pairs_hook=_with_repeated_keys, parse_float=_exact_number
)
_WRAPPED = re.compile(
    r"\s*(?:\)\]\}',?|(?:while\s*\(1\)|for\s*\(;;\));|(?:/\*\*/\s*)?[\w$.]+\s*\()?\s*"
)


def _json_values(source: str) -> list[Any]:
    """Read one value, or one a line, also inside JSONP or behind a prefix against inclusion."""
    values: list[Any] = []
    place = len(found[0]) if (found := _WRAPPED.match(source)) else 0
    end = len(source.rstrip(") \t\r\n;"))
    while place < end or not values:
        value, place = _DECODER.raw_decode(source, place)
        values.append(value)
        while source[place : place + 1].isspace():
            place += 1
    return values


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


def xml_lines(root: Any, watch: Watch) -> list[str]:
    """Read XML as lines. Namespaces are dropped, so `//entry/title` works on an Atom feed."""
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
