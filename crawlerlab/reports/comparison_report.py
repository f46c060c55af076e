"""Reports the comparison of two runs for the terminal, as JSON, and as a page."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from markupsafe import Markup

from crawlerlab.analysis.changes import KINDS
from crawlerlab.analysis.comparison import compare_runs
from crawlerlab.analysis.metrics import coverage_curve
from crawlerlab.analysis.summary import MOST_ROWS
from crawlerlab.files.writing import check_page_destination, write_text
from crawlerlab.inputs.options import as_text
from crawlerlab.reports import charts
from crawlerlab.reports.command import without_password
from crawlerlab.reports.html import render
from crawlerlab.reports.run_report import coverage_series, describe_run, wrapped
from crawlerlab.reports.wording import label, printable, shortened, text_table
from crawlerlab.store.reader import Run

_Rows = list[list[Any]]
"""The first row is the header."""


def report_comparison(first: Path, second: Path, output: Path | None, as_json: bool) -> str:
    """Write the page if `output` names one, and return the text for the terminal."""
    with Run(first) as a, Run(second) as b:
        if output:
            check_page_destination(output, [a.path, b.path])
        report = {"a": describe_run(a), "b": describe_run(b), **compare_runs(a, b)}
        if urls := report["policy_differences"].get("url"):
            urls.update({side: url and without_password(url) for side, url in urls.items()})
        tables = _tables(report)
        if output:
            context = {"tables": tables, "curves": _curves(a, b), "most_rows": MOST_ROWS}
            page = render("comparison.html", **report, **context)
            write_text(output, page, [a.path, b.path])
    if as_json:
        return json.dumps(report, indent=2)
    ending = f"The report is in {output}." if output else "For the URLs, add -o report.html."
    return f"{_text(report, tables)}\n\n{ending}"


def _tables(report: Mapping[str, Any]) -> dict[str, _Rows]:
    columns = ("a", "b", "shared", "gained", "missed", "jaccard")
    measures = [(side, name) for name in ("mean", "median", "maximum") for side in "ab"]
    structure = report["structure"]
    policy: _Rows = [["Option", "A", "B"]]
    for name, pair in report["policy_differences"].items():
        policy.append([name, *map(_shown, pair.values())])
    overlap: _Rows = [["", *map(label, columns)]]
    for name, row in report["overlap"].items():
        overlap.append([label(name), *(row[column] for column in columns)])
    changes: _Rows = [["Change", "Pages", "Meaning"]]
    for kind, found in report["changes"].items():
        if found["total"] or kind != "not_comparable":
            changes.append([label(kind), found["total"], KINDS[kind]])
    pages: _Rows = [["A page", *(f"{label(name)} {side.upper()}" for side, name in measures)]]
    for statistic in structure["a"]:
        pages.append([label(statistic), *(structure[side][statistic][n] for side, n in measures)])
    return {"policy": policy, "overlap": overlap, "changes": changes, "structure": pages}


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={as_text(each)}" for name, each in value.items())
    return as_text(value)


def _curves(a: Run, b: Run) -> dict[str, Markup]:
    curves = {"A": coverage_curve(a, "seq"), "B": coverage_curve(b, "seq")}
    return {
        metric: charts.line_chart(
            [coverage_series(name, curve, "seq", metric) for name, curve in curves.items()],
            "Visits of each site",
            f"Distinct {metric}",
        )
        for metric in ("links", "scripts")
    }


def _text(report: Mapping[str, Any], tables: Mapping[str, _Rows]) -> str:
    sides = {"A": report["a"], "B": report["b"]}
    titles = (f"{n}  {s['run']}: {s['subject']}, {s['period']}" for n, s in sides.items())
    parts = ["\n".join(map(printable, titles))]
    parts += [wrapped(f"{n}: {caveat}") for n, side in sides.items() for caveat in side["caveats"]]
    policy = [[shortened(cell, 60) for cell in row] for row in tables["policy"]]
    parts.append(text_table(policy) if policy[1:] else "The policies are the same.")
    parts += [text_table(tables[name]) for name in ("overlap", "changes", "structure")]
    return "\n\n".join(parts)
