"""Exports one table as CSV, JSON Lines or Parquet."""

import base64
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from crawlerlab.analysis.tables import RunTables, columns_of
from crawlerlab.errors import require
from crawlerlab.files.writing import write_csv
from crawlerlab.reports.wording import counted

_DEFAULT_TABLE = "pages"
_BINARY = {"body", "image"}
_INTEGERS = set(
    "bytes depth duplicate_of elements entries external external_links forms hops images internal"
    " invalid landing_pages line lines links nofollow occurrences of_pages of_sites other_scheme"
    " click_depth indexable inlinks words"
    " compared_pages near_duplicates of_pages_without of_sites_without pages_without sites_without"
    " pages parent_seq position rank scripts seq sites status third_party tree_depth urls"
    " responding_sites listed_sites mapped domains requests domains_before domains_after days"
    " cookies_before cookies_after sites_before sites_after landing_sites inner_sites"
    " inner_only_sites protected_elements protecting_sites"
    " quiet after_consent after_seq expires secure http_only partitioned request_position"
    " calls guessed".split()
)
"""These are listed, since SQLite does not type a view's columns and the first rows may be null."""

_BATCH_ROWS = 50_000
_BINARY_BATCH_ROWS = 100


def textual_rows(tables: RunTables, table: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """Return a table's columns and rows, with bytes in Base64."""
    cursor = tables.select(table)
    columns = columns_of(cursor)
    if _BINARY.isdisjoint(columns):
        return columns, cursor
    return columns, (tuple(map(_as_text, row)) for row in cursor)


def _as_text(value: object) -> object:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def write_lines(path: Path, lines: Iterable[str]) -> int:
    """Stream lines into a UTF-8 file, and return how many there were."""
    count = 0
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for line in lines:
            file.write(f"{line}\n")
            count += 1
    return count


def write_table_csv(tables: RunTables, table: str | None, path: Path) -> str:
    table = table or _DEFAULT_TABLE
    return _described(write_csv(path, *textual_rows(tables, table)), table)


def write_json_lines(tables: RunTables, table: str | None, path: Path) -> str:
    table = table or _DEFAULT_TABLE
    columns, rows = textual_rows(tables, table)
    lines = (json.dumps(dict(zip(columns, row, strict=True))) for row in rows)
    return _described(write_lines(path, lines), table)


def write_parquet(tables: RunTables, table: str | None, path: Path) -> str:
    arrow, parquet = (
        require(module, extra="export", purpose="Parquet")
        for module in ("pyarrow", "pyarrow.parquet")
    )
    table = table or _DEFAULT_TABLE
    cursor = tables.select(table)
    columns = columns_of(cursor)
    types = dict.fromkeys(("seconds", "response_seconds", "shared_paths"), arrow.float64())
    types |= dict.fromkeys(("share", "low", "high"), arrow.float64())
    types |= dict.fromkeys(_INTEGERS, arrow.int64()) | dict.fromkeys(_BINARY, arrow.binary())
    is_measured = table == "extracted"  # a spider's measurements may be of any type
    types = {} if is_measured else types
    schema = arrow.schema([(name, types.get(name, arrow.string())) for name in columns])
    batch_rows = _BATCH_ROWS if _BINARY.isdisjoint(columns) else _BINARY_BATCH_ROWS
    count = 0
    with path.open("wb") as file, parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        while rows := cursor.fetchmany(batch_rows):
            values: dict[str, Any] = dict(zip(columns, zip(*rows, strict=True), strict=True))
            for name in columns if is_measured else values.keys() & {"value"}:
                values[name] = [None if v is None else str(v) for v in values[name]]
            writer.write_table(arrow.table(values, schema=schema))
            count += len(rows)
    return _described(count, table)


def _described(count: int, table: str) -> str:
    return f"{counted(count, 'row')} of {table}"
