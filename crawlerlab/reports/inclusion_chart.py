"""Draws who included whom: a row for each domain, and an arc for each inclusion."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from crawlerlab.analysis.tracking import THE_SITE
from crawlerlab.reports.charts import COLOURS, element, svg
from crawlerlab.reports.wording import counted, printable, shortened

MOST_ARCS = 25

_AXIS, _ROW_HEIGHT, _WIDEST_ARC = 200, 34, 180


def inclusion_chart(inclusions: Sequence[Mapping[str, Any]]) -> Markup:
    """Draw the first rows of the table `inclusions`. An arc's width shows its number of sites."""
    arcs = inclusions[:MOST_ARCS]
    names = [THE_SITE]
    for name in names:  # it grows, so that a domain follows the first that includes it
        included = (arc["domain"] for arc in arcs if arc["included_by"] == name)
        names += [domain for domain in dict.fromkeys(included) if domain not in names]
    names += [arc[end] for arc in arcs for end in ("included_by", "domain")]
    rows = {name: (n + 0.5) * _ROW_HEIGHT for n, name in enumerate(dict.fromkeys(names))}
    height, most = len(rows) * _ROW_HEIGHT, max((arc["sites"] for arc in arcs), default=1)
    parts = []
    for arc in arcs:
        start, end = rows[arc["included_by"]] + 5, rows[arc["domain"]] - 4
        reach = 24 + (_WIDEST_ARC - 24) * abs(end - start) / height
        colour = COLOURS[arc["included_by"] != THE_SITE]
        told = f"{arc['included_by']} → {arc['domain']}: {counted(arc['sites'], 'site')}"
        line = element(
            "path",
            element("title", printable(told)),
            d=f"M{_AXIS} {start}h-9A{reach:.0f} {abs(end - start) / 2} 0 0 {int(end < start)}"
            f" {_AXIS - 9} {end}",
            fill="none",
            stroke=colour,
            stroke_width=1.0 + 3 * arc["sites"] / most,
            stroke_dasharray="5 3" if arc["via"] == "redirect" else "none",
            opacity="0.75",
        )
        parts += [line, element("path", d=f"M{_AXIS} {end}l-10-5v10z", fill=colour)]
    for name, y in rows.items():
        text = printable(shortened(name, 36))
        parts.append(element("text", text, x=_AXIS + 8, y=y + 4, class_="title"))
    return svg(parts, height, "Who included whom")
