"""Runs a response's source through a watch's `filters`, one after the other.

They have the names, options and effects of urlwatch's, so that an imported job keeps its alerts.
"""

import json
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from html.parser import HTMLParser
from inspect import signature
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from cssselect import SelectorError
from lxml import etree
from lxml.cssselect import CSSSelector

from crawlerlab.errors import suggest
from crawlerlab.watch.content import UnusableError

_JQ_STEP = re.compile(r'\.([A-Za-z_]\w*)|\.?\["([^"\\]*)"\]|\.?\[(-?\d*)\]|\s*\|\s*|\.(?![.\w])')
_FAILURES = (ValueError, TypeError, LookupError, re.error, ExpatError, etree.Error, SelectorError)


def _select(text: str, query: Callable[[Any, str], Any], wanted: str, **how: Any) -> str:
    method, skip = how["method"], int(how["skip"])
    parser = etree.HTMLParser() if method == "html" else etree.XMLParser(resolve_entities=False)
    root = etree.fromstring(re.sub(r"^<\?xml[^>]*\?>", "", text), parser) if text else None
    found = [] if root is None else list(query(root, wanted))
    if found and how["exclude"]:
        for unwanted in list(query(root, how["exclude"])):
            _remove(unwanted)
        found = [left for part in found if (left := _what_is_left(part, root)) is not None]
    form = {"method": method, "encoding": "unicode", "pretty_print": True, "with_tail": False}
    parts = [part if isinstance(part, str) else etree.tostring(part, **form) for part in found]
    parts = parts[skip : skip + int(how["maxitems"]) if int(how["maxitems"]) else None]
    return "\n".join(sorted(parts) if how["sort"] else parts)


def _what_is_left(part: Any, root: Any) -> Any:
    """Return a found element, text or attribute as removals have left it, or None."""
    is_element = etree.iselement(part)
    if (element := part if is_element else part.getparent()) is None:
        return part
    if root not in (element, *element.iterancestors()):
        return None
    if is_element:
        return part
    if part.is_attribute:
        return element.get(part.attrname)
    return element.tail if part.is_tail else element.text


def _remove(part: Any) -> None:
    """Take an element, a text or an attribute out of its tree. An element's tail stays."""
    if (parent := part.getparent()) is None:
        return
    if not isinstance(part, str):
        part.tag = "unwanted-element"
        etree.strip_elements(parent, part.tag, with_tail=False)
    elif part.is_attribute:  # type: ignore[attr-defined]
        parent.attrib.pop(part.attrname, None)  # type: ignore[attr-defined]
    else:
        setattr(parent, "tail" if part.is_tail else "text", None)  # type: ignore[attr-defined]


_SELECTING = {"method": "html", "exclude": "", "skip": 0, "maxitems": 0, "sort": False}


def css(text: str, selector: str, namespaces: Any = None, **how: Any) -> str:
    def query(root: Any, expression: str) -> Any:
        return CSSSelector(expression, namespaces=namespaces)(root)

    return _select(text, query, selector, **_SELECTING | how)


def xpath(text: str, path: str, namespaces: Any = None, **how: Any) -> str:
    def query(root: Any, expression: str) -> Any:
        return root.xpath(expression, namespaces=namespaces)

    return _select(text, query, path, **_SELECTING | how)


class _ElementCopier(HTMLParser):
    """Copies the elements that have a given tag or attribute, as the source has them."""

    def __init__(self, attribute: str, value: str) -> None:
        super().__init__()
        self.copied: list[str] = []
        self._wanted = (attribute, value)
        self._open: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._open or self._wanted in {*dict(attrs).items(), ("", tag)}:
            self._open.append(tag)
            self.copied += ["<", tag, *(f' {name}="{value}"' for name, value in attrs), ">"]

    def handle_endtag(self, tag: str) -> None:
        if self._open:
            self.copied.append(f"</{tag}>")
            while tag in self._open and self._open.pop() != tag:
                pass

    def handle_data(self, data: str) -> None:
        if self._open:
            self.copied.append(data)


def _elements_by(attribute: str) -> Callable[..., str]:
    def copy(text: str, value: str) -> str:
        copier = _ElementCopier(attribute, value)
        copier.feed(text)
        return "".join(copier.copied)

    return copy


def html2text(text: str, method: str = "re") -> str:
    """Drop the tags and the blank lines. `bs4` joins all text, and `blocks` is the usual view."""
    if method == "bs4":
        from bs4 import BeautifulSoup, XMLParsedAsHTMLWarning

        with warnings.catch_warnings(action="ignore", category=XMLParsedAsHTMLWarning):
            return BeautifulSoup(text, "lxml").get_text(strip=True)
    if method == "blocks":
        from selectolax.lexbor import LexborHTMLParser

        from crawlerlab.watch.content.html import visible_lines

        return "\n".join(visible_lines(root) if (root := LexborHTMLParser(text).root) else ())
    if method != "re":
        raise ValueError("the method must be re, bs4 or blocks")
    return "\n".join(filter(None, map(str.rstrip, re.sub(r"<[^>]*>", "", text).splitlines())))


def jq(text: str, query: str) -> str:
    """Follow a plain jq path, such as `.items[].name`."""
    if _JQ_STEP.sub("", query.strip()):
        raise ValueError("only a plain path is known, such as .items[].name")
    values = [json.loads(text)]
    for match in _JQ_STEP.finditer(query):
        if match.lastindex:
            key = int(match[3]) if match[3] else match[1] or match[2]
            values = [found for value in values for found in _children(value, key)]
    return "\n".join(map(json.dumps, values))


def _children(value: Any, key: str | int | None) -> Iterator[Any]:
    if key is None and isinstance(value, dict | list):
        yield from value.values() if isinstance(value, dict) else value
    elif key is not None and isinstance(value, list if isinstance(key, int) else dict):
        is_there = -len(value) <= key < len(value) if isinstance(key, int) else key in value
        yield value[key] if is_there else None  # type: ignore[index]
    elif value is None and key is not None:
        yield None
    else:
        raise ValueError("the JSON has another shape")


def _grep(text: str, pattern: str, *, keep: bool) -> str:
    search = re.compile(pattern).search
    return "\n".join(line for line in text.splitlines() if bool(search(line)) == keep)


FILTERS: dict[str, Callable[..., str]] = {
    "source": lambda text: text,
    "css": css,
    "xpath": xpath,
    **{f"element-by-{name}": _elements_by(name) for name in ("id", "class", "style")},
    "element-by-tag": _elements_by(""),
    "html2text": html2text,
    "jq": jq,
    "format-json": lambda text, indentation=4: json.dumps(
        json.loads(text), ensure_ascii=False, sort_keys=True, indent=int(indentation)
    ),
    "pretty-xml": lambda text, indentation=2: minidom.parseString(text).toprettyxml(
        " " * int(indentation)
    ),
    "grep": lambda text, re: _grep(text, re, keep=True),
    "grepi": lambda text, re: _grep(text, re, keep=False),
    "re.sub": lambda text, pattern, repl="": re.sub(pattern, repl, text),
    "re.findall": lambda text, pattern, repl=r"\g<0>": "\n".join(
        match.expand(repl) for match in re.finditer(pattern, text)
    ),
    "strip": lambda text: text.strip(),
    "striplines": lambda text: "\n".join(map(str.strip, text.splitlines())),
    "sort": lambda text, separator="\n", reverse=False: separator.join(
        sorted(text.split(separator), key=str.casefold, reverse=reverse is True)
    ),
    "reverse": lambda text, separator="\n": separator.join(text.split(separator)[::-1]),
    "remove-duplicate-lines": lambda text, separator="\n": separator.join(
        dict.fromkeys(text.split(separator))
    ),
}
"""Each takes the text, then its main option, then any others."""


@dataclass(frozen=True)
class Filter:
    """Applies one of `FILTERS` to a text, with the options that a watch gives it."""

    name: str
    options: Mapping[str, Any]

    def __call__(self, text: str) -> str:
        try:
            return FILTERS[self.name](text, **self.options)
        except (*_FAILURES, RecursionError) as error:
            raise UnusableError(f"the filter {self.name} fails: {error}") from error


def parse_filter(written: Any) -> Filter:
    """Read `"name"`, `{name = value}` or `{name = {option = value}}`, and try it out."""
    pairs = list(written.items()) if isinstance(written, dict) else [(written, {})]
    if len(pairs) != 1 or not isinstance(pairs[0][0], str):
        raise ValueError('takes names, and tables of one name, as in ["strip", {grep = "Price"}].')
    name, options = pairs[0]
    if name not in FILTERS:
        raise ValueError(f"has no filter {name!r}. {suggest(name, FILTERS)}")
    known = [*signature(FILTERS[name]).parameters][1:]
    known += _SELECTING if name in ("css", "xpath") else ()
    if not isinstance(options, dict):
        options = {known[0] if known else "a value": options}
    if unknown := options.keys() - known | options.keys() & {"how"}:
        taken = [each for each in known if each != "how"]
        hint = suggest(min(unknown), taken) if taken else "Give its name alone."
        raise ValueError(f"has {name} with {min(unknown)}, which it does not take. {hint}")
    found = Filter(name, options)
    try:
        found("<a>1</a>" if name not in ("jq", "format-json") else "null")
    except UnusableError as error:
        if "another shape" not in str(error):
            raise ValueError(f"is not valid: {error}.") from None
    return found
