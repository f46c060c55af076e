"""Figures as Markdown tables of ratios to the baseline, with their intervals."""

import math
from pathlib import Path
from statistics import fmean

from crawlerlab.analysis.experiment.ranking import margin
from crawlerlab.analysis.experiment.results import read_cells
from crawlerlab.errors import InputError
from crawlerlab.store.reader import Run

APPS = {
    "dokuwiki": "DokuWiki",
    "mediawiki": "MediaWiki",
    "adminer": "Adminer",
    "trac": "Trac",
    "wordpress": "WordPress",
}
BASELINE = "rndbfs"
METRICS = ("lines", "links", "scripts", "external_scripts")

Figures = dict[str, dict[str, list[dict[str, float]]]]
"""By configuration and application: each run's figure for each metric."""


def live_figures(folders: list[Path]) -> Figures:
    figures: Figures = {}
    for cell in (cell for folder in folders for cell in read_cells(folder)):
        if cell.run is None:
            raise InputError(f"{cell.configuration.name} failed on {cell.target}. Run it again.")
        with Run(cell.run) as run:
            query = "SELECT count(DISTINCT sha512) FROM scripts WHERE url IS NOT NULL"
            (external,) = run.connection.execute(query).fetchone()
        name = cell.configuration.name.removesuffix(" + url")
        runs = figures.setdefault(name, {}).setdefault(cell.target, [])
        runs.append({**cell.figures, "external_scripts": external})
    return figures


def markdown(live: Figures, replayed: Figures) -> str:
    sections = []
    for metric in METRICS:
        rows = [["", *APPS.values(), "Mean"], ["---"] * (len(APPS) + 2)]
        for source, figures in (("Live", live), ("Replayed", replayed)):
            if BASELINE in figures:
                rows += _rows(source, figures, metric)
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        sections.append(f"### {metric.replace('_', ' ').capitalize()}\n\n{table}")
    return "\n\n".join(sections)


def _rows(source: str, figures: Figures, metric: str) -> list[list[str]]:
    def estimates(name: str) -> list[tuple[float, float]]:
        values = [[run[metric] for run in figures[name][app]] for app in APPS]
        return [(fmean(each), margin(each) or 0.0) for each in values]

    base = estimates(BASELINE)
    rows = []
    for name in figures.keys() - {BASELINE}:
        ratios = list(map(_ratio, estimates(name), base))
        mean = fmean(r for r, _ in ratios), math.hypot(*(m for _, m in ratios)) / len(ratios)
        rows.append((mean, [f"`{name}`", *(f"{r:.2f} ±{m:.2f}" for r, m in [*ratios, mean])]))
    counts = [f"**{mean:,.0f}** ±{spread:,.0f}" for mean, spread in base]
    return [[f"**{source}: `{BASELINE}`**", *counts, ""], *(row for _, row in sorted(rows)[::-1])]


def _ratio(own: tuple[float, float], base: tuple[float, float]) -> tuple[float, float]:
    """The interval carries the uncertainty of both means, to first order."""
    ratio = own[0] / base[0]
    return ratio, math.hypot(own[1], ratio * base[1]) / base[0]
