"""Sums up a run's issues by kind and by page, and says what the run leaves unjudged."""

from typing import Any

from crawlerlab.analysis.issues import KINDS, SEVERITIES
from crawlerlab.analysis.tables import RunTables, as_objects
from crawlerlab.frontier.vocabulary import ERRORS, REASONS
from crawlerlab.store.reader import IS_WEB, RunReader

MOST_EXAMPLES = 100
"""A summary lists this many issues of a kind, and this many pages. The table has them all."""
MOST_ISSUES_A_PAGE = 10

_EVIDENCE = "as_published(detail) AS detail, href, answer"

UNCHECKED = {
    **ERRORS,
    **REASONS,
    "external": "It is on another site, or redirects to one. Add check_external=true.",
    "resource": "It is an image, a style, a form's target or the like. Add check_resources=true.",
    "other_scheme": "It is not a web address, as mailto: and tel: are not.",
    "not_requested": "No browser need ask for it, as for a <link rel=preconnect> or a guess.",
    "form": "It is reached only by sending a form, or by a click.",
    "pending": "The run has not reached it.",
}
"""Words each `reason` of the table `unchecked_targets`."""

_UNJUDGED = {
    "Fragments of links to other sites, to files and to pages that were not read": f"""
        SELECT count(DISTINCT url || fragment) FROM _fragment JOIN url ON url.id = url_id
        WHERE {IS_WEB} AND url_id NOT IN (SELECT url_id FROM _leads_to)
            AND url NOT IN (SELECT url FROM _fault WHERE verdict = 'broken')""",
    "Fragments that begin with / or !, which are an application's routes": """
        SELECT count(DISTINCT url_id || href) FROM reference WHERE href GLOB '*#[/!]*'""",
    "Canonicals and translations that were not read, and so may not point back": f"""
        SELECT count(DISTINCT url_id) FROM _declared JOIN url ON url.id = url_id
        WHERE {IS_WEB} AND url_id NOT IN (SELECT url_id FROM _leads_to)
            AND url NOT IN (SELECT url FROM _fault WHERE verdict = 'broken')""",
    "Pages that were past a limit, and so were not read": """
        SELECT count(*) FROM visit WHERE error GLOB 'too_*'""",
    "Sites whose sitemaps were not read, and so may have orphans": """
        SELECT count(*) FROM site WHERE NOT sitemaps_read""",
    "Sites that were entered by a sitemap or a feed, whose entries are never orphans": """
        SELECT count(DISTINCT site_id) FROM visit WHERE via = 'entry'""",
}


def is_audit(run: RunReader) -> bool:
    """Tell whether a run's report opens with what to fix. Release 1.0 had no option for it."""
    return run.policy.audit or run.manifest["spider"] == "inventory"


def pages_without_facts(tables: RunTables) -> int:
    tables.prepare("_page")
    sql = "SELECT count(*) FROM _page WHERE visit_id NOT IN (SELECT visit_id FROM fact)"
    return int(tables.run.connection.execute(sql).fetchone()[0])


def unjudged_kinds(tables: RunTables) -> list[str]:
    """Name the kinds of issue that the run may have without showing them, for want of facts."""
    lacks_facts, lacks_text = pages_without_facts(tables), "redacted" in tables.run.manifest
    return [
        name
        for name, kind in KINDS.items()
        if (kind.needs_facts and lacks_facts) or (kind.needs_text and lacks_text)
    ]


def cannot_judge(tables: RunTables) -> str:
    """Say which kinds of issue the run cannot judge, and why. It is empty if there are none."""
    if not (kinds := ", ".join(unjudged_kinds(tables))):
        return ""
    if "redacted" in tables.run.manifest:
        return f"A redacted run cannot judge {kinds}."
    return (
        f"This run cannot judge {kinds} on {pages_without_facts(tables):,} of its pages, whose "
        "facts it did not record. Crawl again with audit=true, as inventory now does."
    )


def summarize_audit(tables: RunTables) -> dict[str, Any]:
    tables.prepare("_issue")
    kinds = [found for rank in range(len(KINDS)) if (found := _kind(tables, rank))["total"]]
    return {
        "severities": {
            severity: sum(kind["total"] for kind in kinds if kind["severity"] == severity)
            for severity in SEVERITIES
        },
        "by_issue": kinds,
        "by_page": _by_page(tables),
        "cannot_judge": cannot_judge(tables),
        **summarize_unchecked(tables),
    }


def summarize_unchecked(tables: RunTables) -> dict[str, Any]:
    """Count the targets without a verdict by their reason, and what else was not judged."""
    tables.prepare("unchecked_targets", "_fragment", "_declared")
    query = tables.run.connection.execute
    unchecked = query(
        "SELECT reason, count(*) AS targets, min(url) AS example FROM unchecked_targets"
        " GROUP BY 1 ORDER BY 2 DESC, 1"
    )
    return {
        "unchecked_targets": [
            {**row, "meaning": UNCHECKED[row["reason"]].replace("`", "")}
            for row in as_objects(unchecked)
        ],
        "unjudged": {what: n for what, sql in _UNJUDGED.items() if (n := query(sql).fetchone()[0])},
    }


def _kind(tables: RunTables, rank: int) -> dict[str, Any]:
    query = tables.run.connection.execute
    name, kind = list(KINDS.items())[rank]
    total, pages = query(
        "SELECT count(*), count(DISTINCT url_id) FROM _issue WHERE rank = ?", [rank]
    ).fetchone()
    rows = query(
        f"SELECT as_published(url) AS url, {_EVIDENCE} FROM _issue CROSS JOIN url ON id = url_id"
        " WHERE rank = ? ORDER BY url_id, _issue.detail LIMIT ?",
        (rank, MOST_EXAMPLES),
    )
    words = {"issue": name, "severity": kind.severity, "title": kind.title, "fix": kind.fix}
    return {
        **words,
        "caption": kind.detail,
        "total": total,
        "pages": pages,
        "rows": as_objects(rows),
    }


def _by_page(tables: RunTables) -> dict[str, Any]:
    """List the pages with the most errors, then warnings, each with its gravest issues."""
    query = tables.run.connection.execute
    counts = ", ".join(f"sum(severity = '{name}') AS {name}" for name in SEVERITIES)
    pages = as_objects(
        query(
            "SELECT as_published(url) AS url, n.*"
            f" FROM (SELECT url_id, {counts} FROM _issue GROUP BY 1"
            " ORDER BY 2 DESC, 3 DESC, 4 DESC, 1 LIMIT ?) n CROSS JOIN url ON id = url_id"
            " ORDER BY error DESC, warning DESC, notice DESC, url_id",
            [MOST_EXAMPLES],
        )
    )
    issues = (
        f"SELECT issue, severity, {_EVIDENCE} FROM _issue WHERE rank IN {tuple(range(len(KINDS)))}"
        " AND url_id = ? ORDER BY rank, _issue.detail LIMIT ?"
    )
    for page in pages:
        page["issues"] = as_objects(query(issues, (page.pop("url_id"), MOST_ISSUES_A_PAGE)))
    (total,) = query("SELECT count(DISTINCT url_id) FROM _issue").fetchone()
    return {"total": total, "rows": pages}
