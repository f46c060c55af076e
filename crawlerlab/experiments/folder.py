"""The files of an experiment, beside its results.csv.

runs/NAME.sqlite    a finished cell; it appears by a rename, so it is always whole
logs/NAME.log       what the cell's processes printed
unfinished/         run files under way, and shards that wait for the rest of their list
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from crawlerlab.errors import InputError
from crawlerlab.experiments.cells import Cell, Job


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.results = self.path / "results.csv"

    def run(self, cell: Cell) -> Path:
        return self.path / "runs" / f"{cell.name}.sqlite"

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
