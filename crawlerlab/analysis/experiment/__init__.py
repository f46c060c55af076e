"""Analyses an experiment's folder as Stafeev and Pellegrino's survey (the SoK) does."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from crawlerlab.analysis.experiment import coverage, ranking
from crawlerlab.analysis.experiment.results import BEYOND_LANDING, METRICS, CellResult, read_cells
from crawlerlab.errors import InputError
from crawlerlab.store.reader import RunReader


class Experiment:
    """Reads an experiment's results. All but the rankings need the run file of every cell."""

    def __init__(self, folder: Path) -> None:
        self.cells = read_cells(folder)
        self.measured = [cell for cell in self.cells if cell.figures]
        if not self.measured:
            raise InputError(f"Every cell of {folder} failed. See the logs in {folder / 'logs'}.")
        self.baseline = ranking.choose_baseline(self.measured)
        self.unreadable: list[CellResult] = []
        self._details: coverage.Details = {}
        items: dict[str, coverage.Indexes] = defaultdict(lambda: defaultdict(coverage.ItemIndex))
        for cell in self.measured:
            self._read(cell, items[cell.target])
        self.metrics = [
            metric
            for metric in (METRICS[0], BEYOND_LANDING, *METRICS[1:])
            if any(metric in cell.figures for cell in self.measured)
        ]

    def _read(self, cell: CellResult, items: coverage.Indexes) -> None:
        if cell.run is None or not cell.run.exists():
            self.unreadable.append(cell)
            return
        with RunReader(cell.run) as run:
            detail = self._details[cell] = coverage.read_detail(run, items)
        cell.live = detail.live
        if "lines" in cell.figures:
            landing = detail.first_pages[0, METRICS.index("lines")]
            cell.figures[BEYOND_LANDING] = cell.figures["lines"] - float(landing)

    def summary(self) -> dict[str, Any]:
        """Return the whole analysis as JSON values."""
        configurations = list(dict.fromkeys(cell.configuration for cell in self.cells))
        own = [each.factors for each in configurations if each.similarity]
        targets = list(dict.fromkeys(cell.target for cell in self.cells))
        factors = self.baseline.factors if own else {}
        rankings = {"configuration": self._rankings(self.cells)}
        rankings |= {factor: self._rankings(self.cells, factor) for factor in factors}
        by_target = {t: self._rankings([c for c in self.cells if c.target == t]) for t in targets}
        ranked = {m: ranking.rank(self.cells, m, self.baseline) for m in self.metrics}
        in_detail = [m for m in METRICS if ranking.comparable(self.cells, m)]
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
            "rankings": rankings,
            "by_target": by_target,
            "correlations": [asdict(each) for each in ranking.correlations(ranked)],
            "coverage": {} if self.unreadable else {m: self._coverage(m) for m in in_detail},
        }

    def _rankings(self, cells: list[CellResult], factor: str | None = None) -> dict[str, Any]:
        return {
            metric: [asdict(row) for row in ranking.rank(cells, metric, self.baseline, factor)]
            for metric in self.metrics
        }

    def _coverage(self, metric: str) -> dict[str, Any]:
        repeats, details = ranking.comparable(self.cells, metric), self._details
        curves = {on: coverage.growth(repeats, metric, on, details) for on in ("pages", "seconds")}
        return {
            **coverage.overlaps(repeats, metric, self.baseline, details),
            "growth": curves,
            "page_gains": coverage.page_gains(repeats, metric, details),
        }

    def _unranked(self) -> list[str]:
        """Name the configurations that have no successful run on some target."""
        names = []
        for metric in METRICS:
            ranked = ranking.comparable(self.cells, metric)
            names += [c.name for c in ranking.repeats_of(self.cells, metric) if c not in ranked]
        return list(dict.fromkeys(names))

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
