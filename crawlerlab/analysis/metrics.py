"""Measures a run: its coverage over time, the structure of its pages, and its harvest rate."""

import math
from bisect import bisect_right
from collections import Counter
from itertools import accumulate
from typing import Any, Literal

from crawlerlab.analysis.tables import RunTables
from crawlerlab.frontier.topic import RELEVANT, Topic, is_on_topic
from crawlerlab.store.reader import IS_PAGE, RunReader

METRICS = ("links", "scripts", "lines")
_MOST_POINTS = 200

STATISTICS = ("images", "forms", "external_links", "elements", "tree_depth", "bytes")

HARVEST_DEFINITION = (
    "The share of the visited HTML pages whose words have a cosine similarity of at least "
    f"{RELEVANT} to the topic."
)


def coverage_curve(run: RunReader, along: Literal["seq", "seconds"]) -> list[dict[str, Any]]:
    """Return the coverage after each visit or second of a site, summed over the sites.

    A site that has ended keeps its last value. A long curve is thinned, but keeps its ends.
    """
    gains = ", ".join(
        f"{name}_so_far - lag({name}_so_far, 1, 0) OVER site AS {name}" for name in METRICS
    )
    sums = ", ".join(f"sum(sum({name})) OVER (ORDER BY x)" for name in METRICS)
    rows = run.connection.execute(
        f"SELECT x, {sums} FROM (SELECT {along} AS x, {gains} FROM visit"
        " WINDOW site AS (PARTITION BY site_id ORDER BY seq)) GROUP BY x ORDER BY x"
    ).fetchall()
    if len(rows) > _MOST_POINTS:
        # The steps widen, since a coverage curve is steepest at its start.
        steps = ((n / _MOST_POINTS) ** 2 for n in range(_MOST_POINTS + 1))
        rows = [rows[index] for index in sorted({round(step * (len(rows) - 1)) for step in steps})]
    return [dict(zip((along, *METRICS), row, strict=True)) for row in rows]


def frequencies(run: RunReader, statistic: str) -> Counter[int]:
    """Count how many pages have each value of a statistic."""
    sql = f"SELECT {statistic}, count(*) FROM visit WHERE {IS_PAGE} AND {statistic} IS NOT NULL"
    return Counter(dict(run.connection.execute(f"{sql} GROUP BY 1")))


def describe(counts: Counter[int]) -> dict[str, Any]:
    """Summarise a distribution, with interpolated quantiles and the sample standard deviation."""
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


def structure(run: RunReader) -> dict[str, dict[str, Any]]:
    return {statistic: describe(frequencies(run, statistic)) for statistic in STATISTICS}


def landing_against_inner(tables: RunTables) -> dict[str, Any]:
    """Compare the means of landing and inner pages, and count what landing pages alone covered."""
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
    coverage = {"links": int(links), "scripts": int(hashes), "script_domains": domains}
    return {"landing": side("IN"), "inner": side("NOT IN"), "landing_coverage": coverage}


def harvest_rate(run: RunReader) -> float | None:
    """Return the share of pages on the topic, or None without a topic or a scored page."""
    if not run.policy.topic:
        return None
    rows = run.connection.execute(
        f"SELECT value FROM feature JOIN visit ON id = visit_id WHERE name = ? AND {IS_PAGE}",
        [Topic(run.policy.topic).feature],
    )
    relevant = [is_on_topic(feature) for (feature,) in rows]
    return sum(relevant) / len(relevant) if relevant else None
