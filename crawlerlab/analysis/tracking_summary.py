"""Gathers what a rendered run says of tracking, and what changed between two such runs."""

from collections import Counter
from typing import Any

from crawlerlab.analysis.changes import paired_sites
from crawlerlab.analysis.tables import RunTables
from crawlerlab.analysis.tracking import TABLES
from crawlerlab.store.reader import RunReader
from crawlerlab.web.urls import as_http, host_of, path_of

CHANGE_COLUMNS = ["site", "change", "kind", "name", "note"]

_UNANSWERED = ("no_button", "failed")


def tracking_tables(run: RunReader) -> list[str]:
    """Name the tables that a run can fill. Any other would be empty for want of a measurement."""
    policy = run.policy
    if not policy.render:
        return []
    is_whole = _has_full_record(run)
    needs = {
        "companies": policy.entities,
        "filter_matches": policy.filter_lists,
        "consent_sites": policy.consent != "none",
        "consent_domains": policy.consent != "none",
        "inclusions": is_whole,
        "lasting_cookies": is_whole,
        "fingerprinting_domains": any("fingerprinting" in n.lower() for n in policy.instruments),
        "security_headers": "redacted" not in run.manifest,
        "subresource_integrity": is_whole and "redacted" not in run.manifest,
    }
    return [name for name in TABLES if needs.get(name, True)]


def summarize_tracking(tables: RunTables, most_rows: int) -> dict[str, Any] | None:
    """Return the first rows of each table that applies, or None if the run was not rendered."""
    if not (names := tracking_tables(tables.run)):
        return None
    lists = {name: tables.first(name, most_rows) for name in names}
    tables.prepare("_banner")
    results = "SELECT result, count(*) FROM _banner GROUP BY 1 ORDER BY 2 DESC, 1"
    return {**lists, "consent_results": dict(tables.run.connection.execute(results))}


def _has_full_record(run: RunReader) -> bool:
    """Tell a run of release 1.0, which has no initiators or cookie attributes, from a later one."""
    unmarked = "SELECT 1 FROM visit WHERE elements IS NOT NULL AND quiet IS NULL LIMIT 1"
    return not run.connection.execute(unmarked).fetchall()


def tracking_changes(a: RunReader, b: RunReader) -> dict[str, Any] | None:
    """List what each site gained and lost from A to B, or return None unless both were rendered.

    A site with a banner that was not answered has its rows, but stays out of the totals.
    """
    if not (a.policy.render and b.policy.render):
        return None
    kinds = ["domain", "request"] + ["cookie"] * (_has_full_record(a) and _has_full_record(b))
    for run in (a, b):
        RunTables(run).prepare("_contact", "_banner")
    rows: list[dict[str, str]] = []
    left_out, compared, totals = [], 0, Counter[tuple[str, str]]()
    for site_a, site_b in paired_sites(a, b):
        name = next(site.name for site in (site_a, site_b) if site)
        if not (site_a and site_b and _gave_page(a, site_a.id) and _gave_page(b, site_b.id)):
            left_out.append({"site": name, "reason": "It did not give a page in both runs."})
            continue
        results = {"A": _result(a, site_a.id), "B": _result(b, site_b.id)}
        note = " ".join(
            f"The banner was not answered in {side} ({result})."
            for side, result in results.items()
            if result in _UNANSWERED
        )
        left_out += [{"site": name, "reason": note}] if note else []
        compared += not note
        old, new = _observed(a, site_a.id), _observed(b, site_b.id)
        for kind in kinds:
            for change, only in (
                ("gained", new[kind] - old[kind]),
                ("lost", old[kind] - new[kind]),
            ):
                totals[kind, change] += 0 if note else len(only)
                cells = ((name, change, kind, item, note) for item in sorted(only))
                rows += (dict(zip(CHANGE_COLUMNS, row, strict=True)) for row in cells)
    return {
        "sites": compared,
        "totals": {k: {"gained": totals[k, "gained"], "lost": totals[k, "lost"]} for k in kinds},
        "rows": rows,
        "left_out": left_out,
    }


def _gave_page(run: RunReader, site_id: int) -> bool:
    sql = "SELECT 1 FROM _landing WHERE site_id = ?"
    return bool(run.connection.execute(sql, [site_id]).fetchall())


def _result(run: RunReader, site_id: int) -> str | None:
    sql = "SELECT max(result) FROM _banner WHERE site_id = ?"
    result: str | None = run.connection.execute(sql, [site_id]).fetchone()[0]
    return result


def _observed(run: RunReader, site_id: int) -> dict[str, set[str]]:
    """Return a site's third parties and cookies. A request's query differs on every load."""
    contacts = run.connection.execute(
        "SELECT DISTINCT domain, url FROM _contact"
        " WHERE site_id = ? AND third_party AND domain IS NOT NULL",
        [site_id],
    ).fetchall()
    cookies = run.connection.execute(
        "SELECT name, ltrim(domain, '.') FROM visit JOIN stored_cookie ON visit_id = id"
        " WHERE site_id = ?",
        [site_id],
    )
    return {
        "domain": {domain for domain, _ in contacts},
        "request": {host_of(url) + path_of(url) for url in (as_http(url) for _, url in contacts)},
        "cookie": {f"{name} ({domain})" for name, domain in cookies},
    }
