"""An XLSX workbook for a client: a summary with the methods statement, then a sheet a subject."""

import math
import tempfile
from pathlib import Path
from typing import Any

from crawlerlab.analysis.caveats import caveats, doubt_about_orphans, unchecked
from crawlerlab.analysis.summary import totals
from crawlerlab.analysis.tables import Tables
from crawlerlab.reports.command import repeat_command
from crawlerlab.reports.exports.flat import textual_rows
from crawlerlab.reports.exports.sheets import Sheets
from crawlerlab.reports.methods import methods_statement, subject_of
from crawlerlab.reports.run_report import TOTALS
from crawlerlab.reports.wording import counted, label

_CLIENT_TABLES = {
    "broken_targets": "Each URL that is broken or could not be verified, the most linked first.",
    "broken_links": "Each page (Source) that refers to such a URL: the places to repair.",
    "redirect_chains": "Each URL that redirects, with every answer on the way, the longest first.",
    "duplicates": "Each visit that repeats an earlier page, with the original.",
    "orphans": "Each URL in a sitemap that no link leads to.",
    "pages": "Each visit, whatever came back.",
    "external_domains": "Each other domain that the pages refer to.",
    "external": "Each URL on another domain, with its verdict if it was checked.",
    "third_party_scripts": "Each script from another domain, with the pages that load it.",
    "targets": "Each URL that the pages refer to, and where it was first found.",
    "skipped": "Each URL that was seen and not visited, with the reason.",
    "sites": "Each site, and how its crawl ended.",
}

_TOO_LONG_FOR_HYPERLINKS = {"links", "scripts", "requests"}
"""A row an occurrence: with hyperlinks, these would spread over a hundred sheets."""

_LINE_CHARACTERS = 105
_LINE_POINTS = 15


def write_workbook(tables: Tables, table: str | None, path: Path) -> str:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch})
        book.use_zip64()
        sheets = Sheets(book)
        summary = None if table else book.add_worksheet("Summary")
        contents = []
        for name in [table] if table else _CLIENT_TABLES:
            linked = name not in _TOO_LONG_FOR_HYPERLINKS
            contents += sheets.add_table(
                label(name), *textual_rows(tables, name), hyperlinks=linked
            )
        _write_summary(book, sheets, summary or book.add_worksheet("Summary"), tables, contents)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError behind it
    rows = sum(count for _, count in contents)
    return f"{counted(rows, 'row')} in {counted(len(contents), 'sheet')}, and a summary"


def _write_summary(
    book: Any, sheets: Sheets, sheet: Any, tables: Tables, contents: list[tuple[str, int]]
) -> None:
    run = tables.run
    command, figures = repeat_command(run), totals(tables)
    notes = [*caveats(run), unchecked(run)]
    if tables.count("orphans"):
        notes.append(doubt_about_orphans(run))
    blocks: dict[str, list[tuple[str, object]]] = {
        "Crawl": [("Of", subject_of(run)), *(("Note", note) for note in notes if note)],
        "Totals": [(title, figures[n]) for n, title in TOTALS.items() if figures[n] is not None],
        "Sheets": [(f"Sheet {name}", _described(name, count)) for name, count in contents],
        "Methods": [
            *(("", paragraph) for paragraph in methods_statement(run).split("\n\n")),
            *([("Command", command)] if command else []),
        ],
    }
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


def _described(sheet_name: str, rows: int) -> str:
    meanings = {label(table): meaning for table, meaning in _CLIENT_TABLES.items()}
    return f"{counted(rows, 'row')}. {meanings.get(sheet_name, '')}".strip()
