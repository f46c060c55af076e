"""Reports one run for the terminal, as JSON, and as a page."""

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from markupsafe import Markup

from crawlerlab.analysis import mirrors, tracking
from crawlerlab.analysis.caveats import caveats, not_recorded_share
from crawlerlab.analysis.metrics import HARVEST_DEFINITION, METRICS, frequencies
from crawlerlab.analysis.summary import summarize
from crawlerlab.files.writing import check_page_destination, write_text
from crawlerlab.frontier import vocabulary
from crawlerlab.reports import charts
from crawlerlab.reports.command import repeat_command, secret_names, shown_policy
from crawlerlab.reports.html import render
from crawlerlab.reports.inclusion_chart import inclusion_chart
from crawlerlab.reports.methods import methods_statement, period, subject_of
from crawlerlab.reports.wording import label, number, percent, printable, shortened, text_table
from crawlerlab.store.reader import RunReader

TOTALS = {
    "sites": "Sites",
    "visits": "Visits",
    "succeeded": "Answered 2xx",
    "pages": "HTML pages",
    "states": "States",
    "duplicates": "Duplicates",
    "redirected_visits": "Redirected visits",
    "skipped": "Skipped URLs",
    "links": "Distinct links",
    "scripts": "Distinct scripts",
    "lines": "Server lines",
    "references": "References",
    "internal_references": "Internal references",
    "external_references": "External references",
    "broken_targets": "Broken targets",
    "unverified_targets": "Unverified targets",
}


def report_run(path: Path, output: Path | None, as_json: bool) -> str:
    """Write the page if `output` names one, and return the text for the terminal."""
    with RunReader(path) as run:
        if output:
            check_page_destination(output, [run.path])
        report = {**describe_run(run), **summarize(run)}
        report["caveats"] += filter(None, [report.pop("mirror_warning")])
        if output:
            write_text(output, _page(run, report), [run.path])
    if as_json:
        return json.dumps(report, indent=2)
    ending = f"The report is in {output}." if output else "For the full report, add -o report.html."
    return f"{_text(report)}\n\n{ending}"


def describe_run(run: RunReader) -> dict[str, Any]:
    """Say which run this is, how it was made, and how far its figures can be trusted."""
    return {
        "run": run.path.name,
        "subject": subject_of(run),
        "period": period(run.manifest["start"], run.manifest["end"]),
        "policy": shown_policy(run.policy),
        "methods": methods_statement(run),
        "command": repeat_command(run),
        "secrets": secret_names(run),
        "finished": run.finished,
        "caveats": caveats(run),
        "not_recorded_share": not_recorded_share(run),
    }


def wrapped(text: str, indent: str = "") -> str:
    lines = textwrap.TextWrapper(88, indent, indent, break_long_words=False, break_on_hyphens=False)
    return "\n\n".join(lines.fill(printable(paragraph)) for paragraph in text.split("\n\n"))


def coverage_series(name: str, curve: list[dict[str, Any]], x: str, metric: str) -> charts.Series:
    return charts.Series(name, [(0, 0), *((point[x], point[metric] or 0) for point in curve)])


def _page(run: RunReader, report: Mapping[str, Any]) -> str:
    histograms = {
        name: charts.histogram(frequencies(run, name), label(name), "Pages")
        for name in ("images", "external_links", "elements", "bytes")
    }
    inclusions = (report["tracking"] or {}).get("inclusions", {"rows": []})
    return render(
        "run.html",
        **report,
        curves=_curves(report),
        histograms=histograms,
        inclusion_chart=inclusion_chart(inclusions["rows"]),
        lasting_definition=tracking.TABLES["lasting_cookies"],
        vocabulary=vocabulary,
        mirror_definition=mirrors.DEFINITION,
        harvest_definition=HARVEST_DEFINITION,
    )


def _curves(report: Mapping[str, Any]) -> list[tuple[str, Markup]]:
    each = " of each site" if report["totals"]["sites"] > 1 else ""
    axes = (("by_visits", "seq", "visits"), ("by_seconds", "seconds", "seconds"))
    figures = []
    for metric in METRICS:
        if not report["totals"][metric]:
            continue
        for curve, x, unit in axes:
            series = [coverage_series(metric, report["coverage"][curve], x, metric)]
            chart = charts.line_chart(series, label(unit) + each, f"Distinct {metric}")
            figures.append((f"{label(metric)} by {unit}", chart))
    return figures


def _estimates(estimates: Mapping[str, Any] | None) -> str:
    if not estimates:
        return ""
    rows = (
        (label(name), each["value"], f"{number(each['low'])} to {number(each['high'])}")
        for name, each in estimates["statistics"].items()
    )
    return f"{text_table(rows)}\n{wrapped(estimates['assumptions'], '  ')}"


def _prevalence(row: Mapping[str, Any]) -> tuple[str, ...]:
    shares = (f"{number(row[unit])} of {number(row[f'of_{unit}'])}" for unit in ("sites", "pages"))
    return *shares, row["domain"]


def _tracking(found: Mapping[str, Any] | None) -> dict[str, str]:
    if not found:
        return {}
    return {
        "Top third parties (sites, pages, domain)": text_table(
            map(_prevalence, found["third_parties"]["rows"][:5])
        ),
        "Consent banners (result, sites)": text_table(found["consent_results"].items()),
        "Top third parties on answered sites (sites before, sites after, domain)": text_table(
            (_of_sites(row, "sites_before"), _of_sites(row, "sites_after"), row["domain"])
            for row in found.get("consent_domains", {"rows": []})["rows"][:5]
        ),
    }


def _of_sites(row: Mapping[str, Any], count: str) -> str:
    return f"{number(row[count])} of {number(row['of_sites'])}"


def _endpoints(found: Mapping[str, Any]) -> str:
    """List the first endpoints that write. A crawl of links alone has none."""
    rows = [row for row in found["rows"] if row["method"] != "GET"]
    return text_table((row["method"], shortened(row["template"], 120)) for row in rows[:5])


def _text(report: Mapping[str, Any]) -> str:
    totals = report["totals"]
    figures = [(title, totals[name]) for name, title in TOTALS.items() if totals[name] is not None]
    if writing := _endpoints(report["endpoints"]):
        figures.append(("Endpoints", report["endpoints"]["total"]))
    if report["orphans"]["total"] or any(row["entries"] for row in report["sitemaps"]["rows"]):
        figures.append(("Sitemap orphans", report["orphans"]["total"]))
    if report["not_recorded_share"] is not None:
        figures.append(("Not recorded", percent(report["not_recorded_share"])))
    if report["harvest_rate"] is not None:
        figures.append(("Harvest rate", percent(report["harvest_rate"])))
    tallies = [
        (label(name), ", ".join(f"{key}: {number(n)}" for key, n in report[name].items()))
        for name in ("outcomes", "statuses", "errors", "skipped", "checks")
        if report[name]
    ]
    broken = [row for row in report["broken_targets"]["rows"] if row["verdict"] == "broken"]
    notes = [report["unchecked"], report["orphans"]["total"] and report["doubt_about_orphans"]]
    notes.append(report["audit"] and report["audit"]["cannot_judge"])
    sections = {
        "What to fix (issues, severity, kind)": text_table(
            (kind["total"], kind["severity"], f"{kind['title']} ({kind['issue']})")
            for kind in (report["audit"]["by_issue"] if report["audit"] else ())
        ),
        "Totals": text_table(figures) + "".join(f"\n{wrapped(n, '  ')}" for n in notes if n),
        "In detail": text_table(tallies),
        "First endpoints that are not GET (method, template)": writing,
        "Most linked broken targets (pages, answer, URL)": text_table(
            (row["pages"], row["error"] or str(row["status"]), shortened(row["url"], 120))
            for row in broken[:5]
        ),
        "Top third-party scripts (sites, pages, domain)": text_table(
            _prevalence(row) for row in report["script_domains"]["rows"][:5]
        ),
        **_tracking(report["tracking"]),
        "Mirrors (host, original)": text_table(
            (row["host"], row["original_host"]) for row in report["mirrors"]["rows"][:5]
        ),
        "Top external domains (references, domain)": text_table(
            (row["occurrences"], row["domain"]) for row in report["external_domains"]["rows"][:5]
        ),
        "Estimates for the whole site (mean a page, 95% interval)": _estimates(report["estimates"]),
        "Methods": wrapped(report["methods"], "  "),
        "To repeat it": report["command"] and f"  {printable(report['command'])}",
    }
    parts = [printable(f"{report['run']}: {report['subject']}, {report['period']}")]
    parts += [wrapped(caveat) for caveat in report["caveats"]]
    parts += [f"{title}\n{body}" for title, body in sections.items() if body]
    return "\n\n".join(parts)
