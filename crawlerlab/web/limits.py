"""Limits on what a site can make us do, set above what real sites need."""

import re

MAX_BODY_BYTES = 32 * 1024 * 1024
MAX_ELEMENTS = 500_000
MAX_NESTING = 5_000
MAX_LINKS = 100_000
MAX_SCRIPTS = 1_000
MAX_URL_LENGTH = 8_000
MAX_REDIRECTS = 20
MAX_SEGMENT_REPEATS = 4
MAX_CRAWL_DELAY_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 120.0
MAX_SITEMAP_FILES = 2_000
MAX_SITEMAP_ENTRIES = 2_000_000

_HARMLESS_TAGS = 15_000
_HARMLESS_UNCLOSED_TAGS = 2_000
_HARMLESS_FORMATTING = 16
_MAX_REOPENED_ELEMENTS = 2 * MAX_ELEMENTS

_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea)\b.*?(?:</\1|\Z)|(/?)([a-z][^\s/<>]*)([^<>]*))",
    re.DOTALL | re.IGNORECASE,
)
_NEVER_NEST = frozenset(
    "a area base body br col colgroup dd dt embed form frame head hr html img input li link meta"
    " optgroup option p param source tbody td tfoot th thead tr track wbr".split()
)
_SELF_CLOSING = frozenset("circle ellipse g line path polygon polyline rect stop text use".split())
_FORMATTING = frozenset("b big code em font i nobr s small strike strong tt u".split())


class LimitError(Exception):
    """A page is past a limit. `reason` is what the visit records as its error."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def check_markup(html: str) -> None:
    """Refuse, before parsing, markup on which the parser would take quadratic time or memory."""
    end_tags = html.count("</")
    start_tags = html.count("<") - end_tags
    if start_tags > _HARMLESS_TAGS or start_tags - end_tags > _HARMLESS_UNCLOSED_TAGS:
        _scan(html)


def _scan(html: str) -> None:
    """Follow the stack of open elements roughly; the parsed tree is measured exactly later."""
    stack: list[tuple[str, str]] = []
    open_counts: dict[str, int] = {}
    formatting: set[tuple[str, str]] = set()  # the parser opens these again in every later block
    elements = reopened = 0
    for match in _TAG.finditer(html):
        closing, name, attributes = match.group(2, 3, 4)
        name = (name or "").lower()
        if closing:
            while open_counts.get(name):
                top = stack.pop()
                open_counts[top[0]] -= 1
                if top[0] == name:
                    formatting.discard(top)
                    break
            continue
        elements += 1
        reopened += len(formatting) if len(formatting) > _HARMLESS_FORMATTING else 0
        if elements > MAX_ELEMENTS or reopened > _MAX_REOPENED_ELEMENTS:
            raise LimitError("too_many_elements")
        if _nests(name, attributes):
            stack.append((name, attributes))
            open_counts[name] = open_counts.get(name, 0) + 1
            if name in _FORMATTING:
                formatting.add((name, attributes))
            if len(stack) > MAX_NESTING:
                raise LimitError("too_deep")


def _nests(name: str, attributes: str) -> bool:
    if not name or name in _NEVER_NEST:
        return False
    return not (attributes.endswith("/") and name in _SELF_CLOSING)
