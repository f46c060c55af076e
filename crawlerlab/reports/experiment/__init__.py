"""The report of an experiment's folder: HTML with charts, LaTeX tables, or JSON."""

import json
from pathlib import Path

from crawlerlab.analysis.experiment import Experiment
from crawlerlab.errors import InputError
from crawlerlab.reports.experiment.figures import Figures
from crawlerlab.reports.experiment.latex import latex_document
from crawlerlab.reports.experiment.statement import experiment_statement, notices
from crawlerlab.reports.experiment.tables import Tables
from crawlerlab.reports.files import check_destination, write_text
from crawlerlab.reports.html import render
from crawlerlab.reports.wording import printable, text_table

__all__ = ["report_experiment"]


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
    tables = Tables(summary)
    if page:
        html = render(
            "experiment.html",
            name=folder.resolve().name,
            summary=summary,
            tables=tables,
            figures=Figures(summary),
        )
        write_text(page, html, inputs)
        write_text(page.with_suffix(".tex"), latex_document(summary, tables.for_a_paper()), inputs)
    if as_json or not page:
        return json.dumps(summary, indent=2)
    overview = tables.overview()
    return "\n".join(
        [
            f"{overview.title}. {printable(overview.caption)}",
            text_table([overview.header, *overview.rows]),
            *map(printable, summary["notices"]),
            f"Wrote {page} and {page.with_suffix('.tex')}",
        ]
    )
