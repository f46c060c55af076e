"""Reports an experiment's folder as HTML with charts, as LaTeX tables, or as JSON."""

import json
from pathlib import Path
from typing import Any

from markupsafe import Markup

from crawlerlab.analysis.experiment import Experiment
from crawlerlab.errors import InputError
from crawlerlab.files.writing import check_destination, write_text
from crawlerlab.reports.charts import Bar, Series, bar_chart, line_chart, scatter
from crawlerlab.reports.experiment.statement import experiment_statement, notices
from crawlerlab.reports.experiment.tables import LABELS, ExperimentTables, latex_document, signed
from crawlerlab.reports.html import render
from crawlerlab.reports.wording import printable, text_table

_MOST_LINES = 6
_MOST_BARS = 20
_MOST_HIT_BARS = 12


class ExperimentCharts:
    """Draws an experiment's charts. Each shows a few configurations; the tables hold them all."""

    labels = LABELS

    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary = summary
        self._ranked = summary["rankings"]["configuration"]
        # One choice for every chart, so that a configuration keeps its colour.
        leaders = [
            rows[place]["name"]
            for place in range(_MOST_LINES)
            for rows in self._ranked.values()
            if place < len(rows)
        ]
        self._shown = list(dict.fromkeys([summary["baseline"], *leaders]))[:_MOST_LINES]

    def ranking(self, factor: str, metric: str) -> Markup:
        bars = []
        rows = sorted(self._summary["rankings"][factor][metric], key=lambda row: -row["mean"])
        for row in rows[:_MOST_BARS]:
            mean, margin = row["mean"], row["margin"]
            low, high = (max(mean - margin, 0), mean + margin) if margin else (None, None)
            bars.append(Bar(row["name"], mean, low, high, signed(row["mean_gain"])))
        return bar_chart(bars, LABELS[metric])

    def growth(self, metric: str, axis: str) -> Markup:
        curves = self._summary["coverage"][metric]["growth"][axis]
        series = [Series(name, curves.get(name, [])) for name in self._shown]
        return line_chart(series, f"{axis.capitalize()} a site", LABELS[metric])

    def page_gains(self, metric: str) -> Markup:
        gains = self._summary["coverage"][metric]["page_gains"]
        series = [
            Series(name, [(n, 100 * g) for n, g in gains.get(name, {}).items() if g is not None])
            for name in self._shown
        ]
        return line_chart(series, "Pages a site", "Gain over the landing page, %")

    def hits(self, metric: str) -> Markup:
        """Chart how many configurations reached each item. "One" and "all" get their own bars."""
        hits, most = self._summary["coverage"][metric]["hits"], len(self._ranked[metric])
        step = -(-most // _MOST_HIT_BARS)
        starts = sorted({1, *range(2, most, step), most})
        bars = [
            Bar(
                f"{first} to {after - 1}" if after > first + 1 else str(first),
                sum(hits.get(times, 0) for times in range(first, after)),
            )
            for first, after in zip(starts, [*starts[1:], most + 1], strict=True)
        ]
        return bar_chart(bars, LABELS[metric])

    def correlation(self, first: str, second: str) -> Markup:
        x, y = ({row["name"]: row["best"] for row in self._ranked[m]} for m in (first, second))
        points = [(x[name], y[name]) for name in x if name in y]
        return scatter([Series("Configuration", points)], LABELS[first], LABELS[second])


def report_experiment(folder: Path, output: Path | None, as_json: bool) -> str:
    """Write the page and, beside it, the LaTeX tables. Returns what to print.

    With `as_json` that is the whole analysis, and files are written only if `output` is given.
    """
    page = output or (None if as_json else folder / "report.html")
    inputs = [folder / "results.csv"]
    experiment = Experiment(folder)
    if page:
        if page.suffix == ".tex":
            raise InputError(f"The LaTeX tables go beside the page. Use -o {page.stem}.html.")
        check_destination(page.with_suffix(".tex"), inputs)
    summary = experiment.summary()
    summary["notices"] = notices(summary)
    summary["methods"] = experiment_statement(experiment, summary)
    tables = ExperimentTables(summary)
    if page:
        name, figures = folder.resolve().name, ExperimentCharts(summary)
        html = render("experiment.html", name=name, summary=summary, tables=tables, figures=figures)
        write_text(page, html, inputs)
        write_text(page.with_suffix(".tex"), latex_document(summary, tables.for_a_paper()), inputs)
    if as_json or not page:
        return json.dumps(summary, indent=2)
    overview = tables.overview()
    lines = [
        f"{overview.title}. {printable(overview.caption)}",
        text_table([overview.header, *overview.rows]),
        *map(printable, summary["notices"]),
    ]
    return "\n".join([*lines, f"Wrote {page} and {page.with_suffix('.tex')}"])
