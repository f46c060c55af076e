"""The tables of docs/measures.md and docs/comparison.md, from whatever figures are complete."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from statistics import fmean
from typing import Any

from benchmarks.novelty.tables import APPS
from benchmarks.techniques.judge import cells
from crawlerlab.analysis.experiment.coverage import RANDOM_STRATEGIES
from crawlerlab.similarity import MEASURES

BUYING_STRATEGY = "dfs"
"""Shows what coverage a measure buys. A short breadth-first crawl hardly depends on the measure."""

AppFigures = dict[str, dict[str, Any]]
"""By application and task."""


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _measure_rows(figures: AppFigures) -> Iterator[list[str]]:
    for name in MEASURES:
        with suppress(KeyError):
            row = [f"`{name}`", *cells(name, {app: figures[app][f"judge {name}"] for app in APPS})]
            own, base = (f"grid {each} {BUYING_STRATEGY} 0" for each in (name, "url"))
            done = [each for each in figures.values() if own in each and base in each]
            ratios = [each[own]["lines"] / each[base]["lines"] for each in done]
            partly = "" if len(done) == len(APPS) else f" ({len(done)})"
            yield [*row, f"{fmean(ratios):.2f}{partly}" if ratios else ""]


def measures_table(figures: AppFigures) -> str:
    header = [
        "Measure",
        "Threshold",
        "ms a page",
        "Tuning",
        "Held out",
        "Better, held out",
        "Lines",
    ]
    return _table(header, _measure_rows(figures))


def grid_tables(figures: AppFigures, plan: dict[str, Any]) -> str:
    """Give each strategy's and each measure's mean ratio to `bfs` with `url`, as the SoK does."""
    strategies, measures = plan["grid"]["strategy"], plan["grid"]["similarity"]
    complete = [app for app in figures if all(f"grid {m} bfs 0" in figures[app] for m in measures)]
    if not complete:
        return "The grid is complete on no application."

    def ratio(chosen: list[tuple[str, str]], metric: str, apps: list[str] = complete) -> float:
        return fmean(
            fmean(
                figures[app][f"grid {measure} {strategy} {seed}"][metric]
                for seed in range(plan["repeats"] if strategy in RANDOM_STRATEGIES else 1)
            )
            / figures[app]["grid url bfs 0"][metric]
            for app in apps
            for strategy, measure in chosen
        )

    def ranking(title: str, groups: dict[str, list[tuple[str, str]]], most: int = 99) -> str:
        rows = []
        for name, chosen in sorted(groups.items(), key=lambda g: -ratio(g[1], "lines"))[:most]:
            by_app = [ratio(chosen, "lines", [app]) for app in complete]
            values = [fmean(by_app), min(by_app)]
            values += [ratio(chosen, metric) for metric in ("links", "scripts", "pages")]
            rows.append([f"`{name}`", *(f"{value:.2f}" for value in values)])
        return _table([title, "Lines", "Worst", "Links", "Scripts", "Visits"], rows)

    return "\n\n".join(
        [
            f"The grid on {', '.join(complete)}:",
            ranking("Strategy", {s: [(s, m) for m in measures] for s in strategies}),
            ranking("With `url`", {s: [(s, "url")] for s in strategies}),
            ranking("Measure", {m: [(s, m) for s in strategies] for m in measures}),
            ranking("Pair", {f"{s} + {m}": [(s, m)] for s in strategies for m in measures}, 10),
        ]
    )
