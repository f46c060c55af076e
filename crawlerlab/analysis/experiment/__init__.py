"""Analyses an experiment's folder as Stafeev and Pellegrino's survey (the SoK) does."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from crawlerlab.analysis.experiment.coverage import (
    Details,
    ItemIndex,
    growth,
    overlaps,
    page_gains,
    read_detail,
)
from crawlerlab.analysis.experiment.ranking import (
    choose_baseline,
    comparable,
    correlations,
    rank,
    repeats_of,
)
from crawlerlab.analysis.experiment.results import BEYOND_LANDING, METRICS, CellResult, read_cells
from crawlerlab.errors import InputError
from crawlerlab.store.reader import Run


class Experiment:
    """Reads an experiment's results. All but the rankings need the run file of every cell."""

    def __init__(self, folder: Path) -> None:
        self.cells = read_cells(folder)
        self.measured = [cell for cell in self.cells if cell.figures]
        if not self.measured:
            raise InputError(f"Every cell of {folder} failed. See the logs in {folder / 'logs'}.")
        self.baseline = choose_baseline(self.measured)
        self.unreadable: list[CellResult] = []
        self._details: Details = {}
        items: dict[str, dict[str, ItemIndex]] = defaultdict(lambda: defaultdict(ItemIndex))
        for cell in self.measured:
            self._read(cell, items[cell.target])
        self.metrics = [
            metric
            for metric in (METRICS[0], BEYOND_LANDING, *METRICS[1:])
            if any(metric in cell.figures for cell in self.measured)
        ]

    def _read(self, cell: CellResult, items: dict[str, ItemIndex]) -> None:
        if cell.run is None or not cell.run.exists():
            self.unreadable.append(cell)
            return
        with Run(cell.run) as run:
            detail = self._details[cell] = read_detail(run, items)
        cell.live = detail.live
        if "lines" in cell.figures:
            landing = detail.first_pages[0, METRICS.index("lines")]
            cell.figures[BEYOND_LANDING] = cell.figures["lines"] - float(landing)

    def summary(self) -> dict[str, Any]:
        """Return the whole analysis as JSON values."""
        configurations = list(dict.fromkeys(cell.configuration for cell in self.cells))
        own = [each.factors for each in configurations if each.similarity]
        targets = list(dict.fromkeys(cell.target for cell in self.cells))
        by_configuration = {m: rank(self.cells, m, self.baseline) for m in self.metrics}
        rankings = {"configuration": by_configuration} | {
            factor: {m: rank(self.cells, m, self.baseline, factor) for m in self.metrics}
            for factor in self.baseline.factors
            if own
        }
        by_target = {
            target: {
                metric: rank([c for c in self.cells if c.target == target], metric, self.baseline)
                for metric in self.metrics
            }
            for target in targets
        }
        return {
            "targets": targets,
            "configurations": [each.name for each in configurations],
            "baseline": self.baseline.name,
            "repeats": len({cell.repeat for cell in self.cells}),
            "cells": len(self.cells),
            "metrics": self.metrics,
            "failed": [_described(cell) for cell in self.cells if not cell.figures],
            "without_run_file": [_described(cell) for cell in self.unreadable],
            "unranked": self._unranked(),
            "live_targets": list(dict.fromkeys(c.target for c in self.cells if c.live)),
            "replays": self._replays(),
            "rankings": _plain(rankings),
            "by_target": _plain(by_target),
            "correlations": [asdict(each) for each in correlations(by_configuration)],
            "coverage": {m: self._coverage(m) for m in self._metrics_in_detail()},
        }

    def _metrics_in_detail(self) -> list[str]:
        return [] if self.unreadable else [m for m in METRICS if comparable(self.cells, m)]

    def _coverage(self, metric: str) -> dict[str, Any]:
        repeats, details = comparable(self.cells, metric), self._details
        return {
            **overlaps(repeats, metric, self.baseline, details),
            "growth": {on: growth(repeats, metric, on, details) for on in ("pages", "seconds")},
            "page_gains": page_gains(repeats, metric, details),
        }

    def _unranked(self) -> list[str]:
        """Name the configurations that have no successful run on some target."""
        return list(
            dict.fromkeys(
                configuration.name
                for metric in METRICS
                for ranked in [comparable(self.cells, metric)]
                for configuration in repeats_of(self.cells, metric)
                if configuration not in ranked
            )
        )

    def _replays(self) -> list[dict[str, Any]]:
        groups = defaultdict(list)
        for cell, detail in self._details.items():
            if detail.not_recorded:
                groups[cell.target, cell.configuration.name].append(detail.not_recorded)
        return [
            {
                "target": target,
                "configuration": name,
                "visits": sum(visits for _, visits in counts),
                "unrecorded": sum(missing for missing, _ in counts),
            }
            for (target, name), counts in groups.items()
        ]


def _described(cell: CellResult) -> dict[str, Any]:
    return {
        "target": cell.target,
        "configuration": cell.configuration.name,
        "repeat": cell.repeat,
        "outcome": cell.outcome,
    }


def _plain(rankings: dict[str, dict[str, list[Any]]]) -> dict[str, Any]:
    return {
        key: {metric: [asdict(row) for row in rows] for metric, rows in by_metric.items()}
        for key, by_metric in rankings.items()
    }
