"""Joins the shards of a site list into the run that one crawl would have made, whole or by site."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.files.database import unwritable
from crawlerlab.files.writing import replacing
from crawlerlab.policy import describe_differences, differences
from crawlerlab.store.format import RUN_FILE
from crawlerlab.store.reader import RunReader
from crawlerlab.store.writer import RunWriter

_NUMBERED_TABLES = ("url", "visit", "reference", "script")
"""Each shard counts these ids from 1. Sites need no new ids: theirs are lines of the same list."""

_SHARED_TABLES = ("target_check", "resource_body")
"""Several shards may hold the same row of these."""

_SOURCES = {
    "input_hash": "site lists",
    "layout_hash": "copies of the list, whose lines differ. Crawl every shard from the same file",
    "spider": "spiders",
    "lists": "filter lists or maps of companies",
}


def merge_runs(paths: Sequence[Path], out: Path) -> None:
    """Write `out` whole or not at all. It may replace a run file, but never one of `paths`."""
    with ExitStack() as stack:
        runs = [stack.enter_context(RunReader(path)) for path in paths]
        if out.exists() and any(out.samefile(run.path) for run in runs):
            raise InputError(f"{out} is one of the shards. Name a new file with -o.")
        RUN_FILE.stored_version(out)
        _check_alike(runs)
        _check_complete(runs)
        runs.sort(key=_shard_of)
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(out, error) from None
        draft = stack.enter_context(replacing(out))
        with RunWriter(draft) as writer:
            writer.create(_merged_manifest(runs), [])
            for run in runs:
                with writer.writing() as connection:
                    _copy(run.connection, connection)
                writer.commit()
        RunWriter(out, overwrite=True).close()  # refuses a run that is being written


def _shard_of(run: RunReader) -> tuple[int, int]:
    index, _, parts = (run.policy.shard or "").partition("/")
    return int(index), int(parts)


def _check_alike(runs: Sequence[RunReader]) -> None:
    first = runs[0]
    for run in runs:
        if not run.policy.shard or run.manifest.get("redacted"):
            raise InputError(f"{run.path} is not a shard as crawled with -a shard=I/N.")
        changed = differences(first.manifest["policy"], run.manifest["policy"])
        changed.pop("shard", None)
        if changed:
            raise InputError(
                f"{first.path} and {run.path} have different policies: "
                f"{describe_differences(changed)}. Crawl every shard with the same options."
            )
        for key, what in _SOURCES.items():
            if run.manifest.get(key) != first.manifest.get(key):
                raise InputError(f"{first.path} and {run.path} come from different {what}.")
        if _shard_of(run)[1] != _shard_of(first)[1]:
            raise InputError(
                f"{first.path} is shard {first.policy.shard} but {run.path} is "
                f"{run.policy.shard}. Every shard must divide the list into the same number."
            )


def _check_complete(runs: Sequence[RunReader]) -> None:
    parts = _shard_of(runs[0])[1]
    given = Counter(_shard_of(run)[0] for run in runs)
    faults = {
        "missing": [n for n in range(1, min(parts, len(runs) + 20) + 1) if n not in given],
        "repeated": [n for n in sorted(given) if given[n] > 1],
        "unfinished": [_shard_of(run)[0] for run in runs if not run.finished],
    }
    found = [
        f"{fault} {', '.join(f'{n}/{parts}' for n in numbers)}"
        for fault, numbers in faults.items()
        if numbers
    ]
    if found:
        raise InputError(f"Shards: {'; '.join(found)}. Give each shard once, crawled to its end.")


def _merged_manifest(runs: Sequence[RunReader]) -> dict[str, Any]:
    manifests = [run.manifest for run in runs]
    own = ("start", "end", "resumes", "pace", "versions", "user_agent", "settings")
    return manifests[0] | {
        "policy": manifests[0]["policy"] | {"shard": None, "out": None},
        "start": min(manifest["start"] for manifest in manifests),
        "end": max(manifest["end"] for manifest in manifests),
        "resumes": sum(manifest["resumes"] for manifest in manifests),
        "resumed_at": [at for manifest in manifests for at in manifest.get("resumed_at", [])],
        "outages": [outage for manifest in manifests for outage in manifest.get("outages", [])],
        "shards": [{key: manifest.get(key) for key in own} for manifest in manifests],
    }


def _points_into(table: str, column: str) -> str:
    """Name the table whose ids a column holds: `url` for `final_url_id`, and its own for `id`."""
    *words, last = [table, *column.split("_")]
    return words[-1] if last == "id" else ""


def copy_sites(writer: RunWriter, site_ids: Iterable[int], *, close_gaps: bool = False) -> None:
    """Replace some sites by those of the file that the writer has attached.

    Their ids lie scattered among those of other sites. Shifting them takes a third of the time of
    numbering them afresh, but keeps the gaps, which would multiply if a site went to and fro.
    """
    writer.clear_sites(site_ids)
    conditions = writer.rows_of_chosen("other")
    find = _renumbering if close_gaps else _shift
    new_id = {table: find(writer.connection, table, conditions) for table in _NUMBERED_TABLES}
    bodies = f"sha512 IN (SELECT sha512 FROM other.resource WHERE {conditions['resource']})"
    conditions |= {"site": "id IN temp.chosen", "resource_body": bodies}
    for table, condition in conditions.items():
        columns = writer.columns[table]
        values = [new_id.get(_points_into(table, name), "{}").format(name) for name in columns]
        conflict = {"site": "OR REPLACE", "resource_body": "OR IGNORE"}.get(table, "")
        writer.connection.execute(
            f"INSERT {conflict} INTO main.{table} ({', '.join(columns)})"
            f" SELECT {', '.join(values)} FROM other.{table} WHERE {condition}"
        )


def _shift(connection: sqlite3.Connection, table: str, conditions: dict[str, str]) -> str:
    """Return the SQL for a new id, with `{}` for the old one, that puts a table's rows last."""
    column, source = ("reference_id", "link") if table == "reference" else ("id", table)
    (offset,) = connection.execute(
        f"SELECT (SELECT coalesce(max(id), 0) FROM main.{table}) + 1 - coalesce(min({column}), 0)"
        f" FROM other.{source} WHERE {conditions[source]}"
    ).fetchone()
    return f"{{}} + {offset}"


def _renumbering(connection: sqlite3.Connection, table: str, conditions: dict[str, str]) -> str:
    """Do as `_shift` does, but leave no gaps between the new ids."""
    connection.execute(
        f"CREATE TEMP TABLE IF NOT EXISTS new_{table} (old INTEGER PRIMARY KEY, new)"
    )
    connection.execute(f"DELETE FROM new_{table}")
    connection.execute(
        f"INSERT INTO new_{table} SELECT id, row_number() OVER (ORDER BY id)"
        f" + (SELECT coalesce(max(id), 0) FROM main.{table})"
        f" FROM other.{table} WHERE {conditions[table]}"
    )
    return f"(SELECT new FROM new_{table} WHERE old = {{}})"


def _copy(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    offsets = {
        table: target.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0]
        for table in _NUMBERED_TABLES
    }

    def shifted(table: str, column: str) -> str:
        offset = offsets.get(_points_into(table, column))
        return f"{column} + {offset}" if offset else column

    tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'manifest'"
    for (table,) in target.execute(tables).fetchall():
        columns = [shifted(table, row[1]) for row in target.execute(f"PRAGMA table_info({table})")]
        conflict = "OR IGNORE" if table in _SHARED_TABLES else ""
        target.executemany(
            f"INSERT {conflict} INTO {table} VALUES ({', '.join('?' * len(columns))})",
            source.execute(f"SELECT {', '.join(columns)} FROM {table}"),
        )
