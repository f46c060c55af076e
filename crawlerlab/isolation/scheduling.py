"""Shares a few worker processes among sites, so that none can keep the others waiting."""

import multiprocessing.util
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from crawlerlab.errors import WorkError
from crawlerlab.isolation.worker import StalledError, WarmUp, Worker, WorkLimits, can_fork
from crawlerlab.web.limits import LimitError

T = TypeVar("T")

WORKERS = 3
ANY_SITE = "*"
"""Small jobs of many sites travel together under this name, which is never blamed."""

_LARGE_BYTES = 8 * 2**20
_BATCH_BYTES = 2**20
_BATCH_JOBS = 32
_ENOUGH_JOBS = 8
_GATHER_SECONDS = 0.005


@dataclass(slots=True, eq=False)
class QueuedWork(Generic[T]):
    """A piece of work that waits for a worker."""

    work: Callable[[], T]
    site: str
    size_bytes: int
    limits: WorkLimits
    warm_up: WarmUp | None = None
    result: "Future[T]" = field(default_factory=Future)
    alone: bool = False
    """Whether it must have a worker to itself, since a batch that held it has failed."""
    has_crashed: bool = False
    has_stalled: bool = False

    def finish(self, value: Any, error: BaseException | None) -> None:
        with suppress(InvalidStateError):  # it was cancelled
            self.result.set_exception(error) if error else self.result.set_result(value)


class WorkerPool:
    """Gives jobs to workers, each of which is tended by a thread.

    A site has at most one worker at a time, and the site with the smallest job goes first. Large
    jobs, and those of sites that have broken a limit, have one worker among them all.
    """

    def __init__(self) -> None:
        self.limits = WorkLimits()
        self.forget()

    def forget(self) -> None:
        """Start afresh, as a forked process must, since the workers remain its parent's."""
        self._changed = threading.Condition()
        self._waiting: dict[str, list[QueuedWork[Any]]] = {}
        self._running: dict[str, bool] = {}  # by site: whether its work is heavy
        self._offenders: set[str] = set()
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._last_batched_site: str | None = None  # None if the last batch had only one job
        self._closed = False

    def start(self, count: int = WORKERS) -> None:
        """Fork so many workers now, if that is safe. Any other starts with its first job."""
        with self._changed:
            if self._workers:
                return
            self._workers = [Worker() for _ in range(WORKERS)]
            self._idle = self._workers[::-1]
            # Unlike `atexit`, this also runs in a child of `multiprocessing`, before it joins ours.
            multiprocessing.util.Finalize(None, self._close, exitpriority=100)
            for worker in self._workers[:count] if can_fork() else ():
                with suppress(OSError):  # it is tried again for the first job
                    worker.start(fork=True)
            for _ in self._workers:
                threading.Thread(target=self._serve, name="isolation", daemon=True).start()

    def add(self, job: QueuedWork[Any]) -> None:
        """Queue a job. It may wait until `wake` is called."""
        self.start()
        with self._changed:
            self._waiting.setdefault(job.site, []).append(job)

    def wake(self) -> None:
        with self._changed:
            if self._next_site() is not None:
                self._changed.notify()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._next_site() is not None)
                site, worker = self._next_site() or "", self._idle.pop()
                self._running[site] = self._is_heavy(site)
                self.wake()
                count = len(self._waiting[site])
            if count < _ENOUGH_JOBS and (count > 1 or site == self._last_batched_site):
                time.sleep(_GATHER_SECONDS)  # more of its pages are on their way
            with self._changed:
                batch = self._take_batch(site)
                self._last_batched_site = site if len(batch) > 1 else None
            batch = self._run(worker, batch) if batch else []
            with self._changed:
                if batch:
                    self._waiting[site] = batch + self._waiting.get(site, [])
                del self._running[site]
                self._idle.insert(len(self._idle) if worker.is_started else 0, worker)

    def _next_site(self) -> str | None:
        has_room = not any(self._running.values())
        ready = (
            site
            for site in self._waiting
            if site not in self._running and (has_room or not self._is_heavy(site))
        )
        return None if self._closed else min(ready, key=self._first_size, default=None)

    def _first_size(self, site: str) -> int:
        """Sizes below that of a batch count as equal, so that those sites take turns."""
        return self._waiting[site][0].size_bytes // _BATCH_BYTES

    def _is_heavy(self, site: str) -> bool:
        return site in self._offenders or self._waiting[site][0].size_bytes > _LARGE_BYTES

    def _take_batch(self, site: str) -> list[QueuedWork[Any]]:
        """Take a site's next jobs. A call to a worker costs about as much as a small page."""
        first, *others = self._waiting.pop(site)
        batch, size_bytes = [first], first.size_bytes
        for job in [] if first.alone or site in self._offenders else others[: _BATCH_JOBS - 1]:
            size_bytes += job.size_bytes
            if size_bytes > _BATCH_BYTES or (job.limits, job.warm_up) != (
                first.limits,
                first.warm_up,
            ):
                break
            batch.append(job)
        if rest := others[len(batch) - 1 :]:
            self._waiting[site] = rest
        return [job for job in batch if not job.result.cancelled()]

    def _run(self, worker: Worker, batch: list[QueuedWork[Any]]) -> list[QueuedWork[Any]]:
        """Run a batch, and return the jobs that are still to do. Only a lone job is ever blamed."""

        def is_wanted() -> bool:
            return not self._closed and not all(job.result.cancelled() for job in batch)

        first = batch[0]
        try:
            worker.prepare(first.warm_up)
            outcomes = worker.run([job.work for job in batch], first.limits, is_wanted)
        except Exception as error:
            worker.stop()
            _drop_tracebacks(error)
            # A worker may also be killed from outside, which says nothing about the page.
            has_crashed = isinstance(error, BrokenExecutor)
            if isinstance(error, StalledError) and not first.has_stalled:
                first.has_stalled = True
                return batch
            if len(batch) > 1 or (has_crashed and not first.has_crashed):
                for job in batch:
                    job.alone, job.has_crashed = True, has_crashed and len(batch) == 1
                return batch
            if first.site != ANY_SITE and (has_crashed or isinstance(error, LimitError)):
                self._offenders.add(first.site)
            outcomes = [(None, _explained(error))]
        for job, (value, failure) in zip(batch, outcomes, strict=False):
            job.finish(value, failure)
        return batch[len(outcomes) :]

    def _close(self) -> None:
        self._closed = True
        for worker in self._workers:
            worker.stop()


def _drop_tracebacks(error: BaseException | None) -> None:
    """Let go of the jobs' input, which a traceback's frames would keep in a cycle."""
    while error:
        error = error.with_traceback(None).__context__


def _explained(error: Exception) -> Exception:
    if isinstance(error, BrokenExecutor):
        return LimitError("too_complex", "reading it crashed the worker process, twice")
    if isinstance(error, StalledError):
        return WorkError(
            "Two processes that read pages have each stood still for a minute. See whether the "
            "machine is short of memory or a disk hangs, then run the same command again."
        )
    if isinstance(error, OSError):
        return WorkError(
            f"Cannot start a process to read pages in: {error}. Free some memory, processes or "
            "open files, then run the same command again."
        )
    return error
