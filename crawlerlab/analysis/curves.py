"""Coverage as it grew. Sites are summed, and one that has ended keeps its last value."""

from typing import Any, Literal

from crawlerlab.store.reader import Run

METRICS = ("links", "scripts", "lines")
_MOST_POINTS = 200


def coverage_curve(run: Run, along: Literal["seq", "seconds"]) -> list[dict[str, Any]]:
    """Points by a site's visits or by its own clock. A long curve is thinned, keeping its ends."""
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
