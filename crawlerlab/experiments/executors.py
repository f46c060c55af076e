"""Where jobs run. The runner needs only `concurrent.futures` and the two steps of `Backend`."""

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from crawlerlab.experiments.cells import Job
from crawlerlab.experiments.jobs import do_job


class Backend(Protocol):
    workers: int

    def submit(self, job: Job, run: Path, log: Path) -> Future[Any]: ...

    def collect(self, future: Future[Any], run: Path, log: Path) -> str | None:
        """Put a finished job's files in place. Returns why it failed, or None."""

    def close(self) -> None:
        """End whatever is still running."""


class ThisMachine:
    """Threads suffice: each one only waits for the processes of its job."""

    def __init__(self, workers: int | None) -> None:
        self.workers = workers or max(1, (os.cpu_count() or 1) // 2)  # a crawler and its server
        self._executor = ThreadPoolExecutor(self.workers)
        self._closing = threading.Event()

    def submit(self, job: Job, run: Path, log: Path) -> Future[str | None]:
        return self._executor.submit(do_job, job, run, log, self._closing.is_set)

    def collect(self, future: Future[str | None], run: Path, log: Path) -> str | None:
        return future.result()

    def close(self) -> None:
        self._closing.set()
        self._executor.shutdown(cancel_futures=True)
