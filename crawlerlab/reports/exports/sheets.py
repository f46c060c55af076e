"""Rows into worksheets, within Excel's limits and without losing any of them."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, count, islice
from typing import Any

from crawlerlab.reports.files import inert
from crawlerlab.reports.wording import label

MAX_ROWS = 1_048_575
"""Below the header."""
MAX_HYPERLINKS = 65_530
MAX_CELL_UNITS = 32_767
"""Excel counts UTF-16 code units, so a character may take two."""

LONG_TEXTS = "Long texts"

_PART_LENGTH = 16_000
_HYPERLINK = re.compile(r"https?://[\w\-.~:/?@!$&'()*+,;=%]{1,2000}", re.ASCII)
_LINKED = {"url", "source"}
_WIDE = set("chain final_url first_found_on href original sitemap source text title url".split())
_MEDIUM = set("content_type domain fetched_at site to_site".split())


class Sheets:
    def __init__(self, book: Any) -> None:
        self._book = book
        self.heading = book.add_format({"bold": True, "font_color": "white", "bg_color": "#12293D"})
        self._literal = book.add_format({"quote_prefix": True})  # stays text if it is edited
        self._long_texts: Any = None
        self._long_rows = count(1)

    def add_table(
        self, title: str, columns: list[str], rows: Iterable[Sequence[object]], *, hyperlinks: bool
    ) -> list[tuple[str, int]]:
        """Go on in a new sheet whenever one is full. Returns each sheet's name and row count."""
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
        """Text is always written as text, whatever it looks like."""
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
            sheet.write_string(
                row, column, value, style if inert(value) is value else self._literal
            )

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
