"""Structural statistics of pages, and landing pages against inner ones."""

import math
from bisect import bisect_right
from collections import Counter
from itertools import accumulate
from typing import Any

from crawlerlab.analysis.tables import Tables
from crawlerlab.store.reader import Run
from crawlerlab.store.totals import IS_PAGE

STATISTICS = ("images", "forms", "external_links", "elements", "tree_depth", "bytes")


def frequencies(run: Run, statistic: str) -> Counter[int]:
    """How many pages have each value."""
    sql = f"SELECT {statistic}, count(*) FROM visit WHERE {IS_PAGE} AND {statistic} IS NOT NULL"
    return Counter(dict(run.connection.execute(f"{sql} GROUP BY 1")))


def describe(counts: Counter[int]) -> dict[str, Any]:
    """Quantiles are interpolated, and the deviation is that of a sample."""
    pages, total = counts.total(), sum(value * count for value, count in counts.items())
    if not pages:
        missing = dict.fromkeys(("mean", "deviation", "minimum", "median", "p90", "maximum"))
        return {"pages": 0, "total": 0, **missing}
    values = sorted(counts)
    ranks = list(accumulate(counts[value] for value in values))

    def quantile(share: float) -> float:
        rank = share * (pages - 1)
        low, high = (values[bisect_right(ranks, r)] for r in (math.floor(rank), math.ceil(rank)))
        return low + (high - low) * (rank % 1)

    squares = sum(count * (value - total / pages) ** 2 for value, count in counts.items())
    return {
        "pages": pages,
        "total": total,
        "mean": total / pages,
        "deviation": math.sqrt(squares / (pages - 1)) if pages > 1 else None,
        "minimum": values[0],
        "median": quantile(0.5),
        "p90": quantile(0.9),
        "maximum": values[-1],
    }


def structure(run: Run) -> dict[str, dict[str, Any]]:
    return {statistic: describe(frequencies(run, statistic)) for statistic in STATISTICS}


def landing_against_inner(tables: Tables) -> dict[str, Any]:
    """Means a page on both sides, and how much of the coverage the landing pages alone gave."""
    tables.prepare("_landing", "script_domains")
    query = tables.run.connection.execute
    names = ("pages", *STATISTICS, "scripts", "third_party_scripts")
    means = ", ".join(f"avg({statistic})" for statistic in STATISTICS)
    scripts = "SELECT count(*) FROM script_use JOIN script c ON c.id = script_id"
    scripts += " WHERE visit_id = visit.id"

    def side(test: str) -> dict[str, Any]:
        row = query(
            f"SELECT count(*), {means}, avg(({scripts})), avg(({scripts} AND third_party))"
            f" FROM visit WHERE {IS_PAGE} AND id {test} (SELECT visit_id FROM _landing)"
        ).fetchone()
        return dict(zip(names, row, strict=True))

    links, hashes = query(
        "SELECT total(links_so_far), total(scripts_so_far)"
        " FROM _landing JOIN visit ON id = visit_id"
    ).fetchone()
    (domains,) = query("SELECT count(*) FROM script_domains WHERE landing_pages").fetchone()
    return {
        "landing": side("IN"),
        "inner": side("NOT IN"),
        "landing_coverage": {
            "links": int(links),
            "scripts": int(hashes),
            "script_domains": domains,
        },
    }
