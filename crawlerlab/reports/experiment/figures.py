"""The charts of an experiment. Each shows a few configurations; the tables hold them all."""

from typing import Any

from markupsafe import Markup

from crawlerlab.reports.charts import Bar, Series, bar_chart, line_chart, scatter
from crawlerlab.reports.experiment.tables import LABELS, signed

_MOST_LINES = 6
_MOST_BARS = 20
_MOST_HIT_BARS = 12


class Figures:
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
        """The two ends keep bars of their own: what one alone reached, and what all did."""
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
