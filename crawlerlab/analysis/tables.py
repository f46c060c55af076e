"""Gives access to a run's public views and to the tables that are derived from them.

Reports and exports read the same tables, so their totals agree. A derived table is made on first
use, in SQLite's temporary store; the run file itself is only read.
"""

import re
import sqlite3
from typing import Any

from crawlerlab.analysis import faults, functions, issues, mirrors, pages, references
from crawlerlab.errors import InputError, WorkError, suggest
from crawlerlab.store.reader import Run

_RECIPES = {**references.RECIPES, **faults.RECIPES, **pages.RECIPES, **issues.RECIPES}
"""Maps each derived table to the statements that make it."""
_RECIPES |= mirrors.RECIPES


class RunTables:
    def __init__(self, run: Run) -> None:
        self.run = run
        functions.register(run.connection, run.policy)

    @property
    def names(self) -> list[str]:
        views = self.run.connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
        derived = [name for name in _RECIPES if not name.startswith("_")]
        return [*(name for (name,) in views), "manifest", *derived]

    def check(self, name: str) -> None:
        if name not in self.names:
            raise InputError(f"Unknown table {name!r}. {suggest(name, self.names)}")

    def prepare(self, *names: str) -> None:
        """Make these tables ready to be named in a query, and first the tables that they read."""
        connection = self.run.connection
        for name in names:
            made = connection.execute("SELECT 1 FROM sqlite_temp_master WHERE name = ?", [name])
            if name not in _RECIPES or made.fetchall():
                continue
            recipe = _RECIPES[name]
            self.prepare(*re.findall(r"(?:FROM|JOIN) (\w+)", recipe))
            try:
                for statement in recipe.split(";"):  # `executescript` would end the snapshot
                    connection.execute(statement)
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                    raise
                raise WorkError(
                    f"Cannot write a temporary table ({error}). "
                    "Free some disk space, or point TMPDIR at a larger disk."
                ) from None

    def select(self, name: str, limit: int = -1) -> sqlite3.Cursor:
        self.prepare(name)
        return self.run.connection.execute(f"SELECT * FROM {name} LIMIT ?", [limit])

    def count(self, name: str) -> int:
        self.prepare(name)
        return int(self.run.connection.execute(f"SELECT count(*) FROM {name}").fetchone()[0])

    def first(self, name: str, limit: int) -> dict[str, Any]:
        """Return the first rows of a table, and the number of rows that it has in all."""
        return {"total": self.count(name), "rows": as_objects(self.select(name, limit))}


def columns_of(cursor: sqlite3.Cursor) -> list[str]:
    return [description[0] for description in cursor.description]


def as_objects(cursor: sqlite3.Cursor) -> list[dict[str, Any]]:
    columns = columns_of(cursor)
    return [dict(zip(columns, row, strict=True)) for row in cursor]
