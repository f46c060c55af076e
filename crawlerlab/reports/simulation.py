"""Writes a simulation study as CSV files and an HTML report, and sums it up for the terminal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

from crawlerlab.analysis.estimates import STATISTICS
from crawlerlab.analysis.simulation import policies, sampling
from crawlerlab.files.writing import write_csv, write_text
from crawlerlab.inputs.options import as_text
from crawlerlab.reports.charts import Series
from crawlerlab.reports.html import render
from crawlerlab.reports.policy_prose import policy_statement
from crawlerlab.reports.wording import MISSING, number, percent, text_table

FILES = {
    "policies": ("table.csv", "discovery.csv", "contrast.csv", "trials.csv", "report.html"),
    "sampling": ("sampling.csv", "sampling-trials.csv", "sampling.html"),
}
"""The names differ, so that the two studies can share a folder."""

_MAX_SITES_SHOWN = 12
_SHOWN_SIZE = 0.2
_Rows = list[Sequence[object]]


def write_policy_study(study: policies.PolicyStudy, folder: Path, command: str) -> str:
    """Write the study's files, and return the summary for the terminal."""
    table, discovery, contrast, trials, report = (folder / name for name in FILES["policies"])
    summaries = policies.summarise(study.trials)
    largest = [row for row in summaries if row.seed_set_size == study.sizes[-1]]
    contrasted = policies.summarise(study.contrast)
    for path, rows in ((table, largest), (discovery, summaries), (contrast, contrasted)):
        write_csv(path, policies.PolicySummary._fields, _rounded(rows))
    write_csv(trials, policies.PolicyTrial._fields, _rounded(study.trials))
    tables = _discovery_table(largest, "Policy"), _discovery_table(contrasted, "Crawl")
    page = render(
        "simulation_policies.html",
        study=study,
        table=tables[0],
        contrast=tables[1],
        repeats=largest[0].trials,
        source_curves=_discovery_curves(summaries, "source_nodes"),
        cited_curves=_discovery_curves(summaries, "cited_nodes"),
        missing=max(row.not_recorded_share for row in summaries),
        changes=[
            (name, " ".join(f"{n}={as_text(value)}" for n, value in own.items()) or "none")
            for name, own in study.changes.items()
        ],
        statement=policy_statement(study.control),
        command=command,
    )
    write_text(report, page)
    heading = (
        f"{len(study.trials):,} crawls of {study.source_nodes:,} source and {study.cited_nodes:,} "
        f"cited nodes. Means (standard errors) from seed sets of {study.sizes[-1]:,}:"
    )
    return "\n\n".join([heading, *map(text_table, tables), f"Report: {report}"])


def _rounded(rows: Iterable[Sequence[object]]) -> Iterable[Sequence[object]]:
    return ([round(cell, 6) if isinstance(cell, float) else cell for cell in row] for row in rows)


def _discovery_table(rows: list[policies.PolicySummary], first_heading: str) -> _Rows:
    def with_error(mean: float | None, error: float | None) -> str:
        return number(mean) if error is None else f"{number(mean)} ({number(error)})"

    header = (first_heading, "Source nodes", "Cited nodes", "Cited per source", "Not recorded")
    table: _Rows = [header]
    for row in rows:
        sources = with_error(row.source_nodes, row.source_nodes_se)
        cited = with_error(row.cited_nodes, row.cited_nodes_se)
        ratio = with_error(row.cited_per_source, row.cited_per_source_se)
        table.append((row.policy, sources, cited, ratio, percent(row.not_recorded_share)))
    return table


def _discovery_curves(rows: list[policies.PolicySummary], column: str) -> list[Series]:
    curves: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
    for row in rows:
        error = getattr(row, f"{column}_se") or 0.0
        curves[row.policy].append((row.seed_set_size, getattr(row, column), error))
    return [
        Series(name, [(x, y) for x, y, _ in curve], [(x, y - e, y + e) for x, y, e in curve])
        for name, curve in curves.items()
    ]


def write_sampling_study(study: sampling.SamplingStudy, folder: Path, command: str) -> str:
    """Write the study's files, and return the summary for the terminal."""
    summary, trials, report = (folder / name for name in FILES["sampling"])
    rows = sampling.summarise(study.trials)
    several = len(study.pages) > 1
    written = [row for row in rows if several or row.site != sampling.ALL]
    write_csv(summary, sampling.SamplingSummary._fields, _rounded(written))
    write_csv(trials, sampling.SamplingTrial._fields, _rounded(study.trials))
    pooled = [row for row in rows if row.site == sampling.ALL]
    shown_size = min({row.size for row in rows}, key=lambda size: abs(size - _SHOWN_SIZE))
    table = _error_table(pooled)
    page = render(
        "simulation_sampling.html",
        study=study,
        table=table,
        errors={name: _curves(pooled, name, "median_error") for name in STATISTICS},
        holding=_curves(pooled, sampling.ALL, "intervals_hold"),
        shown_size=shown_size,
        details={
            site: _detail_table([row for row in rows if (row.site, row.size) == (site, shown_size)])
            for site in list(study.pages)[:_MAX_SITES_SHOWN]
        },
        statement=policy_statement(study.control),
        command=command,
    )
    write_text(report, page)
    heading = (
        f"Median error a page against the full crawl of {sum(study.pages.values()):,} visits "
        f"(not recorded: {percent(study.not_recorded_share)}):"
    )
    return "\n\n".join([heading, text_table(table), f"Report: {report}"])


def _error_table(rows: list[sampling.SamplingSummary]) -> _Rows:
    errors = {(row.sampler, row.size, row.statistic): row.median_error for row in rows}
    header = ("Sampler", "Budget", "Images", "Forms", "External links", "Intervals hold")
    table: _Rows = [(*header, "Pages saved", "Bytes saved", "Not recorded")]
    for row in sorted(rows, key=lambda row: row.size):
        if row.statistic == sampling.ALL:
            budget = percent(row.size) if row.size < 1 else "none"
            shares = [errors[row.sampler, row.size, name] for name in STATISTICS]
            shares += [row.intervals_hold, row.pages_saved, row.bytes_saved, row.not_recorded_share]
            table.append((row.sampler, budget, *map(percent, shares)))
    return table


def _detail_table(rows: list[sampling.SamplingSummary]) -> _Rows:
    header = ("Statistic", "Sampler", "Full crawl", "Median estimate", "Median error")
    table: _Rows = [(*header, "Intervals hold", "Interval width")]
    for name, row in product(STATISTICS, rows):
        if row.statistic == name and row.truth:
            estimate = MISSING if row.median_estimate is None else row.median_estimate
            shares = map(percent, (row.median_error, row.intervals_hold, row.median_interval_width))
            table.append((name.replace("_", " "), row.sampler, row.truth, estimate, *shares))
    return table


def _curves(rows: list[sampling.SamplingSummary], statistic: str, column: str) -> list[Series]:
    """Plot a column against the pages really visited, since a sampler may end before its budget."""
    curves: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for row in rows:
        if row.statistic == statistic and (share := getattr(row, column)) is not None:
            curves[row.sampler].append((100 * (1 - row.pages_saved), 100 * share))
    return [Series(name, sorted(points)) for name, points in curves.items()]
