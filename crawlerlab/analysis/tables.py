"""Gives access to a run's public views and to the tables that are derived from them.

Reports and exports read the same tables, so their totals agree. A derived table is made on first
use, in SQLite's temporary store; the run file itself is only read.
"""

import re
import sqlite3
from typing import Any

from crawlerlab.analysis import (
    endpoints,
    faults,
    functions,
    issues,
    mirrors,
    pages,
    references,
    tracking,
)
from crawlerlab.errors import InputError, WorkError, suggest
from crawlerlab.inputs.extract import selectors_of
from crawlerlab.store.reader import RunReader

_RECIPES = {**references.RECIPES, **faults.RECIPES, **pages.RECIPES, **issues.RECIPES}
"""Maps each derived table to the statements that make it."""
_RECIPES |= mirrors.RECIPES | tracking.RECIPES | endpoints.RECIPES


class RunTables:
    """Reads any table of a run by name, and makes a derived one when it is first needed."""

    def __init__(self, run: RunReader) -> None:
        self.run = run
        functions.register(run.connection, run.policy)

    @property
    def names(self) -> list[str]:
        views = self.run.connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
        derived = [name for name in _RECIPES if not name.startswith("_")]
        return [*(name for (name,) in views), "manifest", *derived, "extracted"]

    def check(self, name: str) -> None:
        if name not in self.names:
            hint = suggest(name, self.names, "docs/exports.md")
            raise InputError(f"Unknown table {name!r}. {hint}")

    def prepare(self, *names: str) -> None:
        """Make these tables ready to be named in a query, and first the tables that they read."""
        connection = self.run.connection
        for name in names:
            made = connection.execute("SELECT 1 FROM sqlite_temp_master WHERE name = ?", [name])
            if made.fetchall():
                continue
            if name == "extracted":
                connection.execute(_extracted(self.run))
            if name == endpoints.SENT:
                endpoints.make_sent_table(self.run)
            if name not in _RECIPES:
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


def _extracted(run: RunReader) -> str:
    """Define the view with a row for each page, and a column for each name that was measured."""
    stored = run.connection.execute("SELECT DISTINCT name FROM measurement ORDER BY 1")
    names = dict.fromkeys([*selectors_of(run.policy.extract), *(name for (name,) in stored)])
    columns = "".join(
        f", (SELECT json_extract(value, '$') FROM measurement WHERE visit_id = v.id"
        f" AND name = CAST(x'{name.encode().hex()}' AS TEXT)) AS \"{title}\""
        for name in names
        for title in [name.replace('"', '""').replace("\0", "")]
    )
    return (
        f"CREATE TEMP VIEW extracted AS SELECT s.site, u.url{columns}"
        " FROM visit v JOIN site s ON s.id = v.site_id JOIN url u ON u.id = final_url_id"
        " WHERE v.id IN (SELECT min(id) FROM visit WHERE id IN (SELECT visit_id FROM measurement)"
        " GROUP BY final_url_id, action) ORDER BY s.id, seq"
    )


def columns_of(cursor: sqlite3.Cursor) -> list[str]:
    return [description[0] for description in cursor.description]


def as_objects(cursor: sqlite3.Cursor) -> list[dict[str, Any]]:
    columns = columns_of(cursor)
    return [dict(zip(columns, row, strict=True)) for row in cursor]
