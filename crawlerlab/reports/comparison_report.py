"""Reports the comparison of two runs for the terminal, as JSON, and as a page."""

import json
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from markupsafe import Markup

from crawlerlab.analysis.audit import is_audit
from crawlerlab.analysis.changes import KINDS
from crawlerlab.analysis.comparison import compare_runs
from crawlerlab.analysis.issue_changes import CHANGES
from crawlerlab.analysis.metrics import coverage_curve
from crawlerlab.analysis.summary import MOST_ROWS
from crawlerlab.analysis.tracking_summary import CHANGE_COLUMNS
from crawlerlab.files.writing import atomic_path, check_page_destination, write_text
from crawlerlab.inputs.options import as_text
from crawlerlab.reports import charts
from crawlerlab.reports.command import without_password
from crawlerlab.reports.exports.workbook import Sheets, open_workbook, write_blocks
from crawlerlab.reports.gate import issue_lines
from crawlerlab.reports.html import render
from crawlerlab.reports.run_report import coverage_series, describe_run, wrapped
from crawlerlab.reports.wording import counted, label, printable, shortened, text_table
from crawlerlab.store.reader import RunReader

_Rows = list[list[Any]]
"""The first row is the header."""
_MOST_LINES = 20
_ISSUE_COLUMNS = ["site", "url", "issue", "severity", "detail", "href", "answer", "fix"]


def report_comparison(first: Path, second: Path, output: Path | None, as_json: bool) -> str:
    """Write the page if `output` names one, and return the text for the terminal."""
    with RunReader(first) as a, RunReader(second) as b:
        is_workbook = output is not None and output.suffix.lower() == ".xlsx"
        if output and not is_workbook:
            check_page_destination(output, [a.path, b.path])
        report = {"a": describe_run(a), "b": describe_run(b), **compare_runs(a, b)}
        if urls := report["policy_differences"].get("url"):
            urls.update({side: url and without_password(url) for side, url in urls.items()})
        tables, are_audits = _tables(report), is_audit(a) and is_audit(b)
        if output and is_workbook:
            with atomic_path(output, [a.path, b.path]) as path:
                _write_workbook(report, tables, path)
        elif output:
            context = {
                "are_audits": are_audits,
                "meanings": CHANGES,
                "tables": tables,
                "curves": _curves(a, b),
                "most_rows": MOST_ROWS,
            }
            page = render("comparison.html", **report, **context)
            write_text(output, page, [a.path, b.path])
    if as_json:
        return json.dumps(report, indent=2)
    ending = f"The report is in {output}." if output else "For the URLs, add -o report.html."
    parts = [_text(report, tables)]
    if are_audits and (new := report["issues"]["newly_broken"]):
        parts.append("\n".join(["Newly broken:", *issue_lines(new, "The workbook has all.")]))
    return "\n\n".join([*parts, ending])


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
    issues: _Rows = [["Issue", *map(label, CHANGES)]]
    issues += [[kind, *counts.values()] for kind, counts in report["issue_counts"].items()]
    issues.append(["Broken targets", *map(len, report["broken_targets"].values())])
    tracking: _Rows = []
    if found := report["tracking"]:
        tracking.append([f"Tracking on {counted(found['sites'], 'site')}", "Gained", "Lost"])
        tracking += [[label(f"{kind}s"), *n.values()] for kind, n in found["totals"].items()]
    return {
        "tracking": tracking,
        "policy": policy,
        "issues": issues,
        "overlap": overlap,
        "changes": changes,
        "structure": pages,
    }


def _write_workbook(report: Mapping[str, Any], tables: Mapping[str, _Rows], path: Path) -> None:
    """Write a summary, a sheet of issues for each change, and then the targets and the pages."""
    about = [(f"Run {side.upper()}", report[side]) for side in "ab"]
    blocks: dict[str, list[tuple[str, object]]] = {
        "Runs": [(name, f"{run['subject']}, {run['period']}") for name, run in about],
        "Issues": [
            (label(c), f"{len(report['issues'][c]):,}. {why}") for c, why in CHANGES.items()
        ],
        "Notes": [(name, caveat) for name, run in about for caveat in run["caveats"]],
        "Other options": [(name, f"A: {a}. B: {b}.") for name, a, b in tables["policy"][1:]],
        "Methods": [(name, run["methods"]) for name, run in about],
    }
    targets = report["broken_targets"].items()
    pages = [(kind, found["rows"]) for kind, found in report["changes"].items()]
    lists = {label(change): (_ISSUE_COLUMNS, rows) for change, rows in report["issues"].items()}
    for title, columns, groups in (
        ("Broken targets", ["change", "url", "status", "error", "pages"], targets),
        ("Pages", ["change", "site", "url", "detail"], pages),
    ):
        lists[title] = columns, [row | {"change": kind} for kind, rows in groups for row in rows]
    if tracking := report["tracking"]:
        lists["Tracking"] = CHANGE_COLUMNS, tracking["rows"]
        lists["Tracking left out"] = ["site", "reason"], tracking["left_out"]
    with open_workbook(path) as book:
        sheets = Sheets(book)
        write_blocks(
            book, sheets, book.add_worksheet("Summary"), {k: v for k, v in blocks.items() if v}
        )
        sheets.add_table("By kind", ["issue", *CHANGES], tables["issues"][1:], hyperlinks=False)
        for title, (columns, rows) in lists.items():
            cells = ([row[column] for column in columns] for row in rows)
            sheets.add_table(title, columns, cells, hyperlinks=True)


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={as_text(each)}" for name, each in value.items())
    return as_text(value)


def _curves(a: RunReader, b: RunReader) -> dict[str, Markup]:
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
    parts += [text_table(tables[name]) for name in ("overlap", "changes", "structure", "issues")]
    if tracking := report["tracking"]:
        parts += [text_table(tables["tracking"]), *_tracking_text(tracking)]
    return "\n\n".join(parts)


def _tracking_text(tracking: Mapping[str, Any]) -> list[str]:
    parts, rows = [], tracking["rows"]
    if left_out := tracking["left_out"]:
        reasons = text_table([*row.values()] for row in left_out[:_MOST_LINES])
        parts.append(f"These totals leave out {counted(len(left_out), 'site')}:\n{reasons}")
    if rows:
        shown = ([shortened(row[key], 60) for key in CHANGE_COLUMNS[:4]] for row in rows)
        title = f"By site ({min(len(rows), _MOST_LINES)} of {counted(len(rows), 'change')}):"
        parts.append(f"{title}\n{text_table(islice(shown, _MOST_LINES))}")
    return parts
