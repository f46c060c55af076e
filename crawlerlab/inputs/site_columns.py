"""Finds the column of sites, and any column of ranks, from the first rows of a file."""

import io
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count, islice, repeat
from operator import contains
from pathlib import Path
from typing import IO, NamedTuple

from crawlerlab.errors import InputError
from crawlerlab.inputs.cells import (
    Line,
    clean,
    clean_rows,
    find_delimiter,
    is_blank_or_comment,
    plain_columns,
    rows,
    whole_number,
)
from crawlerlab.inputs.textfiles import read_lines

logger = logging.getLogger(__name__)

IsSite = Callable[[str], bool]

_SAMPLE_ROWS = 200
_BLOCK_ROWS = 2000
_BLOCK_CHARACTERS = 2**16
_SEPARATOR_HINT = re.compile(r'"?sep=', re.I)
# Where a header has several of these, the first one listed here wins.
_SITE_HEADINGS = ("url", "origin", "domain", "domainname", "host", "hostname", "website", "site")
_OTHER_SITE_HEADING = re.compile(r"\w{0,12}(?:url|domain)|address|link|page|path")
_RANK_HEADINGS = ("rank", "globalrank", "ranking", "position")


class SiteRow(NamedTuple):
    line: int
    site: str
    rank: str | None
    """It is None if the list has no ranks."""


class RowBlock(NamedTuple):
    """Holds rows by column, since an object for each of a million takes seconds to make."""

    lines: Sequence[int]
    sites: Sequence[str]
    ranks: Sequence[str | None]


class _AmbiguousError(Exception):
    pass


def read_rows(
    path: Path | str, what: str, is_site: IsSite, *, titles_may_name_sites: bool = True
) -> Iterator[SiteRow]:
    """Yield every row below the titles and header, good or bad. `is_site` finds the column."""
    with read_lines(path, what) as file:
        for block in read_blocks(file, f"{what} {path}", is_site, titles_may_name_sites):
            yield from map(SiteRow, *block)


def read_blocks(
    file: IO[str], name: str, is_site: IsSite, titles_may_name_sites: bool = True
) -> Iterator[RowBlock]:
    """Yield the rows of `read_rows`, some thousands at a time. `name` is for messages."""
    numbers = count(1)
    sample = _sample(zip(numbers, file, strict=False))
    try:
        delimiter, site_column, rank_column, first_line = _find_layout(sample, is_site)
    except _AmbiguousError as error:
        raise InputError(
            f"The {name} is ambiguous: {error}. "
            "Add a header row that names the column to read url or domain."
        ) from error

    def site_rows(lines: Iterable[Line]) -> Iterator[SiteRow]:
        for number, cells in rows(lines, delimiter):
            site = _cell(cells, site_column)
            if number < first_line:
                if not titles_may_name_sites and any(map(is_site, " ".join(cells).split())):
                    yield SiteRow(number, clean(" ".join(cells)), None)
                    continue
                logger.info("Line %d of the %s is taken for a title or header", number, name)
            elif "." in site or _heading(site) not in _SITE_HEADINGS[:3]:  # joined files repeat it
                rank = None if rank_column is None else _cell(cells, rank_column)
                yield SiteRow(number, site, rank)

    def one_by_one(lines: Iterable[Line]) -> Iterator[RowBlock]:
        found = site_rows(lines)
        while some := list(islice(found, _BLOCK_ROWS)):
            yield RowBlock(*zip(*some, strict=True))

    start = next(numbers)
    # A quoted cell may run over several lines, and so from one block into the next.
    if any('"' in text for _, text in sample):
        yield from one_by_one(chain(sample, enumerate(file, start)))
        return
    yield from one_by_one(sample)
    while text := file.read(_BLOCK_CHARACTERS) + file.readline():
        column, end = plain_columns(text, delimiter), start + text.count("\n")
        if column and all(map(contains, sites := column(site_column), repeat("."))):
            ranks = [None] * len(sites) if rank_column is None else column(rank_column)
            yield RowBlock(range(start, end), sites, ranks)
        else:
            more = file if '"' in text else ()
            yield from one_by_one(enumerate(chain(io.StringIO(text), more), start))
        start = end


def _sample(lines: Iterator[Line]) -> list[Line]:
    sample: list[Line] = []
    for number, text in lines:
        if not (is_blank_or_comment(text) or _SEPARATOR_HINT.match(text)) or '"' in text[1:]:
            sample.append((number, text))
        if len(sample) == _SAMPLE_ROWS:
            break
    return [line for line in sample if not _SEPARATOR_HINT.match(line[1])]


def _cell(cells: list[str], column: int) -> str:
    return clean(cells[column]) if column < len(cells) else ""


def _find_layout(sample: list[Line], is_site: IsSite) -> tuple[str | None, int, int | None, int]:
    """Return the delimiter, the columns of sites and of ranks, and the first line of data."""
    delimiter = _delimiter_if_any(sample, is_site)
    table = clean_rows(sample, delimiter)
    start = next((i for i, (_, cells) in enumerate(table) if any(map(is_site, cells))), len(table))
    data = [cells for _, cells in table[start:]]
    for number, cells in reversed(table[:start]):
        column = _site_heading(cells)
        if column is not None and (not data or any(is_site(_cell(row, column)) for row in data)):
            # One word may be a title, which says nothing about the other columns.
            is_title = sum(map(bool, cells)) == 1
            rank = _rank_column(data, column) if is_title else _rank_heading(cells)
            return delimiter, column, rank, number + 1
    if not data:
        return None, 0, None, 0
    column = _site_column(data, is_site)
    rank = _rank_column(data, column)
    first_line = next(n for n, cells in table if _is_data(cells, column, rank, is_site))
    return delimiter, column, rank, first_line


def _delimiter_if_any(sample: list[Line], is_site: IsSite) -> str | None:
    """Return the delimiter that reveals the most sites, or None if whole lines do as well.

    A URL may itself hold commas and semicolons, so a tie goes to the header if there is one.
    """

    def score(table: list[list[str]], delimiter: str) -> tuple[bool, int]:
        with_sites = [cells for cells in table if any(map(is_site, cells))]
        above = table[: table.index(with_sites[0])] if with_sites else table
        if delimiter != " " and any(len(row) > 1 and _is_header(row, with_sites) for row in above):
            return True, 0
        divided = sum(len(cells) > 1 for cells in with_sites)
        return False, divided if 2 * divided > len(with_sites) else 0

    best, (divides_header, most) = find_delimiter(sample, score)
    lines = [cells[0] for _, cells in clean_rows(sample, None)]
    whole_lines = sum(is_site(line) and not _looks_divided(line) for line in lines)
    if divides_header or most > whole_lines:
        return best
    has_heading = any(_site_heading([line]) is not None for line in lines[:5])
    in_every_line = sum(best in line for line in lines) >= whole_lines
    if most == whole_lines > 1 and in_every_line and best != " " and not has_heading:
        raise _AmbiguousError(f"the {best!r} in each line may end the URL or be part of it")
    return None


def _looks_divided(line: str) -> bool:
    """Tell whether a valid URL looks more like two cells."""
    return re.search(r"/[,;|\s]|[,;|](?:\s|$|https?://)", line) is not None


def _is_header(cells: list[str], data: list[list[str]]) -> bool:
    """A title such as "Sites, March" has a heading in it, but no columns below it."""
    return _site_heading(cells) is not None and (not data or any(len(row) > 1 for row in data))


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]+", "", cell.lower()).removesuffix("s")


def _site_heading(cells: list[str]) -> int | None:
    headings = ["" if "." in cell or "/" in cell else _heading(cell) for cell in cells]
    named = (headings.index(name) for name in _SITE_HEADINGS if name in headings)
    others = (i for i, heading in enumerate(headings) if _OTHER_SITE_HEADING.fullmatch(heading))
    return next(chain(named, others), None)


def _rank_heading(cells: list[str]) -> int | None:
    headings = [_heading(cell) for cell in cells]
    named = (headings.index(name) for name in _RANK_HEADINGS if name in headings)
    others = (i for i, cell in enumerate(cells) if re.search(r"(?<![a-z])rank", cell.lower()))
    return next(chain(named, others), None)


def _site_column(data: list[list[str]], is_site: IsSite) -> int:
    columns = [[_cell(row, i) for row in data] for i in range(max(map(len, data)))]
    counts = [sum(map(is_site, column)) for column in columns]
    best = counts.index(max(counts))
    for other, found in enumerate(counts):
        if 2 * found > counts[best] and columns[other] != columns[best]:
            first, second = sorted((best + 1, other + 1))
            raise _AmbiguousError(f"columns {first} and {second} both hold domains or URLs")
    return best


def _rank_column(data: list[list[str]], site_column: int) -> int | None:
    """Unnamed numbers are ranks if they come first, or follow the site and never fall."""
    column = 0 if site_column else 1
    numbers = [whole_number(_cell(row, column)) for row in data]
    ranks = [number for number in numbers if number is not None]
    is_ranked = 2 * len(ranks) > len(data) and (site_column > 0 or ranks == sorted(ranks))
    return column if is_ranked else None


def _is_data(cells: list[str], column: int, rank_column: int | None, is_site: IsSite) -> bool:
    """Tell whether a row near the top is an entry, if a bad one, and not a title."""
    site = _cell(cells, column)
    if is_site(site):
        return True
    if rank_column is not None:
        return bool(site) and whole_number(_cell(cells, rank_column)) is not None
    is_one_word = site.split() == [site] and re.search(r"[^\W\d]", site) is not None
    return is_one_word and (site.islower() or re.search(r"[./]\w", site) is not None)
