"""Gathers the figures that a report states about one run, as the data that `--json` prints."""

import json
from dataclasses import asdict
from typing import Any

from crawlerlab.analysis import metrics
from crawlerlab.analysis.audit import is_audit, summarize_audit
from crawlerlab.analysis.caveats import doubt_about_orphans, unchecked
from crawlerlab.analysis.endpoints import FILE_KINDS
from crawlerlab.analysis.estimates import estimate_run
from crawlerlab.analysis.mirrors import mirror_warning
from crawlerlab.analysis.tables import RunTables, as_objects
from crawlerlab.analysis.tracking_summary import summarize_tracking
from crawlerlab.store.reader import IS_PAGE, RunReader, read_totals

MOST_ROWS = 1000
"""A list is cut to this many rows. Its `total` counts them all, and an export has them all."""

MOST_SOURCES = 20

_LISTS = (
    "sites external_domains site_links script_domains third_party_scripts request_domains"
    " cookie_names redirect_chains duplicates sitemaps orphans unlisted mirrors mirror_effects"
).split()


def summarize(run: RunReader) -> dict[str, Any]:
    tables = RunTables(run)
    return {
        "unchecked": unchecked(run),
        "doubt_about_orphans": doubt_about_orphans(run),
        "audit": summarize_audit(tables) if is_audit(run) else None,
        "totals": totals(tables),
        **_tallies(tables),
        "coverage": {
            "by_visits": metrics.coverage_curve(run, "seq"),
            "by_seconds": metrics.coverage_curve(run, "seconds"),
        },
        "structure": metrics.structure(run),
        "landing_against_inner": metrics.landing_against_inner(tables),
        "reference_kinds": as_objects(tables.select("reference_kinds")),
        "broken_targets": _broken_targets(tables),
        **{name: tables.first(name, MOST_ROWS) for name in (*_LISTS, "extracted")},
        "endpoints": _endpoints(tables),
        "tracking": summarize_tracking(tables, MOST_ROWS),
        "mirror_warning": mirror_warning(run.connection),
        **_sampling_and_topic(run),
    }


def totals(tables: RunTables) -> dict[str, int | None]:
    """Return the headline counts. Links, scripts and lines are distinct; references are not."""
    tables.prepare("reference_kinds", "broken_targets")
    stored = read_totals(tables.run.connection)
    queries = {
        "pages": f"SELECT count(*) FROM visit WHERE {IS_PAGE}",
        "references": "SELECT total(occurrences) FROM reference_kinds",
        "internal_references": "SELECT total(internal) FROM reference_kinds",
        "external_references": "SELECT total(external) FROM reference_kinds",
        "broken_targets": "SELECT count(*) FROM broken_targets WHERE verdict = 'broken'",
        "unverified_targets": "SELECT count(*) FROM broken_targets WHERE verdict != 'broken'",
        "redirected_visits": "SELECT count(DISTINCT visit_id) FROM hop",
    }
    query = tables.run.connection.execute
    return {
        "sites": sum(stored.outcomes.values()),
        **{name: value for name, value in asdict(stored).items() if not isinstance(value, dict)},
        **{name: int(query(sql).fetchone()[0]) for name, sql in queries.items()},
        "skipped": sum(stored.skipped.values()),
    }


def _tallies(tables: RunTables) -> dict[str, Any]:
    query = tables.run.connection.execute
    stored = read_totals(tables.run.connection)

    def tally(expression: str, table: str, order: str) -> dict[str, int]:
        rows = query(f"SELECT {expression}, count(*) FROM {table} GROUP BY 1 ORDER BY {order}")
        return {"none" if key is None else str(key): count for key, count in rows}

    examples = "SELECT reason, url FROM (SELECT reason, min(url_id) AS id FROM skip GROUP BY 1)"
    return {
        "outcomes": stored.outcomes,
        "depths": tally("depth", "visit", "1"),
        "statuses": tally("status", "visit", "1 NULLS LAST"),
        "content_types": tally("content_type", "visit", "2 DESC, 1"),
        "errors": stored.errors,
        "skipped": stored.skipped,
        "skipped_examples": dict(query(f"{examples} JOIN url USING (id)")),
        "checks": tally("verdict", "target_check", "2 DESC, 1"),
    }


def _broken_targets(tables: RunTables) -> dict[str, Any]:
    targets = tables.first("broken_targets", MOST_ROWS)
    sources = "SELECT source FROM broken_links WHERE url = ? LIMIT ?"
    for target in targets["rows"]:
        rows = tables.run.connection.execute(sources, (target["url"], MOST_SOURCES))
        target["sources"] = [source for (source,) in rows]
    return targets


def _endpoints(tables: RunTables) -> dict[str, Any]:
    """List first those that take input, where a tester starts, and files last."""
    total = tables.count("endpoints")
    order = f"method = 'GET', kind IN {FILE_KINDS}, parameters = '[]', rowid"
    sql = f"SELECT * FROM endpoints ORDER BY {order} LIMIT ?"
    rows = as_objects(tables.run.connection.execute(sql, [MOST_ROWS]))
    return {"total": total, "rows": [r | {"parameters": json.loads(r["parameters"])} for r in rows]}


def _sampling_and_topic(run: RunReader) -> dict[str, Any]:
    if "redacted" in run.manifest:  # both need the URLs or the text
        return {"estimates": None, "harvest_rate": None}
    estimates = None
    if found := estimate_run(run):
        statistics = {name: each._asdict() for name, each in found.statistics.items()}
        estimates = vars(found) | {"statistics": statistics}
    return {"estimates": estimates, "harvest_rate": metrics.harvest_rate(run)}
