"""The Python interface: `crawlerlab.crawl` and `crawlerlab.open_run`."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from crawlerlab.analysis.caveats import caveats
from crawlerlab.analysis.tables import RunTables, columns_of
from crawlerlab.errors import InputError, suggest
from crawlerlab.launcher import launch
from crawlerlab.reports.command import repeat_command, shown_policy
from crawlerlab.reports.methods import methods_statement, subject_of
from crawlerlab.store.reader import RunReader

Row = dict[str, Any]


class Run:
    """Gives a run file's tables and its method.

    It holds the file open only while rows are being read, so the crawl can be resumed meanwhile.
    """

    def __init__(self, path: Path | str) -> None:
        with RunReader(path) as run:
            self.path: Path = run.path.absolute()
            self.manifest: dict[str, Any] = run.manifest
            self.policy: dict[str, Any] = shown_policy(run.policy)
            """Every option with its value, but for secrets."""
            self.finished: bool = run.finished
            self.methods: str = methods_statement(run)
            """The methods statement, for a paper."""
            self.command: str | None = repeat_command(run)
            """The command that repeats the run, if there is one."""
            self.caveats: list[str] = caveats(run)
            """What a reader must know before trusting the figures."""
            self.tables: list[str] = RunTables(run).names
            self._subject = subject_of(run)

    def table(self, name: str) -> Iterator[Row]:
        """Yield a dictionary for each row of a table or view that `tables` names."""
        with RunReader(self.path) as run:
            RunTables(run).check(name)
        return self.sql(f"SELECT * FROM {name}")

    def sql(self, query: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> Iterator[Row]:
        """Yield a dictionary for each row of a query, which may name any of `tables`."""
        run = RunReader(self.path)
        try:
            return _rows(run, _execute(RunTables(run), query, parameters))
        except BaseException:
            run.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Do nothing, since no file stays open."""

    def __repr__(self) -> str:
        return f"<Run of {self._subject}{'' if self.finished else ', unfinished'}: {self.path}>"


def _execute(tables: RunTables, query: str, parameters: Any) -> sqlite3.Cursor:
    """Run a query, and make each derived table when SQLite finds it missing."""
    made = set()
    while True:
        try:
            return tables.run.connection.execute(query, parameters)
        except sqlite3.Error as error:
            _, is_missing, name = str(error).lower().partition("no such table: ")
            if not is_missing or name in made:
                hint = _column_hint(tables, query, str(error))
                raise InputError(f"The query failed: {error}.{hint}") from None
            tables.check(name)
            tables.prepare(name)
            made.add(name)


def _column_hint(tables: RunTables, query: str, error: str) -> str:
    """If a column is missing, offer the nearest among those of the tables that the query names."""
    _, is_missing, wrong = error.partition("no such column: ")
    sql = "SELECT name FROM pragma_table_info(?)"
    named = [name for name in tables.names if re.search(rf"\b{name}\b", query, re.IGNORECASE)]
    columns = {row[0]: 0 for name in named for row in tables.run.connection.execute(sql, [name])}
    column = wrong.rpartition(".")[2]
    return (
        f" {suggest(column, columns)}" if is_missing and columns and column not in columns else ""
    )


def _rows(run: RunReader, cursor: sqlite3.Cursor) -> Iterator[Row]:
    with run:
        columns = columns_of(cursor) if cursor.description else []
        for row in cursor:
            yield dict(zip(columns, row, strict=True))


def open_run(path: Path | str) -> Run:
    """Open a run file, finished or not. Raises `InputError` if it is none."""
    return Run(path)


def crawl(
    spider: str | type = "measure", settings: Mapping[str, Any] | None = None, **options: Any
) -> Run:
    """Crawl as `crawlerlab crawl SPIDER -s SETTING=… -a OPTION=…` does, and return the run.

    `spider` is `measure`, `inventory` or a subclass of `MeasureSpider`. The crawl has a process of
    its own, so this works in a running event loop and any number of times. An interrupt stops it,
    and the same call resumes it. Raises `InputError` for bad input, and `WorkError` if it fails.
    """
    if spider == "watch":
        raise InputError("A sweep of watches gives no run. Use the command crawlerlab crawl watch.")
    if isinstance(options.get("sites"), list | tuple):
        raise InputError("sites names a file. Write the list to one first, a site on each line.")
    return Run(launch(spider, dict(settings or {}), options))
