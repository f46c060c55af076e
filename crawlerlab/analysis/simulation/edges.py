"""Reads an edge list, which has a source and a target on each line."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from crawlerlab.errors import InputError
from crawlerlab.frontier.observation import Observation
from crawlerlab.inputs.cells import (
    Line,
    clean,
    clean_rows,
    find_delimiter,
    is_blank_or_comment,
    rows,
    whole_number,
)
from crawlerlab.inputs.entries import printable
from crawlerlab.inputs.textfiles import read_lines
from crawlerlab.web.links import Link
from crawlerlab.web.urls import is_web, resolve

_BASE = "http://graph.invalid/"
"""Nodes that are not URLs become pages of this host, which can never exist (RFC 2606)."""

_SAMPLE_LINES = 200
_URL = re.compile(r"https?://|/|(?:[\w-]+\.)+[a-z]{2,}(?::\d+)?/", re.I)
_OTHER_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:\S", re.I)
_NOUN = r"(?:url|uri|node|page|id)*"
_HEADINGS = (
    re.compile(rf"{_NOUN}(?:source|src|from|citing|parent|referr?er){_NOUN}"),
    re.compile(rf"{_NOUN}(?:target|dst|dest|destination|to|cited|child|href|link){_NOUN}"),
)


class _EdgeLayout(NamedTuple):
    delimiter: str
    columns: tuple[int, int]
    first_line: int
    kind: str


def read_edges(path: Path) -> list[Observation]:
    """Return a page for each source. A row without a target names a page that has no links."""
    lines = enumerate(read_lines(path, "edge list"), start=1)
    sample = list(islice((n for n in lines if _has_content(n[1])), _SAMPLE_LINES))
    layout = _find_layout(sample, path)
    link_to = cache(lambda cell: _link(cell, layout.kind))
    links: dict[str, list[Link]] = {}
    for number, source, target in _edges(chain(sample, lines), layout):
        page, cited = link_to(source), link_to(target) if target else None
        if page is None or not page.internal or (target and cited is None):
            if _heading_columns([source, target]):  # joined files repeat their header
                continue
            shown = printable(target if page and page.internal else source)
            raise InputError(
                f"Line {number} of the edge list {path} has {shown!r} where the others have a "
                f"{'URL' if layout.kind == 'url' else layout.kind}. Correct or remove it."
            )
        links.setdefault(page.href, []).extend([cited] if cited else [])
    return [
        Observation(final_url=url, status=200, elements=0, links=named)
        for url, named in links.items()
    ]


def _has_content(line: str) -> bool:
    return not (line.startswith("% ") or is_blank_or_comment(line))  # KONECT comments with %


def _edges(lines: Iterator[Line], layout: _EdgeLayout) -> Iterator[tuple[int, str, str]]:
    source, target = layout.columns
    padding = [""] * max(layout.columns)
    for number, cells in rows(lines, layout.delimiter):
        if number >= layout.first_line:
            cells += padding
            if (named := cells[target].strip()) or cells[source].strip():
                yield number, cells[source], named


def _link(cell: str, kind: str) -> Link | None:
    name = clean(cell)
    if not name:
        return None
    if kind == "number":
        url = f"{_BASE}{whole_number(name)}" if _kind(name) == kind else None
    elif _kind(name) == "url":
        has_start = name.lower().startswith(("/", "http://", "https://"))
        url = resolve(name if has_start else f"http://{name}", _BASE)
    elif kind == "url":
        url = resolve(name) if _OTHER_SCHEME.match(name) else None
    else:
        url = _BASE + quote(name, safe="")
    return Link("a", url, url, is_web(url)) if url else None


def _kind(cell: str) -> str:
    if _URL.match(cell):
        return "url"
    return "name" if whole_number(cell) is None else "number"


def _heading_columns(cells: list[str]) -> tuple[int, int] | None:
    words = [re.sub(r"[^a-z/]", "", cell.lower()) for cell in cells]
    found = [[i for i, word in enumerate(words) if form.fullmatch(word)] for form in _HEADINGS]
    return (found[0][0], found[1][0]) if all(found) else None


def _find_layout(sample: list[Line], path: Path) -> _EdgeLayout:
    """Find the delimiter, the two columns and the first edge, below any title or header."""
    delimiter, _ = find_delimiter(sample, _fit)
    table = clean_rows(sample, delimiter)
    for index, (number, cells) in enumerate(table):
        if columns := _heading_columns(cells):
            below = [row[i] for _, row in table[index + 1 :] for i in columns if i < len(row)]
            if kinds := Counter(map(_kind, filter(None, below))):
                kind = kinds.most_common(1)[0][0]
                kind = "name" if kind == "number" and len(kinds) > 1 else kind
                return _EdgeLayout(delimiter, columns, number + 1, kind)
            if index == 0:
                raise InputError(f"The edge list {path} has a header and no edges. Name another.")
        if sum(_kind(cell) != "name" for cell in cells) > 1:
            break
    for kind in ("url", "number", "name"):
        edges = [(n, found) for n, cells in table if len(found := _columns_of(kind, cells)) > 1]
        pairs = sum(sum(map(bool, cells)) > 1 for _, cells in table)
        if edges and 2 * len(edges) >= pairs and (kind != "name" or _is_plain(table)):
            source, target = Counter(found[:2] for _, found in edges).most_common(1)[0][0]
            first = next(n for n, cells in table if {source, target} & {*_columns_of(kind, cells)})
            return _EdgeLayout(delimiter, (source, target), first, kind)
    raise InputError(
        f"{path} is not a run file, a WARC file or an edge list. "
        "An edge list has a source and a target on each line, with a comma or a tab between."
    )


def _columns_of(kind: str, cells: list[str]) -> tuple[int, ...]:
    return tuple(i for i, cell in enumerate(cells) if cell and kind in {"name", _kind(cell)})


def _is_plain(table: list[tuple[int, list[str]]]) -> bool:
    """Tell whether rows without a header or URLs are edges, and not prose or a ranked list."""
    kinds = {_kind(cell) == "number" for _, cells in table for cell in cells if cell}
    return len(kinds) == 1 and all(len(cells) <= 2 for _, cells in table)


def _is_whole_node(cell: str) -> bool:
    kind = _kind(cell)
    return kind == "number" or (kind == "url" and len(cell.split()) == 1)


def _fit(table: list[list[str]], delimiter: str) -> tuple[int, int, bool]:
    """Score a delimiter by how many whole nodes it leaves, since a URL may hold commas."""
    typed = sum(sum(map(_is_whole_node, cells)) > 1 for cells in table)
    divided = sum(len(cells) > 1 for cells in table)
    return typed, divided, delimiter != " "
