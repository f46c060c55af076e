"""Lays out an experiment's analysis as tables, for the page, the terminal and LaTeX."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from crawlerlab.analysis.experiment.coverage import RECRAWLS
from crawlerlab.analysis.experiment.results import BEYOND_LANDING
from crawlerlab.reports.wording import MISSING, number, percent, printable

LABELS = {
    "lines": "Server lines",
    BEYOND_LANDING: "Lines beyond the landing page",
    "links": "Links",
    "scripts": "Scripts",
}
_PAGE_COUNTS = (2, 5, 10, 20, 50)

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as arguments of the `\\` before it.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "−": "$-$",
        "≤": r"$\le$",
        "–": "--",
        "\ufffd": "?",
    }
)
_FIGURE = re.compile(r"[<>+−]?[\d,. ±]+%?|–")


class CaptionedTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


def signed(share: float | None) -> str:
    if share is None:
        return MISSING
    return f"{share:+,.1%}".replace("-", "−") if round(share, 3) else "0.0%"


def _count(value: float) -> str:
    """Format a count. Halves round up, as in the SoK's tables."""
    return number(math.floor(value + 0.5) if value >= 100 else value)


def _margin(value: float | None) -> str:
    return MISSING if value is None else number(round(value, 1))


class ExperimentTables:
    """Makes each table from an experiment's summary, with its figures already formatted."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary = summary
        self.metrics: list[str] = summary["metrics"]
        self.factors = [
            factor
            for factor, by_metric in summary["rankings"].items()
            if factor != "configuration" and any(len(rows) > 1 for rows in by_metric.values())
        ]

    def for_a_paper(self) -> Iterator[CaptionedTable]:
        for factor in (*self.factors, "configuration"):
            yield from (self.ranking(factor, metric) for metric in self.metrics)
        yield from map(self.target, self._summary["targets"])
        for table in (self.baseline, self.union, self.page_gains, self.recrawls):
            yield from map(table, self._summary["coverage"])
        yield from (self.correlations(), self.replays(), self.failed())

    def overview(self) -> CaptionedTable:
        by_metric = self._summary["rankings"]["configuration"]
        return self._means("Mean coverage, summed over targets", by_metric)

    def target(self, target: str) -> CaptionedTable:
        return self._means(f"Mean coverage of {target}", self._summary["by_target"][target])

    def _means(self, title: str, by_metric: dict[str, list[dict[str, Any]]]) -> CaptionedTable:
        found = {m: {row["name"]: row for row in rows} for m, rows in by_metric.items() if rows}

        def cells(row: dict[str, Any] | None) -> list[str]:
            if row is None:
                return [MISSING, MISSING]
            spread = "" if row["margin"] is None else f" ± {_margin(row['margin'])}"
            return [_count(row["mean"]) + spread, signed(row["mean_gain"])]

        names = dict.fromkeys(
            name for rows in found.values() for name in sorted(rows, key=lambda n: -rows[n]["mean"])
        )
        return CaptionedTable(
            title,
            ["Configuration", *(text for m in found for text in (LABELS[m], "Gain"))],
            [[n, *(text for rows in found.values() for text in cells(rows.get(n)))] for n in names],
            f"Intervals are 95%. Gains are over {self._summary['baseline']}.",
        )

    def ranking(self, factor: str, metric: str) -> CaptionedTable:
        rows = []
        for row in self._summary["rankings"][factor][metric]:
            best = [_count(row["best"]), signed(row["best_gain"])]
            mean = [_count(row["mean"]), _margin(row["margin"])]
            gain = [signed(row["mean_gain"]), percent(row["gain_margin"])]
            rows.append([str(row["rank"]), row["name"], *best, *mean, *gain])
        header = ["Rank", "Name", "Best", "Gain of best", "Mean", "±", "Gain of mean", "±"]
        return CaptionedTable(f"{LABELS[metric]} by {factor}", header, rows)

    def baseline(self, metric: str) -> CaptionedTable:
        parts = ("shared", "gained", "missed")
        rows = [
            [row["name"], *_counts_and_shares(row, parts), number(row["jaccard"])]
            for row in self._summary["coverage"][metric]["baseline"]
        ]
        return CaptionedTable(
            f"{LABELS[metric]} against {self._summary['baseline']}",
            ["Configuration", "Shared", "Share", "Gained", "Share", "Missed", "Share", "Jaccard"],
            rows,
            "Shares are of what the baseline reached.",
        )

    def union(self, metric: str) -> CaptionedTable:
        rows = self._summary["coverage"][metric]["union"]
        return CaptionedTable(
            f"{LABELS[metric]} against all other configurations",
            ["Configuration", "Also reached by others", "Share", "By it alone", "Share"],
            [[row["name"], *_counts_and_shares(row, ("known", "unique"))] for row in rows],
            f"Shares are of the {number(rows[0]['union'])} that any reached." if rows else "",
        )

    def page_gains(self, metric: str) -> CaptionedTable:
        by_name = self._summary["coverage"][metric]["page_gains"]
        return CaptionedTable(
            f"{LABELS[metric]} gained over the landing page",
            ["Configuration", *(f"{count} pages" for count in _PAGE_COUNTS)],
            [[name, *(signed(gains[n]) for n in _PAGE_COUNTS)] for name, gains in by_name.items()],
            "A crawl that ended sooner counts with its last figure.",
        )

    def recrawls(self, metric: str) -> CaptionedTable:
        rows = self._summary["coverage"][metric]["recrawls"]
        return CaptionedTable(
            f"{LABELS[metric]} gained by crawling again",
            ["Configuration", *(f"{count} crawls" for count in RECRAWLS)],
            [[row["name"], *(signed(row["gains"].get(n)) for n in RECRAWLS)] for row in rows],
        )

    def correlations(self) -> CaptionedTable:
        rows = []
        for row in self._summary["correlations"]:
            metrics = " and ".join(LABELS[metric] for metric in row["metrics"]).capitalize()
            pearson = f"{row['pearson']:.2f}".replace("-", "−")
            p_value = "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
            rows.append([metrics, number(row["configurations"]), pearson, p_value])
        header = ["Metrics", "Configurations", "Pearson's r", "p"]
        return CaptionedTable("Correlation between the metrics", header, rows)

    def replays(self) -> CaptionedTable:
        rows = []
        for row in self._summary["replays"]:
            unrecorded = percent(row["unrecorded"] / max(row["visits"], 1))
            rows.append([row["target"], row["configuration"], number(row["visits"]), unrecorded])
        header = ["Target", "Configuration", "Visits", "Unrecorded"]
        return CaptionedTable("Replayed cells", header, rows)

    def failed(self) -> CaptionedTable:
        keys = ("target", "configuration", "repeat", "outcome")
        rows = [[str(row[key]) for key in keys] for row in self._summary["failed"]]
        return CaptionedTable("Failed cells", [key.capitalize() for key in keys], rows)


def _counts_and_shares(row: dict[str, Any], parts: Sequence[str]) -> list[str]:
    return [text for p in parts for text in (number(row[p]), percent(row[f"{p}_share"]))]


def escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def latex_document(summary: dict[str, Any], tables: Iterable[CaptionedTable]) -> str:
    """Return the methods statement and the tables, for a paper that loads booktabs to input."""
    parts = [
        r"% Made by crawlerlab. It needs \usepackage{booktabs}.",
        *map(escape, summary["methods"].split("\n\n")),
        *(_table(table) for table in tables if table.rows),
    ]
    return "\n\n".join(parts) + "\n"


def _table(table: CaptionedTable) -> str:
    columns = zip(*table.rows, strict=True)
    alignment = "".join("r" if all(map(_FIGURE.fullmatch, column)) else "l" for column in columns)
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\caption{{{escape(f'{table.title}. {table.caption}'.strip())}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            _row(table.header),
            r"\midrule",
            *map(_row, table.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"
