"""The tables of docs/comparison.md: ratios to the baseline, with their intervals.

python -m benchmarks.novelty.tables EXPERIMENT_FOLDER ...
"""

import argparse
import math
import sys
from pathlib import Path
from statistics import fmean

from crawlerlab.analysis.experiment.ranking import margin
from crawlerlab.analysis.experiment.results import read_cells
from crawlerlab.errors import CrawlerlabError, InputError
from crawlerlab.store.reader import RunReader

APPS = {
    "dokuwiki": "DokuWiki",
    "mediawiki": "MediaWiki",
    "adminer": "Adminer",
    "trac": "Trac",
    "wordpress": "WordPress",
}
HELD_OUT = {"roundup": "Roundup"}
BASELINE = "rndbfs"
METRICS = ("lines", "links", "scripts", "external_scripts")

Figures = dict[str, dict[str, list[dict[str, float]]]]
"""By configuration and application: each run's figure for each metric."""

Estimate = tuple[float, float]
"""A mean and half of its 95% interval, which is 0 for what needs no seed."""


def live_figures(folders: list[Path]) -> Figures:
    figures: Figures = {}
    for cell in (cell for folder in folders for cell in read_cells(folder)):
        if cell.run is None:
            raise InputError(f"{cell.configuration.name} failed on {cell.target}. Run it again.")
        with RunReader(cell.run) as run:
            query = "SELECT count(DISTINCT sha512) FROM scripts WHERE url IS NOT NULL"
            (external,) = run.connection.execute(query).fetchone()
            name = cell.configuration.name.removesuffix(" + url") + " + dive" * run.policy.dive
            name += " + thorough" * (run.policy.preset == "thorough")
        runs = figures.setdefault(name, {}).setdefault(cell.target, [])
        runs.append({**cell.figures, "external_scripts": external})
    return figures


def markdown(figures: Figures) -> str:
    for name in {BASELINE, *figures}:
        if missing := APPS.keys() - figures.get(name, {}).keys():
            raise InputError(f"{name} has no run on {', '.join(missing)}. Finish its experiment.")
    sections = []
    for metric in METRICS:
        header = ["", *APPS.values(), "Mean", *HELD_OUT.values()]
        rows = [header, ["---"] * len(header), *_rows(figures, metric)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        sections.append(f"### {metric.replace('_', ' ').capitalize()}\n\n{table}")
    return "\n\n".join(sections)


def _rows(figures: Figures, metric: str) -> list[list[str]]:
    def estimates(name: str) -> list[Estimate]:
        apps = [app for app in APPS | HELD_OUT if app in figures[name]]
        values = [[run[metric] for run in figures[name][app]] for app in apps]
        return [(fmean(each), margin(each) or 0.0) for each in values]

    base = estimates(BASELINE)
    rows = []
    for name in figures.keys() - {BASELINE}:
        ratios = list(map(_ratio, estimates(name), base))
        means, margins = zip(*ratios[: len(APPS)], strict=True)
        ratios.insert(len(APPS), mean := (fmean(means), math.hypot(*margins) / len(APPS)))
        rows.append((mean, [f"`{name}`", *(f"{r:.2f} ±{m:.2f}" for r, m in ratios)]))
    counts = [f"**{mean:,.0f}** ±{spread:,.0f}" for mean, spread in base]
    counts.insert(len(APPS), "**1**")
    return [[f"**`{BASELINE}`**", *counts], *(row for _, row in sorted(rows)[::-1])]


def _ratio(own: Estimate, base: Estimate) -> Estimate:
    """The interval carries the uncertainty of both means, to first order."""
    ratio = own[0] / base[0]
    return ratio, math.hypot(own[1], ratio * base[1]) / base[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="EXPERIMENT_FOLDER")
    try:
        print(markdown(live_figures(parser.parse_args().folders)))
    except CrawlerlabError as error:
        sys.exit(str(error))
