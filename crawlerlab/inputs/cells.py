"""Splits lines of text into rows of cells, such that a stray quote spoils one row and no more."""

import csv
import re
import string
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

Line = tuple[int, str]
"""A line's number, from 1, and its text."""

Rows = list[tuple[int, list[str]]]
"""The clean cells of each row, with the number of its line."""

_DELIMITERS = ("\t", ";", ",", "|", " ")
_MAX_COLUMNS = 256
_MAX_LINES_IN_ROW = 30
_PLAIN_BYTES = f"{string.ascii_letters}{string.digits}._-:/?=&%+~".encode()
_PADDING = " \t\n\ufeff\u200b\u200e\u200f\xa0\u202f\u3000"
# A rank such as #1, or a spreadsheet's error such as #REF!, does not begin a comment.
_COMMENT = re.compile(r"""["'\s]*+(?:#(?!(?:\d+|N/A|[A-Z/0]+[!?])"?[,;\t])|//\s|```)""")
_TRAILING_COMMENT = re.compile(r"\s#")
_GROUPED_NUMBER = re.compile(r"(\d{1,3}(?:([,.'’\s])\d{3})(?:\2\d{3})*)(?:(?!\2)[.,]0+)?")
_NUMBER = re.compile(r"\d+(?:[.,]\d*)?(?:[eE]\+?\d\d?)?")


def is_blank_or_comment(text: str) -> bool:
    if text[:1].isalnum():
        return False
    text = text.strip(_PADDING)
    return not text.strip(',;"|') or _COMMENT.match(text) is not None


def rows(lines: Iterable[Line], delimiter: str | None) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with content, and its line number. With no delimiter, a line is one cell."""
    source = iter(lines)
    ahead: deque[Line] = deque()
    while line := (ahead.popleft() if ahead else next(source, None)):
        number, text = line
        if is_blank_or_comment(text):
            continue
        if delimiter is None:
            # In a URL's path a last comma may be meant; after a domain it is left from a list.
            cells = [text if "/" in text else text.rstrip(_PADDING + ",;")]
        elif delimiter == " ":
            cells = _TRAILING_COMMENT.split(text)[0].split()
        elif '"' not in text:
            cells = text.split(delimiter)
        else:
            ahead.extend(islice(source, _MAX_LINES_IN_ROW - len(ahead)))
            cells = _quoted_cells(text, ahead, delimiter)
        yield number, cells


def plain_columns(text: str, delimiter: str | None) -> Callable[[int], list[str]] | None:
    """Split whole lines all at once, if they have as many cells each and none needs cleaning.

    Return a function that gives a column by its index. It is ten times faster than `rows`.
    """
    between, count = delimiter or "", text.count("\n")
    width = text.partition("\n")[0].count(between) + 1 if between else 1
    frame = f"{between * (width - 1)}\n".encode() * count
    if delimiter == " " or text[-1] != "\n" or text.encode().translate(None, _PLAIN_BYTES) != frame:
        return None
    cells = text.replace(between or "\n", "\n").split("\n")
    return lambda column: cells[column:-1:width] if column < width else [""] * count


def clean_rows(sample: list[Line], delimiter: str | None) -> Rows:
    return [
        (number, [clean(cell) for cell in cells[:_MAX_COLUMNS]])
        for number, cells in rows(sample, delimiter)
    ]


def find_delimiter(
    sample: list[Line], score: Callable[[list[list[str]], str], tuple[int, ...]]
) -> tuple[str, tuple[int, ...]]:
    """Return the delimiter whose cells the caller scores highest, and that score.

    URLs hold commas and semicolons, so only the caller can tell a good split from a bad one.
    """
    scores = {d: score([cells for _, cells in clean_rows(sample, d)], d) for d in _DELIMITERS}
    return max(scores.items(), key=lambda item: item[1])


def _quoted_cells(text: str, ahead: deque[Line], delimiter: str) -> list[str]:
    """Split a line with quotes, and take from `ahead` the further lines of its cells."""
    following = (later for _, later in ahead) if text.count('"') % 2 else ()
    reader = csv.reader([text, *following], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return text.split(delimiter)
    for _ in range(reader.line_num - 1):
        ahead.popleft()
    return cells


def clean(cell: str) -> str:
    """Return a cell without its padding, its quotes, or a comment after it."""
    if "#" in cell:
        cell = _TRAILING_COMMENT.split(cell.lstrip())[0]
    cell = cell.strip(_PADDING)
    if cell.startswith(('"', "'", "“", "‘", "<", '="')):
        return cell.strip("\"'“”‘’<>=").strip(_PADDING)
    return cell


def whole_number(text: str) -> int | None:
    """Read a whole number as spreadsheets write it: `1000.0`, `1,000`, `1.000` or `1E+03`."""
    if len(text) > 18:
        return None
    if text.isdecimal():
        return int(text)
    text = text.lstrip("#+")
    if grouped := _GROUPED_NUMBER.fullmatch(text):
        return int(grouped[1].replace(grouped[2], ""))
    if _NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return int(number) if number < 1e18 else None
    return None
