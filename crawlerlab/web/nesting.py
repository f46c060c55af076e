"""Refuses, before parsing, markup on which the parser would take quadratic time or memory."""

import re
from collections import Counter
from collections.abc import Container

from crawlerlab.web.limits import MAX_ATTRIBUTES, MAX_ELEMENTS, MAX_NESTING, LimitError

_HARMLESS_TAGS = 50_000
_HARMLESS_UNCLOSED_TAGS = 2_000
_HARMLESS_FORMATTING = 16
_LONG_TAG = 16_000
_LOOK_BACK = 64

_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea)\b.*?(?:</\1|\Z)|(/?)([a-z][^\s/<>]*)([^<>]*))",
    re.DOTALL | re.IGNORECASE,
)
_QUOTED = re.compile(r"""=\s*(?:"[^"]*"?|'[^']*'?)""")
_NEVER_NEST = frozenset(
    "a area base body br col colgroup embed form frame head hr html img input link meta optgroup"
    " option param source track wbr".split()
)
_SELF_CLOSING = frozenset("circle ellipse g line path polygon polyline rect stop text use".split())
_FORMATTING = frozenset("b big code em font i nobr s small strike strong tt u".split())
_SCOPES = frozenset("applet button caption marquee object select table template".split())
_BLOCKS = _SCOPES | frozenset(
    "address article aside blockquote center dd details dir div dl dt fieldset figcaption figure"
    " footer h1 h2 h3 h4 h5 h6 header hgroup li listing main menu nav noscript ol p pre search"
    " section summary ul".split()
)
_ENDED_BY_SIBLING = frozenset({"p", "li", "dd", "dt"})
_TABLE_PARTS = frozenset({"tbody", "td", "tfoot", "th", "thead", "tr"})
_NOT_CLOSED_ACROSS = {
    **dict.fromkeys(_BLOCKS, _SCOPES),
    **dict.fromkeys(_FORMATTING, _SCOPES),
    "li": _SCOPES | {"ol", "ul"},
    "table": frozenset({"template"}),
}
"""The open elements that make the parser ignore an end tag. For any other, it is every block."""


def check_markup(utf8: bytes) -> None:
    """Raise `LimitError` if markup nests too deep or makes too many elements to parse quickly."""
    if not _is_suspect(utf8):
        return
    stack = _OpenElements()
    for _, closing, name, attributes in map(re.Match.groups, _TAG.finditer(utf8.decode())):
        if closing:
            stack.end(name.lower())
        elif name:
            if len(attributes) > _LONG_TAG and _count_attributes(attributes) > MAX_ATTRIBUTES:
                raise LimitError("too_many_elements")
            stack.start(name.lower(), attributes)


def _is_suspect(html: bytes) -> bool:
    """Whether the page is huge, leaves many tags open somewhere, or may have a very long one."""
    start_tags = unclosed = 0
    for start in range(0, len(html), _LONG_TAG):
        end = start + _LONG_TAG
        tags, end_tags = html.count(b"<", start, end), html.count(b"</", start, end + 1)
        start_tags += tags - end_tags
        unclosed = max(unclosed + tags - 2 * end_tags, 0)
        if unclosed > _HARMLESS_UNCLOSED_TAGS or (not tags and end < len(html)):
            return True
    return start_tags > _HARMLESS_TAGS


def _count_attributes(attributes: str) -> int:
    return len(_QUOTED.sub("", attributes).split(maxsplit=MAX_ATTRIBUTES))


class _OpenElements:
    """A rough model of the parser's stack. The parsed tree is measured exactly later."""

    def __init__(self) -> None:
        self._stack: list[tuple[str, str]] = []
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
        if name in _ENDED_BY_SIBLING:
            sibling = self._find(_ENDED_BY_SIBLING, _BLOCKS)
            if sibling is not None:
                self._pop_to(sibling)
        self._stack.append((name, attributes))
        self._open[name] += 1
        if name in _FORMATTING:
            self._formatting.add((name, attributes))
        if len(self._stack) > MAX_NESTING:
            raise LimitError("too_deep")

    def end(self, name: str) -> None:
        if name in _TABLE_PARTS:
            self._end_cell()
        elif self._open[name]:
            index = self._find((name,), _NOT_CLOSED_ACROSS.get(name, _BLOCKS))
            if index is not None and name in _FORMATTING:  # the blocks inside it stay open
                self._formatting.discard(self._stack.pop(index))
                self._open[name] -= 1
            elif index is not None:
                self._pop_to(index)

    def _find(self, names: Container[str], barriers: Container[str]) -> int | None:
        top = len(self._stack) - 1
        for index in range(top, max(top - _LOOK_BACK, -1), -1):
            if (name := self._stack[index][0]) in names:
                return index
            if name in barriers:
                break
        return None

    def _pop_to(self, index: int) -> None:
        for name, _ in self._stack[index:]:
            self._open[name] -= 1
        del self._stack[index:]

    def _end_cell(self) -> None:
        while self._open["table"] and self._stack[-1][0] not in {"table", "template"}:
            self._formatting.discard(self._stack[-1])
            self._pop_to(len(self._stack) - 1)
