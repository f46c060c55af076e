"""Judges every measure and strategy on recordings of five real applications.

    python -m benchmarks.techniques FOLDER [judge] [grid] [--apps ...] [--measures ...]

FOLDER keeps the recordings and the figures, so a second call does only what is missing, and one
without a step prints the tables. Delete an application's figures after changing a technique.
"""

import argparse
import json
import sys
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.novelty.recording import Recording
from benchmarks.novelty.tables import APPS
from benchmarks.techniques.judge import judge
from benchmarks.techniques.sample import SampledApp
from benchmarks.techniques.tables import BUYING_STRATEGY, grid_tables, measures_table
from crawlerlab.analysis.experiment.coverage import RANDOM_STRATEGIES
from crawlerlab.errors import CrawlerlabError
from crawlerlab.frontier.strategies import load_strategy
from crawlerlab.frontier.strategies.best_first import Focused
from crawlerlab.similarity import MEASURES, load_measure

PLAN = tomllib.loads(Path(__file__).with_name("grid.toml").read_text())

Tasks = Iterator[tuple[str, Callable[[], Any]]]
"""The work of a step, each part with the key under which its result is kept."""


def _covered(app: SampledApp, **options: object) -> dict[str, int]:
    curve = app.crawl(app.policy(**options, render=app.rendering))
    return {**curve[-1]._asdict(), "pages": len(curve)}


def _judge(app: SampledApp, measure: str) -> Tasks:
    yield f"judge {measure}", partial(judge, app, measure)


def _grid(app: SampledApp, measure: str) -> Tasks:
    """A strategy that draws nothing would repeat itself, so it runs once.

    A measure outside the plan, which needs screenshots, runs under one strategy.
    """
    planned = measure in PLAN["grid"]["similarity"]
    strategies = PLAN["grid"]["strategy"] if planned else [BUYING_STRATEGY]
    for strategy, seed in product(strategies, range(PLAN["repeats"])):
        if strategy in RANDOM_STRATEGIES or not seed:
            options = {"strategy": strategy, "similarity": measure, "seed": seed}
            if not issubclass(load_strategy(strategy), Focused):
                options["topic"] = None  # it would only cost time
            yield (
                f"grid {measure} {strategy} {seed}",
                partial(_covered, app, **PLAN["policy"] | options),
            )


STEPS = {"judge": _judge, "grid": _grid}


def _complete(folder: Path, name: str, steps: list[str], measures: list[str]) -> dict[str, Any]:
    file = folder / f"{name}-figures.json"
    figures: dict[str, Any] = json.loads(file.read_text()) if file.exists() else {}
    with Recording(name, folder) as recording:
        app = SampledApp(recording, folder=folder)
        for step, measure in product(steps, measures):
            app.rendering = load_measure(measure).needs_screenshot
            tasks = STEPS[step](app, measure)
            if found := {key: work() for key, work in tasks if key not in figures}:
                figures |= found
                file.write_text(json.dumps(figures))
                print(name, step, measure, f"({len(recording)} answers)", file=sys.stderr)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=", ".join(STEPS))
    parser.add_argument("--apps", nargs="+", choices=APPS, default=list(APPS))
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=list(MEASURES))
    given = parser.parse_args()
    if unknown := set(given.steps) - STEPS.keys():
        parser.error(f"unknown step: {', '.join(unknown)}")
    given.folder.mkdir(parents=True, exist_ok=True)
    figures = {app: _complete(given.folder, app, given.steps, given.measures) for app in given.apps}
    print(measures_table(figures), end="\n\n")
    print(grid_tables(figures, PLAN))


if __name__ == "__main__":
    try:
        main()
    except CrawlerlabError as error:
        sys.exit(str(error))
