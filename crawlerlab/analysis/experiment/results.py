"""Reads an experiment's results.csv into configurations and the cells that measured them."""

import csv
import io
import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from crawlerlab.errors import InputError
from crawlerlab.inputs.cells import find_delimiter
from crawlerlab.inputs.textfiles import read_text

METRICS = ("lines", "links", "scripts")
BEYOND_LANDING = "lines_beyond_landing"

_REQUIRED = ("target", "strategy", "similarity", "repeat", *METRICS)
_RESULTS = {*METRICS, "seed", "outcome", "pages", "seconds", "run", "not_recorded_share", ""}
_NOT_FACTORS = {*_REQUIRED, *_RESULTS}
_LARGEST_COUNT = 1e15
_SPREADSHEET_GUARD = re.compile(r"^'(?=[=+\-@])")


@dataclass(frozen=True)
class Configuration:
    """Names one combination of the grid's options, or another crawler."""

    strategy: str
    similarity: str
    """It is empty for another crawler."""
    others: tuple[tuple[str, str], ...] = ()
    """These are the other keys that the grid varies, with their values."""

    @property
    def factors(self) -> dict[str, str]:
        return {"strategy": self.strategy, "similarity": self.similarity, **dict(self.others)}

    @property
    def name(self) -> str:
        pair = " + ".join(filter(None, (self.strategy, self.similarity)))
        return ", ".join([pair, *(f"{key}={value}" for key, value in self.others if value)])


@dataclass(eq=False)
class CellResult:
    """Holds one row of results.csv: one crawl of one target under one configuration."""

    target: str
    configuration: Configuration
    repeat: int
    figures: dict[str, float] = field(default_factory=dict)
    """The keys are metrics. A failed cell has none, and a target without a probe has no lines."""
    outcome: str = ""
    run: Path | None = None
    live: bool = False
    """It is true if the target was somebody's site, and not a local application."""


def read_cells(folder: Path) -> list[CellResult]:
    path = folder / "results.csv"
    if not path.is_file():
        raise InputError(
            f"{folder} has no results.csv. Name the folder of `crawlerlab experiment -o`."
        )
    rows = _read_rows(path)
    keys = [key for key in next(iter(rows.values())) if key not in _NOT_FACTORS]
    varied = [key for key in keys if len({row[key] for row in rows.values()} - {""}) > 1]
    _number_by_seed(rows)
    cells = []
    lines: dict[tuple[str, Configuration, int], int] = {}
    for line, row in rows.items():
        place = f"{path}, line {line}"
        if not row["strategy"]:
            raise InputError(f"{place} names no strategy, so it is no cell. Remove it.")
        others = tuple((key, row[key]) for key in varied)
        configuration = Configuration(row["strategy"], row["similarity"], others)
        repeat = int(_number(row["repeat"], f"{place}: repeat"))
        if (earlier := lines.setdefault((row["target"], configuration, repeat), line)) != line:
            raise InputError(f"{place} is the same cell as line {earlier}. Remove one of them.")
        figures = {key: _number(row[key], f"{place}: {key}") for key in METRICS if row[key]}
        run = folder / row["run"] if row.get("run") else None
        outcome = row.get("outcome", "")
        cells.append(CellResult(row["target"], configuration, repeat, figures, outcome, run))
    return sorted(cells, key=lambda cell: cell.repeat)


def _required_columns(header: list[list[str]], delimiter: str) -> tuple[int]:
    return (sum(name.lower() in _REQUIRED for cells in header for name in cells),)


def _read_rows(path: Path) -> dict[int, dict[str, str]]:
    """Read rows by line number. A spreadsheet may have changed the delimiter, or added a title."""
    lines = list(io.StringIO(read_text(path, "results file")))
    top = next((n for n, line in enumerate(lines) if "similarity" in line.lower()), 0)
    delimiter, _ = find_delimiter(list(enumerate(lines[top : top + 1])), _required_columns)
    reader = csv.reader(lines[top:], delimiter=delimiter)
    rows = {}
    try:
        header = [name.strip() for name in next(reader, [])]
        header = [name.lower() if name.lower() in _NOT_FACTORS else name for name in header]
        if missing := ", ".join(name for name in _REQUIRED if name not in header):
            raise InputError(f"{path} lacks the columns {missing}. Run the experiment again.")
        for values in reader:
            texts = [_SPREADSHEET_GUARD.sub("", value.strip()) for value in values]
            if any(texts):
                padded = texts + [""] * len(header)
                rows[top + reader.line_num] = dict(zip(header, padded, strict=False))
    except csv.Error as error:
        raise InputError(f"{path}, line {top + reader.line_num}: {error}.") from None
    if not rows:
        raise InputError(f"{path} has no cell yet. Run the experiment first.")
    return rows


def _number(text: str, place: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < _LARGEST_COUNT:
        raise InputError(f"{place} must be a count, not {text[:40]!r}.")
    return value


def _number_by_seed(rows: dict[int, dict[str, str]]) -> None:
    """Renumber the repeats of a grid over `seed`, so that each seed is a repeat of its own."""
    trials = dict.fromkeys((row["repeat"], row.get("seed")) for row in rows.values())
    cells = {
        tuple(value for key, value in row.items() if key not in _RESULTS) for row in rows.values()
    }
    if len(cells) < len(rows):
        numbers = {trial: str(number) for number, trial in enumerate(trials)}
        for row in rows.values():
            row["repeat"] = numbers[row["repeat"], row.get("seed")]
