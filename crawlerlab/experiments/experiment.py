"""The two things that `crawlerlab experiment` does with a plan, and what it says about them."""

import shlex
import sys
from contextlib import closing
from pathlib import Path

from crawlerlab.errors import WorkError
from crawlerlab.experiments.cells import Plan
from crawlerlab.experiments.executors import Backend, ThisMachine
from crawlerlab.experiments.folder import Folder
from crawlerlab.experiments.runner import Runner


def list_cells(plan: Plan, path: Path | None) -> None:
    """Print a table of the cells. Nothing is started or written."""
    keys = list(
        dict.fromkeys(["target", "strategy", "similarity", *plan.grid_keys, "repeat", "seed"])
    )
    done = [bool(path and Folder(path).run(cell).exists()) for cell in plan.cells]
    rows = [[*keys, "status"]] + [
        [*(cell.columns.get(key) or "-" for key in keys), "done" if is_done else "to run"]
        for cell, is_done in zip(plan.cells, done, strict=True)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print(f"{_cells(len(done))}, {done.count(False)} to run.")


def run_experiment(plan: Plan, path: Path, workers: int | None, cluster: str | None) -> None:
    """Raises `WorkError` if any cell failed, after all the others have run."""
    folder = Folder(path)
    with closing(_backend(workers, cluster)) as backend, folder.claimed():
        runner = Runner(plan, folder)
        print(f"{_cells(len(plan.cells))}, {len(runner.missing)} to run.", file=sys.stderr)
        try:
            runner.run(backend)
        except OSError as error:
            raise WorkError(f"{error}. Run the command again to carry on.") from error
        finally:
            backend.close()  # before the folder is open to another experiment
    print(f"Results: {path / 'results.csv'}")
    if runner.failures:
        raise WorkError(
            f"{len(runner.failures)} of {_cells(len(plan.cells))} failed; see {path / 'logs'}. "
            "Run the command again to retry."
        )
    print(f"Next: crawlerlab report {shlex.quote(str(path))}")


def _backend(workers: int | None, cluster: str | None) -> Backend:
    if cluster is None:
        return ThisMachine(workers)
    from crawlerlab.experiments.cluster import Cluster

    return Cluster(cluster, workers)


def _cells(count: int) -> str:
    return f"{count} cell" if count == 1 else f"{count} cells"
