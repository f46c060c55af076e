"""Keeps an experiment's folder: its run files, and the results.csv that sums them up."""

import csv
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from crawlerlab.analysis.caveats import not_recorded_share
from crawlerlab.errors import InputError
from crawlerlab.experiments.cells import Cell, Job, Plan
from crawlerlab.files.database import remove_database
from crawlerlab.files.writing import inert, replacing
from crawlerlab.store.reader import RunReader, read_totals

COLUMNS = (
    *("target", "strategy", "similarity", "repeat", "seed", "outcome"),
    *("pages", "links", "scripts", "lines", "seconds", "run"),
)
NOT_RECORDED = "not_recorded_share"
"""This column is added when some target is a recording."""

_NUMBER = re.compile(r"-?[0-9.]+")


def write_results(path: Path, plan: Plan, figures: Mapping[str, Mapping[str, str]]) -> None:
    """Write one row for each cell that has ended. A reader never sees half a file."""
    columns = [*COLUMNS, *(key for key in plan.grid_keys if key not in COLUMNS)]
    columns += [NOT_RECORDED] if any(cell.job.recording for cell in plan.cells) else []
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for cell in plan.cells:
            if cell.name in figures:
                row = {**cell.columns, **figures[cell.name]}
                shown = {k: v if _NUMBER.fullmatch(v) else inert(v) for k, v in row.items()}
                writer.writerow(shown)


def figures_of(path: Path) -> dict[str, str]:
    """Return a run's columns, summed over its sites, or only the outcome if it has no page."""
    with RunReader(path) as run:
        totals = read_totals(run.connection)
        (seconds,) = run.connection.execute(
            "SELECT total(last) FROM (SELECT max(seconds) AS last FROM coverage GROUP BY site)"
        ).fetchone()
    outcome = next(iter(totals.outcomes)) if len(totals.outcomes) == 1 else "mixed"
    if not totals.succeeded:
        return {"outcome": "failed" if outcome == "mixed" else outcome}
    return {
        "outcome": outcome,
        "pages": str(totals.visits),
        "links": str(totals.links),
        "scripts": str(totals.scripts),
        "lines": "" if totals.lines is None else str(totals.lines),
        "seconds": f"{seconds:.3f}",
    }


def remove_run(path: Path) -> None:
    remove_database(path)
    Path(f"{path}.lock").unlink(missing_ok=True)


class Folder:
    """Names the files of an experiment, beside its results.csv.

    runs/NAME.sqlite    a finished cell; it appears by a rename, so it is always whole
    logs/NAME.log       what the cell's processes printed
    unfinished/         run files under way, and shards that wait for the rest of their list
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.results = self.path / "results.csv"

    def run(self, cell: Cell) -> Path:
        return self.path / "runs" / f"{cell.name}.sqlite"

    def figures(self, cell: Cell) -> dict[str, str]:
        """Return a finished cell's columns. A replay also tells what share was not recorded."""
        path = self.run(cell)
        try:
            figures = figures_of(path) | {"run": f"runs/{path.name}"}
            with RunReader(path) as run:
                share = not_recorded_share(run)
        except InputError as error:
            raise InputError(f"{error} Delete it, and its cell runs again.") from error
        if share is not None:
            figures[NOT_RECORDED] = f"{share:.6f}".rstrip("0").rstrip(".")
        return figures

    def log(self, name: str) -> Path:
        return self.path / "logs" / f"{name}.log"

    def under_way(self, name: str) -> Path:
        return self.path / "unfinished" / f"{name}.sqlite"

    def done(self, job: Job) -> Path:
        return self.path / "unfinished" / f"{job.name}.done.sqlite"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        lock = FileLock(self.path / ".lock")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
            for name in ("runs", "logs", "unfinished"):
                (self.path / name).mkdir(exist_ok=True)
        except Timeout as error:
            raise InputError(
                f"Another experiment is running in {self.path}. Wait for it."
            ) from error
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Change -o."
            ) from error
        try:
            yield
        finally:
            with suppress(OSError):  # it stays if there is something to resume
                (self.path / "unfinished").rmdir()
            lock.release()
