"""Opens a run file for reading, finished or not, and adds up its headline figures."""

import sqlite3
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from crawlerlab.errors import InputError
from crawlerlab.policy import Policy
from crawlerlab.store.format import RUN_FILE, read_manifest


class RunReader:
    """Reads a run file. Every query sees the same rows, even while a crawl goes on writing."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        if not self.path.exists():
            raise InputError(f"There is no run file {self.path}. Check the path.")
        if (connection := RUN_FILE.open_reader(self.path)) is None:
            raise InputError(f"{self.path} holds no run yet. Crawl into it first.")
        self.connection = connection
        self.manifest: dict[str, Any] = read_manifest(self.connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def policy(self) -> Policy:
        return Policy.from_recorded(self.manifest["policy"])

    @property
    def finished(self) -> bool:
        return self.manifest.get("end") is not None

    def close(self) -> None:
        self.connection.close()


IS_PAGE = "(status BETWEEN 200 AND 299 AND error IS NULL AND elements IS NOT NULL)"
"""This SQL is true of a visit that gave a 2xx HTML page."""

_MAY_PASS = """error IN ('timeout', 'refused', 'reset', 'incomplete', 'proxy')
    OR status IN (408, 429) OR status BETWEEN 500 AND 599"""
FAILED_IN_PASSING = f"""
    SELECT site_id FROM visit WHERE error = 'dns' OR {_MAY_PASS}
    UNION SELECT site_id FROM sitemap_file WHERE {_MAY_PASS}
    UNION SELECT site_id FROM robots_revision WHERE status IS NULL
    UNION SELECT a.site_id FROM robots_answer a WHERE ({_MAY_PASS}) AND EXISTS (
        SELECT 1 FROM url u CROSS JOIN skip ON url_id = u.id WHERE u.site_id = a.site_id
        AND reason IN ('robots', 'unreachable') AND instr(u.url, origin || '/') = 1)"""
"""Selects the sites that lost something to a failure that may not happen again."""

IS_WEB = "(url GLOB 'http://*' OR url GLOB 'https://*')"
HREF = "iif(typeof(r.href) = 'integer', substr(u.url, -r.href), r.href)"
"""This SQL gives the `href` as written, of a reference `r` with its URL `u`."""
SUCCEEDED = "(status BETWEEN 200 AND 299 AND error IS NULL)"


@dataclass(frozen=True)
class Totals:
    """Holds the headline figures of a run, as the closing summary and the reports state them."""

    outcomes: dict[str, int]
    visits: int
    succeeded: int
    states: int
    duplicates: int
    links: int
    """This is coverage, summed over sites, as are `scripts` and `lines`."""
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
