"""Lists a plan's cells, or runs those that a folder lacks and keeps its results.csv up to date."""

import shlex
import sys
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

from tqdm import tqdm

from crawlerlab.errors import CrawlerlabError, WorkError
from crawlerlab.experiments.cells import Cell, Job, Plan
from crawlerlab.experiments.cluster import Cluster
from crawlerlab.experiments.jobs import LocalBackend
from crawlerlab.experiments.processes import check_system
from crawlerlab.experiments.results import (
    NOT_RECORDED,
    Folder,
    figures_of,
    remove_run,
    write_results,
)
from crawlerlab.reports.wording import counted, percent, text_table
from crawlerlab.store.merge import merge_runs

_WRITING_SHARE = 0.05
"""Rewriting results.csv may take this share of the time, which matters in a large grid."""
_Waiting = dict[object, deque[tuple[int, Cell, Job]]]
"""Numbered jobs wait in groups that clash with the same jobs, so that taking one is quick."""


class ExperimentRunner:
    """Runs the cells that a folder lacks, and notes why any of them failed."""

    def __init__(self, plan: Plan, folder: Folder) -> None:
        self.failures: dict[str, str] = {}
        self._plan = plan
        self._folder = folder
        finished = [cell for cell in plan.cells if folder.run(cell).exists()]
        self._figures = {cell.name: folder.figures(cell) for cell in finished}
        self.missing = [cell for cell in plan.cells if cell.name not in self._figures]

    def run(self, backend: LocalBackend | Cluster) -> None:
        done, total = len(self._figures), len(self._plan.cells)
        next_write = 0.0
        try:
            with tqdm(total=total, initial=done, unit="cell", disable=None, leave=False) as bar:
                for number, cell in enumerate(self._finished_cells(backend), done + 1):
                    bar.write(f"[{number}/{total}] {self._conclude(cell)}", file=sys.stderr)
                    bar.update()
                    if (began := time.monotonic()) > next_write:
                        write_results(self._folder.results, self._plan, self._figures)
                        next_write = began + (time.monotonic() - began) / _WRITING_SHARE
        finally:
            write_results(self._folder.results, self._plan, self._figures)

    def _finished_cells(self, backend: LocalBackend | Cluster) -> Iterator[Cell]:
        """Run the jobs, and yield each missing cell as soon as all its jobs have ended."""
        waiting: _Waiting = defaultdict(deque)
        numbers, left = count(), {}
        for cell in self.missing:
            jobs = [job for job in cell.jobs() if not self._folder.done(job).exists()]
            left[cell.name] = len(jobs)
            for job in jobs:
                waiting[job.live_group, job.part].append((next(numbers), cell, job))
            if not jobs:
                yield cell
        running: dict[Future[Any], tuple[Cell, Job]] = {}
        while waiting or running:
            while len(running) < backend.workers and (taken := _take(waiting, running.values())):
                running[backend.submit(taken[1], *self._files(taken[1]))] = taken
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                cell, job = running.pop(future)
                run, log = self._files(job)
                if failure := backend.collect(future, run, log):
                    self.failures[cell.name] = f"{failure}\n    Log: {log}"
                else:
                    run.replace(self._folder.done(job))
                    remove_run(run)
                left[cell.name] -= 1
                if not left[cell.name]:
                    yield cell

    def _files(self, job: Job) -> tuple[Path, Path]:
        return self._folder.under_way(job.name), self._folder.log(job.name)

    def _conclude(self, cell: Cell) -> str:
        """Give the cell its run file and its row, and return a line of progress."""
        figures = {"outcome": "failed"}
        if cell.name not in self.failures:
            try:
                figures = self._publish(cell)
            except CrawlerlabError as error:
                self.failures[cell.name] = str(error)
        self._figures[cell.name] = figures
        if cell.name in self.failures:
            return f"{cell.name} FAILED: {self.failures[cell.name]}"
        nouns = [noun for noun in ("page", "link", "script", "line") if figures[f"{noun}s"]]
        counts = [counted(int(figures[f"{noun}s"]), noun) for noun in nouns]
        if NOT_RECORDED in figures:
            counts.append(f"{percent(float(figures[NOT_RECORDED]))} of visits not recorded")
        return f"{cell.name}: {', '.join(counts)}"

    def _publish(self, cell: Cell) -> dict[str, str]:
        parts = [self._folder.done(job) for job in cell.jobs()]
        whole = parts[0]
        if len(parts) > 1:
            remove_run(whole := self._folder.under_way(cell.name))
            merge_runs(parts, whole)
        figures = figures_of(whole)
        if "pages" in figures:
            whole.replace(self._folder.run(cell))
            figures = self._folder.figures(cell)
        else:
            outcome, log = figures["outcome"], self._folder.log(cell.jobs()[0].name)
            self.failures[cell.name] = f"No site gave a page ({outcome}).\n    Log: {log}"
        for file in (*parts, whole):
            remove_run(file)
        return figures


def _take(waiting: _Waiting, running: Collection[tuple[Cell, Job]]) -> tuple[Cell, Job] | None:
    """Take the oldest waiting job that clashes with none of those running."""
    for key, group in sorted(waiting.items(), key=lambda item: item[1][0][0]):
        _, cell, job = group[0]
        if not any(job.clashes_with(other) for _, other in running):
            group.popleft()
            if not group:
                del waiting[key]
            return cell, job
    return None


def list_cells(plan: Plan, path: Path | None) -> None:
    """Print a table of the cells. Nothing is started or written."""
    keys = dict.fromkeys(["target", "strategy", "similarity", *plan.grid_keys, "repeat", "seed"])
    done = [bool(path and Folder(path).run(cell).exists()) for cell in plan.cells]
    rows = [[*keys, "status"]] + [
        [*(cell.columns.get(key) or "-" for key in keys), "done" if is_done else "to run"]
        for cell, is_done in zip(plan.cells, done, strict=True)
    ]
    print(text_table(rows, indent=""))
    print(f"{counted(len(done), 'cell')}, {done.count(False)} to run.")


def run_experiment(plan: Plan, path: Path, workers: int | None, cluster: str | None) -> None:
    """Run the missing cells. If any fails, raise `WorkError` after all the others have run."""
    if cluster is None:
        check_system()
    folder = Folder(path)
    backend = LocalBackend(workers) if cluster is None else Cluster(cluster, workers)
    with closing(backend), folder.claimed():
        runner = ExperimentRunner(plan, folder)
        print(f"{counted(len(plan.cells), 'cell')}, {len(runner.missing)} to run.", file=sys.stderr)
        try:
            runner.run(backend)
        except OSError as error:
            raise WorkError(f"{error}. Run the command again to carry on.") from error
        finally:
            backend.close()  # before the folder is open to another experiment
    print(f"Results: {path / 'results.csv'}")
    if runner.failures:
        raise WorkError(
            f"{len(runner.failures)} of {counted(len(plan.cells), 'cell')} failed; "
            f"see {path / 'logs'}. Run the command again to retry."
        )
    print(f"Next: crawlerlab report {shlex.quote(str(path))}")
