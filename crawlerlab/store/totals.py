"""The headline figures of a run, as the closing summary and the reports state them."""

import sqlite3
from dataclasses import dataclass

IS_PAGE = "(status BETWEEN 200 AND 299 AND error IS NULL AND elements IS NOT NULL)"
"""SQL for a visit that gave a 2xx HTML page."""

SUCCEEDED = "(status BETWEEN 200 AND 299 AND error IS NULL)"


@dataclass(frozen=True)
class Totals:
    outcomes: dict[str, int]
    visits: int
    succeeded: int
    states: int
    duplicates: int
    links: int
    """Coverage, summed over sites, as are `scripts` and `lines`."""
    scripts: int
    lines: int | None
    skipped: dict[str, int]
    errors: dict[str, int]


def read_totals(connection: sqlite3.Connection) -> Totals:
    def tally(column: str, table: str) -> dict[str, int]:
        sql = f"SELECT {column}, count(*) FROM {table} WHERE {column} IS NOT NULL GROUP BY 1"
        return dict(connection.execute(f"{sql} ORDER BY 2 DESC, 1"))

    visits, succeeded, states, duplicates = connection.execute(
        f"SELECT count(*), total({SUCCEEDED}), total({IS_PAGE} AND duplicate_of IS NULL),"
        " count(duplicate_of) FROM visit"
    ).fetchone()
    links, scripts, lines = connection.execute(
        "SELECT total(links_so_far), total(scripts_so_far), sum(lines_so_far) FROM"
        " (SELECT max(seq), links_so_far, scripts_so_far, lines_so_far FROM visit GROUP BY site_id)"
    ).fetchone()
    return Totals(
        outcomes=tally("outcome", "site"),
        visits=visits,
        succeeded=int(succeeded),
        states=int(states),
        duplicates=duplicates,
        links=int(links),
        scripts=int(scripts),
        lines=lines,
        skipped=tally("reason", "skip"),
        errors=tally("error", "visit"),
    )
