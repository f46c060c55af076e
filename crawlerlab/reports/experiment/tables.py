"""The analysis as tables of text, which the page, LaTeX and the terminal all show."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from crawlerlab.analysis.experiment.overlap import RECRAWLS
from crawlerlab.analysis.experiment.results import BEYOND_LANDING
from crawlerlab.reports.wording import MISSING, number, percent

LABELS = {
    "lines": "Server lines",
    BEYOND_LANDING: "Lines beyond the landing page",
    "links": "Links",
    "scripts": "Scripts",
}
_PAGE_COUNTS = (2, 5, 10, 20, 50)


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


def signed(share: float | None) -> str:
    if share is None:
        return MISSING
    return f"{share:+,.1%}".replace("-", "−") if round(share, 3) else "0.0%"


def _count(value: float) -> str:
    """Halves round up, as in the SoK's tables."""
    return number(math.floor(value + 0.5) if value >= 100 else value)


def _margin(value: float | None) -> str:
    return MISSING if value is None else number(round(value, 1))


class Tables:
    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary = summary
        self.metrics: list[str] = summary["metrics"]
        self.factors = [
            factor
            for factor, by_metric in summary["rankings"].items()
            if factor != "configuration" and any(len(rows) > 1 for rows in by_metric.values())
        ]

    def for_a_paper(self) -> Iterator[Table]:
        for factor in (*self.factors, "configuration"):
            yield from (self.ranking(factor, metric) for metric in self.metrics)
        yield from map(self.target, self._summary["targets"])
        for table in (self.baseline, self.union, self.page_gains, self.recrawls):
            yield from map(table, self._summary["coverage"])
        yield from (self.correlations(), self.replays(), self.failed())

    def overview(self) -> Table:
        by_metric = self._summary["rankings"]["configuration"]
        return self._means("Mean coverage, summed over targets", by_metric)

    def target(self, target: str) -> Table:
        return self._means(f"Mean coverage of {target}", self._summary["by_target"][target])

    def _means(self, title: str, by_metric: dict[str, list[dict[str, Any]]]) -> Table:
        found = {m: {row["name"]: row for row in rows} for m, rows in by_metric.items() if rows}

        def cells(row: dict[str, Any] | None) -> list[str]:
            if row is None:
                return [MISSING, MISSING]
            spread = "" if row["margin"] is None else f" ± {_margin(row['margin'])}"
            return [_count(row["mean"]) + spread, signed(row["mean_gain"])]

        names = dict.fromkeys(
            name for rows in found.values() for name in sorted(rows, key=lambda n: -rows[n]["mean"])
        )
        return Table(
            title,
            ["Configuration", *(text for m in found for text in (LABELS[m], "Gain"))],
            [[n, *(text for rows in found.values() for text in cells(rows.get(n)))] for n in names],
            f"Intervals are 95%. Gains are over {self._summary['baseline']}.",
        )

    def ranking(self, factor: str, metric: str) -> Table:
        rows = [
            [
                str(row["rank"]),
                row["name"],
                _count(row["best"]),
                signed(row["best_gain"]),
                _count(row["mean"]),
                _margin(row["margin"]),
                signed(row["mean_gain"]),
                percent(row["gain_margin"]),
            ]
            for row in self._summary["rankings"][factor][metric]
        ]
        header = ["Rank", "Name", "Best", "Gain of best", "Mean", "±", "Gain of mean", "±"]
        return Table(f"{LABELS[metric]} by {factor}", header, rows)

    def baseline(self, metric: str) -> Table:
        parts = ("shared", "gained", "missed")
        rows = [
            [row["name"], *_counts_and_shares(row, parts), number(row["jaccard"])]
            for row in self._summary["coverage"][metric]["baseline"]
        ]
        return Table(
            f"{LABELS[metric]} against {self._summary['baseline']}",
            ["Configuration", "Shared", "Share", "Gained", "Share", "Missed", "Share", "Jaccard"],
            rows,
            "Shares are of what the baseline reached.",
        )

    def union(self, metric: str) -> Table:
        rows = self._summary["coverage"][metric]["union"]
        return Table(
            f"{LABELS[metric]} against all other configurations",
            ["Configuration", "Also reached by others", "Share", "By it alone", "Share"],
            [[row["name"], *_counts_and_shares(row, ("known", "unique"))] for row in rows],
            f"Shares are of the {number(rows[0]['union'])} that any reached." if rows else "",
        )

    def page_gains(self, metric: str) -> Table:
        by_name = self._summary["coverage"][metric]["page_gains"]
        return Table(
            f"{LABELS[metric]} gained over the landing page",
            ["Configuration", *(f"{count} pages" for count in _PAGE_COUNTS)],
            [[name, *(signed(gains[n]) for n in _PAGE_COUNTS)] for name, gains in by_name.items()],
            "A crawl that ended sooner counts with its last figure.",
        )

    def recrawls(self, metric: str) -> Table:
        rows = self._summary["coverage"][metric]["recrawls"]
        return Table(
            f"{LABELS[metric]} gained by crawling again",
            ["Configuration", *(f"{count} crawls" for count in RECRAWLS)],
            [[row["name"], *(signed(row["gains"].get(n)) for n in RECRAWLS)] for row in rows],
        )

    def correlations(self) -> Table:
        rows = [
            [
                " and ".join(LABELS[metric].lower() for metric in row["metrics"]).capitalize(),
                number(row["configurations"]),
                f"{row['pearson']:.2f}".replace("-", "−"),
                "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}",
            ]
            for row in self._summary["correlations"]
        ]
        header = ["Metrics", "Configurations", "Pearson's r", "p"]
        return Table("Correlation between the metrics", header, rows)

    def replays(self) -> Table:
        rows = [
            [
                row["target"],
                row["configuration"],
                number(row["visits"]),
                percent(row["unrecorded"] / max(row["visits"], 1)),
            ]
            for row in self._summary["replays"]
        ]
        return Table("Replayed cells", ["Target", "Configuration", "Visits", "Unrecorded"], rows)

    def failed(self) -> Table:
        keys = ("target", "configuration", "repeat", "outcome")
        rows = [[str(row[key]) for key in keys] for row in self._summary["failed"]]
        return Table("Failed cells", [key.capitalize() for key in keys], rows)


def _counts_and_shares(row: dict[str, Any], parts: Sequence[str]) -> list[str]:
    return [text for p in parts for text in (number(row[p]), percent(row[f"{p}_share"]))]
