"""Exports an XLSX workbook: a summary with the methods statement, then a sheet for each table."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from crawlerlab.analysis.audit import is_audit, summarize_audit
from crawlerlab.analysis.caveats import caveats, doubt_about_orphans, unchecked
from crawlerlab.analysis.summary import totals
from crawlerlab.analysis.tables import RunTables
from crawlerlab.analysis.tracking import TABLES as TRACKING_TABLES
from crawlerlab.analysis.tracking_summary import tracking_tables
from crawlerlab.files.writing import inert
from crawlerlab.live.folder import as_published
from crawlerlab.reports.command import repeat_command
from crawlerlab.reports.exports.flat import textual_rows
from crawlerlab.reports.methods import methods_statement, subject_of
from crawlerlab.reports.run_report import TOTALS
from crawlerlab.reports.wording import counted, label

MAX_ROWS = 1_048_575
"""Excel allows this many rows below the header."""
MAX_HYPERLINKS = 65_530
MAX_CELL_UNITS = 32_767
"""Excel counts UTF-16 code units, so a character may take two."""

LONG_TEXTS = "Long texts"

_PART_LENGTH = 16_000
_HYPERLINK = re.compile(r"https?://[\w\-.~:/?@!$&'()*+,;=%]{1,2000}", re.ASCII)
_LINKED = {"url", "source"}
_WIDE = set(
    "canonical chain description detail final_url first_found_on fix headings href original sitemap"
    " example parameters source template text title url".split()
)
_MEDIUM = set("content_type response_type domain fetched_at issue site to_site".split())

_AUDIT_TABLES = {
    "issues": "Each thing to fix, the gravest first, with the page to repair (URL) and how.",
    "page_facts": "Each page, with its description, headings, words, inlinks and click depth.",
    "unchecked_targets": "Each URL that a page refers to and that was not checked, and why.",
}

_CLIENT_TABLES = {
    "broken_targets": "Each URL that is broken or could not be verified, the most linked first.",
    "broken_links": "Each page (Source) that refers to such a URL: the places to repair.",
    "redirect_chains": "Each URL that redirects, with every answer on the way, the longest first.",
    "duplicates": "Each visit that repeats an earlier page, with the original.",
    "orphans": "Each URL in a sitemap that no link leads to.",
    "pages": "Each visit, whatever came back.",
    "endpoints": "Each method and path that was requested, with ids folded, and its parameters.",
    "external_domains": "Each other domain that the pages refer to.",
    "external": "Each URL on another domain, with its verdict if it was checked.",
    "third_party_scripts": "Each script from another domain, with the pages that load it.",
    "targets": "Each URL that the pages refer to, and where it was first found.",
    "skipped": "Each URL that was seen and not visited, with the reason.",
    "sites": "Each site, and how its crawl ended.",
}

_EXTRACTED = {"extracted": "Each page, with the values that were extracted or measured."}

_TOO_LONG_FOR_HYPERLINKS = {"links", "scripts", "requests"}
"""These have a row per occurrence, and with hyperlinks would spread over a hundred sheets."""

_LINE_CHARACTERS = 105
_LINE_POINTS = 15


class Sheets:
    """Writes rows into worksheets, within Excel's limits and without losing any of them."""

    def __init__(self, book: Any) -> None:
        self._book = book
        self.heading = book.add_format({"bold": True, "font_color": "white", "bg_color": "#12293D"})
        self._literal = book.add_format({"quote_prefix": True})  # stays text if it is edited
        self._long_texts: Any = None
        self._long_rows = count(1)

    def add_table(
        self, title: str, columns: list[str], rows: Iterable[Sequence[object]], *, hyperlinks: bool
    ) -> list[tuple[str, int]]:
        """Write a table on as many sheets as it needs, and return each one's name and row count."""
        linked = {index for index, name in enumerate(columns) if hyperlinks and name in _LINKED}
        capacity = min(MAX_ROWS, MAX_HYPERLINKS // len(linked)) if linked else MAX_ROWS
        remaining, written = iter(rows), list[tuple[str, int]]()
        while (first := list(islice(remaining, 1))) or not written:
            name = f"{title} ({len(written) + 1})" if written else title
            sheet, number = self._new_sheet(name, columns), 0
            for number, row in enumerate(islice(chain(first, remaining), capacity), start=1):
                for column, value in enumerate(row):
                    if column in linked and isinstance(value, str) and _HYPERLINK.fullmatch(value):
                        sheet.write_url(number, column, value)
                    else:
                        self.write(sheet, number, column, value)
            sheet.autofilter(0, 0, number, len(columns) - 1)
            written.append((name, number))
        return written

    def write(self, sheet: Any, row: int, column: int, value: object, style: Any = None) -> None:
        """Write one cell. Text is always written as text, whatever it looks like."""
        if isinstance(value, int | float):
            sheet.write_number(row, column, value, style)
        if not isinstance(value, str) or not value:
            return
        if len(value) > _PART_LENGTH and len(value.encode("utf-16-le")) > 2 * MAX_CELL_UNITS:
            self._keep_whole(sheet.name, row, column, value)
            value = f"{value[:_PART_LENGTH]} [whole in the sheet {LONG_TEXTS}]"
        if value.startswith("<r>") and value.endswith("</r>"):
            # XlsxWriter would take this for its own rich-text markup, and copy it unescaped.
            sheet.write_rich_string(row, column, value[0], value[1], value[2:])
        else:
            style = style if inert(value) is value else self._literal
            sheet.write_string(row, column, value, style)

    def _new_sheet(self, name: str, columns: Sequence[str]) -> Any:
        sheet = self._book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        for index, column in enumerate(columns):
            width = 60 if column in _WIDE else 26 if column in _MEDIUM else max(len(column) + 4, 12)
            sheet.set_column(index, index, width)
            sheet.write_string(0, index, label(column), self.heading)
        return sheet

    def _keep_whole(self, sheet_name: str, row: int, column: int, text: str) -> None:
        if self._long_texts is None:
            columns = ("sheet", "row", "column", "part", "text")
            self._long_texts = self._new_sheet(LONG_TEXTS, columns)
        for part, start in enumerate(range(0, len(text), _PART_LENGTH), start=1):
            cells = (sheet_name, row + 1, column + 1, part, text[start : start + _PART_LENGTH])
            number = next(self._long_rows)
            for index, value in enumerate(cells):
                self.write(self._long_texts, number, index, value)


@contextmanager
def open_workbook(path: Path) -> Iterator[Any]:
    """Yield an XlsxWriter workbook that keeps only one row in memory, and then write it."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch})
        book.use_zip64()
        yield book
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError behind it


def write_workbook(tables: RunTables, table: str | None, path: Path) -> str:
    with open_workbook(path) as book:
        sheets = Sheets(book)
        summary = None if table else book.add_worksheet("Summary")
        contents = []
        names = [*(_AUDIT_TABLES if is_audit(tables.run) else ()), *_CLIENT_TABLES]
        names += tracking_tables(tables.run)
        if not table and tables.count("extracted"):
            names.insert(names.index("pages"), "extracted")
        for name in [table] if table else names:
            columns, cells = textual_rows(tables, name)
            if base_url := tables.run.policy.base_url:
                cells = (tuple(as_published(cell, base_url) for cell in row) for row in cells)
            linked = name not in _TOO_LONG_FOR_HYPERLINKS
            contents += sheets.add_table(label(name), columns, cells, hyperlinks=linked)
        _write_summary(book, sheets, summary or book.add_worksheet("Summary"), tables, contents)
    rows = sum(count for _, count in contents)
    return f"{counted(rows, 'row')} in {counted(len(contents), 'sheet')}, and a summary"


def _write_summary(
    book: Any, sheets: Sheets, sheet: Any, tables: RunTables, contents: list[tuple[str, int]]
) -> None:
    run = tables.run
    command, figures = repeat_command(run), totals(tables)
    audit = summarize_audit(tables) if is_audit(run) else None
    notes = [*caveats(run), audit and audit["cannot_judge"], unchecked(run)]
    if tables.count("orphans"):
        notes.append(doubt_about_orphans(run))
    blocks: dict[str, list[tuple[str, object]]] = {
        "Crawl": [("Of", subject_of(run)), *(("Note", note) for note in notes if note)],
        **(_audit_blocks(audit) if audit else {}),
        "Totals": [(title, figures[n]) for n, title in TOTALS.items() if figures[n] is not None],
        "Sheets": [(f"Sheet {name}", _described(name, count)) for name, count in contents],
        "Methods": [
            *(("", paragraph) for paragraph in methods_statement(run).split("\n\n")),
            *([("Command", command)] if command else []),
        ],
    }
    write_blocks(book, sheets, sheet, blocks)


def write_blocks(
    book: Any, sheets: Sheets, sheet: Any, blocks: Mapping[str, Sequence[tuple[str, object]]]
) -> None:
    """Fill a summary sheet with headings, and under each its names and values."""
    style = book.add_format(
        {"text_wrap": True, "align": "left", "valign": "top", "num_format": "#,##0"}
    )
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, 30)
    sheet.set_column(1, 1, _LINE_CHARACTERS)
    row = 0
    for heading, pairs in blocks.items():
        sheet.write_row(row, 0, (heading, ""), sheets.heading)
        for number, (name, value) in enumerate(pairs, start=row + 1):
            sheet.set_row(number, _LINE_POINTS * math.ceil(len(str(value)) / _LINE_CHARACTERS))
            sheets.write(sheet, number, 0, name, style)
            sheets.write(sheet, number, 1, value, style)
        row += len(pairs) + 2


def _audit_blocks(audit: Mapping[str, Any]) -> dict[str, list[tuple[str, object]]]:
    issues: list[tuple[str, object]] = [
        (
            kind["issue"],
            f"{kind['title']}: {counted(kind['total'], kind['severity'])}. {kind['fix']}",
        )
        for kind in audit["by_issue"]
    ]
    left: list[tuple[str, object]] = [
        *((counted(row["targets"], "URL"), row["meaning"]) for row in audit["unchecked_targets"]),
        *((f"{count:,}", what) for what, count in audit["unjudged"].items()),
    ]
    return {"What to fix": issues or [("", "Nothing was found.")], "Not checked": left}


def _described(sheet_name: str, rows: int) -> str:
    tables = _AUDIT_TABLES | _CLIENT_TABLES | _EXTRACTED | TRACKING_TABLES
    meanings = {label(table): text for table, text in tables.items()}
    return f"{counted(rows, 'row')}. {meanings.get(sheet_name, '')}".strip()
