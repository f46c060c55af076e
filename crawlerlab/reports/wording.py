"""Formats numbers and lists as prose, and makes crawled text safe for a terminal or for XML."""

import html
import math
import re
from collections.abc import Iterable, Sequence

from crawlerlab.web.text import NOT_IN_XML

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
MISSING = "–"

XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


def number(value: float | None) -> str:
    """Format a number with its thousands separated. A fraction keeps three significant digits."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value == int(value) or abs(value) >= 100:
        return f"{round(value):,}"
    return f"{value:.3g}"


def percent(share: float | None) -> str:
    """Format a share from 0 to 1. Neither "a few" nor "nearly all" is rounded to none or all."""
    if share is None or not math.isfinite(share):
        return MISSING
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share * 100:,.1f}".removesuffix(".0") + "%"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[str]) -> str:
    """Join items as in `a, b and c`."""
    *most, last = list(items) or [""]
    return f"{', '.join(most)} and {last}" if most else last


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def printable(text: str) -> str:
    """Replace the characters that break a line, move a terminal's cursor or reverse its text."""
    return _CONTROLS.sub("\ufffd", text)


def text_table(rows: Iterable[Sequence[object]], indent: str = "  ") -> str:
    """Align rows in columns for a terminal. A column that holds a number aligns right."""
    rows = list(rows)
    columns = []
    for values in zip(*rows, strict=True):
        cells = [
            number(value) if isinstance(value, int | float | None) else printable(str(value))
            for value in values
        ]
        align = str.rjust if any(isinstance(value, int | float) for value in values) else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join(f"{indent}{'  '.join(line)}".rstrip() for line in zip(*columns, strict=True))


def label(name: str) -> str:
    """Turn a column's name into a heading."""
    words = name.replace("_", " ").replace("third party", "third-party")
    return re.sub(r"\burl(s?)\b", r"URL\1", words.capitalize(), flags=re.IGNORECASE)


def xml_escaped(value: object) -> str:
    """Escape a value for XML 1.0, and replace the characters that XML cannot hold at all."""
    return html.escape(NOT_IN_XML.sub("\ufffd", str(value)))
