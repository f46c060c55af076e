"""Refuses, before parsing, markup on which the parser would take quadratic time or memory."""

import re
from collections import Counter

from crawlerlab.web.limits import MAX_ELEMENTS, MAX_NESTING, LimitError

_HARMLESS_TAGS = 20_000
_HARMLESS_UNCLOSED_TAGS = 2_000
_HARMLESS_FORMATTING = 16

_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea)\b.*?(?:</\1|\Z)|(/?)([a-z][^\s/<>]*)([^<>]*))",
    re.DOTALL | re.IGNORECASE,
)
_NEVER_NEST = frozenset(
    "a area base body br col colgroup embed form frame head hr html img input link meta optgroup"
    " option param source track wbr".split()
)
_SELF_CLOSING = frozenset("circle ellipse g line path polygon polyline rect stop text use".split())
_FORMATTING = frozenset("b big code em font i nobr s small strike strong tt u".split())
_INLINE = _FORMATTING | {"span"}
_ENDED_BY_SIBLING = frozenset({"p", "li", "dd", "dt"})
_TABLE_PARTS = frozenset({"tbody", "td", "tfoot", "th", "thead", "tr"})


def check_markup(html: str) -> None:
    """Raises `LimitError`. Most pages are too small to need more than two counts."""
    if (tags := html.count("<")) <= _HARMLESS_UNCLOSED_TAGS:
        return
    end_tags = html.count("</")
    start_tags = tags - end_tags
    if start_tags <= _HARMLESS_TAGS and start_tags - end_tags <= _HARMLESS_UNCLOSED_TAGS:
        return
    stack = _OpenElements()
    for _, closing, name, attributes in map(re.Match.groups, _TAG.finditer(html)):
        if closing:
            stack.end(name.lower())
        elif name:
            stack.start(name.lower(), attributes)


class _OpenElements:
    """A rough model of the parser's stack. The parsed tree is measured exactly later."""

    def __init__(self) -> None:
        self._stack: list[tuple[str, str]] = []
        self._blocks: list[str] = []
        self._open: Counter[str] = Counter()
        self._formatting: set[tuple[str, str]] = set()
        self._elements = 0

    def start(self, name: str, attributes: str) -> None:
        # The parser opens unclosed formatting elements again in every later block.
        reopened = len(self._formatting)
        self._elements += reopened if reopened > _HARMLESS_FORMATTING else 1
        if self._elements > MAX_ELEMENTS:
            raise LimitError("too_many_elements")
        if name in _NEVER_NEST or (name in _SELF_CLOSING and attributes.endswith("/")):
            return
        if name in _TABLE_PARTS:
            self._end_cell()
            return
        if name in _ENDED_BY_SIBLING and self._blocks and self._blocks[-1] in _ENDED_BY_SIBLING:
            self.end(self._blocks[-1])
        self._stack.append((name, attributes))
        self._open[name] += 1
        if name in _FORMATTING:
            self._formatting.add((name, attributes))
        elif name not in _INLINE:
            self._blocks.append(name)
        if len(self._stack) > MAX_NESTING:
            raise LimitError("too_deep")

    def end(self, name: str) -> None:
        if name in _TABLE_PARTS:
            self._end_cell()
        elif self._open[name]:
            while (element := self._pop())[0] != name:
                pass
            self._formatting.discard(element)

    def _end_cell(self) -> None:
        while self._open["table"] and self._stack[-1][0] != "table":
            self._formatting.discard(self._pop())

    def _pop(self) -> tuple[str, str]:
        element = self._stack.pop()
        self._open[element[0]] -= 1
        if element[0] not in _INLINE:
            self._blocks.pop()
        return element
